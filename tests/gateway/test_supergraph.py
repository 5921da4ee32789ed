import random

import pytest
from graphql import print_schema

from core.errors import BadInputError
from gateway.engine import Engine
from gateway.supergraph import Supergraph
from tests.gateway import port
from tests.gateway.library import SDL, SUPERGRAPH


def linked(link):
    return SDL.replace("schema\n", f"schema {link}\n", 1)


def test_the_api_schema_has_no_federation_definitions_and_nothing_inaccessible():
    public = print_schema(SUPERGRAPH.api_schema)
    assert "price(currency" in public
    for hidden in ("join__", "link", "inaccessible", "weight", "PROOF"):
        assert hidden in SDL
        assert hidden not in public


def test_a_renamed_inaccessible_still_hides():
    sdl = SDL.replace("@inaccessible", "@private").replace(
        'inaccessible/v0.2"', 'inaccessible/v0.2", as: "private"'
    )
    assert "weight" not in print_schema(Supergraph.parse(sdl).api_schema)


def test_subgraphs_are_listed_with_their_urls():
    assert list(SUPERGRAPH.subgraph_urls) == ["catalog", "insurance", "loans", "members", "ratings"]
    assert SUPERGRAPH.subgraph_urls["loans"] == "http://loans.invalid/graphql"


@pytest.mark.parametrize(
    ("sdl", "cause"),
    [
        ("type Query {", "line 1: Syntax Error"),
        ("type Query { a: Int }", "no @link to the join specification"),
        (SDL.replace("minutes: Int", "minutes: Duration"), "Unknown type 'Duration'"),
        (SDL.replace("graph: LOANS", "graph: GONE"), "subgraph GONE"),
        (
            SDL.replace('requires: "deposit"', 'requires: "deposits"'),
            "Cannot query field 'deposits' on type 'Book'",
        ),
        (
            linked('@link(url: "https://specs.apollo.dev/authenticated/v0.2", for: SECURITY)'),
            "@authenticated",
        ),
        (linked('@link(url: "https://example.org/routing/v1.0", for: EXECUTION)'), "@routing"),
        (linked('@link(url: "https://example.org/inaccessible/v0.2", for: SECURITY)'), "example.org"),
        (linked('@link(url: "https://specs.apollo.dev/policy/v0.1", as: "guard")'), "@policy"),
        (
            linked(
                '@link(url: "https://specs.apollo.dev/federation/v2.9", '
                'import: [{name: "@requiresScopes", as: "@guard"}])'
            ),
            "@requiresScopes",
        ),
        (SDL.replace("join/v0.3", "join/v1.0"), "join/v1.0"),
        (port.SDL.replace("percent(40)", "beta"), r'Ship.speed uses @override\(label: "beta"\)'),
        (port.SDL.replace("percent(40)", "percent(101)"), r"percent\(101\)"),
    ],
    ids=lambda value: value[:30],
)
def test_a_supergraph_that_cannot_be_served_is_rejected_with_the_cause(sdl, cause):
    with pytest.raises(BadInputError, match=cause):
        Supergraph.parse(sdl)


@pytest.mark.parametrize(("percent", "overridden"), [("0", 0), ("12.5", 25), ("40", 80), ("100", 200)])
def test_a_progressive_override_takes_its_share_of_requests(monkeypatch, percent, overridden):
    engine = Engine(Supergraph.parse(port.SDL.replace("percent(40)", f"percent({percent})")), {})
    operation = engine.prepare('{ ship(id: "1") { speed } }', None)
    monkeypatch.setattr(random, "random", ((step + 0.5) / 200 for step in range(200)).__next__)
    plans = [engine.plan(operation) for _ in range(200)]
    assert sum(plan.stages[0][-1].subgraph == "customs" for plan in plans) == overridden
    assert len(set(map(id, plans))) <= 2
