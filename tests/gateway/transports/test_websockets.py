import asyncio
import json

import aiohttp
import pytest

from gateway.transports import websockets
from gateway.transports.app import GraphQLApp
from tests.support.asgi_server import serving
from tests.support.graphql_ws import PROTOCOL, next_message, open_socket, start

INIT = '{"type": "connection_init"}'
NEWS = "subscription { news { title } }"
SUBSCRIBE = json.dumps({"id": "1", "type": "subscribe", "payload": {"query": NEWS}})


async def test_one_socket_carries_queries_mutations_and_subscriptions(http, shelf):
    socket = await open_socket(http)
    await start(socket, NEWS, "news")
    for query, data in [
        ("{ book { id } }", {"book": {"id": "1"}}),
        ('mutation { rename(title: "Persuasion") { id } }', {"rename": {"id": "1"}}),
    ]:
        await start(socket, query, 'a "quoted" id')
        assert await next_message(socket) == {
            "id": 'a "quoted" id',
            "type": "next",
            "payload": {"data": data},
        }
        assert await next_message(socket) == {"id": 'a "quoted" id', "type": "complete"}
    shelf.news.put_nowait("1")
    assert (await next_message(socket))["payload"] == {"data": {"news": {"title": "Persuasion"}}}
    await socket.send_json({"id": "news", "type": "complete"})
    await asyncio.wait_for(shelf.unsubscribed.wait(), 10)
    await socket.send_json({"type": "ping", "payload": {"n": 1}})
    assert await next_message(socket) == {"type": "pong", "payload": {"n": 1}}


async def test_a_rejected_operation_gets_an_error_and_the_socket_stays_open(http):
    socket = await open_socket(http)
    for _ in range(2):
        await start(socket, "{ nothing }")
        error = await next_message(socket)
        assert (error["type"], error["payload"][0]["extensions"]["code"]) == (
            "error",
            "GRAPHQL_VALIDATION_FAILED",
        )


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        (["not JSON"], 4400),
        (['{"type": "%s"}' % ("é" * 200)], 4400),
        ([INIT, '{"type": "subscribe", "id": "1"}'], 4400),
        (['{"type": "connection_init", "payload": {"authorization": 7}}'], 4400),
        ([SUBSCRIBE], 4401),
        ([INIT, SUBSCRIBE, SUBSCRIBE], 4409),
        ([INIT, INIT], 4429),
        ([" " * 2**20 + INIT], 1009),
        ([INIT, *['{"type": "pong"}'] * 2000], 1008),
    ],
)
async def test_a_protocol_violation_closes_the_socket_with_its_code(http, messages, code):
    socket = await http.ws_connect("/graphql", protocols=["other", PROTOCOL])
    for message in messages:
        await socket.send_str(message)
    first = await next_message(socket)
    assert (await next_message(socket) if first == {"type": "connection_ack"} else first) == code


async def test_a_wrong_subprotocol_or_a_missing_init_closes_the_socket(http, monkeypatch):
    monkeypatch.setattr(websockets, "INIT_TIMEOUT_SECONDS", 0.01)
    assert await next_message(await http.ws_connect("/graphql", protocols=["graphql-ws"])) == 4406
    assert await next_message(await http.ws_connect("/graphql", protocols=[PROTOCOL])) == 4408


async def test_shutdown_closes_sockets_with_a_code_on_which_clients_reconnect(http, app, shelf):
    socket = await open_socket(http)
    await start(socket, NEWS)
    await asyncio.wait_for(shelf.subscribed.wait(), 10)
    app.close()
    assert await next_message(socket) == 1001
    assert shelf.unsubscribed.is_set()


async def test_an_idle_socket_is_closed_unless_it_has_an_operation(service, shelf, monkeypatch):
    monkeypatch.setattr(websockets, "INIT_TIMEOUT_SECONDS", 2)
    app = GraphQLApp(service, heartbeat=0.05, idle_seconds=0.5)
    async with serving(app) as url, aiohttp.ClientSession(url.removesuffix("graphql")) as http:
        subscriber = await open_socket(http)
        await start(subscriber, NEWS)
        responsive, silent = await open_socket(http), await open_socket(http)
        closed = asyncio.create_task(next_message(silent))
        while not closed.done():
            assert await responsive.receive_json() == {"type": "ping"}
            await responsive.send_json({"type": "pong"})
        assert closed.result() == 1000
        shelf.news.put_nowait("1")
        assert (await next_message(subscriber))["type"] == "next"
        await start(responsive, "{ book { id } }")
        assert (await next_message(responsive))["type"] == "next"
