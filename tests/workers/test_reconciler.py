"""Tests the `reconciler` worker, which repairs differences (drift) between the search index and SQL."""

import asyncio

import pytest

from core import clock
from core.errors import BadInputError
from core.events import changes
from stores import locations
from stores.locations.search import Search
from stores.search_index import drift
from stores.search_index.index import SearchIndex
from tests.subgraphs.location.conftest import LOCATIONS
from tests.subgraphs.location.test_search_index import record
from tests.support.fixtures import cluster_only, embedded_only, running
from workers import reconciler, search_index


@pytest.fixture
def client(connections):
    return connections.elasticsearch.options(request_timeout=30)


@pytest.fixture
async def index(connections, client):
    await connections.database.write(locations.add, LOCATIONS)
    filled = SearchIndex(client, connections.settings.namespace)
    await search_index.fill(connections.database, filled)
    return filled


async def reconciled(connections, **options):
    """Runs the reconciler, and returns its counts of missing, altered and surplus documents, if it recorded
    any.
    """
    await reconciler.reconcile(connections, clock.now(), **options)
    report = await connections.database.read(drift.latest)
    return report and report[1:]


async def temperature(index):
    [answer] = await index.find(Search("roof"))
    return answer.conditions.own and answer.conditions.own.values.temperature


@cluster_only
async def test_removed_altered_and_surplus_documents_are_repaired_and_announced(connections, client, index):
    name, everywhere = (await index.state()).name, Search(country="GB")
    expected = await index.find(everywhere)
    assert await reconciled(connections) == (0, 0, 0)
    ahead = {"version": 2**62, "version_type": "external"}
    await client.delete(index=name, id="2643743", **ahead)
    await client.update(index=name, id="2654710", doc={"answer": {"location": {"name": "Hove"}}})
    await client.index(index=name, id="EGLL", document={"id": "EGLL"}, **ahead)
    await client.index(index=name, id="atlantis", document={"country": "GB"}, refresh=True)

    assert await reconciled(connections) == (1, 2, 1)

    assert await index.find(everywhere) == expected
    assert await reconciled(connections) == (0, 0, 0)
    batches = connections.log.consume("cache", changes.CHANGES)
    [announced] = await anext(batches)
    await batches.aclose()
    assert announced.value == b'["places:index"]'


@cluster_only
async def test_a_pending_change_is_not_counted_as_drift(connections, index, monkeypatch):
    async def change(degrees):
        await record(connections, degrees)
        await connections.database.write(connections.log.stage, changes.change_messages(["current:roof"]))

    await change(7)
    assert await reconciled(connections, catch_up_timeout=0) is None
    assert await temperature(index) == 7

    wait = reconciler.wait_until_caught_up

    async def start_the_worker_after_the_comparison(*arguments):
        async with running(connections, search_index):
            return await wait(*arguments)

    await change(8)
    monkeypatch.setattr(reconciler, "wait_until_caught_up", start_the_worker_after_the_comparison)
    assert await reconciled(connections) == (0, 0, 0)
    assert await temperature(index) == 8


@cluster_only
async def test_searches_work_during_a_rebuild_and_concurrent_changes_are_kept(
    connections, client, index, monkeypatch
):
    old = (await index.state()).name
    await index.create_successor()  # An interrupted rebuild leaves such an index behind.
    hand_over = SearchIndex.promote_successor

    async def change_after_the_copy(*arguments):
        await record(connections, 9)
        await search_index.update(connections.database, index, ["current:roof"])
        assert await temperature(index) == 9
        await hand_over(*arguments)

    monkeypatch.setattr(SearchIndex, "promote_successor", change_after_the_copy)
    rebuilding = asyncio.create_task(reconciler.rebuild(connections))
    while not rebuilding.done():
        assert [answer.location.name for answer in await index.find(Search("brihgton"))] == ["Brighton"]
        await asyncio.wait([rebuilding], timeout=0.02)
    await rebuilding

    [only] = (await client.indices.get_alias(index=f"{connections.settings.namespace}*")).body
    assert only != old
    assert await temperature(index) == 9
    assert await reconciled(connections) == (0, 0, 0)


@embedded_only
async def test_without_elasticsearch_a_rebuild_reports_that_there_is_no_index(connections):
    assert reconciler.tasks(connections) == []
    with pytest.raises(BadInputError, match="BAROGRAPH_ELASTICSEARCH_URL"):
        await reconciler.rebuild(connections)
