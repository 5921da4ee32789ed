"""Executing operations in this process. Every test runs on the fast executor and on the fallback."""

import asyncio
import copy

import pytest

from core.http.graphql import Caller
from subgraphs.hosting import local
from tests.subgraphs.hosting.shelf import Shelf

ENTITIES = "query($r: [_Any!]!) { _entities(representations: $r) { ... on Book { title } } }"


@pytest.fixture(params=["fast", "fallback"], autouse=True)
def _execution_path(request, monkeypatch):
    if request.param == "fallback":
        monkeypatch.setattr(local, "_load_fast_path", lambda _: None)


def books(*ids):
    return {"r": [{"__typename": "Book", "id": book_id} for book_id in ids]}


async def fetch(shelf, query, variables=None):
    return await shelf.subgraph.fetch(query, variables or {}, Caller(), mutation=False)


async def test_entities_load_in_one_batch_and_the_variables_are_not_modified():
    shelf, variables = Shelf(), books("2", "1")
    before = copy.deepcopy(variables)
    response = await fetch(shelf, ENTITIES, variables)
    assert response == {"data": {"_entities": [{"title": "Ulysses"}, {"title": "Emma"}]}}
    assert shelf.batches == [["2", "1"]]
    assert variables == before


async def test_a_repeated_query_sees_new_variables_and_new_data():
    shelf = Shelf()
    await fetch(shelf, ENTITIES, books("1", "2"))
    shelf.titles["1"] = "Persuasion"
    assert await fetch(shelf, ENTITIES, books("1")) == {"data": {"_entities": [{"title": "Persuasion"}]}}


async def test_a_query_too_long_to_cache_is_still_executed_and_charged_for_its_length():
    response = await fetch(Shelf(), "{ book { id } }" + " " * 300_000)

    assert response["data"] == {"book": {"id": "1"}}
    assert response["extensions"]["work"] > 150_000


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
async def test_a_resolver_error_nulls_its_field_and_internal_details_are_masked(how, message, extensions):
    response = await fetch(Shelf(), "query($how: String!) { x: fail(how: $how) book { id } }", {"how": how})
    assert response == {
        "data": {"x": None, "book": {"id": "1"}},
        "errors": [{"message": message, "path": ["x"], "extensions": extensions}],
    }


async def test_a_failed_batch_is_logged_once_with_its_cause(caplog):
    response = await fetch(Shelf(), ENTITIES, books("1", "missing", "2"))
    assert [error["path"] for error in response["errors"]] == [["_entities", n, "title"] for n in range(3)]
    assert [repr(record.exc_info[1]) for record in caplog.records] == ["KeyError('missing')"]


@pytest.mark.parametrize(
    ("query", "variables", "code"),
    [
        ("{", {}, "GRAPHQL_PARSE_FAILED"),
        ("{ nothing }", {}, "GRAPHQL_VALIDATION_FAILED"),
        ("query A { book { id } } query B { book { id } }", {}, "BAD_USER_INPUT"),
        ("query($d: Date) { echo(day: $d) }", {"d": "yesterday"}, "BAD_USER_INPUT"),
    ],
)
async def test_an_operation_that_cannot_start_has_no_data(query, variables, code):
    response = await fetch(Shelf(), query, variables)
    assert "data" not in response
    assert response["errors"][0]["extensions"]["code"] == code


async def test_each_subscription_event_gets_fresh_loaders():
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
async def test_a_failing_event_source_ends_the_subscription_with_an_error(how, code):
    shelf = Shelf()
    shelf.news.put_nowait(how)
    [response] = [
        event async for event in shelf.subgraph.subscribe("subscription { news { id } }", {}, Caller())
    ]
    assert response["errors"][0]["extensions"] == {"code": code}
    assert "hunter2" not in str(response)
