"""Checks that the federated response equals that of a monolithic schema with the same data.

Set RANDOM_QUERIES=20000 to run more queries.
"""

import json
import os
from functools import partial
from random import Random

import pytest
from graphql import GraphQLError, parse, validate

from gateway.errors import RequestError
from tests.gateway.execution.random_queries import RandomQuery
from tests.gateway.library import Library
from tests.gateway.port import SDL, Port
from tests.gateway.protected import ANONYMOUS, caller_with, protected

STAFF = '@requiresScopes(scopes: [["staff"]])'
PROTECTED = [
    "Ship.serial",
    "Size.beam",
    "Vessel.channel",
    "Tug.nearest",
    "Quay.name",
    "Pilot",
    "Mutation.moor",
]
# The fields that those directives protect through `@requires`, interfaces and types. They are listed
# explicitly, so that the test does not rely on the code that it checks.
FORBIDDEN = [
    *("Ship.serial", "Size.beam", "Ship.fits", "Ship.cleared", "Ship.channel", "Tug.channel", "Tug.nearest"),
    *("Quay.name", "Query.pilot", "Crew.pilots", "Mutation.moor"),
]


def protected_port():
    graph = Port(protected(SDL, dict.fromkeys(PROTECTED, STAFF)))
    for field in FORBIDDEN:
        message = f"`{field.partition('.')[2]}` needs a token with scope `staff`."
        graph.forced_errors[field] = partial(GraphQLError, message, extensions={"code": "FORBIDDEN"})
    return graph


def _explained_nulls(response):
    """Returns the paths of the nulls that have errors. Which errors appear below a null is unspecified."""
    nulls = set()
    for error in response.get("errors", ()):
        value, path = response["data"], ()
        for step in error["path"]:
            if value is not None:
                value, path = value[step], (*path, step)
        assert value is None, error
        nulls.add(path)
    return nulls


def _errors(response):
    return {
        (tuple(error["path"]), error["message"], str(error["extensions"]))
        for error in response.get("errors", ())
    }


@pytest.mark.parametrize(
    ("graph_type", "mutations", "caller"),
    [(Library, 0, ANONYMOUS), (Port, 0.15, ANONYMOUS), (protected_port, 0.15, caller_with())],
)
async def test_random_queries_get_the_same_responses_as_a_monolithic_schema(graph_type, mutations, caller):
    graph = graph_type()
    schema = graph.engine.supergraph.api_schema
    random = Random(1)
    remaining = int(os.environ.get("RANDOM_QUERIES", "900")) // 3
    while remaining:
        query = RandomQuery(schema, random, mutation=random.random() < mutations)
        try:
            operation = graph.engine.prepare(query.text, None)
        except RequestError:
            assert validate(schema, parse(query.text)), query.text
            continue
        remaining -= 1
        response = await graph.engine.execute(operation, query.variables, caller)
        expected = graph.execute_monolith(query.text, **query.variables)
        case = (query.text, query.variables)

        assert json.dumps(response["data"]) == json.dumps(expected["data"]), case
        assert _explained_nulls(response) == _explained_nulls(expected), case
        nulls = _explained_nulls(expected)
        assert _errors(response) >= {error for error in _errors(expected) if error[0] in nulls}, case
