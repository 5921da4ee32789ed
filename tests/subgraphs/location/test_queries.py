"""Looking up and searching locations, and their current conditions."""

import pytest

from core import clock
from core.clock import HOUR, MINUTE, rfc3339
from stores import locations
from stores.locations import Location, LocationKind
from tests.subgraphs.location.conftest import report
from tests.support.fixtures import embedded_only, eventually, running
from workers import current, pipeline, search_index


@embedded_only
async def test_only_an_icao_code_resolves_in_any_letter_case(run_query):
    assert await run_query('{ location(id: "egll") { id kind } }') == {"id": "EGLL", "kind": "AIRPORT"}
    assert await run_query('{ location(id: "ROOF") { id } }') is None


@embedded_only
@pytest.mark.parametrize(
    ("id", "type_name"),
    [
        ("roof", "Location"),
        ("geo:44.43,-110.59", "Location"),
        ("station:roof", "Station"),
        ("station:x", None),
        ("alert:x", None),
        ("x:", None),
    ],
)
async def test_a_node_is_found_by_its_prefix_if_it_exists(run_query, id, type_name):
    node = await run_query("query($id: ID!) { node(id: $id) { __typename id } }", id=id)
    assert node == (type_name and {"__typename": type_name, "id": id})


@embedded_only
@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        ('search: "LÓND"', ["2643743", "EGLL"]),
        ('search: "%"', []),
        ('search: "L_ndon"', []),
        ('search: " ", country: "gb", first: 2', ["2643743", "2654710"]),
        ("near: {latitude: 51.5, longitude: -0.5}", ["EGLL", "2643743", "roof"]),
        ("first: 0", []),
    ],
)
async def test_a_search_accepts_text_as_people_type_it(run_query, arguments, ids):
    assert [result["id"] for result in await run_query(f"{{ locations({arguments}) {{ id }} }}")] == ids


@embedded_only
@pytest.mark.parametrize(
    "arguments",
    [
        "first: 101",
        "first: 1001",
        "first: -1",
        'search: "a\\u0000"',
        f'search: "{"a" * 201}"',
        'country: "Britain"',
        "near: {latitude: 91, longitude: 0}",
        "near: {latitude: 0, longitude: 1e999}",
        "near: {latitude: 0, longitude: 0, radiusKm: -1}",
        "within: {south: 2, west: 0, north: 1, east: 1}",
        "within: {south: 0, west: 0, north: 1, east: 181}",
    ],
)
async def test_a_bad_argument_is_named(run_query, arguments):
    for field in ["locations"] if arguments == "first: 101" else ["locations", "locationPage"]:
        [error] = (await run_query(f"{{ {field}({arguments}) {{ __typename }} }}"))["errors"]
        assert error["extensions"]["code"] == "BAD_USER_INPUT"
        assert f"`{arguments.partition(':')[0]}" in error["message"]


# Each is a name, a country, a region and a population.
NAMESAKES = [
    ("Paris", "FR", None, 2_000_000),
    ("Paris", "US", "Texas", 25_000),
    ("Portland", "US", "Oregon", 650_000),
    ("Portland", "US", "Maine", 67_000),
    ("Portland Meadows", "US", "Oregon", 50),
    ("London", "CA", "Ontario", 400_000),
    ("Newport", "GB", "Wales", 160_000),
    ("Newport", "US", "Rhode Island", 200_000),
    ("St. Louis", "US", "Missouri", 300_000),
    ("Victoria", "SC", None, 23_000),
    ("Victoria", "CA", "British Columbia", 290_000),
    ("San Francisco", "US", "California", 800_000),
    ("San", "FR", None, 1000),
    ("Port of Spain", "TT", None, 49_000),
    ("Port of", "ES", None, 900_000),
]


@embedded_only
async def test_a_region_or_country_may_follow_the_name(connections, run_query):
    towns = [
        Location(str(id), name, LocationKind.PLACE, country, region, 0, 0, "UTC", population)
        for id, (name, country, region, population) in enumerate(NAMESAKES)
    ]
    await connections.database.write(locations.add, towns)
    expected = {
        "Paris,": "Paris FR; Paris Texas",
        "Paris, France": "Paris FR",
        "Paris, Fra": "Paris FR",
        "Paris, TX, USA": "Paris Texas",
        "paris texas united st": "Paris Texas",
        "Paris, Germany": "",
        "Par, Tex": "Paris Texas",
        "portland or": "Portland Oregon",
        "Portland, OR": "Portland Oregon; Portland Meadows Oregon",
        "Portland, M": "Portland Maine; Portland Meadows Oregon",
        "Portland, Multnomah County": "Portland Oregon; Portland Maine",
        "portland me": "Portland Maine; Portland Meadows Oregon",
        "London ON": "London Ontario",
        "heathrow uk": "London Heathrow Airport England",
        "Newport, Wales": "Newport Wales",
        "St. Louis MO": "St. Louis Missouri",
        "Victoria Seychelles": "Victoria SC",
        "San Fr": "San Francisco California; San FR",
        "San, Fr": "San FR; San Francisco California",
        "Port of Spain": "Port of Spain TT; Port of ES",
    }

    async def found(text):
        results = await run_query(
            "query($t: String) { locations(search: $t) { name region country } }", t=text
        )
        return "; ".join(f"{town['name']} {town['region'] or town['country']}" for town in results)

    assert {text: await found(text) for text in expected} == expected


@embedded_only
async def test_any_coordinates_give_a_point_that_no_search_finds(run_query):
    point = await run_query("{ locationAt(latitude: 44.4312, longitude: -110.588) { id kind timeZone } }")

    assert point == {"id": "geo:44.43,-110.59", "kind": "POINT", "timeZone": "America/Denver"}
    assert await run_query('{ location(id: "geo:44.43,-110.59") { id kind timeZone } }') == point
    assert await run_query("{ locations(near: {latitude: 44.43, longitude: -110.59}) { id } }") == []


@embedded_only
@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("latitude: 90.001, longitude: 0", "latitude"),
        ("latitude: 0, longitude: -180.001", "longitude"),
        ("latitude: 1e999, longitude: 0", "latitude"),
    ],
)
async def test_a_point_out_of_range_is_bad_input(run_query, arguments, name):
    [error] = (await run_query(f"{{ locationAt({arguments}) {{ id }} }}"))["errors"]
    assert error["extensions"]["code"] == "BAD_USER_INPUT"
    assert f"`{name}`" in error["message"]


async def test_a_reading_is_current_at_its_station_and_at_nearby_locations_without_a_fresh_one(
    connections, run_query
):
    now = clock.now()
    await report(connections, "old", "2643743", now - 3 * HOUR, temperature=1)
    await report(connections, "runway", "EGLL", now - HOUR, temperature=2)
    await report(connections, "roof", "roof", now, temperature=10, precipitation_total=26.4)
    await report(connections, "roof", "roof", now - MINUTE, temperature=9, precipitation_total=1)

    async def sources_are(expected):
        result = await run_query("{ locations { id current { source } } }")
        return {
            location["id"]: location["current"] and location["current"]["source"] for location in result
        } == expected

    async def station_has_rain():
        [station] = await run_query(
            """{ _entities(representations: [{__typename: "Station", id: "station:roof"}]) { ... on Station {
                current(units: IMPERIAL) { temperature precipitation periodStart periodEnd } } } }"""
        )
        period = {"periodStart": rfc3339(now - MINUTE), "periodEnd": rfc3339(now)}
        return station["current"] == {"temperature": 50, "precipitation": 1, **period}

    async with running(connections, pipeline, current, search_index):
        await eventually(station_has_rain)
        await eventually(
            lambda: sources_are({"2643743": "roof", "EGLL": "runway", "roof": "roof", "2654710": None})
        )
