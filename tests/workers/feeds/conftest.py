import pytest

from tests.workers.feeds.helpers import delete_redis_keys


@pytest.fixture
async def connections(connections):
    yield connections
    await delete_redis_keys(connections)
