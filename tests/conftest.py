pytest_plugins = ["tests.isolation", "tests.parallel", "tests.servers", "tests.sizes", "tests.commands"]
