"""Our executor and its fallback must give the same responses as `schema.execute` on random queries."""

import json
import logging
from functools import cache
from importlib import import_module
from types import SimpleNamespace

import pytest
import pytest_asyncio

from core import clock
from core.http.graphql import Caller
from core.security.identity import Identity
from core.settings import Settings
from subgraphs.hosting import executor, local
from subgraphs.hosting.errors import masked_errors
from subgraphs.hosting.local import LocalSubgraph
from tests.subgraphs.hosting import awkward_schema
from tests.subgraphs.hosting.random_queries import random_queries
from tests.support.installation import installation
from tests.support.sample_data import ALERT, LOCATION_ID, STATION, add_sample

pytestmark = pytest.mark.asyncio(loop_scope="module")

NO_LIMIT = 10**9
CALLERS = [None, Identity("user:ann", 2**50), Identity("user:root", 2**50, frozenset(["admin"]))]
ENTITY_IDS = {
    "Location": [LOCATION_ID, "nowhere"],
    "Station": [STATION, "station:none"],
    "Alert": [ALERT],
    "User": ["user:ann", "user:root"],
    "Post": ["post:1", "post:2", "post:9"],
}
EXAMPLES = {
    "id": [id for ids in ENTITY_IDS.values() for id in ids],
    "locationIds": [[LOCATION_ID], [LOCATION_ID], ["nowhere"]],
    "after": ["0"],
    "first": [1, 3, 3, -1],
    "latitude": [44.43, 91],
    "longitude": [-110.59],
    "k": [3, 0],
    "idempotencyKey": ["key", ""],
    "tag": ["hail", "no tag"],
    "search": ["Bay", "lond"],
    "names": [["temperature", "precipitation"], ["nothing"]],
    "from: Date": ["2024-03-01", "2024-03-01", "2024-04-01"],
    "to: Date": ["2024-03-02"],
    "from: DateTime": ["2024-01-01T00:00:00Z"],
    "to: DateTime": ["2024-03-03T00:00:00Z"],
    "last": [{"length": 1, "unit": "DAYS"}, {"length": 99, "unit": "HOURS"}],
}


@pytest.fixture(autouse=True)
def _no_error_logs():
    """Formatting the tracebacks of the expected errors would take most of the time."""
    logging.disable(logging.ERROR)
    yield
    logging.disable(logging.NOTSET)


def hosted(schema, make_context, monkeypatch, path):
    """Returns a LocalSubgraph that can use only the given path, `fast` or `fallback`."""
    if path == "fallback":
        monkeypatch.setattr(local, "_load_fast_path", lambda _: None)
    else:
        monkeypatch.setattr(local.FallbackExecutor, "run", None)
    return LocalSubgraph(schema, make_context, NO_LIMIT)


async def both_responses(subgraph, schema, make_context, query, variables, identity=None):
    ours = await subgraph.fetch(query, variables, Caller(identity=identity), mutation=False)
    context = make_context()
    context.identity = identity
    # Strawberry modifies the representations in the variables, so it gets a copy.
    result = await schema.execute(query, json.loads(json.dumps(variables)), context)
    return (
        {"data": ours["data"], "errors": ours.get("errors", [])},
        {"data": result.data, "errors": masked_errors(result.errors or ())},
    )


def as_json(response):
    """Unlike dictionaries, JSON texts differ if the keys are in another order, or if 1 stands for 1.0."""
    errors = sorted(response["errors"], key=lambda error: str(error["path"]))
    return json.dumps([response["data"], errors])


def nulled_positions(response):
    """Returns the paths to which the errors propagated."""
    positions = set()
    for error in response["errors"]:
        value, depth = response["data"], 0
        while value is not None:
            value, depth = value[error["path"][depth]], depth + 1
        positions.add(tuple(error["path"][:depth]))
    return positions


@cache
def awkward_queries():
    return list(random_queries(awkward_schema.SCHEMA._schema, awkward_schema.EXAMPLES, 300))


@pytest.mark.parametrize("path", ["fast", "fallback"])
async def test_random_queries_on_awkward_data_get_the_same_data_and_errors(path, monkeypatch):
    # A paused request finds its errors in another order, which the next test covers.
    monkeypatch.setattr("core.work.Budget.must_wait", lambda _: False)
    schema = awkward_schema.SCHEMA
    subgraph, propagated = hosted(schema, SimpleNamespace, monkeypatch, path), 0
    for query, variables in awkward_queries():
        ours, expected = await both_responses(subgraph, schema, SimpleNamespace, query, variables)
        assert as_json(ours) == as_json(expected), (query, variables)
        propagated += nulled_positions(ours) != {tuple(error["path"]) for error in ours["errors"]}
    assert propagated > 30


async def test_lists_that_are_split_into_chunks_get_the_same_data_and_nulls(monkeypatch):
    """If two errors would null the same parent, only the first is reported, and chunks change their order."""
    monkeypatch.setattr(executor, "CHUNK_FIELDS", 3)
    monkeypatch.setattr(executor, "CHUNK_ROW_VALUES", 4)
    schema = awkward_schema.SCHEMA
    subgraph = hosted(schema, SimpleNamespace, monkeypatch, "fast")
    for query, variables in awkward_queries():
        ours, expected = await both_responses(subgraph, schema, SimpleNamespace, query, variables)
        assert json.dumps(ours["data"]) == json.dumps(expected["data"]), (query, variables)
        assert nulled_positions(ours) == nulled_positions(expected), (query, variables)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def connections(tmp_path_factory):
    """A database with sample data. No workers are running any more, so the data does not change."""
    settings = Settings(data=tmp_path_factory.mktemp("random"), subgraph_timeout=60)
    async with installation(settings, ["gateway", "ingest", "worker"]) as site:
        await add_sample(site)
    async with installation(settings, ["gateway"]) as site:
        feed = LocalSubgraph(*subgraph_parts("feed", site.connections))
        for identity in CALLERS[1:]:
            post = f'mutation {{ createPost(text: "#hail", locationId: "{LOCATION_ID}") {{ id }} }}'
            assert "errors" not in await feed.fetch(post, {}, Caller(identity=identity), mutation=True)
        yield site.connections


def subgraph_parts(name, connections):
    schema = import_module(f"subgraphs.{name}.schema").schema
    return schema, import_module(f"subgraphs.{name}.loaders").loaders(connections)


@pytest.mark.parametrize("path", ["fast", "fallback"])
@pytest.mark.parametrize("name", ["alert", "feed", "history", "location", "station", "trending", "user"])
async def test_random_queries_on_the_real_subgraphs_get_the_same_responses(
    name, path, connections, monkeypatch
):
    now = clock.now()
    monkeypatch.setattr(clock, "now", lambda: now)
    schema, make_context = subgraph_parts(name, connections)
    entities = [type_.name for type_ in schema._schema.type_map["_Entity"].types]
    representations = [{"__typename": type_, "id": id} for type_ in entities for id in ENTITY_IDS[type_]]
    examples = EXAMPLES | {"representations": [representations]}
    subgraph, successes = hosted(schema, make_context, monkeypatch, path), 0
    for n, (query, variables) in enumerate(random_queries(schema._schema, examples, 40)):
        identity = CALLERS[n % len(CALLERS)]
        ours, expected = await both_responses(subgraph, schema, make_context, query, variables, identity)
        assert as_json(ours) == as_json(expected), (query, variables, identity)
        assert "INTERNAL_SERVER_ERROR" not in as_json(ours), (query, variables, identity)
        successes += not ours["errors"]
    assert successes >= 5
