import pytest

from core import clock
from tests.workers.rules.helpers import Farm, add_places


@pytest.fixture
async def farm(connections, monkeypatch):
    await connections.database.write(add_places)
    farm = Farm(connections)
    monkeypatch.setattr(clock, "now", lambda: farm.now)
    return farm
