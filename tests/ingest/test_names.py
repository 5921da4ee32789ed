import asyncio

import pytest

from core.connections import DATABASE_FILE
from core.database.file_lock import FairFileLock
from ingest import names
from ingest.names import StationNames
from stores.stations.sensor_names import TooManyNamesError
from tests.support.fixtures import embedded_only


def custom_names(start, stop):
    return [f"custom.n{number}" for number in range(start, stop)]


@pytest.fixture(autouse=True)
def _long_claim_timeout(monkeypatch):
    """Lengthens the timeout, so that a busy machine is not mistaken for a database outage."""
    monkeypatch.setattr(names, "CLAIM_TIMEOUT_SECONDS", 30)


async def test_processes_share_the_limit(connections):
    first, second = StationNames(connections.database), StationNames(connections.database)
    await asyncio.gather(
        first.claim("mast", custom_names(0, 200)), first.claim("roof", custom_names(200, 400))
    )

    with pytest.raises(TooManyNamesError, match=r"^custom\.n256 would exceed"):
        await second.claim("mast", custom_names(100, 257))

    assert first.are_cached("mast", custom_names(0, 200))
    assert not first.are_cached("mast", custom_names(0, 201))
    assert not second.are_cached("mast", custom_names(200, 201))


@embedded_only
async def test_a_cached_name_expires_by_the_time_the_database_could_release_it(connections, monkeypatch):
    station_names = StationNames(connections.database)
    await station_names.claim("mast", ["pm1"])
    an_hour_later = names.monotonic() + 3600

    monkeypatch.setattr(names, "monotonic", lambda: an_hour_later)
    await station_names.claim("mast", ["pm25"])

    assert [station_names.are_cached("mast", [name]) for name in ("pm1", "pm25")] == [False, True]


@embedded_only
async def test_while_the_database_is_down_names_are_counted_in_memory(connections, settings, monkeypatch):
    station_names, lock = StationNames(connections.database), FairFileLock(settings.data / DATABASE_FILE)
    await station_names.claim("mast", custom_names(0, 200))
    monkeypatch.setattr(names, "CLAIM_TIMEOUT_SECONDS", 0.01)

    async with lock.acquired():
        await station_names.claim("mast", custom_names(200, 256))
        with pytest.raises(TooManyNamesError):
            await station_names.claim("mast", ["pm25"])
    lock.close()

    assert station_names.are_cached("mast", custom_names(0, 256))
