"""A minimal WebSocket client for the `graphql-transport-ws` protocol."""

import aiohttp

PROTOCOL = "graphql-transport-ws"


async def connect(http, payload=None, headers=None):
    socket = await http.ws_connect("/graphql", protocols=[PROTOCOL], headers=headers)
    await socket.send_json({"type": "connection_init", "payload": payload})
    return socket


async def open_socket(http, payload=None, headers=None):
    """Connects, waits for `connection_ack`, and returns the socket."""
    socket = await connect(http, payload, headers)
    assert await next_message(socket) == {"type": "connection_ack"}
    return socket


async def start(socket, query, id="1"):
    await socket.send_json({"id": id, "type": "subscribe", "payload": {"query": query}})


async def next_message(socket):
    """Returns the next message other than a ping, or the close code if the socket closes."""
    for _ in range(100):
        message = await socket.receive(timeout=20)
        if message.type is not aiohttp.WSMsgType.TEXT:
            return message.data
        if message.json()["type"] != "ping":
            return message.json()
    raise AssertionError("only heartbeats came")
