pytest_plugins = ["tests.parallel", "tests.servers", "tests.sizes", "tests.commands"]
