"""Tests that when a client disconnects, its query is cancelled but its mutation runs to completion."""

import asyncio
import json

import pytest

from benchmarks.support.raw_requests import frame, head, post_head
from core.http.asgi import cancelled_on_disconnect, read_body, respond
from core.security.subgraph_tokens import TokenSigner
from subgraphs.hosting.app import SubgraphApp
from subgraphs.hosting.local import LocalSubgraph
from tests.connections.clients import CLOSE
from tests.subgraphs.hosting.shelf import SECRET, Shelf
from tests.support.fixtures import eventually
from tests.support.installation import installation
from tests.support.sample_data import long_timeout_settings

TRANSPORTS = ["post", "sse", "socket", "socket's complete"]
QUERY = '{ location(id: "EGLL") { name } }'
MUTATION = """mutation {
  a: saveLocation(locationId: "EGLL") { id }
  b: saveLocation(locationId: "KJFK") { id }
}"""
COMPLETE = frame(b'{"id":"1","type":"complete"}')


class BlockedFetches:
    """Blocks every subgraph fetch until `released` is set. It counts the fetches that started or were
    cancelled, and the mutations that succeeded.
    """

    def __init__(self, monkeypatch):
        self.released, self.started, self.cancelled, self.mutations = asyncio.Event(), 0, 0, 0
        fetch = LocalSubgraph.fetch

        async def blocked_fetch(*arguments, mutation, **options):
            self.started += 1
            try:
                await self.released.wait()
            except asyncio.CancelledError:
                self.cancelled += 1
                raise
            result = await fetch(*arguments, mutation=mutation, **options)
            self.mutations += mutation and "errors" not in result
            return result

        monkeypatch.setattr(LocalSubgraph, "fetch", blocked_fetch)


@pytest.fixture
def fetches(monkeypatch):
    return BlockedFetches(monkeypatch)


@pytest.fixture
async def instance(tmp_path, fetches):
    async with installation(long_timeout_settings(tmp_path), ["gateway"]) as instance:
        yield instance


def graphql_post(query, headers):
    body = json.dumps({"query": query}).encode()
    return post_head("/graphql", len(body), headers) + body


async def start_operation(instance, connect, transport, query, headers):
    """Sends the operation over the given transport. Returns a function that abandons it, by disconnecting or
    by sending `complete`.
    """
    client = await connect(instance.port)
    if transport.startswith("socket"):
        await client.upgrade()
        client.send(frame(json.dumps({"type": "connection_init", "payload": headers}).encode()))
        client.send(frame(json.dumps({"type": "subscribe", "id": "1", "payload": {"query": query}}).encode()))
    elif transport == "rest":
        client.send(head("GET /v1/locations/EGLL"))
    else:
        client.send(
            graphql_post(query, headers | ({"accept": "text/event-stream"} if transport == "sse" else {}))
        )
    return (lambda: client.send(COMPLETE)) if transport == "socket's complete" else client.disconnect


@pytest.mark.parametrize("transport", [*TRANSPORTS, "rest"])
async def test_a_query_is_cancelled_down_to_its_subgraph(transport, instance, fetches, connect, caplog):
    abandon = await start_operation(instance, connect, transport, QUERY, {})
    await eventually(lambda: fetches.started)
    assert not fetches.cancelled
    abandon()
    await eventually(lambda: fetches.cancelled == fetches.started, 5)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_a_client_gets_its_response_when_another_that_shares_the_query_disconnects(
    instance, fetches, connect
):
    abandon = await start_operation(instance, connect, "post", QUERY, {})
    await eventually(lambda: fetches.started)
    staying = await connect(instance.port, graphql_post(QUERY, {}))
    await asyncio.sleep(0.1)
    abandon()
    await asyncio.sleep(0.1)
    fetches.released.set()
    assert "Heathrow" in (await staying.read_response()).json["data"]["location"]["name"]


@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_every_field_of_a_mutation_runs_after_its_client_disconnects(
    transport, instance, fetches, connect
):
    abandon = await start_operation(
        instance, connect, transport, MUTATION, await instance.auth_headers("ann")
    )
    await eventually(lambda: fetches.started)
    abandon()
    await asyncio.sleep(0.2)
    fetches.released.set()
    await eventually(lambda: fetches.mutations == 2)
    assert not fetches.cancelled


async def test_a_mutation_runs_though_its_socket_closes_in_the_same_packet(instance, fetches, connect):
    fetches.released.set()
    socket = await (await connect(instance.port)).upgrade()
    socket.send(
        frame(json.dumps({"type": "connection_init", "payload": await instance.auth_headers("ann")}).encode())
    )
    await socket.frame()
    start = json.dumps({"type": "subscribe", "id": "1", "payload": {"query": MUTATION}})
    socket.send(frame(start.encode()) + frame(b"", CLOSE))
    await eventually(lambda: fetches.mutations == 2)


async def test_a_subgraph_cancels_a_query_whose_gateway_has_disconnected(fetches, listen, connect):
    server = await listen(SubgraphApp(Shelf().subgraph, SECRET))
    token = {"authorization": f"Bearer {TokenSigner(SECRET).token()}"}
    gateway = await connect(server.port, graphql_post("{ book { title } }", token))
    await eventually(lambda: fetches.started)
    gateway.disconnect()
    await eventually(lambda: fetches.cancelled)


async def test_a_subgraph_finishes_a_mutation_whose_gateway_has_disconnected(listen, connect):
    shelf, token = Shelf(), {"authorization": f"Bearer {TokenSigner(SECRET).token()}"}
    server = await listen(SubgraphApp(shelf.subgraph, SECRET))
    gateway = await connect(
        server.port, graphql_post('mutation { renameSlowly(title: "Kim") { id } }', token)
    )
    await shelf.writing.wait()
    gateway.disconnect()
    await eventually(lambda: not server.pool.tasks)
    shelf.may_write.set()
    await eventually(lambda: shelf.titles["1"] == "Kim")


async def test_a_handler_that_never_suspends_starts_no_task_to_watch_for_a_disconnect(listen, connect):
    async def count_new_tasks(scope, receive, send):
        await read_body(scope, receive, 0)
        before = asyncio.all_tasks()
        async with cancelled_on_disconnect(receive):
            started = asyncio.all_tasks() - before
        await respond(send, 200, b"%d" % len(started))

    assert (
        await (await connect((await listen(count_new_tasks)).port, head("GET /"))).read_response()
    ).body == b"0"
