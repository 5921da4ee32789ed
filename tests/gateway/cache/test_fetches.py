import asyncio
import random

import pytest

from gateway.subgraphs.protocol import SubgraphUnavailableError
from tests.gateway.cache.harness import TITLE, start_until_blocked
from tests.gateway.library import Library, codes

QUERIES = [
    "{ works { id stars } }",
    "{ book { stars } }",
    '{ book(id: "b2") { stars } }',
    "{ popular { title } }",
    "{ shelves { author { nickname } } }",
    "{ book { author { nickname } } }",
    "{ members { loans { book { title } } } }",
    "{ loans { book { title } borrower { nickname age } } }",
    "{ loans { book { title author { age } } } }",
    "{ a: book { stars } b: works { s: stars } }",
    "{ shelves { deposit } }",
    "{ book { deposit } }",
]


async def test_a_query_with_a_private_part_fetches_only_that(harness):
    harness.subgraphs["members"].hint = None
    for token, fetched in (("user:ann", ["catalog", "members"]), ("user:bo", ["members"])):
        response = await harness.execute("{ book { title author { age } } }", token)
        assert response == {"data": {"book": {"title": "Tides", "author": {"age": 36}}}}
        assert harness.fetched() == fetched


async def test_another_query_fetches_only_the_entities_that_it_adds(harness):
    await harness.execute("{ book { stars } }")
    harness.library.calls.clear()
    response = await harness.execute("{ shelves { stars } }")
    [sent] = [variables for name, variables in harness.library.calls if name == "ratings"]
    assert [representation["id"] for representation in sent["r1"]] == ["b2", "b3"]
    assert response == harness.library.execute_monolith("{ shelves { stars } }")


async def test_responses_match_those_of_an_uncached_gateway_in_any_order(harness):
    plain, draw = Library(), random.Random(9)
    expected = {query: await plain.execute(query) for query in QUERIES}
    assert all(response["data"] for response in expected.values())
    for _ in range(60):
        queries = draw.choices(QUERIES, k=3)
        assert await asyncio.gather(*map(harness.execute, queries)) == [expected[query] for query in queries]
        harness.store.evict([draw.choice(list(harness.subgraphs))])
    assert harness.cache.fetches.hits > 100


async def test_rest_routes_share_cached_fetches_with_graphql(harness):
    await harness.title()
    context = await harness.service.admit({"headers": [], "client": ("192.0.2.1", 1)})
    (await harness.service.run(context, TITLE))["data"]["book"]["title"] = "Changed in place"
    assert await harness.service.run(context, TITLE) == {"data": {"book": {"title": "Tides"}}}
    assert harness.fetched() == ["catalog"]


async def start_blocked(harness, *tokens):
    harness.catalog.gate.clear()
    return [await start_until_blocked(harness.execute(TITLE, token)) for token in tokens]


async def titles(harness, tasks):
    harness.catalog.gate.set()
    return [response["data"]["book"]["title"] for response in await asyncio.gather(*tasks)]


async def test_identical_misses_share_one_fetch(harness):
    assert await titles(harness, await start_blocked(harness, None, "user:ann", "user:bo")) == ["Tides"] * 3
    assert harness.fetched() == ["catalog"]


async def test_an_uncacheable_response_is_not_shared_and_later_fetches_skip_single_flight(harness):
    harness.catalog.hint = None
    tasks = await start_blocked(harness, "user:ann", "user:bo")
    harness.book["title"] = "Bo's"
    assert await titles(harness, tasks) == ["Tides", "Bo's"]
    tasks = await start_blocked(harness, "user:ann", "user:bo")
    assert harness.catalog.callers == ["user:ann", "user:bo"] * 2
    await titles(harness, tasks)


async def test_a_failed_fetch_does_not_fail_the_callers_that_waited_for_it(harness):
    harness.catalog.failures.append(SubgraphUnavailableError("down"))
    first, *others = await start_blocked(harness, None, None, None)
    assert await titles(harness, others) == ["Tides"] * 2
    assert codes(await first) == [(["book"], "SUBGRAPH_UNAVAILABLE")]


@pytest.mark.parametrize(("leaving", "fetches"), [(0, 2), (1, 1)])
async def test_cancelling_one_caller_does_not_affect_the_others(harness, leaving, fetches):
    tasks = await start_blocked(harness, None, None, None)
    tasks.pop(leaving).cancel()
    await start_until_blocked(asyncio.sleep(0))
    assert await titles(harness, tasks) == ["Tides"] * 2
    assert len(harness.fetched()) == fetches


@pytest.mark.parametrize(
    "overtake", [lambda s: s.evict(["catalog"]), lambda s: s.clear()], ids=["tag", "all"]
)
class TestAFetchOvertakenByAnEviction:
    async def test_is_not_stored(self, harness, overtake):
        early = await start_blocked(harness, None)
        harness.book["title"] = "Waves"
        overtake(harness.store)
        assert await titles(harness, early) == ["Tides"]
        assert await harness.title() == "Waves"

    async def test_is_not_given_to_later_requests_which_share_a_new_one(self, harness, overtake):
        early = await start_blocked(harness, None)
        harness.book["title"] = "Waves"
        overtake(harness.store)
        assert await titles(harness, early + await start_blocked(harness, None, None)) == [
            "Tides",
            "Waves",
            "Waves",
        ]
        assert len(harness.fetched()) == 2


async def test_a_response_is_not_stored_if_a_cached_part_of_it_was_evicted_meanwhile(harness):
    query, ratings = "{ book { title stars } }", harness.subgraphs["ratings"]
    ratings.gate.clear()
    early = await start_until_blocked(harness.execute(query))
    harness.book["title"] = "Waves"
    harness.store.evict(["catalog"])
    ratings.gate.set()
    assert [
        response["data"]["book"]["title"] for response in (await early, await harness.execute(query))
    ] == [
        "Tides",
        "Waves",
    ]
