"""Tests registering stations and rotating their keys."""

import asyncio

import msgspec
import pytest

from core.errors import BadInputError
from stores import locations
from stores.stations import registry, station_keys
from stores.stations.registration import Registration, register, replace_key
from tests.support.fixtures import embedded_only


async def test_concurrent_rotations_retire_every_key_but_the_last(connections):
    database, keys = connections.database, [f"key-{number}" for number in range(12)]
    await database.write(registry.add_station, "mast", None, "yard", keys[0], None)

    await asyncio.gather(*(database.write(replace_key, connections.log, "mast", key) for key in keys[1:]))

    retired = await database.read(station_keys.retired_after, 0)
    current = (await database.read(registry.stations_by_code, ["mast"]))["mast"].key_hash
    assert sorted([*retired.values(), current]) == sorted(map(registry.hash_key, keys))
    assert sorted(retired) == list(range(1, 12))


@embedded_only
@pytest.mark.parametrize("elevation", [-501, 9001, float("nan")])
async def test_an_impossible_elevation_is_rejected(connections, elevation):
    request = Registration("peak", locations.site("peak", "Peak", 47, 11, "UTC"), elevation=elevation)

    with pytest.raises(BadInputError, match="an elevation is from -500 to 9,000 metres"):
        await connections.database.write(register, connections.log, request)


async def test_a_station_keeps_its_elevation(connections):
    request = Registration("peak", locations.site("peak", "Peak", 47, 11, "UTC"), elevation=2962.5)

    await connections.database.write(register, connections.log, request)

    assert [station.elevation for station in await connections.database.read(registry.list_stations)] == [
        2962.5
    ]


def test_a_station_that_release_1_left_in_redis_still_decodes():
    stored = (
        b'{"code":"mast","name":null,"location":"yard","key_hash":"ab","expect_every":null,'
        b'"status":[null,null,60],"report_every_override":null}'
    )

    assert msgspec.json.decode(stored, type=registry.Station).elevation is None
