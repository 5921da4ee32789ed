"""A pytest plugin that makes pytest-xdist run the tests that share a running server in one process.

Tests are grouped by their `deployment` parameter if they have one, and otherwise by file.
"""

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        mode = item.callspec.params.get("deployment") if hasattr(item, "callspec") else None
        item.add_marker(pytest.mark.xdist_group(mode or item.nodeid.partition("::")[0]))
