"""Tests persisted queries with the real Apollo client, Apollo's manifest generator and Relay's compiler."""

import asyncio
import json
import subprocess
from hashlib import sha256

import pytest

from barograph.wiring.graph import API_FILE, SUPERGRAPH_FILE
from core.settings import Settings
from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import eventually, seeded_embedded_settings
from tests.support.node import node_modules, run_script

APOLLO = (
    "@apollo/client@4.3.8",
    "@apollo/generate-persisted-query-manifest@1.4.0",
    "graphql@16.15.0",
    "rxjs@7.8.2",
)
CLIENT = """
import { createHash } from "node:crypto";
import { ApolloClient, HttpLink, InMemoryCache, gql } from "@apollo/client";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";

const { uri, source, byGet, headers } = JSON.parse(process.argv[1]);
const sent = [];
const watched = (url, options) => {
  sent.push(`${options.method} ${JSON.parse(options.body ?? "{}").query ? "text" : "hash"}`);
  return fetch(url, options);
};
const link = new PersistedQueryLink({
  sha256: (text) => createHash("sha256").update(text).digest("hex"),
  useGETForHashedQueries: byGet,
}).concat(new HttpLink({ uri, headers, fetch: watched }));
const client = new ApolloClient({ link, cache: new InMemoryCache() });
const ask = async () => (await client.query({ query: gql(source), fetchPolicy: "no-cache" })).data;
console.log(JSON.stringify({ answers: [await ask(), await ask()], sent }));
"""
LOCATION_QUERY = 'query %s { location(id: "2643743") { ...Named } } fragment Named on Location { name }'
LONDON = {"location": {"__typename": "Location", "name": "London"}}
REFETCHABLE = """graphql`
  fragment Place_location on Location
    @refetchable(queryName: "PlaceRefetchQuery")
    @argumentDefinitions(days: { type: "Int", defaultValue: 3 }) {
    name
    forecast(days: $days) { date }
  }
`;"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("persisted")
    with Deployment(seeded_embedded_settings(folder, persisted_max_age=3), folder) as deployment:
        deployment.start()
        yield deployment


async def run_apollo(server, source, **options):
    """Runs the query twice with Apollo Client. Returns the results, and whether each request carried the text
    or only its hash.
    """
    arguments = {"uri": f"{server.url}/graphql", "source": source, **options}
    return await run_script(node_modules(*APOLLO), CLIENT, json.dumps(arguments))


async def build(packages, program, folder):
    command = [packages / "node_modules" / ".bin" / program]
    result = await asyncio.to_thread(subprocess.run, command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


async def add_partner(server, client, name, manifest):
    """Creates a partner (an OAuth client), registers the manifest's queries for it, and returns its
    Authorization header.
    """
    form = json.loads(server.run("client", "add", name)) | {"grant_type": "client_credentials"}
    server.run("persisted", "add", "--client", name, manifest)
    async with client.session.post("/oauth/token", data=form) as response:
        return {"Authorization": f"Bearer {(await response.json())['access_token']}"}


async def outcome(client, headers, **body):
    """Returns the response's data, or its first error code."""
    async with client.session.post("/graphql", json=body, headers=headers) as response:
        result = await response.json()
    return result["errors"][0]["extensions"]["code"] if "errors" in result else result["data"]


async def wait_for_outcome(expected, client, headers, **body):
    async def check():
        assert await outcome(client, headers, **body) == expected
        return True

    await eventually(check)


@pytest.mark.parametrize("method", ["POST", "GET"])
async def test_apollo_client_sends_a_text_once_and_then_its_hash(server, method):
    seen = await run_apollo(server, LOCATION_QUERY % f"By{method}", byGet=method == "GET")

    assert seen == {"answers": [LONDON, LONDON], "sent": [f"{method} hash", "POST text", f"{method} hash"]}


async def test_a_cdn_may_cache_a_result_but_not_an_unknown_hash_even_from_a_standalone_gateway(tmp_path):
    text = "{ __typename }"
    by_hash = {"documentId": f"sha256:{sha256(text.encode()).hexdigest()}"}
    with Deployment(Settings(data=tmp_path / "data", persisted_max_age=3), tmp_path) as gateway:
        gateway.start(command="gateway", arguments=["--supergraph", str(SUPERGRAPH_FILE)])
        async with open_client(gateway.url) as client:
            async with client.session.get("/graphql", params=by_hash) as unknown:
                assert (await unknown.json())["errors"][0]["message"] == "PersistedQueryNotFound"
            await outcome(client, {}, query=text, **by_hash)
            async with client.session.get("/graphql", params=by_hash) as known:
                assert await known.json() == {"data": {"__typename": "Query"}}
            tag = {"If-None-Match": known.headers["ETag"]}
            async with client.session.get("/graphql", params=by_hash, headers=tag) as again:
                assert (again.status, await again.read()) == (304, b"")

    assert unknown.headers["Cache-Control"] == "no-store"
    for response in (known, again):
        assert response.headers["Cache-Control"] == "public, max-age=3, must-revalidate"
    assert not (tmp_path / "data").exists()


async def test_a_partner_runs_what_apollos_generator_wrote_and_nothing_else_until_revoked(server, tmp_path):
    source = LOCATION_QUERY % "OfAcme"
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "place.graphql").write_text(source)
    await build(node_modules(*APOLLO), "generate-persisted-query-manifest", tmp_path)
    manifest = tmp_path / "persisted-query-manifest.json"
    [id] = [operation["id"] for operation in json.loads(manifest.read_text())["operations"]]

    async with open_client(server.url) as client:
        acme = await add_partner(server, client, "acme", manifest)
        await wait_for_outcome(LONDON, client, acme, documentId=id)
        seen = await run_apollo(server, source, headers=acme)
        assert seen == {"answers": [LONDON, LONDON], "sent": ["POST hash", "POST hash"]}

        assert await outcome(client, {}, documentId=id) == "PERSISTED_QUERY_NOT_FOUND"
        ad_hoc = {"query": "{ __schema { types { name } } }"}
        for method, accept in (("post", "*/*"), ("get", "*/*"), ("post", "text/event-stream")):
            sent = {"json" if method == "post" else "params": ad_hoc, "headers": acme | {"Accept": accept}}
            async with client.session.request(method, "/graphql", **sent) as response:
                assert "PERSISTED_QUERY_REQUIRED" in await response.text()
        async with client.session.get("/v1/locations/2643743", headers=acme) as response:
            assert response.status == 403

        server.run("persisted", "revoke", "--client", "acme", id)
        await wait_for_outcome("PERSISTED_QUERY_REQUIRED", client, acme, documentId=id)


async def test_a_partner_refetches_a_location_with_what_relays_compiler_wrote(server, tmp_path):
    config = {
        "src": "src",
        "schema": "schema.graphql",
        "language": "javascript",
        "persistConfig": {"file": "persisted.json"},
    }
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "Place.js").write_text(REFETCHABLE)
    (tmp_path / "schema.graphql").write_text(API_FILE.read_text())
    (tmp_path / "relay.config.json").write_text(json.dumps(config))
    (tmp_path / "persisted.json").write_text("{}")
    await build(node_modules("relay-compiler@20.1.1"), "relay-compiler", tmp_path)
    [id] = json.loads((tmp_path / "persisted.json").read_text())

    async with open_client(server.url) as client:
        location = (await client.query('{ location(id: "2643743") { id } }'))["location"]
        headers = await add_partner(server, client, "relayer", tmp_path / "persisted.json")
        node = location | LONDON["location"] | {"forecast": []}
        await wait_for_outcome({"node": node}, client, headers, doc_id=id, variables=location)
