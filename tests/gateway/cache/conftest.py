import pytest

from tests.gateway.cache.harness import CachedGateway


@pytest.fixture
def harness():
    return CachedGateway()
