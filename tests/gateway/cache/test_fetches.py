import asyncio
import random

import pytest

from gateway.subgraph import SubgraphUnavailableError
from tests.gateway.cache.desk import TITLE, under_way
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


async def test_a_query_with_a_private_part_fetches_only_that(desk):
    desk.subgraphs["members"].hint = None
    for token, fetched in (("user:ann", ["catalog", "members"]), ("user:bo", ["members"])):
        response = await desk.ask("{ book { title author { age } } }", token)
        assert response == {"data": {"book": {"title": "Tides", "author": {"age": 36}}}}
        assert desk.fetched() == fetched


async def test_another_query_fetches_only_the_entities_that_it_adds(desk):
    await desk.ask("{ book { stars } }")
    desk.library.calls.clear()
    response = await desk.ask("{ shelves { stars } }")
    [sent] = [variables for name, variables in desk.library.calls if name == "ratings"]
    assert [each["id"] for each in sent["r1"]] == ["b2", "b3"]
    assert response == desk.library.ask_one_schema("{ shelves { stars } }")


async def test_responses_match_those_of_an_uncached_gateway_in_any_order(desk):
    plain, draw = Library(), random.Random(9)
    expected = {query: await plain.ask(query) for query in QUERIES}
    assert all(response["data"] for response in expected.values())
    for _ in range(60):
        queries = draw.choices(QUERIES, k=3)
        assert await asyncio.gather(*map(desk.ask, queries)) == [expected[query] for query in queries]
        desk.store.evict([draw.choice(list(desk.subgraphs))])
    assert desk.cache.fetches.hits > 100


async def test_rest_routes_share_cached_fetches_with_graphql(desk):
    await desk.title()
    context = await desk.service.admit({"headers": [], "client": ("192.0.2.1", 1)})
    (await desk.service.run(context, TITLE))["data"]["book"]["title"] = "Changed in place"
    assert await desk.service.run(context, TITLE) == {"data": {"book": {"title": "Tides"}}}
    assert desk.fetched() == ["catalog"]


async def start_blocked(desk, *tokens):
    desk.catalog.gate.clear()
    return [await under_way(desk.ask(TITLE, token)) for token in tokens]


async def titles(desk, tasks):
    desk.catalog.gate.set()
    return [response["data"]["book"]["title"] for response in await asyncio.gather(*tasks)]


async def test_identical_misses_share_one_fetch(desk):
    assert await titles(desk, await start_blocked(desk, None, "user:ann", "user:bo")) == ["Tides"] * 3
    assert desk.fetched() == ["catalog"]


async def test_an_uncacheable_response_is_not_shared_and_later_fetches_skip_single_flight(desk):
    desk.catalog.hint = None
    tasks = await start_blocked(desk, "user:ann", "user:bo")
    desk.book["title"] = "Bo's"
    assert await titles(desk, tasks) == ["Tides", "Bo's"]
    tasks = await start_blocked(desk, "user:ann", "user:bo")
    assert desk.catalog.callers == ["user:ann", "user:bo"] * 2
    await titles(desk, tasks)


async def test_a_failed_fetch_does_not_fail_the_callers_that_waited_for_it(desk):
    desk.catalog.failures.append(SubgraphUnavailableError("down"))
    first, *others = await start_blocked(desk, None, None, None)
    assert await titles(desk, others) == ["Tides"] * 2
    assert codes(await first) == [(["book"], "SUBGRAPH_UNAVAILABLE")]


@pytest.mark.parametrize(("leaving", "fetches"), [(0, 2), (1, 1)])
async def test_cancelling_one_caller_does_not_affect_the_others(desk, leaving, fetches):
    tasks = await start_blocked(desk, None, None, None)
    tasks.pop(leaving).cancel()
    await under_way(asyncio.sleep(0))
    assert await titles(desk, tasks) == ["Tides"] * 2
    assert len(desk.fetched()) == fetches


@pytest.mark.parametrize(
    "overtake", [lambda s: s.evict(["catalog"]), lambda s: s.clear()], ids=["tag", "all"]
)
class TestAFetchOvertakenByAnEviction:
    async def test_is_not_stored(self, desk, overtake):
        early = await start_blocked(desk, None)
        desk.book["title"] = "Waves"
        overtake(desk.store)
        assert await titles(desk, early) == ["Tides"]
        assert await desk.title() == "Waves"

    async def test_is_not_given_to_later_requests_which_share_a_new_one(self, desk, overtake):
        early = await start_blocked(desk, None)
        desk.book["title"] = "Waves"
        overtake(desk.store)
        assert await titles(desk, early + await start_blocked(desk, None, None)) == [
            "Tides",
            "Waves",
            "Waves",
        ]
        assert len(desk.fetched()) == 2


async def test_a_reply_is_not_stored_if_a_cached_part_of_it_was_evicted_meanwhile(desk):
    query, ratings = "{ book { title stars } }", desk.subgraphs["ratings"]
    ratings.gate.clear()
    early = await under_way(desk.ask(query))
    desk.book["title"] = "Waves"
    desk.store.evict(["catalog"])
    ratings.gate.set()
    assert [each["data"]["book"]["title"] for each in (await early, await desk.ask(query))] == [
        "Tides",
        "Waves",
    ]
