"""Tests the schema that a running gateway serves, as client tools see it through introspection."""

import json

import pytest
import pytest_asyncio
from graphql import (
    build_client_schema,
    build_schema,
    find_breaking_changes,
    get_introspection_query,
    print_ast,
    print_schema,
)
from graphql.language import parse

from tests.support.external_data import shared_path
from tests.support.installation import installation
from tests.support.node import node_modules
from tests.support.sample_data import long_timeout_settings
from tests.system.test_persisted_queries import build

pytestmark = pytest.mark.asyncio(loop_scope="module")

FEED = """graphql`
  fragment Feed_query on Query
    @refetchable(queryName: "FeedPageQuery")
    @argumentDefinitions(count: { type: "Int", defaultValue: 2 }, cursor: { type: "String" }) {
    feed(first: $count, after: $cursor) @connection(key: "Feed_feed") {
      edges { node { text author { name } } }
    }
  }
`;"""


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def instance(tmp_path_factory):
    async with installation(long_timeout_settings(tmp_path_factory.mktemp("api")), ["gateway"]) as started:
        yield started


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def served_schema(instance):
    return build_client_schema(await instance.client.query(get_introspection_query()))


def signatures(schema):
    """Returns a line for each field, argument and input field, with its type and default."""
    lines = set()
    for definition in parse(print_schema(schema)).definitions:
        for field in getattr(definition, "fields", None) or ():
            for member in (field, *(getattr(field, "arguments", None) or ())):
                default = getattr(member, "default_value", None)
                names = ".".join(node.name.value for node in (definition, field, member))
                lines.add(f"{names}: {print_ast(member.type)} = {default and print_ast(default)}")
    return lines


async def test_all_of_the_specified_api_is_served_with_its_types_arguments_and_defaults(served_schema):
    specified = build_schema(shared_path("api.graphql").read_text())

    assert "Query.feed.first: Int! = 20" in signatures(specified)
    assert signatures(specified) - signatures(served_schema) == set()
    assert find_breaking_changes(specified, served_schema) == []


async def test_relays_compiler_accepts_the_feed_as_a_connection_and_its_query_paginates(
    instance, served_schema, tmp_path
):
    config = {"src": "src", "schema": "schema.graphql", "language": "javascript"}
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "Feed.js").write_text(FEED)
    (tmp_path / "schema.graphql").write_text(print_schema(served_schema))
    (tmp_path / "relay.config.json").write_text(json.dumps(config | {"persistConfig": {"file": "ids.json"}}))
    (tmp_path / "ids.json").write_text("{}")
    await build(node_modules("relay-compiler@20.1.1"), "relay-compiler", tmp_path)
    [query] = json.loads((tmp_path / "ids.json").read_text()).values()
    ann = await instance.auth_headers("ann")
    for text in "abc":
        await instance.client.query(
            "mutation ($text: String!) { createPost(text: $text) { id } }", ann, text=text
        )

    first = (await instance.client.query(query, ann))["feed"]
    second = (await instance.client.query(query, ann, cursor=first["pageInfo"]["endCursor"]))["feed"]

    assert [[edge["node"]["text"] for edge in page["edges"]] for page in (first, second)] == [
        ["c", "b"],
        ["a"],
    ]
    assert [page["pageInfo"]["hasNextPage"] for page in (first, second)] == [True, False]
