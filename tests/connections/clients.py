"""A raw TCP client that sends exactly the bytes it is given, and a small ASGI echo app, for testing
Barograph's HTTP and WebSocket server.
"""

import asyncio
import json
from contextlib import suppress
from typing import NamedTuple

from barograph.serving.middleware import serve_with_request_id
from benchmarks.support.raw_requests import UPGRADE, head
from core.http.asgi import ClientGoneError, prioritize, read_body, respond

LARGE = bytes(range(256)) * 2**16
CLOSE = 8
"""The opcode of a WebSocket close frame."""


class Response(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class RawClient:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.send = writer.write

    def disconnect(self):
        """Aborts the connection without a graceful close."""
        self.writer.transport.abort()

    async def read_response(self, *, has_body=True):
        async with asyncio.timeout(30):
            status, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = dict(line.split(": ", 1) for line in lines)
            body = await self.reader.readexactly(int(headers.get("content-length", 0))) if has_body else b""
        return Response(int(status.split()[1]), headers, body)

    async def read_to_end(self):
        """Returns everything that arrives until the server closes or resets the connection."""
        received = bytearray()
        async with asyncio.timeout(30):
            with suppress(ConnectionError):
                while data := await self.reader.read(2**20):
                    received += data
        return bytes(received)

    async def upgrade(self, path="/graphql"):
        self.send(head(f"GET {path}", UPGRADE))
        assert (await self.read_response()).status == 101
        return self

    async def frame(self):
        """Reads one WebSocket frame, and returns its opcode and payload."""
        async with asyncio.timeout(30):
            first, length = await self.reader.readexactly(2)
            if length > 125:
                length = int.from_bytes(await self.reader.readexactly(2 if length == 126 else 8))
            return first & 15, await self.reader.readexactly(length)

    async def read_close_frame(self):
        """Reads up to the WebSocket close frame, and returns its code and reason."""
        while (frame := await self.frame())[0] != CLOSE:
            pass
        return int.from_bytes(frame[1][:2]), frame[1][2:].decode()


def app(scope, receive, send):
    return serve_with_request_id(_echo if scope["type"] == "http" else _echo_messages, scope, receive, send)


async def _echo(scope, receive, send):
    path = scope["path"]
    if path == "/large":
        await respond(send, 200, LARGE)
    elif path == "/unread":
        await respond(send, 401, b"")
    elif path in ("/stream", "/endless"):
        await send({"type": "http.response.start", "status": 200, "headers": []})
        for chunk in (b"one", b"", LARGE[:20_000]):
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        if path == "/endless":
            await asyncio.Event().wait()
        await send({"type": "http.response.body"})
    else:
        if path == "/readings":
            prioritize(scope)
        with suppress(ClientGoneError):
            await respond(send, 200, await read_body(scope, receive, 2**22) or path.encode())


async def _echo_messages(scope, receive, send):
    await receive()
    await send({"type": "websocket.accept"})
    with suppress(ConnectionError):
        while (message := await receive())["type"] == "websocket.receive":
            if message.get("text") == "large":
                message = {"bytes": LARGE}
            await send({**message, "type": "websocket.send"})
