import random
from zoneinfo import ZoneInfo

import pytest

from core.errors import BadInputError
from core.settings import Settings
from stores import locations
from stores.locations import LocationKind, points
from stores.locations.geometry import Circle
from tests.support.fixtures import embedded_only


@pytest.mark.parametrize(
    ("coordinates", "id", "name", "zone"),
    [
        ((44.4312, -110.5887), "geo:44.43,-110.59", "44.43° N, 110.59° W", "America/Denver"),
        ((-33.9, 151), "geo:-33.90,151.00", "33.90° S, 151.00° E", "Australia/Sydney"),
        ((-0.004, -0.0), "geo:0.00,0.00", "0.00° N, 0.00° E", "Etc/GMT"),
        ((30, -45), "geo:30.00,-45.00", "30.00° N, 45.00° W", "Etc/GMT+3"),
        ((-16.8, -179.999), "geo:-16.80,180.00", "16.80° S, 180.00° E", "Pacific/Fiji"),
        ((-90, 0), "geo:-90.00,0.00", "90.00° S, 0.00° E", "Antarctica/McMurdo"),
    ],
)
def test_a_point_has_a_rounded_id_a_name_and_a_time_zone(coordinates, id, name, zone):
    point = points.point_at(*coordinates)
    assert (point.id, point.name, point.time_zone, point.kind) == (id, name, zone, LocationKind.POINT)


def test_every_point_is_found_again_by_its_id_and_has_a_known_time_zone():
    rng = random.Random(1)
    for _ in range(3000):
        latitude = rng.choice([-90, 90, *[rng.uniform(-90, 90)] * 8])
        longitude = rng.choice([-180, 180, *[rng.uniform(-180, 180)] * 8])
        point = points.point_at(latitude, longitude)
        assert points.parse_id(point.id) == points.parse_id(f"geo:{latitude},{longitude}") == point
        assert abs(point.latitude - latitude) <= 0.005
        ZoneInfo(point.time_zone)


def test_a_gap_in_the_time_zone_boundaries_gets_the_nautical_zone(monkeypatch):
    monkeypatch.setattr("tzfpy.get_tz", lambda longitude, latitude: "")
    zones = [locations.site("buoy", "Buoy", 0, longitude).time_zone for longitude in (-44, 0, 180)]
    assert [ZoneInfo(zone).key for zone in zones] == ["Etc/GMT+3", "Etc/GMT+0", "Etc/GMT-12"]


@pytest.mark.parametrize("coordinates", [(90.001, 0), (0, -180.001), (float("nan"), 0), (0, float("inf"))])
def test_coordinates_out_of_range_are_rejected(coordinates):
    with pytest.raises(BadInputError, match="must be from"):
        points.point_at(*coordinates)


@pytest.mark.parametrize(
    ("id", "cause"),
    [
        ("geo:91,0", "latitude must be from -90 to 90, not 91"),
        ("geo:0,1e9", "longitude must be from -180 to 180"),
        *(
            (id, "write geo:LATITUDE,LONGITUDE")
            for id in ("geo:", "geo:1", "geo:1,2,3", "geo:nan,0", "geo:1_0,2", "geo:٤,2", "geo:1,2\n")
        ),
    ],
)
def test_a_bad_id_is_rejected_with_its_cause(id, cause):
    with pytest.raises(BadInputError, match=cause):
        points.check_id(id)


@embedded_only
async def test_clients_may_spell_an_id_in_other_ways_but_stored_data_may_not(connections):
    sites = [locations.site(code, code, 1, 1, "UTC") for code in ("ROOF", "SHED", "shed", "barn")]
    await connections.database.write(locations.add, sites)
    expected = {
        "geo:44.43,-110.59": "geo:44.43,-110.59",
        "geo:44.4312,-110.5887": "geo:44.43,-110.59",
        "GEO:+44.4, -110": "geo:44.40,-110.00",
        "geo:-1e-7,.5": "geo:0.00,0.50",
        "Roof": "ROOF",
        "shed": "shed",
    }
    ids = [*expected, "geo:91.00,0.00", "geo:x", "BARN"]

    typed = await connections.database.read(locations.by_client_ids, ids)

    assert {id: location.id for id, location in typed.items()} == expected
    assert await connections.database.read(locations.time_zones, ids) == {
        "geo:44.43,-110.59": "America/Denver",
        "shed": "UTC",
    }


@embedded_only
async def test_only_points_are_marked_as_used_and_their_last_use_never_goes_back(connections):
    database, east, west = connections.database, points.point_at(0, 179.95), points.point_at(0, -179.95)
    await database.write(points.mark_used, [east, west, east, locations.site("roof", "Roof", 0, 180)], 10)
    await database.write(points.mark_used, [east], 20)
    await database.write(points.mark_used, [east], 5)

    assert await database.read(points.unused_since, 20, 10) == [west.id]
    assert set(await database.read(points.within, Circle(0, 180, 6))) == {east, west}
    assert await database.read(points.within, Circle(0, 180, 5)) == []


def test_a_points_id_survives_in_a_comma_separated_setting(monkeypatch):
    monkeypatch.setenv("BAROGRAPH_PROVIDER_LOCATIONS", "saved,geo:44.43,-110.59,2643743 geo:-1,2, EGLL")
    assert Settings().provider_locations == ["saved", "geo:44.43,-110.59", "2643743", "geo:-1,2", "EGLL"]
