"""Searching through Elasticsearch, keeping its index up to date, and falling back to SQL."""

import pytest

from core import clock
from core.connections import Connections
from core.weather.events import Measurements, new_reading
from stores import current, locations
from stores.locations.search import Search
from stores.search_index.documents import MAPPINGS, snapshot
from stores.search_index.index import SearchIndex
from tests.subgraphs.location.conftest import make_query_function
from tests.support.fixtures import cluster_only, embedded_only, eventually
from workers import search_index

LONDON = '{ locations(search: "london", first: 1) { id current { temperature } } }'
MISTYPED = '{ locations(search: "brihgton") { name } }'


@pytest.fixture
def index(connections):
    return SearchIndex(connections.elasticsearch.options(request_timeout=30), connections.settings.namespace)


async def record(connections, temperature):
    now = clock.now()
    reading = new_reading("roof", "roof", now, Measurements(temperature=temperature), now)
    await connections.database.write(current.record, [reading])


@cluster_only
async def test_searches_use_sql_until_the_index_is_complete_and_a_lost_index_is_rebuilt(
    connections, run_query, index
):
    for _ in range(2):
        name = await index.create()
        assert await run_query(LONDON) == [{"id": "2643743", "current": None}]
        await search_index.fill(connections.database, index)
        assert [hit.location.name for hit in await index.find(Search("brihgton"))] == ["Brighton"]
        await connections.elasticsearch.options(request_timeout=30).indices.delete(index=name)
        [message] = await search_index.update(connections.database, index, ["current:roof"])
        assert message.value == b'["places:index"]'
    await search_index.fill(connections.database, index)
    await eventually(lambda: run_query(MISTYPED))


@cluster_only
async def test_an_index_with_an_older_mapping_is_replaced_while_sql_serves_searches(
    connections, run_query, index
):
    indices = connections.elasticsearch.options(request_timeout=30).indices
    alias = f"{connections.settings.namespace}-locations"
    properties = {name: field for name, field in MAPPINGS["properties"].items() if name != "areas"}
    mappings = MAPPINGS | {"properties": properties}
    await indices.create(index=f"{alias}-old", mappings=mappings, aliases={alias: {}, f"{alias}-write": {}})
    await indices.create(index=f"{alias}-unfinished", mappings=mappings, aliases={f"{alias}-next": {}})

    assert await run_query('{ locations(search: "London, UK", first: 1) { id } }') == [{"id": "2643743"}]
    [message] = await search_index.update(connections.database, index, ["current:roof"])
    assert message.value == b'["places:index"]'
    assert await search_index.fill(connections.database, index)

    assert [hit.location.name for hit in await index.find(Search("brihgton uk"))] == ["Brighton"]
    assert await index.find(Search("brihgton france")) == []
    [name] = (await indices.get(index=f"{alias}*")).body
    assert [*(await indices.get_alias(name=alias)).body] == [name]


@cluster_only
async def test_a_change_is_indexed_for_nearby_locations_before_the_cache_is_invalidated(
    connections, run_query, index
):
    database = connections.database
    await search_index.fill(database, index)
    await record(connections, 7)
    await database.write(locations.add, [locations.site("pier", "Pier", -40, 170, "UTC")])

    [message] = await search_index.update(database, index, ["current:roof", "location:pier", "station:x"])

    assert message.value == b'["places:index","search-nearby:2643743","search:pier","search:roof"]'
    assert [hit.location.id for hit in await index.find(Search("pier"))] == ["pier"]
    assert await search_index.update(database, index, ["search:roof"]) == []
    # Only SQL has this reading, so a result of 7 must have come from the index.
    await record(connections, 8)

    async def has_the_indexed_weather():
        return await run_query(LONDON) == [{"id": "2643743", "current": {"temperature": 7}}]

    await eventually(has_the_indexed_weather)


@cluster_only
async def test_a_slow_worker_cannot_overwrite_a_newer_document_with_an_older_one(
    connections, run_query, index
):
    await search_index.fill(connections.database, index)
    await record(connections, 1)
    older = await connections.database.write(snapshot, ["roof"], clock.now())
    await record(connections, 2)
    newer = await connections.database.write(snapshot, ["roof"], clock.now() - clock.HOUR)
    for version in (newer, older):
        await index.write(version, wait_until_visible=True)
    [hit] = await index.find(Search("roof"))
    assert hit.conditions.own.values.temperature == 2


@embedded_only
async def test_searches_use_sql_while_elasticsearch_is_down(settings, run_query, unused_tcp_port):
    unreachable = Connections(
        settings.model_copy(update={"elasticsearch_url": f"http://127.0.0.1:{unused_tcp_port}"})
    )
    run_query = make_query_function(unreachable)
    assert [await run_query(LONDON) for _ in range(6)] == [[{"id": "2643743", "current": None}]] * 6
    await unreachable.close()


@embedded_only
async def test_without_elasticsearch_the_worker_has_nothing_to_do(connections):
    assert search_index.tasks(connections) == []
