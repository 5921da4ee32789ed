"""An HTTP client with a fixed arrival rate: each request is due at a set time, however the server fares."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.hammer import whole_answer

CONNECTIONS = 400
PATIENCE_SECONDS = 10


class Arrival(NamedTuple):
    due: float
    """In seconds from the start."""
    request: bytes


async def arrive(port: int, arrivals: Sequence[Arrival]) -> list[float]:
    """Returns the latency in seconds of each request that got a 2xx answer. The others are errors.

    Latency counts from when a request was due, so it includes any wait for the client or a free connection.
    """
    pool = _Pool(port)
    try:
        for _ in range(CONNECTIONS):
            await pool.connect()
        began = time.perf_counter()
        for due, request in arrivals:
            if (early := began + due - time.perf_counter()) > 0:
                # uvloop's timers count whole milliseconds, and a shorter sleep would spin.
                await asyncio.sleep(max(early, 0.001))
            pool.submit(Arrival(began + due, request))
        give_up = time.perf_counter() + PATIENCE_SECONDS
        while pool.unanswered and time.perf_counter() < give_up:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return pool.latencies
    finally:
        pool.close()


class _Pool:
    def __init__(self, port: int) -> None:
        self.latencies: list[float] = []
        self.unanswered = 0
        self._port = port
        self._open: set[_Connection] = set()
        # Taken in turn, so that none is idle for long enough to be closed.
        self._idle: deque[_Connection] = deque()
        self._waiting: deque[Arrival] = deque()
        self._reconnecting: list[asyncio.Task[None]] = []

    async def connect(self) -> None:
        loop = asyncio.get_running_loop()
        _, connection = await loop.create_connection(lambda: _Connection(self), "127.0.0.1", self._port)
        self._open.add(connection)
        self._use(connection)

    def submit(self, arrival: Arrival) -> None:
        self.unanswered += 1
        self._waiting.append(arrival)
        if self._idle:
            self._use(self._idle.popleft())

    def answered(self, connection: "_Connection", due: float, accepted: bool) -> None:
        self.unanswered -= 1
        if accepted:
            self.latencies.append(time.perf_counter() - due)
        self._use(connection)

    def lost(self, connection: "_Connection") -> None:
        if connection in self._open:
            self._open.remove(connection)
            if connection in self._idle:
                self._idle.remove(connection)
            else:
                self.unanswered -= 1
            self._reconnecting.append(asyncio.create_task(self.connect()))

    def close(self) -> None:
        for task in self._reconnecting:
            task.cancel()
        while self._open:
            self._open.pop().transport.close()

    def _use(self, connection: "_Connection") -> None:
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
        if whole_answer(received) is not None:
            self._received = b""
            self._pool.answered(self, self.due, received.startswith(b"HTTP/1.1 2"))

    def connection_lost(self, error: Exception | None) -> None:
        self._pool.lost(self)
