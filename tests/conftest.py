"""Registers the fixtures and hooks that all tests share."""

pytest_plugins = [
    "tests.support.isolation",
    "tests.support.xdist_groups",
    "tests.support.servers",
    "tests.support.fixtures",
    "tests.support.health",
    "tests.support.providers",
]
