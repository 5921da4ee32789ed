"""Tests routing choices that each need their own small supergraph, over subgraphs a, b and c."""

import pytest

from gateway.engine import Engine
from gateway.errors import RequestError
from gateway.supergraph import Supergraph
from tests.gateway.library import SDL

DIRECTIVES = "\n".join(line for line in SDL.splitlines() if line.startswith(("directive", "scalar")))
HEAD = f"""
    schema @link(url: "https://specs.apollo.dev/join/v0.3") {{ query: Query }}
    {DIRECTIVES}
    enum link__Purpose {{ SECURITY EXECUTION }}
    enum join__Graph {{
        A @join__graph(name: "a", url: "")
        B @join__graph(name: "b", url: "")
        C @join__graph(name: "c", url: "")
    }}
"""


def plan(types, query):
    engine = Engine(Supergraph.parse(HEAD + types.replace("@", "@join__")), {})
    return engine.plan(engine.prepare(query, None))


def subgraphs(types, query):
    return [fetch.subgraph for fetch in plan(types, query).stages[0]]


def test_of_two_sources_the_one_that_leaves_fewer_fields_to_fetch_is_chosen():
    types = """
        type Query @type(graph: A) @type(graph: B) { shop: Shop }
        type Shop @type(graph: A, key: "id") @type(graph: B, key: "id") @type(graph: C, key: "id") {
            id: ID till: Till @field(graph: B) @field(graph: C)
        }
        type Till @type(graph: B, key: "id") @type(graph: C, key: "id") {
            id: ID cash: Int card: Int @field(graph: C)
        }
    """
    assert subgraphs(types, "{ shop { till { cash card } } }") == ["b", "c"]


def test_circular_requires_are_rejected():
    types = """
        type Query @type(graph: A) { hen: Hen }
        type Hen @type(graph: A, key: "id") @type(graph: B, key: "id") {
            id: ID
            egg: Int @field(graph: A, requires: "chick") @field(graph: B, external: true)
            chick: Int @field(graph: B, requires: "egg") @field(graph: A, external: true)
        }
    """
    with pytest.raises(RequestError, match="'hen'"):
        plan(types, "{ hen { egg } }")


def test_a_field_that_an_interface_object_requires_comes_from_elsewhere():
    # @theguild/federation-composition does not mark the required field as external.
    types = """
        type Query @type(graph: B) { pet: Pet }
        interface Pet @type(graph: A, key: "id") @type(graph: B, key: "id", isInterfaceObject: true) {
            id: ID name: String tag: String @field(graph: B, requires: "name")
        }
        type Cat implements Pet @implements(graph: A, interface: "Pet") @type(graph: A, key: "id") {
            id: ID name: String tag: String @field
        }
    """
    assert subgraphs(types, "{ pet { tag } }") == ["b", "a", "b"]
