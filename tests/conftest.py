"""Registers the fixtures and hooks that all tests share."""

pytest_plugins = ["tests.isolation", "tests.parallel", "tests.servers", "tests.sizes", "tests.commands"]
