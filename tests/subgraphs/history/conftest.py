import pytest

from core.http.graphql import Caller
from subgraphs.history.loaders import loaders
from subgraphs.history.schema import schema
from subgraphs.hosting.local import LocalSubgraph
from tests.support.history import add_site


@pytest.fixture
async def fetch(connections):
    await add_site(connections)
    subgraph = LocalSubgraph(schema, loaders(connections))

    async def fetch(fields, ids=("yard",), kind="Location"):
        query = f"query($r: [_Any!]!) {{ _entities(representations: $r) {{ ... on {kind} {{ {fields} }} }} }}"
        variables = {"r": [{"__typename": kind, "id": id} for id in ids]}
        return await subgraph.fetch(query, variables, Caller(), mutation=False)

    return fetch


@pytest.fixture
def run_query(fetch):
    """Returns a function that queries one list field of one entity, and gives each item's
    values as a tuple.
    """

    async def run_query(field, id="yard", kind="Location"):
        response = await fetch(field, [id], kind)
        assert "errors" not in response
        [entries] = response["data"]["_entities"][0].values()
        return entries and [tuple(entry.values()) for entry in entries]

    return run_query
