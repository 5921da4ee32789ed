"""When a client leaves, its query is cancelled and its mutation is not."""

import asyncio
import json

import pytest

from benchmarks.wire import frame, head, post_head
from core.asgi import cancelled_on_disconnect, read_body, respond
from core.tokens import TokenSigner
from subgraphs.hosting.app import SubgraphApp
from subgraphs.hosting.local import LocalSubgraph
from tests.connections.clients import CLOSE
from tests.sample import patient_settings
from tests.sizes import eventually
from tests.subgraphs.hosting.shelf import SECRET, Shelf
from tests.whole import installation

TRANSPORTS = ["post", "sse", "socket", "socket's complete"]
QUERY = '{ location(id: "EGLL") { name } }'
MUTATION = """mutation {
  a: saveLocation(locationId: "EGLL") { id }
  b: saveLocation(locationId: "KJFK") { id }
}"""
COMPLETE = frame(b'{"id":"1","type":"complete"}')


class HeldFetches:
    """Holds each fetch from a subgraph until `may_go` is set."""

    def __init__(self, monkeypatch):
        self.may_go, self.begun, self.cancelled, self.mutations = asyncio.Event(), 0, 0, 0
        fetch = LocalSubgraph.fetch

        async def held(*arguments, mutation, **options):
            self.begun += 1
            try:
                await self.may_go.wait()
            except asyncio.CancelledError:
                self.cancelled += 1
                raise
            answer = await fetch(*arguments, mutation=mutation, **options)
            self.mutations += mutation and "errors" not in answer
            return answer

        monkeypatch.setattr(LocalSubgraph, "fetch", held)


@pytest.fixture
def fetches(monkeypatch):
    return HeldFetches(monkeypatch)


@pytest.fixture
async def site(tmp_path, fetches):
    async with installation(patient_settings(tmp_path), ["gateway"]) as site:
        yield site


def posted(query, headers):
    body = json.dumps({"query": query}).encode()
    return post_head("/graphql", len(body), headers) + body


async def asking(site, connect, transport, query, headers):
    """Returns a function that leaves."""
    client = await connect(site.port)
    if transport.startswith("socket"):
        await client.upgrade()
        client.send(frame(json.dumps({"type": "connection_init", "payload": headers}).encode()))
        client.send(frame(json.dumps({"type": "subscribe", "id": "1", "payload": {"query": query}}).encode()))
    elif transport == "rest":
        client.send(head("GET /v1/locations/EGLL"))
    else:
        client.send(posted(query, headers | ({"accept": "text/event-stream"} if transport == "sse" else {})))
    return (lambda: client.send(COMPLETE)) if transport == "socket's complete" else client.leave


@pytest.mark.parametrize("transport", [*TRANSPORTS, "rest"])
async def test_a_query_is_cancelled_down_to_its_subgraph(transport, site, fetches, connect, caplog):
    leave = await asking(site, connect, transport, QUERY, {})
    await eventually(lambda: fetches.begun)
    assert not fetches.cancelled
    leave()
    await eventually(lambda: fetches.cancelled == fetches.begun, 5)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_a_client_that_shares_a_query_with_one_who_leaves_is_answered(site, fetches, connect):
    leave = await asking(site, connect, "post", QUERY, {})
    await eventually(lambda: fetches.begun)
    staying = await connect(site.port, posted(QUERY, {}))
    await asyncio.sleep(0.1)
    leave()
    await asyncio.sleep(0.1)
    fetches.may_go.set()
    assert "Heathrow" in (await staying.answer()).json["data"]["location"]["name"]


@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_every_field_of_a_mutation_runs(transport, site, fetches, connect):
    leave = await asking(site, connect, transport, MUTATION, await site.headers_of("ann"))
    await eventually(lambda: fetches.begun)
    leave()
    await asyncio.sleep(0.2)
    fetches.may_go.set()
    await eventually(lambda: fetches.mutations == 2)
    assert not fetches.cancelled


async def test_a_mutation_runs_though_its_socket_closes_in_the_same_packet(site, fetches, connect):
    fetches.may_go.set()
    socket = await (await connect(site.port)).upgrade()
    socket.send(
        frame(json.dumps({"type": "connection_init", "payload": await site.headers_of("ann")}).encode())
    )
    await socket.frame()
    start = json.dumps({"type": "subscribe", "id": "1", "payload": {"query": MUTATION}})
    socket.send(frame(start.encode()) + frame(b"", CLOSE))
    await eventually(lambda: fetches.mutations == 2)


async def test_a_subgraph_cancels_a_query_whose_gateway_has_left(fetches, listen, connect):
    server = await listen(SubgraphApp(Shelf().subgraph, SECRET))
    token = {"authorization": f"Bearer {TokenSigner(SECRET).token()}"}
    gateway = await connect(server.port, posted("{ book { title } }", token))
    await eventually(lambda: fetches.begun)
    gateway.leave()
    await eventually(lambda: fetches.cancelled)


async def test_a_subgraph_finishes_a_mutation_whose_gateway_has_left(listen, connect):
    shelf, token = Shelf(), {"authorization": f"Bearer {TokenSigner(SECRET).token()}"}
    server = await listen(SubgraphApp(shelf.subgraph, SECRET))
    gateway = await connect(server.port, posted('mutation { renameSlowly(title: "Kim") { id } }', token))
    await shelf.writing.wait()
    gateway.leave()
    await eventually(lambda: not server.pool.tasks)
    shelf.may_write.set()
    await eventually(lambda: shelf.titles["1"] == "Kim")


async def test_work_that_never_waits_starts_no_task_to_watch_its_client(listen, connect):
    async def counting(scope, receive, send):
        await read_body(scope, receive, 0)
        before = asyncio.all_tasks()
        async with cancelled_on_disconnect(receive):
            started = asyncio.all_tasks() - before
        await respond(send, 200, b"%d" % len(started))

    assert (await (await connect((await listen(counting)).port, head("GET /"))).answer()).body == b"0"
