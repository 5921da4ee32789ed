import pytest

from tests.support.watched_areas import AreasHarness


@pytest.fixture
def world(connections):
    return AreasHarness(connections)
