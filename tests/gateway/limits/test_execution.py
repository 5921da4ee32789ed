"""Tests the limits that are enforced during execution, which apply to third-party subgraphs too."""

import asyncio

import msgspec
import pytest

from core import work
from core.http.graphql import RejectedRequestError
from core.rates.limiter import CostLimiter
from core.rates.rate import Rate
from gateway.engine import Engine
from gateway.limits import Limits
from gateway.limits.accounts import CostAccount
from gateway.subgraphs.protocol import Caller
from tests.gateway.limits.test_cost import SHOP


class Shop:
    def __init__(self, items=3, name="x", **more):
        self.response = {
            "data": {"plain": [{"name": name}] * items, "items": [], "buy": {"name": name}},
            **more,
        }
        self.fetches = 0

    async def fetch(self, query, variables, caller, *, mutation):
        self.fetches += 1
        return self.response


class EndlessSubgraph:
    """A subgraph whose fetch keeps working until it is cancelled."""

    def __init__(self):
        self.began, self.ended = asyncio.Event(), asyncio.Event()

    async def fetch(self, *_, **__):
        self.began.set()
        try:
            while True:
                await work.checkpoint(1)
                await asyncio.sleep(0.001)
        finally:
            self.ended.set()


async def run(shop, query="{ plain { name } }", account=None, **limits):
    engine = Engine(SHOP, {"shop": shop}, Limits(**limits))
    return await engine.execute(engine.prepare(query), {}, Caller(), account or CostAccount())


def limit_message(response):
    [error] = response["errors"]
    assert (response["data"], error["extensions"]["code"]) == (None, "LIMIT_EXCEEDED")
    assert "Ask for fewer" in error["message"]
    return error["message"]


@pytest.mark.parametrize(
    ("shop", "query"),
    [
        (Shop(name="é" * 500), "{ plain { name } }"),
        (Shop(items=300), "{ plain { name } }"),
        (Shop(items=30), f"{{ plain {{ name {'a' * 300}: __typename }} }}"),
    ],
    ids=["long values", "many objects", "a long alias"],
)
async def test_a_response_may_be_exactly_as_large_as_the_limit(shop, query):
    response = await run(shop, query)
    size = len(msgspec.json.encode(response))

    assert await run(shop, query, answer_bytes=size) == response
    assert f"larger than the limit of {size - 1:,} bytes" in limit_message(
        await run(shop, query, answer_bytes=size - 1)
    )


async def test_a_list_far_longer_than_its_estimate_is_stopped_by_the_work_limit():
    assert "BAROGRAPH_MAX_WORK" in limit_message(await run(Shop(items=10_000), work=10_000))


async def test_a_large_response_is_complete():
    assert await run(Shop(items=50_000)) == {"data": {"plain": [{"name": "x"}] * 50_000}}


@pytest.mark.parametrize(("reported", "passes"), [(900, True), (1001, False), (-5, True), ("much", True)])
async def test_the_work_that_a_subgraph_reports_counts(reported, passes):
    response = await run(Shop(extensions={"work": reported}), work=1000)

    assert ("errors" not in response) is passes


async def test_work_stops_at_the_deadline():
    shop = EndlessSubgraph()

    message = limit_message(await run(shop, query_seconds=0.05))

    assert "after 0.05 s" in message
    assert "BAROGRAPH_MAX_QUERY_SECONDS" in message
    assert shop.ended.is_set()


async def test_work_stops_when_the_caller_gives_up():
    shop = EndlessSubgraph()
    task = asyncio.create_task(run(shop))
    await shop.began.wait()

    task.cancel()

    await asyncio.wait_for(shop.ended.wait(), 30)


async def test_a_stopped_mutation_reports_how_many_fields_may_have_run():
    shop = Shop(extensions={"work": 600})
    response = await run(shop, "mutation { a: buy { name } b: buy { name } c: buy { name } }", work=1000)

    assert "Of its 3 mutations, only the first 2 may have taken effect." in limit_message(response)
    assert shop.fetches == 2


@pytest.mark.parametrize(
    ("shop", "query"),
    [(Shop(), "{ items(first: 4000) { name } }"), (Shop(extensions={"work": 40_000}), "{ plain { name } }")],
    ids=["by its estimate", "by its work"],
)
async def test_an_operation_counts_against_the_cost_rate_limit(shop, query):
    now = 0
    account = CostAccount("ann", CostLimiter("user-cost", Rate(10_000, 60), clock=lambda: now))
    for _ in range(3):
        await run(shop, query, account)

    with pytest.raises(RejectedRequestError, match="the user-cost limit is 10,000 in 60 s"):
        await run(shop, query, account)
    now = 60
    assert "errors" not in await run(shop, query, account)
