"""A pytest plugin that groups tests for pytest-xdist, so that tests which share a running server run in the
same process.

Tests are grouped by their `deployment` parameter if they have one, and otherwise by file.
"""

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        mode = item.callspec.params.get("deployment") if hasattr(item, "callspec") else None
        item.add_marker(pytest.mark.xdist_group(mode or item.nodeid.partition("::")[0]))
