"""An open-loop HTTP load generator: each request is sent at its scheduled time, however slowly the server
responds.
"""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.support.closed_loop import complete_body

CONNECTIONS = 400
TIMEOUT_SECONDS = 10


class ScheduledRequest(NamedTuple):
    due: float
    """When to send the request, in seconds from the start of the run. Inside `_Pool`, it is a `perf_counter`
    time.
    """
    request: bytes


async def send_on_schedule(port: int, scheduled: Sequence[ScheduledRequest]) -> list[float]:
    """Sends the requests, and returns the latency in seconds of each one that got a 2xx response.

    Any other request is an error and has no entry. Latency is measured from the scheduled time, so it
    includes any wait for the client or for a free connection.
    """
    pool = _Pool(port)
    try:
        for _ in range(CONNECTIONS):
            await pool.connect()
        began = time.perf_counter()
        for due, request in scheduled:
            if (seconds_early := began + due - time.perf_counter()) > 0:
                # uvloop's timers count whole milliseconds, and a shorter sleep would spin.
                await asyncio.sleep(max(seconds_early, 0.001))
            pool.submit(ScheduledRequest(began + due, request))
        deadline = time.perf_counter() + TIMEOUT_SECONDS
        while pool.pending and time.perf_counter() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return pool.latencies
    finally:
        pool.close()


class _Pool:
    def __init__(self, port: int) -> None:
        self.latencies: list[float] = []
        self.pending = 0
        self._port = port
        self._open: set[_Connection] = set()
        # Idle connections are used in rotation, so that none is idle long enough for the server to close it.
        self._idle: deque[_Connection] = deque()
        self._waiting: deque[ScheduledRequest] = deque()
        self._reconnecting: list[asyncio.Task[None]] = []

    async def connect(self) -> None:
        loop = asyncio.get_running_loop()
        _, connection = await loop.create_connection(lambda: _Connection(self), "127.0.0.1", self._port)
        self._open.add(connection)
        self._send_next(connection)

    def submit(self, scheduled: ScheduledRequest) -> None:
        self.pending += 1
        self._waiting.append(scheduled)
        if self._idle:
            self._send_next(self._idle.popleft())

    def on_response(self, connection: "_Connection", due: float, accepted: bool) -> None:
        self.pending -= 1
        if accepted:
            self.latencies.append(time.perf_counter() - due)
        self._send_next(connection)

    def on_connection_lost(self, connection: "_Connection") -> None:
        if connection in self._open:
            self._open.remove(connection)
            if connection in self._idle:
                self._idle.remove(connection)
            else:
                self.pending -= 1
            self._reconnecting.append(asyncio.create_task(self.connect()))

    def close(self) -> None:
        for task in self._reconnecting:
            task.cancel()
        while self._open:
            self._open.pop().transport.close()

    def _send_next(self, connection: "_Connection") -> None:
        if self._waiting:
            connection.due, request = self._waiting.popleft()
            connection.transport.write(request)
        else:
            self._idle.append(connection)


class _Connection(asyncio.Protocol):
    def __init__(self, pool: _Pool) -> None:
        self.due = 0.0
        self._pool = pool
        self._received = b""

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        received = self._received = self._received + data
        if complete_body(received) is not None:
            self._received = b""
            self._pool.on_response(self, self.due, received.startswith(b"HTTP/1.1 2"))

    def connection_lost(self, error: Exception | None) -> None:
        self._pool.on_connection_lost(self)
