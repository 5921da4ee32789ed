"""Keeps what earlier tests left in pytest's process from disturbing later ones."""

import gc
import logging

import pytest


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """A full collection of everything that pytest holds could outlast a deadline of the code under test."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def restored_logging():
    """A command that runs in this process leaves a handler behind, whose stream is then closed."""
    root = logging.getLogger()
    handlers, level = set(root.handlers), root.level
    yield
    for handler in set(root.handlers) - handlers:
        root.removeHandler(handler)
    root.setLevel(level)
