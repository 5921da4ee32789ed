import asyncio

import pytest

from core.connections import DATABASE_FILE
from core.database.file_lock import FairFileLock
from ingest import names
from ingest.names import StationNames
from stores.sensor_names import TooManyNamesError
from tests.sizes import embedded_only


def custom(start, stop):
    return [f"custom.n{number}" for number in range(start, stop)]


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """A busy machine must not pass for an outage."""
    monkeypatch.setattr(names, "CLAIM_SECONDS", 30)


async def test_processes_share_the_limit(connections):
    one, other = StationNames(connections.database), StationNames(connections.database)
    await asyncio.gather(one.claim("mast", custom(0, 200)), one.claim("roof", custom(200, 400)))

    with pytest.raises(TooManyNamesError, match=r"^custom\.n256 would exceed"):
        await other.claim("mast", custom(100, 257))

    assert one.are_known("mast", custom(0, 200))
    assert not one.are_known("mast", custom(0, 201))
    assert not other.are_known("mast", custom(200, 201))


@embedded_only
async def test_a_name_is_forgotten_by_the_time_it_could_be_released(connections, monkeypatch):
    known = StationNames(connections.database)
    await known.claim("mast", ["pm1"])
    an_hour_later = names.monotonic() + 3600

    monkeypatch.setattr(names, "monotonic", lambda: an_hour_later)
    await known.claim("mast", ["pm25"])

    assert [known.are_known("mast", [name]) for name in ("pm1", "pm25")] == [False, True]


@embedded_only
async def test_while_the_database_is_down_names_are_counted_in_memory(connections, settings, monkeypatch):
    known, lock = StationNames(connections.database), FairFileLock(settings.data / DATABASE_FILE)
    await known.claim("mast", custom(0, 200))
    monkeypatch.setattr(names, "CLAIM_SECONDS", 0.01)

    async with lock.held():
        await known.claim("mast", custom(200, 256))
        with pytest.raises(TooManyNamesError):
            await known.claim("mast", ["pm25"])
    lock.close()

    assert known.are_known("mast", custom(0, 256))
