"""A pytest plugin that keeps state left by earlier tests in the same process from disturbing later tests."""

import gc
import logging

import pytest

from stores.locations.seeding import STARTUP_POPULATION


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    """Stops every test server from loading the small towns in the background, which takes 20 s of CPU."""
    environment = pytest.MonkeyPatch()
    config.add_cleanup(environment.undo)
    environment.setenv("BAROGRAPH_MIN_POPULATION", str(STARTUP_POPULATION))


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """Excludes existing objects from garbage collection.

    A full collection of everything that pytest holds could take longer than a timeout in the code under test.
    """
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def restored_logging():
    """Restores the root logger after each test.

    A CLI command that runs in this process leaves a log handler behind, whose stream is closed afterwards.
    """
    root = logging.getLogger()
    handlers, level = set(root.handlers), root.level
    yield
    for handler in set(root.handlers) - handlers:
        root.removeHandler(handler)
    root.setLevel(level)
