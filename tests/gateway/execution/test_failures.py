import pytest

from gateway.subgraphs.protocol import SubgraphUnavailableError
from tests.gateway.library import Library, codes, library_with_response


async def test_a_field_gets_the_error_of_the_field_that_it_requires():
    response = await library_with_response("loans", SubgraphUnavailableError()).execute(
        "{ book { title premium } }"
    )
    assert response["data"] == {"book": {"title": "Tides", "premium": None}}
    assert codes(response) == [(["book", "premium"], "SUBGRAPH_UNAVAILABLE")]


async def test_a_subgraphs_error_keeps_its_message_and_extensions_on_the_clients_path():
    response = await Library().execute('{ book(id: "b3") { by: author { email: age } } }')
    error = {"message": "No age", "extensions": {"code": "NOT_FOUND"}, "path": ["book", "by", "email"]}
    assert response == {"data": {"book": {"by": None}}, "errors": [error]}


@pytest.mark.parametrize(
    "data", [None, [], {}, {"_entities": []}, {"_entities": [1]}, {"_entities": [{}, {}]}]
)
async def test_a_response_that_does_not_match_the_request_counts_as_unavailable(data):
    response = await library_with_response("ratings", {"data": data}).execute("{ book { title stars } }")
    assert response["data"] == {"book": {"title": "Tides", "stars": None}}
    assert codes(response) == [(["book", "stars"], "SUBGRAPH_UNAVAILABLE")]


@pytest.mark.parametrize(
    ("field", "value"), [("title", {"secret": 1}), ("format", "PROOF"), ("related { id }", "none")]
)
async def test_a_value_that_is_invalid_in_the_api_schema_is_null(field, value):
    name = field.split()[0]
    response = await library_with_response("catalog", {"data": {"book": {name: value}}}).execute(
        f"{{ book {{ {field} }} }}"
    )
    assert response["data"] == {"book": {name: None}}
    assert codes(response) == [(["book", name], "INTERNAL_SERVER_ERROR")]


async def test_a_missing_entity_bubbles_its_non_null_field_with_one_error():
    response = await library_with_response("members", {"data": {"_entities": [None]}}).execute(
        "{ book { author { age } } }"
    )
    assert response["data"] == {"book": {"author": None}}
    assert codes(response) == [(["book", "author", "age"], "INTERNAL_SERVER_ERROR")]


async def test_an_interface_object_whose_concrete_type_cannot_be_fetched_is_null():
    library = library_with_response("catalog", SubgraphUnavailableError())
    response = await library.execute("{ popular { id ... on Film { minutes } } }")
    assert response["data"] == {"popular": [None, None, None]}
    assert codes(response) == [(["popular", index], "SUBGRAPH_UNAVAILABLE") for index in range(3)]
