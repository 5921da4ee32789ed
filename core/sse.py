"""Sends GraphQL answers as server-sent events, in graphql-sse's "distinct connections" mode."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import msgspec

from core.asgi import Headers, Receive, Send, until_disconnect
from core.graphql_calls import Json

# Well under the 30 to 60 seconds after which proxies drop a silent connection.
HEARTBEAT_SECONDS = 12.0
STALLED_BEATS = 3
"""A client whose buffers have had no room for a heartbeat for this many of them is let go."""
# A browser's EventSource ignores an event that has no data field.
COMPLETE = b"event: complete\ndata:\n\n"

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]


def opening(id: str | None = None) -> bytes:
    """A heartbeat. With an id, a browser that reconnects before its first event resumes from there."""
    return b":\n%b\n" % _id_line(id)


def next_frame(payload: bytes, id: str | None = None) -> bytes:
    return b"event: next\ndata: %b\n%b\n" % (payload, _id_line(id))


def answer_frame(answer: Json) -> bytes:
    return next_frame(msgspec.json.encode(answer))


def _id_line(id: str | None) -> bytes:
    return b"id: %b\n" % id.encode() if id and id.isascii() and id.isprintable() else b""


class EventStreams:
    """The open streams of one app."""

    def __init__(self, heartbeat: float = HEARTBEAT_SECONDS) -> None:
        self._heartbeat = heartbeat
        self._relays: set[asyncio.Task[None]] = set()
        self._closed = False

    async def serve(
        self, receive: Receive, send: Send, frames: AsyncGenerator[bytes, None], headers: Headers = ()
    ) -> None:
        """Returns, having closed `frames`, when they run out, the client leaves or `close` is called.

        The headers wait for the first frame, so that they can promise that the subscription has begun.
        """
        response = _Response(send, headers)
        if not self._closed:
            await self._relay_with_heartbeats(receive, response, frames)
        await response.end()

    def close(self) -> None:
        """Ends every stream with no `complete` event, which tells its client to connect again."""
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
                        async with asyncio.timeout(STALLED_BEATS * self._heartbeat):
                            await response.write(opening())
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
