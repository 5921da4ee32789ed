import re
from pathlib import Path

import pytest

from gateway.engine import Engine
from gateway.errors import RequestError
from gateway.limits import Limits
from gateway.subgraphs.protocol import Caller
from gateway.supergraph import Supergraph
from tests.support.external_data import shared_path

WEATHER = Supergraph.parse((Path(__file__).parents[3] / "schema/supergraph.graphql").read_text())
SHOP_SDL = """
schema @link(url: "https://specs.apollo.dev/link/v1.0")
  @link(url: "https://specs.apollo.dev/join/v0.3", for: EXECUTION)
  @link(url: "https://specs.apollo.dev/cost/v0.1", import: ["@listSize"]) { query: Query mutation: Mutation }
directive @link(url: String, as: String, for: link__Purpose, import: [link__Import]) repeatable on SCHEMA
directive @join__graph(name: String!, url: String!) on ENUM_VALUE
directive @join__type(graph: join__Graph!) repeatable on OBJECT | UNION | INPUT_OBJECT
directive @join__unionMember(graph: join__Graph!, member: String!) repeatable on UNION
directive @cost(weight: Int!) on ARGUMENT_DEFINITION | FIELD_DEFINITION | INPUT_FIELD_DEFINITION | OBJECT
directive @listSize(assumedSize: Int, slicingArguments: [String!], sizedFields: [String!],
  requireOneSlicingArgument: Boolean = true) on FIELD_DEFINITION
scalar link__Import
enum link__Purpose { SECURITY EXECUTION }
enum join__Graph { SHOP @join__graph(name: "shop", url: "") }
type Query @join__type(graph: SHOP) {
  items(first: Int = 7): [Item] @listSize(slicingArguments: ["first"], assumedSize: 50)
  page(first: Int, last: Int): Page @listSize(slicingArguments: ["first", "last"], sizedFields: ["nodes"])
  either(first: Int, last: Int): [Item]
    @listSize(slicingArguments: ["first", "last"], requireOneSlicingArgument: false, assumedSize: 9)
  byIds(ids: [ID!]!): [Item] @listSize(slicingArguments: ["ids"])
  plain: [Item]
  find(text: String @cost(weight: 5), filters: [Filter]): Found
}
type Mutation @join__type(graph: SHOP) { buy: Item }
input Filter @join__type(graph: SHOP) { fuzzy: Boolean @cost(weight: 20) }
type Page @join__type(graph: SHOP) { nodes: [Item] featured: Item }
type Item @join__type(graph: SHOP) { name: String price: Int @cost(weight: 4) maker: Maker }
type Maker @join__type(graph: SHOP) @cost(weight: 30) { name: String }
union Found @join__type(graph: SHOP) @join__unionMember(graph: SHOP, member: "Item")
  @join__unionMember(graph: SHOP, member: "Maker") = Item | Maker
"""
SHOP = Supergraph.parse(SHOP_SDL)
SLICED = "query($n: Int) { items(first: $n) { name } }"
MONTH = 'history(from: "2024-01-01", to: "2024-01-31") { date high dataPoints { time temperature } }'


async def cost_of(query, variables=None, supergraph=SHOP):
    engine = Engine(supergraph, {}, Limits(cost=-1))
    with pytest.raises(RequestError, match="BAROGRAPH_MAX_COST") as rejection:
        await engine.execute(engine.prepare(query), variables, Caller())
    return int(re.search(r"cost is (\d[\d,]*)", str(rejection.value))[1].replace(",", ""))


@pytest.mark.parametrize(
    ("query", "variables", "cost"),
    [
        ("{ items { name } }", {}, 7),
        ("{ items(first: 2) { price maker { name } } }", {}, 2 * (1 + 4 + 30)),
        ("{ items(first: -1000) { name } plain { name } }", {}, 50 + 3),
        (SLICED, {"n": 40}, 40),
        (SLICED, {"n": -40}, 50),
        (SLICED, {}, 7),
        ("query($n: Int = 12) { items(first: $n) { name } }", {}, 12),
        ("query($n: Int) { page(last: $n) { nodes { price } featured { name } } }", {"n": 6}, 1 + 6 * 5 + 1),
        ("{ either(first: 2, last: 5) { name } }", {}, 5),
        ("{ either { name } }", {}, 9),
        ("query($ids: [ID!]!) { byIds(ids: $ids) { name } }", {"ids": [1, 2, 3, 4]}, 4),
        ('{ find(text: "a") { ... on Item { price } ... on Maker { name } } }', {}, 5 + 1 + 4),
        ("query($f: Filter) { find(filters: [$f, {}]) { __typename } }", {"f": {"fuzzy": True}}, 1 + 21 + 1),
        ("query($on: Boolean!) { items { name price @include(if: $on) } }", {"on": False}, 7),
        ("{ items { price ... { price } } }", {}, 7 * 5),
        ("{ items { name again: name } }", {}, 7 * 11),
        ("mutation { buy { name } }", {}, 11),
    ],
)
async def test_cost_follows_the_directives(query, variables, cost):
    assert await cost_of(query, variables) == cost


@pytest.mark.parametrize(
    ("field", "variables", "items"),
    [
        ('history(from: "2024-01-01", to: "2024-01-01") { date }', {}, 1),
        ('history(from: "2024-01-01", to: "2024-12-31") { dataPoints { time } }', {}, 366 * 25),
        ('history(from: "0001-01-01", to: "9999-12-31") { date }', {}, 1830),
        ('history(from: "2024-01-02", to: "2023-01-01") { date }', {}, 0),
        ('history(from: "no date", to: 7) { date }', {}, 31),
        (
            'series(from: $from, to: "2024-01-03T02:00:00+02:00") { time }',
            {"from": "2024-01-01t00:00:00z"},
            49,
        ),
        (
            'series(from: $from, to: "2024-01-02T00:00:00Z", step: RAW) { time }',
            {"from": "2024-01-01T00:00Z"},
            289,
        ),
    ],
)
async def test_the_cost_of_history_follows_its_dates_and_step(field, variables, items):
    declared = "query($from: DateTime!)" if variables else ""
    assert await cost_of(f"{declared} {{ location(id: 1) {{ {field} }} }}", variables, WEATHER) == 1 + items


async def test_the_step_may_be_a_variable():
    series = 'series(from: "2024-01-01T00:00:00Z", to: "2024-01-01T01:00:00Z", step: $step) { time }'
    query = f"query($step: Step! = HOUR) {{ location(id: 1) {{ {series} }} }}"
    assert [await cost_of(query, variables, WEATHER) for variables in ({}, {"step": "RAW"})] == [
        1 + 2,
        1 + 13,
    ]


async def test_the_directives_may_have_other_names():
    sdl = SHOP_SDL.replace('import: ["@listSize"]', 'as: "fee"').replace("@cost", "@fee")
    renamed = Supergraph.parse(sdl.replace("@listSize", "@fee__listSize"))
    assert await cost_of("{ items { price } }", supergraph=renamed) == 35


@pytest.mark.parametrize("arguments", ["", "(first: 1, last: 1)"])
def test_exactly_one_slicing_argument_is_required(arguments):
    with pytest.raises(RequestError, match="exactly one of these arguments: first, last"):
        Engine(SHOP, {}).prepare(f"{{ page{arguments} {{ nodes {{ name }} }} }}")


async def test_the_cost_limit_depends_on_each_requests_variables():
    class Shop:
        async def fetch(self, *_, **__):
            return {"data": {"items": []}}

    engine = Engine(SHOP, {"shop": Shop()}, Limits(cost=10))
    operation = engine.prepare(SLICED)
    with pytest.raises(RequestError, match="cost is 11"):
        await engine.execute(operation, {"n": 11}, Caller())
    assert await engine.execute(operation, {"n": 10}, Caller()) == {"data": {"items": []}}


@pytest.mark.parametrize(
    "query",
    [
        f"{{ location(id: 1) {{ {MONTH.replace('2024-01-01', '2019-02-01')} }} }}",
        f'{{ locations(search: "a", first: 100) {{ name current {{ temperature }} {MONTH} }} }}',
        "{ alertEvents(first: 1000) { nodes { alert { location { name current { time } } } } } }",
    ],
)
async def test_heavy_but_real_weather_queries_are_within_the_default_limit(query):
    assert await cost_of(query, supergraph=WEATHER) <= Limits().cost


@pytest.mark.parametrize(
    "fields",
    [
        f"stations {{ location {{ stations {{ {MONTH} }} }} }}",
        "alerts { location { " * 4 + "id" + " } }" * 4,
    ],
)
def test_cycles_through_the_weather_graph_are_rejected(fields):
    with pytest.raises(RequestError, match="BAROGRAPH_MAX_COST"):
        Engine(WEATHER, {}).prepare(f'{{ locations(search: "a") {{ {fields} }} }}')


async def test_the_public_benchmark_query_is_far_below_the_default_limit():
    folder = shared_path("federation/benchmark")
    supergraph = Supergraph.parse((folder / "supergraph.graphql").read_text())
    assert await cost_of((folder / "query.graphql").read_text(), supergraph=supergraph) < Limits().cost / 100
