"""Tests `Query.mapMarkers` and `Query.warningAreas` through the gateway, as an anonymous caller."""

import json
import math
import random

import pytest
from shapely import Point
from shapely.geometry import shape

from core import clock
from core.clock import DAY, HOUR, MINUTE
from core.weather.alerts import Alert, AlertChange, AlertKind, Change, Severity
from core.weather.events import Measurements, new_reading
from core.weather.forecasts import Step, new_forecast
from core.weather.warnings.shapes import Polygon, Shapes, pack
from stores import air_quality, alerts, current, forecasts, locations
from stores.air_quality import AirQualityHour
from stores.locations import Location, LocationKind, geometry, points
from stores.stations import registry
from subgraphs.alert.outlines import MAX_OUTLINE_VERTICES, build_outline
from tests.support.installation import installation
from tests.support.official_warnings import WarningsHarness, add_areas, cap, nws

MARKERS = """query ($kind: MapMarkerKind!, $measurement: String! = "temperature", $units: Units! = METRIC,
    $first: Int! = 100, $after: String) {
  page: mapMarkers(kind: $kind, measurement: $measurement, units: $units, first: $first, after: $after) {
    nodes { stationCode locationId name latitude longitude value time modelled alertSeverity alertTitle }
    pageInfo { hasNextPage endCursor }
  }
}"""
AREAS = """query ($first: Int! = 100, $after: String) {
  page: warningAreas(first: $first, after: $after) {
    nodes { id episodeId event severity headline geometry } pageInfo { hasNextPage endCursor }
  }
}"""
# No town or airport is this far south in the Pacific.
LATITUDE, HOME = -55.0, "geo:-55.55,-120.25"


async def all_pages(site, query, **variables):
    pages = [(await site.client.query(query, **variables))["page"]]
    while pages[-1]["pageInfo"]["hasNextPage"]:
        after = pages[-1]["pageInfo"]["endCursor"]
        pages.append((await site.client.query(query, after=after, **variables))["page"])
    return [page["nodes"] for page in pages]


def add_weather(connection):
    now = clock.now()
    kinds = dict.fromkeys(["roof", "old", "gone"], LocationKind.SITE) | {"ZZZ1": LocationKind.AIRPORT}
    kinds |= dict.fromkeys(["shared", "town", "forgotten", "unasked"], LocationKind.PLACE)
    locations.add(
        connection,
        [
            Location(id, id.title(), kind, None, None, LATITUDE, n - 130.0, "UTC")
            for n, (id, kind) in enumerate(kinds.items())
        ],
    )
    stations = {
        "roof": "roof",
        "old": "old",
        "gone": "gone",
        "east": "shared",
        "west": "shared",
        "new": "geo:-56.25,-121.75",
    }
    for code, id in stations.items():
        registry.add_station(connection, code, None, id, registry.new_key(), None)
    connection.execute(
        registry.stations.update().where(registry.stations.c.code == "gone").values(key_hash=None)
    )
    sensors = {"soilMoisture.1": 31, "temperature.indoor": 21}
    readings = [
        ("roof", "roof", 0, Measurements(temperature=10, humidity=100, sensors=sensors)),
        ("old", "old", 2 * HOUR + MINUTE, Measurements(temperature=11, sensors=sensors)),
        ("gone", "gone", 0, Measurements(temperature=12)),
        ("east", "shared", MINUTE, Measurements(temperature=13)),
        ("west", "shared", 0, Measurements(temperature=14)),
        ("metar", "ZZZ1", 0, Measurements(temperature=15)),
    ]
    current.record(
        connection, [new_reading(source, id, now - age, values, now) for source, id, age, values in readings]
    )
    steps = [Step(now + hours * HOUR, temperature=5.0) for hours in (-1, 1)]
    points.mark_id_used(connection, HOME, now)
    issued = {"town": now, "forgotten": now - DAY - HOUR, HOME: now}
    forecasts.update_outlooks(
        connection, [new_forecast("model", id, at, steps, [], at) for id, at in issued.items()]
    )
    air_quality.put(connection, {"town": [AirQualityHour(now - MINUTE, pm25=8)]})
    raised = [
        Alert("a", "a", "roof", AlertKind.PRESSURE_DROP, Severity.MODERATE, "Falling.", "roof", now, now),
        Alert("b", "b", "roof", AlertKind.HIGH_WIND, Severity.SEVERE, "Gale.", "roof", now, now),
        Alert("c", "c", "old", AlertKind.STATION_SILENT, Severity.SEVERE, "Silent.", "old", now, now),
        Alert(
            "d", "d", "town", AlertKind.OFFICIAL, Severity.MINOR, "Fog.", "x", now, now, event="Fog Advisory"
        ),
        Alert("e", "e", "ZZZ1", AlertKind.OFFICIAL, Severity.MINOR, "Over.", "x", now, now, ends_at=now - 1),
    ]
    alerts.record(connection, [Change(AlertChange.RAISED, alert) for alert in raised], now)


async def check_markers(site):
    await site.connections.database.write(add_weather)

    async def markers(kind, **variables):
        pages = await all_pages(site, MARKERS, kind=kind, **variables)
        return {node["stationCode"] or node["locationId"]: node for page in pages for node in page}

    async def values(kind, **variables):
        return {
            key: node["value"] for key, node in (await markers(kind, **variables)).items() if node["time"]
        }

    stations, places = await markers("STATION", first=2), await markers("PLACE", first=1)
    # A revoked station, a town that nobody asked about, and the point of someone's home are all left out.
    assert [*stations, *places] == ["east", "new", "old", "roof", "west", "ZZZ1", "forgotten", "town"]
    assert [stations["new"][field] for field in ("name", "latitude", "longitude")] == ["new", -56.25, -121.75]
    assert await values("STATION") == {"east": 13, "old": None, "roof": 10, "west": 14}
    assert await values("STATION", measurement="dewPoint", units="IMPERIAL") == {"roof": 50}
    assert await values("STATION", measurement="soilMoisture") == {"old": None, "roof": 31}
    assert await values("STATION", measurement="temperature.indoor") == {"old": None, "roof": 21}
    assert await values("PLACE") == {"ZZZ1": 15, "town": 5}
    assert await values("PLACE", measurement="pm25") == {"town": 8}
    assert [key for key, node in (stations | places).items() if node["modelled"]] == ["town"]
    assert {
        key: (node["alertSeverity"], node["alertTitle"])
        for key, node in (stations | places).items()
        if node["alertSeverity"]
    } == {"roof": ("SEVERE", "High wind"), "town": ("MINOR", "Fog Advisory")}

    places_cursor = (await site.client.query(MARKERS, kind="PLACE"))["page"]["pageInfo"]["endCursor"]
    for variables, message in [
        ({"first": 2501}, "`first` must be from 1 to 2,500"),
        ({"measurement": "temprature"}, "did you mean temperature?"),
        ({"after": places_cursor}, "not a cursor of this list"),
        ({"after": "é"}, "not a cursor of this list"),
    ]:
        [error] = (await site.client.execute(MARKERS, kind="STATION", **variables))["errors"]
        assert (error["extensions"]["code"], message in error["message"]) == ("BAD_USER_INPUT", True), error


async def check_areas(site):
    harness = WarningsHarness(site.connections)
    square = [[-130, -56], [-128, -56], [-128, -54], [-130, -54], [-130, -56]]
    circle = "<circle>-55,-100 20</circle>"
    await harness.ingest([*nws("square", "MOZ001", rings=[square]), *nws("zones only", "MOZ002")])
    await harness.ingest([*cap("lifted", circle), *cap("kept", circle)])
    await harness.ingest(cap("cancellation", "", minute=1, kind="Cancel", refs=["lifted"]))

    pages = await all_pages(site, AREAS, first=1)
    areas = {area["event"]: area for [area] in pages}
    assert (len(pages), areas["Gale"]["severity"]) == (2, "SEVERE")
    assert json.loads(areas["Wind Advisory"]["geometry"]) == {
        "type": "MultiPolygon",
        "coordinates": [[square]],
    }
    raised = (await site.client.query('{ location(id: "old") { alerts { episodeId } } }'))["location"]
    assert raised["alerts"] == [{"episodeId": areas["Wind Advisory"]["episodeId"]}]

    # Together these take more work than one request may do.
    rng = random.Random(0)
    coast = [(rng.uniform(-50, -49), n / 30_000) for n in range(30_000)]
    shapes = {f"coast {n}": Shapes([Polygon(coast[n:], [])], []) for n in range(6)}
    await site.connections.database.write(add_areas, shapes)
    pages = await all_pages(site, AREAS)
    assert (len(pages) > 1, len({area["id"] for page in pages for area in page})) == (True, 8)


async def test_anyone_can_list_the_markers_and_warning_areas_in_pages(seeded_settings):
    async with installation(seeded_settings.model_copy(update={"max_work": 75_000}), ["gateway"]) as site:
        await check_markers(site)
        await check_areas(site)


def outline_of(polygons=(), circles=()):
    geojson = json.loads(build_outline(pack(Shapes(list(polygons), list(circles)))).geojson)
    assert sum(len(ring) for polygon in geojson["coordinates"] for ring in polygon) <= MAX_OUTLINE_VERTICES
    return shape(geojson)


def ring(latitude, longitude, radius, vertices):
    angles = [math.tau * n / vertices for n in range(vertices)]
    return [(latitude + radius * math.sin(angle), longitude + radius * math.cos(angle)) for angle in angles]


def test_a_simplified_outline_keeps_its_area_its_hole_and_its_smallest_island():
    mainland, island = (
        Polygon(ring(10, 180, 5, 40_000), [ring(10, 180, 1, 9000)]),
        Polygon(ring(20, 170, 0.001, 9), []),
    )
    outline = outline_of([mainland, island])

    assert outline.area == pytest.approx(24 * math.pi, rel=0.001)
    assert [outline.intersects(Point(x, y)) for x, y in ((184, 10), (180, 10), (170, 20))] == [
        True,
        False,
        True,
    ]
    assert [ring.is_ccw for ring in (outline.geoms[0].exterior, *outline.geoms[0].interiors)] == [True, False]


def test_no_shape_vanishes_from_a_warning_that_has_thousands():
    centres = [(n // 70 / 7, n % 70 / 7) for n in range(4900)]
    for outline in (
        outline_of([Polygon(ring(*centre, 0.01, 8), []) for centre in centres]),
        outline_of(circles=[(*centre, 1) for centre in centres]),
    ):
        assert max(outline.distance(Point(x, y)) for y, x in centres[::7]) < 0.02


@pytest.mark.parametrize("circle", [(60, 10, 300), (85, 0, 1500), (0, 0, 30_000)])
def test_a_circles_outline_covers_the_same_points_as_the_circle(circle):
    outline, rng = outline_of(circles=[circle]), random.Random(0)
    south, west, north, east = geometry.Circle(*circle).bounds()
    for point in [(rng.uniform(south, north), rng.uniform(west, east)) for _ in range(200)]:
        if abs((distance := geometry.distance_km(circle[:2], point)) / circle[2] - 1) > 0.03:
            assert outline.contains(Point(point[::-1])) == (distance < circle[2]), point
