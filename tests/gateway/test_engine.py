import pytest
from graphql import OperationType, build_client_schema, get_introspection_query, print_schema

from gateway import engine
from gateway.errors import RequestError
from gateway.subgraphs.protocol import Caller, SubgraphUnavailableError
from gateway.subscriptions.upstream import UpstreamLostError
from tests.gateway.library import SUPERGRAPH, Library
from tests.gateway.streams import subscription_responses

DOUBLING = "{ member { ...F0 } } fragment F30 on Member { age } " + " ".join(
    f"fragment F{n} on Member {{ a: friends {{ ...F{n + 1} }} b: friends {{ ...F{n + 1} }} }}"
    for n in range(30)
)


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("{ book {", "GRAPHQL_PARSE_FAILED"),
        ("{ book { } }", "GRAPHQL_PARSE_FAILED"),
        ("{ book { weight } }", "GRAPHQL_VALIDATION_FAILED"),
        ("query A { __typename } query B { __typename }", "BAD_USER_INPUT"),
        ("{ member { " + "friends { " * 2000 + "age" + " }" * 2002, "LIMIT_EXCEEDED"),
        ("{ " + "__typename " * 50_000 + "}", "LIMIT_EXCEEDED"),
        (DOUBLING, "LIMIT_EXCEEDED"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_operation_is_rejected_with_its_code(query, code):
    with pytest.raises(RequestError) as rejection:
        Library().engine.prepare(query, None)
    assert rejection.value.code == rejection.value.errors[0]["extensions"]["code"] == code


def test_an_operation_is_chosen_by_name_and_prepared_once():
    library = Library()
    document = 'query A { __typename } mutation B { lend(id: "b1") { id } }'
    operation = library.engine.prepare(document, "B")
    assert (operation.name, operation.type) == ("B", OperationType.MUTATION)
    assert library.engine.prepare(document, "B") is operation
    assert library.engine.plan(operation) is library.engine.plan(operation)


def test_old_operations_leave_the_cache(monkeypatch):
    monkeypatch.setattr(engine, "CACHE_BYTES", 50_000)
    library = Library()
    first = library.engine.prepare("{ __typename }", None)
    for number in range(20):
        library.engine.prepare(f"{{ a{number}: __typename }}", None)
    assert library.engine.prepare("{ __typename }", None) is not first


def test_a_cached_operation_holds_no_cycle_of_tokens():
    operation = Library().engine.prepare("{ book { title } }", None)

    first, last = operation.definition.loc.start_token, operation.definition.loc.end_token
    assert (first.prev, first.next, last.prev, last.next) == (None, None, None, None)


async def test_bad_variables_are_rejected_before_any_fetch():
    library = Library()
    with pytest.raises(RequestError, match=r"\$n") as rejection:
        await library.execute("query($n: Int) { member { friends(first: $n) { age } } }", n="many")
    assert rejection.value.code == "BAD_USER_INPUT"
    assert library.calls == []


async def test_one_variable_may_be_a_condition_and_change_between_requests():
    library = Library()
    query = "query($on: Boolean!) { book { title stars @include(if: $on) } }"
    assert await library.execute(query, on=False) == {"data": {"book": {"title": "Tides"}}}
    assert [name for name, _ in library.calls] == ["catalog"]
    assert await library.execute(query, on=True) == {"data": {"book": {"title": "Tides", "stars": 4.5}}}


async def test_the_gateway_answers_introspection_itself():
    library = Library()
    response = await library.execute(get_introspection_query())
    assert print_schema(build_client_schema(response["data"])) == print_schema(SUPERGRAPH.api_schema)
    assert library.calls == []


async def test_introspection_mixes_with_other_fields():
    query = "query($n: String!) { x: __type(name: $n) { name } __typename book { id } }"
    assert await Library().execute(query, n="Member") == {
        "data": {"x": {"name": "Member"}, "__typename": "Query", "book": {"id": "b1"}}
    }


async def test_each_event_has_its_entities_joined_and_leaving_ends_the_upstream():
    library = Library()
    operation = library.engine.prepare("subscription { lent { book { title } borrower { age } } }", None)
    events = subscription_responses(library.engine, operation, Caller())
    assert await anext(events) == {"data": {"lent": {"book": {"title": "Tides"}, "borrower": {"age": 20}}}}
    assert (await anext(events))["data"]["lent"]["borrower"] == {"age": 36}
    assert library.subgraphs["loans"].subscribers == 1
    await events.aclose()
    assert library.subgraphs["loans"].subscribers == 0


async def test_a_subscription_whose_subgraph_fails_ends_with_an_error():
    async def broken(*_):
        yield {"data": {"lent": {"id": "l1"}}}
        raise SubgraphUnavailableError("connection reset")

    library = Library()
    library.subgraphs["loans"].subscribe = broken
    operation = library.engine.prepare("subscription { lent { id } }", None)
    events = subscription_responses(library.engine, operation, Caller())
    assert await anext(events) == {"data": {"lent": {"id": "l1"}}}
    with pytest.raises(UpstreamLostError) as lost:
        await anext(events)
    assert [error["extensions"]["code"] for error in lost.value.errors] == ["SUBGRAPH_UNAVAILABLE"]


def test_a_subscription_with_bad_variables_is_rejected_at_once():
    library = Library()
    operation = library.engine.prepare("subscription($on: Boolean!) { lent { id @skip(if: $on) } }", None)
    with pytest.raises(RequestError, match=r"\$on"):
        library.engine.subscribe(operation, {}, Caller())
