"""The limits on work, tried on a crowded database. `benchmarks.costly_queries` has the times."""

import asyncio
import cProfile
import gc
import sys
from itertools import islice

import pytest
from graphql import get_named_type, get_nullable_type, is_list_type, is_object_type

from barograph.installation import opened
from benchmarks.costly import dataset, generator
from benchmarks.costly.harness import Harness
from core.settings import Settings
from gateway.errors import RequestError
from gateway.limits import Limits
from tests import places
from tests.sizes import run_apart

# The first test also builds the database and explores the schema.
pytestmark = pytest.mark.timeout(600)

QUICK = Limits(work=100_000)
# Python's calls are a measure of CPU time that is the same on any machine, and that no weight is part of.
CALLS_PER_WORK = 5
CALLS_OF_ANY_QUERY = 60_000
POINT = """time temperature humidity pressure windSpeed windGust windDirection precipitation
  precipitationProbability periodStart periodEnd uvIndex condition batteryVoltage units source"""


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    settings = Settings(data=tmp_path_factory.mktemp("crowded"))

    async def build():
        await places.copy_to_sqlite(settings.data)
        async with opened(settings) as connections:
            data = await dataset.build(connections)
            return settings, data, await Harness(connections, QUICK).explore(data)

    return run_apart(build())


@pytest.fixture
async def connections(crowded, monkeypatch):
    async with opened(crowded[0]) as connections:
        # History is read in another thread, whose calls the profiler would miss.
        monkeypatch.setattr(connections.database, "read_history", connections.database.read)
        yield connections


@pytest.fixture
def data(crowded):
    return crowded[1]


@pytest.fixture
def schema_map(crowded):
    return crowded[2]


def days_back(data, position):
    dates = data.samples["Date"]
    return f'from: "{dates[position]}", to: "{dates[0]}"'


async def run_within_counted_work(harness, query):
    harness.engine.prepare(query)
    tasks = asyncio.all_tasks()
    with cProfile.Profile() as profile:
        answer, counted = await harness.run(query)
        await asyncio.gather(*asyncio.all_tasks() - tasks, return_exceptions=True)
    calls = sum(each.callcount for each in profile.getstats())

    assert calls < CALLS_PER_WORK * min(counted, QUICK.work) + CALLS_OF_ANY_QUERY, query
    return answer, counted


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
    harness, stopped = Harness(connections, QUICK), 0
    await harness.run(dataset.EVERY_SUBGRAPH)
    queries = generator.queries(schema_map, harness.is_admitted, seed=7)

    for query in islice(queries, 2 * len(schema_map.list_fields)):
        answer, counted = await run_within_counted_work(harness, query.text)
        if counted > QUICK.work:
            stopped += 1
            assert answer["data"] is None
            assert "BAROGRAPH_MAX_WORK" in answer["errors"][0]["message"]
        else:
            assert {error["extensions"]["code"] for error in answer.get("errors", ())} <= {"FORBIDDEN"}, query
    assert stopped >= len(schema_map.list_fields) // 2


@pytest.mark.parametrize("step", ["MONTH", "YEAR"])
async def test_days_are_counted_as_work_where_months_are_summed_up_from_them(connections, data, step):
    harness, dates = Harness(connections, QUICK), data.samples["Date"]
    await harness.run(dataset.EVERY_SUBGRAPH)
    series = f'series(from: "{dates[-1]}T00:00:00Z", to: "{dates[0]}T00:00:00Z", step: {step}) {{ time }}'

    few, _ = await run_within_counted_work(harness, f"{{ stations(first: 2) {{ nodes {{ {series} }} }} }}")
    many, _ = await run_within_counted_work(harness, f"{{ stations(first: 50) {{ nodes {{ {series} }} }} }}")

    assert [len(each["series"]) >= 4 for each in few["data"]["stations"]["nodes"]] == [True, True]
    assert "BAROGRAPH_MAX_WORK" in many["errors"][0]["message"]


async def test_five_years_of_days_are_answered_for_a_place_with_twenty_stations(connections, data):
    days = f"history({days_back(data, -1)}) {{ date high low precipitation condition }}"
    answer, _ = await Harness(connections).run(f'{{ location(id: "{data.place}") {{ {days} }} }}')

    assert len(answer["data"]["location"]["history"]) >= dataset.YEARS_OF_DAYS


async def test_two_days_of_hours_are_answered_for_200_stations_with_every_field(connections, data):
    query = data.two_days.replace("time temperature humidity pressure windSpeed", POINT)
    answer, _ = await Harness(connections).run(query)

    assert [len(each["series"]) for each in answer["data"]["stations"]["nodes"]] == [48] * 200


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

    # Its 9,600 hours are about 180,000 blocks.
    assert blocks - sys.getallocatedblocks() < 50_000


async def test_years_of_hours_under_many_aliases_or_posts_are_refused_before_they_run(connections, data):
    history = f"history({days_back(data, -2)}) {{ dataPoints {{ time temperature }} }}"
    place = f'location(id: "{data.place}")'
    aliases = " ".join(f"a{n}: {place} {{ ...F }}" for n in range(100))

    for query in (
        f"{{ {aliases} }} fragment F on Location {{ {history} }}",
        f"{{ {place} {{ posts {{ nodes {{ location {{ {history} }} }} }} }} }}",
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
async def test_text_that_an_answer_repeats_is_stopped_before_it_is_encoded(
    connections, data, fields, monkeypatch
):
    encoded = []
    monkeypatch.setattr("gateway.execution.run._encode", lambda value: encoded.append(value) or b"")
    answer, _ = await Harness(connections).run(f'{{ location(id: "{data.place}") {{ {fields} }} }}')

    assert "BAROGRAPH_MAX_WORK" in answer["errors"][0]["message"]
    assert len(str(encoded)) < 1000
