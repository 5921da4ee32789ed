"""Tests the per-request work budget with expensive queries on a large database. Work is the unit in which a
request's execution is charged.

These tests do not measure time; `benchmarks.costly_queries` does.
"""

import asyncio
import cProfile
import gc
import re
import sys
from itertools import islice

import pytest
from graphql import get_named_type, get_nullable_type, is_list_type, is_object_type

from barograph.admin.installation import open_installation
from benchmarks.costly import dataset, generator
from benchmarks.costly.harness import Harness
from core.settings import Settings
from gateway.errors import RequestError
from gateway.limits import Limits
from tests.support import seeded_locations
from tests.support.fixtures import run_in_new_loop
from tests.support.installation import installation
from tests.support.providers import provider_server

# The first test also builds the database and explores the schema.
pytestmark = pytest.mark.timeout(600)

SMALL_BUDGET = Limits(work=100_000)
# The number of Python function calls stands in for CPU time. It is the same on any machine, and does not
# depend on the weights with which work is counted.
CALLS_PER_WORK = 5
BASE_CALLS = 60_000
POINT_FIELDS = """time temperature humidity pressure windSpeed windGust windDirection precipitation
  precipitationProbability periodStart periodEnd uvIndex condition batteryVoltage units source"""
NEAR_CENTRE = "near: {{latitude: {}, longitude: {}, radiusKm: 4000}}".format(*dataset.CENTRE)


@pytest.fixture(scope="module")
def large_database(tmp_path_factory):
    """The large database's settings, a description of its data, and the query generator's map
    of the schema.
    """
    settings = Settings(data=tmp_path_factory.mktemp("crowded"))

    async def build():
        await seeded_locations.copy_to_sqlite(settings.data)
        async with open_installation(settings) as connections:
            data = await dataset.build(connections)
            return settings, data, await Harness(connections, SMALL_BUDGET).explore(data)

    return run_in_new_loop(build())


@pytest.fixture
async def connections(large_database, monkeypatch):
    async with open_installation(large_database[0]) as connections:
        # History is read in another thread, whose calls the profiler would miss.
        monkeypatch.setattr(connections.database, "read_heavy", connections.database.read)
        yield connections


@pytest.fixture
def data(large_database):
    return large_database[1]


@pytest.fixture
def schema_map(large_database):
    return large_database[2]


def days_back(data, position):
    dates = data.samples["Date"]
    return f'from: "{dates[position]}", to: "{dates[0]}"'


async def run_within_counted_work(harness, query):
    """Runs the query, and asserts that its function calls are proportional to the work that was charged.
    Returns the result and that work.
    """
    harness.engine.prepare(query)
    tasks = asyncio.all_tasks()
    with cProfile.Profile() as profile:
        result, counted = await harness.run(query)
        await asyncio.gather(*asyncio.all_tasks() - tasks, return_exceptions=True)
    calls = sum(entry.callcount for entry in profile.getstats())

    assert calls < CALLS_PER_WORK * min(counted, SMALL_BUDGET.work) + BASE_CALLS, query
    return result, counted


async def test_the_generator_reaches_every_list_that_a_query_can_hold(connections, schema_map):
    types, lists = [Harness(connections).engine.supergraph.api_schema.query_type], set()
    for type_ in types:
        for name, field in type_.fields.items():
            if is_list_type(get_nullable_type(field.type)):
                lists.add(f"{type_}.{name}")
            if is_object_type(inner := get_named_type(field.type)) and inner not in types:
                types.append(inner)

    assert "Weather.dataPoints" in lists
    missed = lists - set(map(str, schema_map.list_fields))
    assert not missed, "these found nothing in benchmarks/costly/dataset.py; give them some rows there"


async def test_generated_queries_do_no_more_work_than_is_counted(connections, schema_map):
    harness, stopped = Harness(connections, SMALL_BUDGET), 0
    await harness.run(dataset.EVERY_SUBGRAPH)
    queries = generator.queries(schema_map, harness.is_admitted, seed=7)

    for query in islice(queries, 2 * len(schema_map.list_fields)):
        result, counted = await run_within_counted_work(harness, query.text)
        # The harness counts nothing if the gateway stops a query before its first fetch.
        if counted > SMALL_BUDGET.work or counted == 0:
            stopped += 1
            assert result["data"] is None
            assert "BAROGRAPH_MAX_WORK" in result["errors"][0]["message"]
        else:
            assert {error["extensions"]["code"] for error in result.get("errors", ())} <= {"FORBIDDEN"}, query
    assert stopped >= len(schema_map.list_fields) // 2


def points(fields, degrees_apart):
    """Returns a query for 40 different points, in a line that starts at the centre of the data."""
    latitude, longitude = dataset.CENTRE
    aliases = (
        f"a{n}: locationAt(latitude: {latitude}, longitude: {longitude + n * degrees_apart}) {{ ...F }}"
        for n in range(40)
    )
    return f"{{ {' '.join(aliases)} }} fragment F on Location {{ {fields} }}"


def page(fields, first):
    return f"{{ locationPage({NEAR_CENTRE}, first: {first}) {{ edges {{ cursor node {{ {fields} }} }} }} }}"


async def assert_served_or_stopped(harness, query):
    await harness.run(dataset.EVERY_SUBGRAPH)
    result, counted = await run_within_counted_work(harness, query)
    assert "errors" not in result or counted > SMALL_BUDGET.work, result["errors"]
    return result


@pytest.mark.parametrize(
    "query",
    [
        pytest.param(points("timeZone forecastStatus current { isDay }", 5), id="points far apart"),
        pytest.param(points("forecast(days: 16) { sunrise sunset }", 0.01), id="points that share forecasts"),
        pytest.param(page("current { isDay } today { sunrise }", 1000), id="a full page with weather"),
        pytest.param(page("hourly(hours: 384, units: UK) { isDay }", 40), id="a page of daylight"),
    ],
)
async def test_points_pages_and_the_sun_do_no_more_work_than_is_counted(connections, query):
    await assert_served_or_stopped(Harness(connections, SMALL_BUDGET), query)


async def test_fetching_on_demand_does_no_more_work_than_is_counted(large_database, monkeypatch):
    # No worker runs here, so a wait for a fetch would only slow the test.
    monkeypatch.setattr("subgraphs.shared.demand.MAX_FETCH_WAIT", 0)
    fields = "forecastStatus airQuality { pm25 } alerts { id }"
    async with (
        provider_server() as providers,
        open_installation(Settings(data=large_database[0].data, live=True, **providers.settings)) as live,
    ):
        harness = Harness(live, SMALL_BUDGET)
        stored = await assert_served_or_stopped(harness, page(fields, 20))
        new_points, _ = await run_within_counted_work(harness, points(fields, -2))
        await assert_served_or_stopped(harness, page(fields, 1000))

    assert [edge["node"]["airQuality"] for edge in stored["data"]["locationPage"]["edges"]] == [
        {"pm25": 8.5}
    ] * 20
    # No worker matches the warnings to the new points, so their alerts stay unknown.
    assert all(re.search("not known yet|MAX_WORK", error["message"]) for error in new_points["errors"])


async def test_the_largest_rest_responses_are_served_where_data_is_densest(large_database, data):
    dates, (latitude, longitude) = data.samples["Date"], dataset.CENTRE
    centre = f"latitude={latitude}&longitude={longitude}"
    async with installation(large_database[0], ["gateway"]) as site:

        async def get(url):
            async with site.client.session.get(f"{url}&units=imperial") as response:
                assert response.status == 200, await response.text()
                return await response.json()

        days = await get(f"/v1/locations/{data.place}/historical?from={dates[-1]}&to={dates[0]}")
        listed = await get(f"/v1/location-pages?{centre}&radiusKm=500&fetch=true")

    assert len(days) >= dataset.HISTORY_DAYS
    assert [day["date"] for day in days] == sorted({day["date"] for day in days})
    assert sum(bool(location["current"] and location["today"]) for location in listed["nodes"]) == 100


@pytest.mark.parametrize("step", ["MONTH", "YEAR"])
async def test_days_are_counted_as_work_where_months_are_summed_up_from_them(connections, data, step):
    harness, dates = Harness(connections, SMALL_BUDGET), data.samples["Date"]
    await harness.run(dataset.EVERY_SUBGRAPH)
    series = f'series(from: "{dates[-1]}T00:00:00Z", to: "{dates[0]}T00:00:00Z", step: {step}) {{ time }}'

    few, _ = await run_within_counted_work(harness, f"{{ stations(first: 2) {{ nodes {{ {series} }} }} }}")
    many, _ = await run_within_counted_work(harness, f"{{ stations(first: 50) {{ nodes {{ {series} }} }} }}")

    assert [len(station["series"]) >= 4 for station in few["data"]["stations"]["nodes"]] == [True, True]
    assert "BAROGRAPH_MAX_WORK" in many["errors"][0]["message"]


async def test_five_years_of_days_are_served_for_a_location_with_twenty_stations(connections, data):
    days = f"history({days_back(data, -1)}) {{ date high low precipitation condition }}"
    result, _ = await Harness(connections).run(f'{{ location(id: "{data.place}") {{ {days} }} }}')

    assert len(result["data"]["location"]["history"]) >= dataset.HISTORY_DAYS


async def test_two_days_of_hours_are_served_for_200_stations_with_every_field(connections, data):
    query = data.two_days.replace("time temperature humidity pressure windSpeed", POINT_FIELDS)
    result, _ = await Harness(connections).run(query)

    assert [len(station["series"]) for station in result["data"]["stations"]["nodes"]] == [48] * 200


async def test_a_query_s_rows_are_freed_without_the_garbage_collector(connections, data):
    harness = Harness(connections)
    gc.collect()
    gc.disable()
    try:
        await harness.run(data.two_days)
        # Lets the query's last tasks end.
        await asyncio.sleep(0.1)
        blocks = sys.getallocatedblocks()
        gc.collect()
    finally:
        gc.enable()

    # The query's 9,600 hourly rows take about 180,000 memory blocks.
    assert blocks - sys.getallocatedblocks() < 50_000


async def test_years_of_hours_under_many_aliases_or_posts_are_rejected_before_they_run(connections, data):
    history = f"history({days_back(data, -2)}) {{ dataPoints {{ time temperature }} }}"
    location = f'location(id: "{data.place}")'
    aliases = " ".join(f"a{n}: {location} {{ ...F }}" for n in range(100))

    for query in (
        f"{{ {aliases} }} fragment F on Location {{ {history} }}",
        f"{{ {location} {{ posts {{ nodes {{ location {{ {history} }} }} }} }} }}",
    ):
        with pytest.raises(RequestError, match=r"shorter ranges of time, or have BAROGRAPH_MAX_COST raised"):
            Harness(connections).engine.prepare(query)


@pytest.mark.parametrize(
    "fields",
    [
        " ".join(f"a{n}: alerts {{ description instruction }}" for n in range(150)),
        f"hourly(hours: 384) {{ {'a' * 90_000}: temperature }}",
    ],
    ids=["long texts", "a long alias"],
)
async def test_a_response_that_repeats_long_text_is_stopped_before_it_is_encoded(
    connections, data, fields, monkeypatch
):
    encoded = []
    monkeypatch.setattr("gateway.execution.executor._encode", lambda value: encoded.append(value) or b"")
    result, _ = await Harness(connections).run(f'{{ location(id: "{data.place}") {{ {fields} }} }}')

    assert "BAROGRAPH_MAX_WORK" in result["errors"][0]["message"]
    assert len(str(encoded)) < 1000
