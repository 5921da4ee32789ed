"""Tests shared upstreams with Barograph's own supergraph, over a subgraph whose events the test controls."""

import asyncio
import json
from contextlib import AsyncExitStack

import pytest

from barograph.wiring.graph import SUPERGRAPH_FILE
from barograph.wiring.subscriptions import SUBSCRIPTION_CATALOG
from core.security.identity import Identity
from gateway.engine import Engine
from gateway.subgraphs.protocol import Caller, SubgraphUnavailableError
from gateway.subscriptions.events import CoalescingFetcher
from gateway.subscriptions.subscriber import TooSlowError
from gateway.subscriptions.upstream import UpstreamPool
from gateway.supergraph import Supergraph
from tests.support.fixtures import eventually

BAY = 'subscription { alerts(locationIds: ["bay"]) { change } }'
OWN = "subscription { alerts { change } }"
CONDITIONS = 'subscription { conditions(locationId: "bay") { temperature } }'
ANN, BOB = (Caller(identity=Identity(f"user:{name}", 2**50)) for name in ("ann", "bob"))
ANONYMOUS = Caller()


class ScriptedSubgraph:
    def __init__(self):
        self.open, self.calls = [], []

    async def fetch(self, *_, mutation):
        return {"data": {"alertEvents": {"pageInfo": {"endCursor": "0"}}}}

    async def subscribe(self, query, variables, caller, on_subscribed):
        events = asyncio.Queue()
        self.open.append(events)
        self.calls.append((variables.get("_resumeAfter"), caller.identity))
        on_subscribed()
        try:
            while event := await events.get():
                yield {"data": event}
            raise SubgraphUnavailableError("it restarted")
        finally:
            self.open.remove(events)

    def alert(self, *cursors):
        for cursor in cursors:
            self.open[0].put_nowait({"alerts": {"change": "RAISED", "_resumeCursor": str(cursor)}})


@pytest.fixture(scope="module")
def supergraph():
    return Supergraph.parse(SUPERGRAPH_FILE.read_text())


@pytest.fixture
def subgraph():
    return ScriptedSubgraph()


@pytest.fixture
async def join(supergraph, subgraph):
    engine, upstreams = (
        Engine(supergraph, {"alert": subgraph, "location": subgraph}),
        UpstreamPool(SUBSCRIPTION_CATALOG, 1000),
    )
    async with AsyncExitStack() as everyone:

        async def joined(query, caller=ANONYMOUS, after=None, until=everyone):
            subscription = engine.subscribe(engine.prepare(query), {}, caller)
            return await until.enter_async_context(upstreams.subscribe(subscription, caller, after))

        yield joined


def next_event(subscriber):
    return asyncio.wait_for(anext(subscriber), 10)


async def test_an_upstream_outlives_its_first_subscriber_and_closes_with_its_last(join, subgraph):
    async with AsyncExitStack() as later:
        async with AsyncExitStack() as sooner:
            first, second = await join(BAY, ANN, until=sooner), await join(BAY, BOB, until=later)
            subgraph.alert(1)
            assert await next_event(first) is await next_event(second)
        subgraph.alert(2)
        assert json.loads((await next_event(second)).payload) == {"data": {"alerts": {"change": "RAISED"}}}
    assert (subgraph.calls, subgraph.open) == ([("0", None)], [])


async def test_a_subscription_that_depends_on_the_caller_is_not_shared_with_others(join, subgraph):
    for caller in (ANN, BOB, ANN):
        await join(OWN, caller)
    assert subgraph.calls == [("0", ANN.identity), ("0", BOB.identity)]


async def test_a_joiner_with_a_cursor_misses_nothing(join, subgraph):
    first = await join(BAY, after="5")
    subgraph.alert(6)
    await next_event(first)
    assert (await next_event(await join(BAY, after="5"))).cursor == "6"
    for cursor in range(7, 2000):
        subgraph.alert(cursor)
        await next_event(first)
    await join(BAY, after="5")
    await join(BAY)
    assert [after for after, _ in subgraph.calls] == ["5", "5", "0"]


async def test_a_slow_subscriber_is_disconnected_and_does_not_delay_others(join, subgraph):
    slow, quick = await join(BAY), await join(BAY)
    subgraph.alert(*range(1, 101))
    assert [int((await next_event(quick)).cursor) for _ in range(100)] == list(range(1, 101))
    with pytest.raises(TooSlowError):
        await next_event(slow)


async def test_a_slow_or_late_subscriber_to_conditions_gets_the_latest(join, subgraph):
    slow = await join(CONDITIONS)
    for temperature in range(100):
        subgraph.open[0].put_nowait({"conditions": {"temperature": temperature}})
    await eventually(subgraph.open[0].empty)
    for subscriber in (slow, await join(CONDITIONS)):
        assert json.loads((await next_event(subscriber)).payload)["data"]["conditions"] == {"temperature": 99}
    assert len(subgraph.calls) == 1


async def test_a_lost_upstream_resumes_from_its_start_or_its_last_event(join, subgraph):
    subscriber = await join(BAY)
    subgraph.open[0].put_nowait(None)
    await eventually(lambda: len(subgraph.calls) == 2)
    subgraph.alert(7)
    subgraph.open[0].put_nowait(None)
    await next_event(subscriber)
    waiting = asyncio.ensure_future(next_event(subscriber))
    await eventually(lambda: len(subgraph.calls) == 3)
    subgraph.alert(8)
    assert (await waiting).cursor == "8"
    assert [after for after, _ in subgraph.calls] == ["0", "0", "7"]


async def test_simultaneous_entity_fetches_are_shared_only_for_the_same_caller():
    class CountingSubgraph(ScriptedSubgraph):
        async def fetch(self, query, variables, caller, *, mutation):
            self.calls.append(caller)
            return {"data": len(self.calls)}

    joins = CoalescingFetcher(CountingSubgraph())
    fetches = (joins.fetch("{ a }", {}, caller, mutation=False) for caller in (ANN, ANN, BOB))
    assert [response["data"] for response in await asyncio.gather(*fetches)] == [1, 1, 2]
    assert await joins.fetch("{ a }", {}, ANN, mutation=False) == {"data": 3}
