import re
from types import SimpleNamespace

import pytest
from graphql import print_schema

from gateway.engine import Engine
from gateway.supergraph import Supergraph
from tests.gateway import library, port
from tests.gateway.library import codes
from tests.gateway.protected import ANONYMOUS, caller_with, protected, with_directives
from tests.gateway.streams import subscription_responses

SIGNED_IN = "@authenticated"
ADMIN = '@requiresScopes(scopes: [["admin"]])'


class ProtectedGraph:
    """The seaport test graph with authorization directives added. It records the fetches to its subgraphs."""

    def __init__(self, marks, sdl=port.SDL, supergraph=None):
        self.port = port.Port()
        self.fetches = []
        subgraphs = {name: self._recording(subgraph) for name, subgraph in self.port.subgraphs.items()}
        self.engine = Engine(supergraph or protected(sdl, marks), subgraphs)

    def _recording(self, subgraph):
        def fetch(query, *rest, **options):
            self.fetches.append(query)
            return subgraph.fetch(query, *rest, **options)

        return SimpleNamespace(fetch=fetch)

    async def execute(self, query, caller=ANONYMOUS):
        self.fetches.clear()
        return await self.engine.execute(self.engine.prepare(query), {}, caller)

    def fetched(self, word):
        return any(re.search(rf"\b{word}\b", query) for query in self.fetches)


async def test_a_protected_field_is_null_and_unfetched_and_the_rest_is_served():
    graph = ProtectedGraph({"Ship.name": SIGNED_IN})
    query = '{ s: ship(id: "1") { id called: name } }'
    unprotected = graph.port.execute_monolith(query)
    response = await graph.execute(query)
    assert response["data"] == {"s": {**unprotected["data"]["s"], "called": None}}
    assert codes(response) == [(["s", "called"], "UNAUTHENTICATED")]
    assert not graph.fetched("name")
    assert (await graph.execute(query, caller_with()))["data"] == unprotected["data"] != response["data"]


@pytest.mark.parametrize(
    ("caller", "code"),
    [
        (ANONYMOUS, "UNAUTHENTICATED"),
        (caller_with(), "FORBIDDEN"),
        (caller_with("a"), "FORBIDDEN"),
        (caller_with("b", "d"), "FORBIDDEN"),
        (caller_with("a", "b"), None),
        (caller_with("c", "d"), None),
    ],
)
async def test_all_the_scopes_of_any_one_list_are_enough(caller, code):
    graph = ProtectedGraph({"Query.ship": '@requiresScopes(scopes: [["a", "b"], ["c"]])'})
    response = await graph.execute('{ ship(id: "1") { id } }', caller)
    assert bool(graph.fetches) == (code is None)
    if code:
        assert codes(response) == [(["ship"], code)]
    if code == "FORBIDDEN":
        assert response["errors"][0]["message"] == "`ship` needs a token with scope `a b` or `c`."


@pytest.mark.parametrize(
    ("coordinate", "query", "unfetched"),
    [
        ("Size", '{ ship(id: "1") { size { length } } }', "size"),
        ("Flag", '{ ship(id: "1") { flag } }', "flag"),
        ("Cargo", "{ held { __typename } }", "held"),
        ("Query", '{ ship(id: "1") { id } }', "ship"),
        ("Tug", "{ vessels { ...F } } fragment F on Tug { power }", "power"),
        ("Tug", "{ vessels { ... on Vessel { ... on Tug { escort { id } } } } }", "escort"),
        ("Vessel.escort", '{ ship(id: "1") { escort { id } } }', "escort"),
        ("Vessel", '{ ship(id: "1") { name } }', "name"),
        ("Vessel.channel", 'mutation { hail(id: "1") { channel } }', "channel"),
        ("Vessel.channel", '{ ship(id: "1") { channel } }', "channel"),
        ("Size.beam", '{ ship(id: "1") { cleared } }', "beam"),
        ("Crate.seal", '{ ship(id: "1") { duty } }', "seal"),
        ("Ship.name", 'mutation { hail(id: "1") { greeting } }', "name"),
    ],
)
async def test_a_directive_is_enforced_however_its_field_is_reached(coordinate, query, unfetched):
    graph = ProtectedGraph({coordinate: ADMIN})
    response = await graph.execute(query, caller_with("other"))
    assert "FORBIDDEN" in {code for _, code in codes(response)}
    assert not graph.fetched(unfetched)
    assert (await graph.execute(query, caller_with("admin")))["data"] == graph.port.execute_monolith(query)[
        "data"
    ]
    assert graph.fetched(unfetched)


async def test_a_protected_scalar_protects_each_field_that_returns_it():
    sdl = port.SDL.replace("  owner: String", "  owner: Name") + "scalar Name @join__type(graph: QUAYS)\n"
    response = await ProtectedGraph({"Name": SIGNED_IN}, sdl).execute('{ ship(id: "1") { owner } }')
    assert codes(response) == [(["ship", "owner"], "UNAUTHENTICATED")]


async def test_a_directive_copied_to_an_interface_does_not_spread_to_other_implementations():
    graph = ProtectedGraph({"Tug.escort": SIGNED_IN, "Vessel.escort": SIGNED_IN})
    await graph.execute('{ ship(id: "1") { escort { id } } }')
    assert graph.fetched("escort")
    await graph.execute('{ ship(id: "1") { ... on Vessel { escort { id } } } }')
    assert not graph.fetched("escort")


async def test_a_protected_key_still_joins_subgraphs_and_is_not_given_out():
    graph = ProtectedGraph({"Ship.serial": SIGNED_IN})
    joined = '{ ship(id: "1") { owner } }'
    assert await graph.execute(joined) == graph.port.execute_monolith(joined)
    assert graph.fetched("serial")
    response = await graph.execute('{ ship(id: "1") { owner serial } }')
    assert response["data"] == {"ship": None}
    assert codes(response) == [(["ship", "serial"], "UNAUTHENTICATED")]


@pytest.mark.parametrize(
    "link",
    ['as: "guard"', 'import: [{name: "@requiresScopes", as: "@guard"}]'],
)
async def test_a_renamed_directive_is_enforced_and_stays_out_of_the_public_schema(link):
    sdl = with_directives(port.SDL, {"Query.ship": ADMIN}).replace("@requiresScopes", "@guard")
    sdl = sdl.replace('requiresScopes/v0.1"', f'requiresScopes/v0.1", {link}')
    if link.startswith("as"):
        sdl = sdl.replace("requiresScopes__", "guard__")
    supergraph = Supergraph.parse(sdl)
    response = await ProtectedGraph({}, supergraph=supergraph).execute(
        '{ ship(id: "1") { id } }', caller_with()
    )
    assert codes(response) == [(["ship"], "FORBIDDEN")]
    assert print_schema(supergraph.api_schema) == print_schema(port.SUPERGRAPH.api_schema)


async def test_introspection_is_open_though_all_of_query_is_protected():
    response = await ProtectedGraph({"Query": SIGNED_IN}).execute(
        '{ __typename __type(name: "Ship") { name } }'
    )
    assert response == {"data": {"__typename": "Query", "__type": {"name": "Ship"}}}


async def test_a_forbidden_mutation_reaches_no_subgraph_and_stops_the_rest_only_if_it_is_not_nullable():
    graph = ProtectedGraph({"Mutation.launch": ADMIN, "Mutation.moor": ADMIN})
    response = await graph.execute('mutation { launch(id: "1") { id } hail(id: "1") { id } }', caller_with())
    assert codes(response) == [(["launch"], "FORBIDDEN")]
    assert (graph.fetched("launch"), graph.fetched("hail")) == (False, True)
    response = await graph.execute('mutation { moor(id: "1") { name } hail(id: "1") { id } }', caller_with())
    assert (response["data"], codes(response), graph.fetches) == (None, [(["moor"], "FORBIDDEN")], [])


async def test_a_forbidden_subscription_reaches_no_subgraph_and_ends():
    name = next(iter(library.SUPERGRAPH.api_schema.subscription_type.fields))
    engine = Engine(protected(library.SDL, {"Subscription": SIGNED_IN}), {})
    operation = engine.prepare(f"subscription {{ news: {name} {{ __typename }} }}")
    [response] = [event async for event in subscription_responses(engine, operation, ANONYMOUS)]
    assert codes(response) == [(["news"], "UNAUTHENTICATED")]


async def test_callers_share_a_plan_unless_they_differ_in_what_the_operation_requires(monkeypatch):
    graph = ProtectedGraph({"Ship.name": ADMIN, "Ship.owner": '@requiresScopes(scopes: [["s1"]])'})
    compiled = []
    compile_ = graph.engine._compile
    monkeypatch.setattr(
        graph.engine, "_compile", lambda *arguments: compiled.append(1) or compile_(*arguments)
    )
    monkeypatch.setattr("random.random", lambda: 0)
    callers = [ANONYMOUS, caller_with("admin"), *(caller_with(f"s{n}", name=f"user{n}") for n in range(5))]
    for field, plans in [("id", 1), ("name", 3)]:
        compiled.clear()
        for caller in callers:
            await graph.execute(f'{{ ship(id: "1") {{ {field} }} }}', caller)
        assert len(compiled) == plans
