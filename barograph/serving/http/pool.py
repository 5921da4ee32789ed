"""A server's open connections, the memory that they hold, and the choice of which to close when full."""

import asyncio
import contextvars
import logging
from collections import Counter
from collections.abc import Coroutine
from email.utils import formatdate
from heapq import nsmallest
from time import monotonic
from typing import TYPE_CHECKING, Any

from barograph.serving.http.limits import READINGS_BUFFER_BYTES, ClientLimits, Reason
from core.asgi import App

if TYPE_CHECKING:
    from barograph.serving.http.connection import Connection

READ_BYTES = 16 * 2**10
"""One read. It bounds what a client can make the server parse or hold before any limit is checked."""
CHECK_SECONDS = 0.5
WARNING_SECONDS = 60

_WARNINGS = {
    Reason.BUFFER_LIMIT: "closing slow clients to free memory; see BAROGRAPH_CLIENT_BUFFER_BYTES",
    Reason.CONNECTION_LIMIT: "closing connections at the limit on open files; raise it with `ulimit -n`",
}

logger = logging.getLogger(__name__)


class BufferBudget:
    """The bytes of unfinished requests and unread answers.

    When it is full, the connections that have held the most for the longest are closed. Refusing the
    newest instead would let a few slow clients lock everyone else out.
    """

    def __init__(self, limit: int) -> None:
        self.total = 0
        self._limit = self._threshold = limit
        self._held: dict[Connection, int] = {}

    def record(self, connection: "Connection", size: int) -> None:
        self.total += size - self._held.pop(connection, 0)
        if size:
            self._held[connection] = size
            if self.total > self._threshold:
                self.enforce()

    def enforce(self) -> None:
        if self.total > self._limit:
            self._threshold = 2**63  # Closing a connection calls `record`.
            # Cached answers come so fast that even their short grace could fill the memory.
            now, is_urgent = monotonic(), self.total > self._limit * 3 // 2
            scores = {
                each: size * each.seconds_holding(now, is_urgent=is_urgent)
                for each, size in self._held.items()
            }
            for connection in sorted(filter(scores.get, scores), key=scores.__getitem__, reverse=True):
                # Freeing a little extra means that the next read need not sort again.
                if self.total <= self._limit * 7 // 8:
                    break
                connection.evict(Reason.BUFFER_LIMIT)
        self._threshold = max(self._limit, self.total + self._limit // 16)


class Pool:
    def __init__(self, app: App, limits: ClientLimits) -> None:
        self.app = app
        self.limits = limits
        self.connections: set[Connection] = set()
        self.tasks: set[asyncio.Task[None]] = set()
        self.public_budget = BufferBudget(limits.buffer_bytes)
        self.readings_budget = BufferBudget(READINGS_BUFFER_BYTES)
        """For requests that a route has passed to `core.asgi.prioritize`."""
        self.closed: Counter[Reason] = Counter()
        self.read_buffer = memoryview(bytearray(READ_BYTES))
        self.date_header = _date_header()
        self.is_stopping = False
        self.loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        self._warned_at: dict[Reason, float] = {}

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """The caller removes the task from `tasks` as it ends, which costs less than a callback."""
        # The current context may be that of an earlier request on the same connection.
        task = self.loop.create_task(work, context=self._context.copy())
        self.tasks.add(task)
        return task

    def add(self, newcomer: "Connection") -> None:
        """At the limit, closes those that have waited longest for their clients, or else the newcomer."""
        self.connections.add(newcomer)
        if len(self.connections) <= self.limits.connections:
            return
        waiting = (each for each in self.connections if each is not newcomer and each.is_replaceable())
        oldest = nsmallest(1 + self.limits.connections // 32, waiting, key=lambda each: each.since)
        for connection in oldest or [newcomer]:
            connection.evict(Reason.CONNECTION_LIMIT)
            self.connections.discard(connection)

    def count(self, reason: Reason) -> None:
        self.closed[reason] += 1
        if reason in _WARNINGS and monotonic() > self._warned_at.get(reason, -1e9) + WARNING_SECONDS:
            self._warned_at[reason] = monotonic()
            logger.warning("%s (%d so far)", _WARNINGS[reason], self.closed[reason])

    async def enforce_deadlines(self) -> None:
        """One pass over all connections costs less than a timer for each request."""
        while True:
            # Taken before the sleep, so a client is not blamed for a time when the loop was blocked.
            now = monotonic()
            await asyncio.sleep(CHECK_SECONDS)
            self.date_header = _date_header()
            for connection in [each for each in self.connections if each.deadline < now or each.unsent]:
                connection.check_deadlines(now)
            self.public_budget.enforce()
            self.readings_budget.enforce()


def _date_header() -> bytes:
    return b"date: %b\r\n" % formatdate(usegmt=True).encode()
