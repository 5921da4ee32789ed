import pytest

from tests.support.fixtures import running
from tests.workers.alerts.helpers import consumers


@pytest.fixture
async def working(connections):
    async with running(connections, *consumers(connections)):
        yield connections
