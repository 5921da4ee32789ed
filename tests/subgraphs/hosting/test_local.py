import asyncio
import copy

import pytest
import strawberry
from strawberry.extensions import MaskErrors

from core.graphql_calls import Caller
from subgraphs.hosting.local import LocalSubgraph
from tests.subgraphs.hosting.shelf import Query, Shelf

ENTITIES = "query($r: [_Any!]!) { _entities(representations: $r) { ... on Book { title } } }"


def books(*ids):
    return {"r": [{"__typename": "Book", "id": book_id} for book_id in ids]}


async def fetch(shelf, query, variables=None):
    return await shelf.subgraph.fetch(query, variables or {}, Caller(), mutation=False)


async def test_entities_load_in_one_batch_and_the_variables_are_left_alone():
    shelf, variables = Shelf(), books("2", "1")
    before = copy.deepcopy(variables)
    answer = await fetch(shelf, ENTITIES, variables)
    assert answer == {"data": {"_entities": [{"title": "Ulysses"}, {"title": "Emma"}]}}
    assert shelf.batches == [["2", "1"]]
    assert variables == before


async def test_a_repeated_query_sees_new_variables_and_new_data():
    shelf = Shelf()
    await fetch(shelf, ENTITIES, books("1", "2"))
    shelf.titles["1"] = "Persuasion"
    assert await fetch(shelf, ENTITIES, books("1")) == {"data": {"_entities": [{"title": "Persuasion"}]}}


async def test_a_query_too_long_to_cache_is_still_answered_and_charged_for_its_length():
    answer = await fetch(Shelf(), "{ book { id } }" + " " * 300_000)

    assert answer["data"] == {"book": {"id": "1"}}
    assert answer["extensions"]["work"] > 150_000


@pytest.mark.parametrize(
    ("how", "message", "extensions"),
    [
        ("bug", "Internal server error.", {"code": "INTERNAL_SERVER_ERROR"}),
        ("uncoded", "Internal server error.", {"code": "INTERNAL_SERVER_ERROR"}),
        ("input", "`from` is after `to`.", {"code": "BAD_USER_INPUT"}),
        ("down", "This field is unavailable for now. Try again shortly.", {"code": "SUBGRAPH_UNAVAILABLE"}),
        ("coded", "No such book.", {"code": "NOT_FOUND", "id": 7}),
    ],
)
async def test_a_failure_nulls_its_field_and_tells_only_what_a_client_may_know(how, message, extensions):
    answer = await fetch(Shelf(), "query($how: String!) { x: fail(how: $how) book { id } }", {"how": how})
    assert answer == {
        "data": {"x": None, "book": {"id": "1"}},
        "errors": [{"message": message, "path": ["x"], "extensions": extensions}],
    }


async def test_a_failed_batch_is_logged_once_with_its_cause(caplog):
    answer = await fetch(Shelf(), ENTITIES, books("1", "missing", "2"))
    assert [error["path"] for error in answer["errors"]] == [["_entities", n, "title"] for n in range(3)]
    assert [repr(record.exc_info[1]) for record in caplog.records] == ["KeyError('missing')"]


@pytest.mark.parametrize(
    ("query", "variables", "code"),
    [
        ("{", {}, "GRAPHQL_PARSE_FAILED"),
        ("{ nothing }", {}, "GRAPHQL_VALIDATION_FAILED"),
        ("query($d: Date) { echo(day: $d) }", {"d": "yesterday"}, "BAD_USER_INPUT"),
    ],
)
async def test_an_operation_that_cannot_start_has_no_data(query, variables, code):
    answer = await fetch(Shelf(), query, variables)
    assert "data" not in answer
    assert answer["errors"][0]["extensions"]["code"] == code


async def test_no_loader_serves_one_event_the_values_of_another():
    shelf = Shelf()
    events = shelf.subgraph.subscribe("subscription { news { title titleWhenSent } }", {}, Caller())
    for title in ("Emma", "Persuasion", "Sanditon"):
        shelf.titles["1"] = title
        shelf.news.put_nowait("1")
        assert await anext(events) == {"data": {"news": {"title": title, "titleWhenSent": title}}}
    await events.aclose()
    assert shelf.unsubscribed.is_set()


async def test_cancelling_a_waiting_subscriber_ends_the_source():
    shelf = Shelf()
    waiting = asyncio.ensure_future(
        anext(shelf.subgraph.subscribe("subscription { news { id } }", {}, Caller()))
    )
    await shelf.subscribed.wait()
    waiting.cancel()
    await asyncio.wait([waiting])
    assert shelf.unsubscribed.is_set()


@pytest.mark.parametrize(("how", "code"), [("bug", "INTERNAL_SERVER_ERROR"), ("input", "BAD_USER_INPUT")])
async def test_a_source_that_fails_ends_with_an_error(how, code):
    shelf = Shelf()
    shelf.news.put_nowait(how)
    [answer] = [
        event async for event in shelf.subgraph.subscribe("subscription { news { id } }", {}, Caller())
    ]
    assert answer["errors"][0]["extensions"] == {"code": code}
    assert "hunter2" not in str(answer)


def test_a_schema_whose_extensions_would_be_skipped_is_refused():
    with pytest.raises(ValueError, match="extensions"):
        LocalSubgraph(strawberry.federation.Schema(Query, extensions=[MaskErrors]), object)
