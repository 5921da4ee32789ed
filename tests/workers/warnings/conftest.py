import pytest

from tests.support.official_warnings import WarningsHarness


@pytest.fixture
def world(connections):
    return WarningsHarness(connections)
