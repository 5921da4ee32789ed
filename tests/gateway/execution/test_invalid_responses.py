"""An invalid subgraph response nulls only that subgraph's fields, and never reveals its internals."""

import json
from random import Random

import pytest

from tests.gateway.library import Library, codes, library_with_response

TRACE = "Error: boom\n    at resolve (/srv/app.js:3:9)"


@pytest.mark.parametrize(
    ("field", "value"),
    [("minutes", 2**31), ("minutes", True), ("minutes", 1.5), ("minutes", "9"), ("title", 7)],
)
async def test_a_scalar_of_the_wrong_type_or_size_is_null(field, value):
    subgraph_response = {"data": {"works": [{"__typename": "Film", field: value}]}}
    response = await library_with_response("catalog", subgraph_response).execute(
        f"{{ works {{ ... on Film {{ {field} }} }} }}"
    )
    assert response["data"] == {"works": [{field: None}]}
    assert codes(response) == [(["works", 0, field], "INTERNAL_SERVER_ERROR")]


async def test_an_id_is_always_a_string():
    response = await library_with_response("catalog", {"data": {"book": {"id": 7}}}).execute(
        "{ book { id } }"
    )
    assert response == {"data": {"book": {"id": "7"}}}


@pytest.mark.parametrize("typename", ["Ghost", "Work", "Member", None, 7, ["Book"]])
async def test_an_object_of_an_impossible_type_is_null(typename):
    subgraph_response = {
        "data": {"works": [{"__typename": typename, "id": "x"}, {"__typename": "Film", "id": "f1"}]}
    }
    response = await library_with_response("catalog", subgraph_response).execute(
        "{ works { __typename id } }"
    )
    assert response["data"] == {"works": [None, {"__typename": "Film", "id": "f1"}]}
    assert codes(response) == [(["works", 0], "INTERNAL_SERVER_ERROR")]


async def test_a_field_that_is_left_out_has_an_error():
    response = await library_with_response("ratings", {"data": {"_entities": [{}]}}).execute(
        "{ book { title stars } }"
    )
    assert response["data"] == {"book": {"title": "Tides", "stars": None}}
    assert codes(response) == [(["book", "stars"], "SUBGRAPH_UNAVAILABLE")]


async def test_a_subgraph_cannot_overwrite_another_subgraphs_fields():
    subgraph_response = {"data": {"_entities": [{"stars": 1.0, "title": "Forged", "deposit": -1}]}}
    response = await library_with_response("ratings", subgraph_response).execute(
        "{ book { title stars deposit } }"
    )
    assert response == {"data": {"book": {"title": "Tides", "stars": 1.0, "deposit": 11}}}


async def test_a_key_of_the_wrong_type_is_not_sent_on():
    library = library_with_response("catalog", {"data": {"shelves": [[{"id": {"a": 1}}, {"id": "b1"}]]}})
    response = await library.execute("{ shelves { stars } }")
    assert response["data"] == {"shelves": [[{"stars": None}, {"stars": 4.5}]]}
    assert codes(response) == [(["shelves", 0, 0, "stars"], "INTERNAL_SERVER_ERROR")]


async def error_shown(error):
    subgraph_response = {"data": {"book": None}, "errors": [{**error, "path": ["book"]}]}
    response = await library_with_response("catalog", subgraph_response).execute(
        "{ book { isbn: title deposit } }"
    )
    [shown] = response["errors"]
    assert shown.pop("path") == ["book"]
    return shown


@pytest.mark.parametrize(
    "error",
    [
        {"message": "Cannot return null for non-nullable field Book.weight."},
        {"message": "No column 'weight'"},
        {"message": "Enum Format cannot represent PROOF"},
        {"message": "Could not resolve isbn_2"},
        {"message": "Cannot return null for non-nullable field Query._entities."},
        {"message": "connect ECONNREFUSED loans.invalid"},
        {"message": "No route to postgres://db-7/books"},
        {"message": TRACE},
        {"message": "Unknown field", "extensions": {"code": "GRAPHQL_VALIDATION_FAILED"}},
        {"message": 7},
        {},
    ],
    ids=str,
)
async def test_a_message_that_reveals_internals_is_replaced(error):
    assert await error_shown(error) == {
        "message": "The service behind this field failed.",
        "extensions": {"code": "INTERNAL_SERVER_ERROR"},
    }


async def test_an_error_meant_for_the_client_loses_only_its_debug_extensions():
    public = {"code": "BAD_USER_INPUT", "limits": {"most": [3]}}
    debugging = {"stacktrace": ["at x"], "exception": {}, "serviceName": "catalog", "cause": {"text": TRACE}}
    message = "The weight at https://example.org/a_1 is wrong"
    shown = await error_shown({"message": message, "extensions": public | debugging, "locations": [{}]})
    assert shown == {"message": message, "extensions": public}


async def test_errors_are_not_all_repeated_on_every_missing_field():
    subgraph_response = {"errors": [{"message": f"Fault {number}"} for number in range(20)]}
    response = await library_with_response("ratings", subgraph_response).execute(
        "{ shelves { a: stars b: stars } }"
    )
    assert len({error["message"] for error in response["errors"]}) == 20
    assert len(response["errors"]) < 50


def garbled(value, random):
    if random.random() < 0.12:
        return random.choice([None, 7, "x", True, [], {}, [[None]], {"__typename": "Ghost"}, [{"id": []}]])
    if isinstance(value, dict):
        return {key: garbled(item, random) for key, item in value.items() if random.random() > 0.05}
    return [garbled(item, random) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", ["loans", "ratings", "members"])
async def test_garbled_responses_leave_the_other_subgraphs_fields_alone(name):
    library, random = Library(), Random(1)
    fetch = library.subgraphs[name].fetch

    async def garbling(*arguments, **options):
        response = await fetch(*arguments, **options)
        return {key: garbled(value, random) for key, value in response.items()}

    library.subgraphs[name].fetch = garbling
    query = """{ popular { __typename stars } loans { book { premium } borrower { age } }
        shelves { id stars deposit loans { id } author { nickname friends { loans { id } } } } }"""
    for _ in range(60):
        response = await library.execute(query)
        ids = [shelf and [book["id"] for book in shelf] for shelf in response["data"]["shelves"]]
        assert ids == [["b1", "b2"], [], None, ["b3", "b1"]]
        assert "_entities" not in json.dumps(response)
