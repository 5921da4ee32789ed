"""A minimal SSE or WebSocket subscriber. It searches the received bytes instead of parsing them, so that
thousands of subscribers leave the CPU to the server.
"""

import asyncio
import time
from typing import cast

from benchmarks.support.raw_requests import UPGRADE, frame, head, post_head


class Listener(asyncio.Protocol):
    """One subscriber. `kind` is "sse" or "ws", and `request` is the GraphQL request as JSON.

    `alerted` resolves to the `perf_counter` time at which the first alert arrived.
    """

    def __init__(self, kind: str, request: str) -> None:
        self.subscribed: asyncio.Future[None] = asyncio.Future()
        self.alerted: asyncio.Future[float] = asyncio.Future()
        self._kind = kind
        self._request = request

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        post = (
            post_head("/graphql", len(self._request), {"accept": "text/event-stream"})
            + self._request.encode()
        )
        self._transport.write(post if self._kind == "sse" else head("GET /graphql", UPGRADE))

    def data_received(self, data: bytes) -> None:
        if b'"RAISED"' in data:
            self.alerted.set_result(time.perf_counter())
        elif data.startswith(b"HTTP/1.1 101"):
            subscribe = f'{{"id":"1","type":"subscribe","payload":{self._request}}}'
            # The protocol does not acknowledge `subscribe`, so the pong to this ping serves instead.
            messages = ('{"type":"connection_init"}', subscribe, '{"type":"ping"}')
            self._transport.write(b"".join(frame(message.encode()) for message in messages))
        elif data.startswith(b"HTTP/1.1 200") or b'"pong"' in data:
            self.subscribed.set_result(None)

    def close(self) -> None:
        self._transport.abort()
