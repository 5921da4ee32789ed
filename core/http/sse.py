"""Sends GraphQL results as server-sent events, in graphql-sse's "distinct connections" mode."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import msgspec

from core.http.asgi import Headers, Receive, Send, until_disconnect
from core.http.graphql import Json

# This is well under the 30 to 60 seconds after which proxies close an idle connection.
HEARTBEAT_SECONDS = 12.0
STALLED_HEARTBEATS = 3
"""A client is disconnected if writing a heartbeat to it blocks for this many heartbeat intervals."""
# A browser's EventSource ignores an event that has no data field.
COMPLETE = b"event: complete\ndata:\n\n"

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # Stops nginx from buffering the stream.
]


def heartbeat_frame(id: str | None = None) -> bytes:
    """Returns a comment frame, which opens a stream and also serves as its heartbeat.

    If it has an id, a browser that reconnects before its first event resumes from that id.
    """
    return b":\n%b\n" % _id_line(id)


def next_frame(payload: bytes, id: str | None = None) -> bytes:
    """Returns a `next` event, which carries one encoded GraphQL result."""
    return b"event: next\ndata: %b\n%b\n" % (payload, _id_line(id))


def result_frame(result: Json) -> bytes:
    return next_frame(msgspec.json.encode(result))


def _id_line(id: str | None) -> bytes:
    return b"id: %b\n" % id.encode() if id and id.isascii() and id.isprintable() else b""


class EventStreams:
    """Serves one app's event streams, and tracks the open ones so that they can be closed at shutdown."""

    def __init__(self, heartbeat: float = HEARTBEAT_SECONDS) -> None:
        self._heartbeat = heartbeat
        self._relays: set[asyncio.Task[None]] = set()
        self._closed = False

    async def serve(
        self, receive: Receive, send: Send, frames: AsyncGenerator[bytes, None], headers: Headers = ()
    ) -> None:
        """Sends `frames` until they end, the client disconnects or `close` is called. It then closes that
        generator.

        The response headers are sent with the first frame, so a client that has received the headers knows
        that its subscription has started.
        """
        response = _Response(send, headers)
        if not self._closed:
            await self._relay_with_heartbeats(receive, response, frames)
        await response.end()

    def close(self) -> None:
        """Ends every stream without a `complete` event, which makes the clients reconnect."""
        self._closed = True
        for relay in self._relays:
            relay.cancel()

    async def _relay_with_heartbeats(
        self, receive: Receive, response: "_Response", frames: AsyncGenerator[bytes, None]
    ) -> None:
        relay = asyncio.create_task(_relay(response, frames))
        tasks = (relay, asyncio.create_task(until_disconnect(receive)))
        self._relays.add(relay)
        try:
            with suppress(TimeoutError):
                while not any(task.done() for task in tasks):
                    if response.has_started:
                        async with asyncio.timeout(STALLED_HEARTBEATS * self._heartbeat):
                            await response.write(heartbeat_frame())
                    await asyncio.wait(tasks, timeout=self._heartbeat, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._relays.discard(relay)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if not relay.cancelled():
            relay.result()


class _Response:
    def __init__(self, send: Send, headers: Headers) -> None:
        self.has_started = False
        self._send = send
        self._headers = headers

    async def write(self, chunk: bytes, *, more: bool = True) -> None:
        if not self.has_started:
            self.has_started = True
            headers = [*_HEADERS, *self._headers]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send({"type": "http.response.body", "body": chunk, "more_body": more})

    async def end(self) -> None:
        await self.write(b"", more=False)


async def _relay(response: _Response, frames: AsyncGenerator[bytes, None]) -> None:
    async with aclosing(frames):
        async for frame in frames:
            await response.write(frame)
