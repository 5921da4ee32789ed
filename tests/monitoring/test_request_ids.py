"""Tests request ids at a gateway with tracing and debug logging off. In that configuration, the `/graphql`
handler assigns the id itself.
"""

import asyncio
import re
from contextlib import AsyncExitStack

import pytest

from barograph.serving.process import Process
from barograph.wiring.gateway import add_gateway
from core.observability import request_ids
from core.rates.limiter import RateLimits
from core.settings import Settings
from tests.gateway.library import FOLDER, SUPERGRAPH
from tests.monitoring.stub_subgraph import WORKS, Stub
from tests.support.asgi_server import next_event, serving
from tests.support.deployment import open_client


@pytest.fixture
async def stub_behind_gateway(tmp_path):
    """A stub subgraph behind a gateway. The gateway's `process` and `client` are attached to the stub."""
    stub = Stub()
    async with AsyncExitStack() as resources:
        settings = Settings(
            data=tmp_path,
            subgraph_urls=dict.fromkeys(
                SUPERGRAPH.subgraph_urls, await resources.enter_async_context(serving(stub))
            ),
            response_cache="on",
        )
        stub.process = process = Process(resources)
        add_gateway(process, settings, FOLDER / "supergraph.graphql", RateLimits(settings), built_in={})
        url = await resources.enter_async_context(serving(process, path=""))
        stub.client = await resources.enter_async_context(open_client(url))
        yield stub


async def request_id_of(stub_behind_gateway, method="POST", target="/graphql", headers=None, query=WORKS):
    body = {"json": {"query": query}} if method == "POST" else {}
    async with stub_behind_gateway.client.session.request(
        method, target, headers=headers, **body
    ) as response:
        await response.read()
        [id] = response.headers.getall("X-Request-Id")
        return id


async def test_each_type_of_response_has_its_own_id_which_is_forwarded_to_subgraphs(stub_behind_gateway):
    ids = [
        await request_id_of(stub_behind_gateway),
        await request_id_of(stub_behind_gateway),
        await request_id_of(stub_behind_gateway, "GET", f"/graphql?query={WORKS}"),
        await request_id_of(stub_behind_gateway, headers={"Accept": "text/event-stream"}),
        await request_id_of(stub_behind_gateway, "GET", headers={"Accept": "text/html"}),
        await request_id_of(stub_behind_gateway, "PUT"),
        await request_id_of(stub_behind_gateway, query="{"),
        await request_id_of(stub_behind_gateway, "GET", "/healthz"),
        await request_id_of(stub_behind_gateway, "GET", "/nowhere"),
    ]
    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch("[0-9a-f]{16}", id) for id in ids)
    # The other requests were served from the cache or needed no subgraph.
    assert [call["x-request-id"] for call in stub_behind_gateway.calls] == ids[:1]


@pytest.mark.parametrize("target", ["/graphql", "/healthz"])
async def test_a_callers_id_is_kept_only_if_it_is_valid(stub_behind_gateway, target):
    for valid_id in ("3f0c2a9e-1b7d-4c55-9e61-0a4d8b2f7c13", "Root=1-abc/+_.:", "x" * request_ids.MAX_LENGTH):
        assert await request_id_of(stub_behind_gateway, "GET", target, {"X-Request-Id": valid_id}) == valid_id
    for invalid_id in ("", "x" * (request_ids.MAX_LENGTH + 1), "a]: forged", "a\tb", "é", '"'):
        assert re.fullmatch(
            "[0-9a-f]{16}",
            await request_id_of(stub_behind_gateway, "GET", target, {"X-Request-Id": invalid_id}),
        )


async def test_over_a_websocket_an_internal_error_names_the_id_of_the_socket(stub_behind_gateway):
    stub_behind_gateway.response = {"data": None, "errors": [{"message": "cannot reach postgres://db"}]}
    opening = stub_behind_gateway.client.session.ws_connect(
        "/graphql", protocols=["graphql-transport-ws"], headers={"X-Request-Id": "socket-1"}
    )
    async with opening as socket:
        await socket.send_json({"type": "connection_init"})
        await socket.send_json({"type": "subscribe", "id": "1", "payload": {"query": WORKS}})
        while (message := await socket.receive_json(timeout=30))["type"] != "next":
            pass
    assert message["payload"]["errors"][0]["extensions"]["requestId"] == "socket-1"
    assert stub_behind_gateway.calls[0]["x-request-id"] == "socket-1"


async def test_a_crash_is_a_500_with_the_id_and_work_that_outlives_the_request_drops_it(stub_behind_gateway):
    responded, tasks = asyncio.Event(), []

    async def linger():
        during = request_ids.current()
        await responded.wait()
        return during, request_ids.current()

    async def crash(scope, receive, send):
        tasks.append(asyncio.create_task(linger()))
        await asyncio.sleep(0)
        raise KeyError("private")

    stub_behind_gateway.process.routes["/crash"] = crash
    async with stub_behind_gateway.client.session.get("/crash", headers={"X-Request-Id": "r1"}) as response:
        assert (response.status, response.headers["X-Request-Id"]) == (500, "r1")
        assert "private" not in await response.text()
    await request_id_of(stub_behind_gateway, "GET", "/healthz")
    responded.set()
    assert await tasks[0] == ("r1", None)


async def test_a_shared_subscription_has_its_own_id_instead_of_a_subscribers(stub_behind_gateway):
    stub_behind_gateway.response = {"errors": [{"message": "cannot reach postgres://db"}]}
    body, headers = {"query": "subscription { lent { __typename } }"}, {"Accept": "text/event-stream"}
    async with stub_behind_gateway.client.session.post("/graphql", json=body, headers=headers) as response:
        _, result = await next_event(response)
    reported_id = result["errors"][0]["extensions"]["requestId"]
    assert reported_id == stub_behind_gateway.calls[0]["x-request-id"] != response.headers["X-Request-Id"]
