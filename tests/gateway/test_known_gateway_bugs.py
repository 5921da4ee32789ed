"""Regression tests for inputs that have caused bugs in other federation gateways."""

import asyncio

import pytest

from gateway.engine import Engine
from gateway.subgraphs.protocol import Caller, SubgraphUnavailableError
from gateway.supergraph import Supergraph
from tests.gateway.library import Library, codes, library_with_response
from tests.gateway.planner.test_choices import HEAD, plan


async def test_an_alias_that_shadows_a_key_holds_the_clients_field():
    response = await Library().execute("{ book { isbn: title deposit } }")
    assert response == {"data": {"book": {"isbn": "Tides", "deposit": 11}}}


async def test_types_may_give_one_alias_to_different_fields():
    response = await Library().execute("{ search { ... on Book { x: deposit } ... on Film { x: minutes } } }")
    assert response == {"data": {"search": [{"x": 90}, {}, {"x": 22}]}}


async def test_objects_whose_fields_are_all_skipped_are_empty():
    response = await Library().execute("{ members { age @skip(if: true) } popular { id @skip(if: true) } }")
    assert response == {"data": {"members": [{}, {}], "popular": [{}, {}, {}]}}


async def test_one_variable_may_be_a_condition_and_an_argument_and_change_between_requests():
    class Echo:
        async def fetch(self, query, variables, caller, *, mutation):
            assert "echo(value: $on)" in query
            return {"data": {"echo": variables["on"], "extra": 1}}

    types = "type Query @join__type(graph: A) { echo(value: Boolean): Boolean extra: Int }"
    engine = Engine(Supergraph.parse(HEAD + types), {"a": Echo()})
    operation = engine.prepare("query($on: Boolean!) { echo(value: $on) extra @include(if: $on) }", None)
    responses = [await engine.execute(operation, {"on": on}, Caller()) for on in (True, False, True)]
    both = {"data": {"echo": True, "extra": 1}}
    assert responses == [both, {"data": {"echo": False}}, both]


async def test_a_chain_of_requires_waits_for_a_slow_input():
    library = Library()
    catalog = library.subgraphs["catalog"].fetch

    async def slow(*arguments, **options):
        response = await catalog(*arguments, **options)
        calls = len(library.calls)
        for _ in range(50):
            await asyncio.sleep(0)
        assert len(library.calls) == calls
        return response

    library.subgraphs["catalog"].fetch = slow
    response = await library.execute("{ loans { book { premium } } }")
    assert response["data"]["loans"][0] == {"book": {"premium": 12}}
    assert [name for name, _ in library.calls] == ["loans", "catalog", "loans", "insurance"]


def test_three_requires_in_a_chain_plan():
    types = """
        type Query @type(graph: A) { job: Job }
        type Job @type(graph: A, key: "id") @type(graph: B, key: "id") @type(graph: C, key: "id") {
            id: ID
            one: Int @field(graph: A) @field(graph: B, external: true)
            two: Int @field(graph: B, requires: "one") @field(graph: C, external: true)
            three: Int @field(graph: C, requires: "two") @field(graph: A, external: true)
            four: Int @field(graph: A, requires: "three")
        }
    """
    [fetches] = plan(types, "{ job { four } }").stages
    assert [fetch.subgraph for fetch in fetches] == ["a", "b", "c", "a"]
    assert [fetch.depends_on[-1] for fetch in fetches[1:]] == list(fetches[:-1])


def test_nested_interfaces_with_100_implementations_do_not_multiply():
    types = """
        type Query @type(graph: A) { node: Node }
        interface Node @type(graph: A) @type(graph: B) {
            id: ID next: Node @field(graph: A) size: Int @field(graph: B)
        }
    """ + "".join(
        f"""type T{number} implements Node @implements(graph: A, interface: "Node")
            @type(graph: A, key: "id") @type(graph: B, key: "id")
            {{ id: ID next: Node @field(graph: A) size: Int @field(graph: B) }}"""
        for number in range(100)
    )
    planned = plan(types, "{ node { size next { size next { size next { size } } } } }")
    [(first, second)] = planned.stages
    assert first.query.count("next") == 3
    assert [len(batch.targets) for batch in second.batches] == [4]
    assert planned.field_visits < 100 * 4 * 10, "ten steps for each implementation at each level"


async def test_an_entity_subgraph_that_is_down_under_a_list_nulls_its_own_fields():
    library = library_with_response("loans", SubgraphUnavailableError("refused by db-7"))
    response = await library.execute("{ people: members { age out: loans { id } } loans { id } }")
    assert response["data"] == {"people": [{"age": 36, "out": None}, {"age": 20, "out": None}], "loans": None}
    paths = [["loans"], ["people", 0, "out"], ["people", 1, "out"]]
    assert codes(response) == [(path, "SUBGRAPH_UNAVAILABLE") for path in paths]
    assert "db-7" not in str(response)


@pytest.mark.parametrize("path", [None, "stars", [], ["_entities", 7, "stars"], ["_entities", {}], [3]])
async def test_an_error_with_a_malformed_path_is_still_reported(path):
    subgraph_response = {
        "data": {"_entities": [{"stars": None}]},
        "errors": [{"message": "Lost", "path": path}],
    }
    response = await library_with_response("ratings", subgraph_response).execute("{ book { stars } }")
    assert response == {"data": {"book": {"stars": None}}, "errors": [{"message": "Lost"}]}


async def test_introspection_is_answered_under_an_alias():
    assert await Library().execute('{ x: __type(name: "Member") { name } }') == {
        "data": {"x": {"name": "Member"}}
    }
