"""The state that the HTTP server's connections share: the set of open connections and their memory budgets.

This module enforces deadlines, and chooses which connections to evict when a limit is reached.
"""

import asyncio
import contextvars
import logging
from collections import Counter
from collections.abc import Coroutine
from email.utils import formatdate
from heapq import nsmallest
from time import monotonic
from typing import TYPE_CHECKING, Any

from barograph.serving.http.limits import READINGS_BUFFER_BYTES, ClientLimits, CloseReason
from core.http.asgi import App

if TYPE_CHECKING:
    from barograph.serving.http.connection import Connection

READ_BYTES = 16 * 2**10
"""The size of one socket read. It bounds what the server parses or buffers before it checks any limit."""
CHECK_SECONDS = 0.5
WARNING_INTERVAL_SECONDS = 60

_WARNINGS = {
    CloseReason.BUFFER_LIMIT: "closing slow clients to free memory; see BAROGRAPH_CLIENT_BUFFER_BYTES",
    CloseReason.CONNECTION_LIMIT: "closing connections at the limit on open files; raise it with `ulimit -n`",
}

logger = logging.getLogger(__name__)


class BufferBudget:
    """A limit on the total memory held by unfinished requests and unread responses.

    When the limit is exceeded, connections are evicted in order of bytes held times seconds held. Rejecting
    the newest connections instead would let a few slow clients lock everyone else out.
    """

    def __init__(self, limit: int) -> None:
        self.total = 0
        # `record` calls `enforce` when the total exceeds `_threshold`.
        self._limit = self._threshold = limit
        self._sizes: dict[Connection, int] = {}

    def record(self, connection: "Connection", size: int) -> None:
        """Sets the number of bytes that a connection currently holds."""
        self.total += size - self._sizes.pop(connection, 0)
        if size:
            self._sizes[connection] = size
            if self.total > self._threshold:
                self.enforce()

    def enforce(self) -> None:
        if self.total > self._limit:
            self._threshold = 2**63  # Evicting a connection calls `record`, which must not recurse.
            # A new response is protected from eviction for a short grace period. Cached responses are
            # produced so fast that they could fill the memory within that period, so the protection is
            # suspended at 1.5 times the limit.
            now, is_urgent = monotonic(), self.total > self._limit * 3 // 2
            scores = {
                candidate: size * candidate.seconds_holding(now, is_urgent=is_urgent)
                for candidate, size in self._sizes.items()
            }
            for connection in sorted(filter(scores.get, scores), key=scores.__getitem__, reverse=True):
                # We free a little extra, so that the next read does not have to sort again.
                if self.total <= self._limit * 7 // 8:
                    break
                connection.evict(CloseReason.BUFFER_LIMIT)
        # If the limit is still exceeded, `record` tries again only after the total has grown a little more.
        self._threshold = max(self._limit, self.total + self._limit // 16)


class Pool:
    """One listening server's open connections, running requests, limits and counters."""

    def __init__(self, app: App, limits: ClientLimits) -> None:
        self.app = app
        self.limits = limits
        self.connections: set[Connection] = set()
        self.tasks: set[asyncio.Task[None]] = set()
        self.public_budget = BufferBudget(limits.buffer_bytes)
        self.readings_budget = BufferBudget(READINGS_BUFFER_BYTES)
        """The separate budget for stations' uploads, which routes mark with `core.http.asgi.prioritize`."""
        self.closed: Counter[CloseReason] = Counter()
        self.read_buffer = memoryview(bytearray(READ_BYTES))
        self.date_header = _date_header()
        self.is_stopping = False
        self.loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        self._warned_at: dict[CloseReason, float] = {}

    def start(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Starts a request's task.

        The task must remove itself from `tasks` when it ends, which is cheaper than using a done callback.
        """
        # The task gets a clean context, because the current one may belong to an earlier request on the same
        # connection.
        task = self.loop.create_task(coroutine, context=self._context.copy())
        self.tasks.add(task)
        return task

    def add(self, new_connection: "Connection") -> None:
        """Adds a connection. At the limit, evicts those that have waited longest for their clients.

        If no connection can be evicted, the new one is rejected.
        """
        self.connections.add(new_connection)
        if len(self.connections) <= self.limits.connections:
            return
        waiting = (
            candidate
            for candidate in self.connections
            if candidate is not new_connection and candidate.is_evictable()
        )
        # About 3% of the connections are evicted at once, so that not every new connection causes a search.
        oldest = nsmallest(
            1 + self.limits.connections // 32, waiting, key=lambda candidate: candidate.waiting_since
        )
        for connection in oldest or [new_connection]:
            connection.evict(CloseReason.CONNECTION_LIMIT)
            self.connections.discard(connection)

    def count(self, reason: CloseReason) -> None:
        """Counts a closed connection. If a server limit caused it, logs a warning at most once a minute."""
        self.closed[reason] += 1
        if reason in _WARNINGS and monotonic() > self._warned_at.get(reason, -1e9) + WARNING_INTERVAL_SECONDS:
            self._warned_at[reason] = monotonic()
            logger.warning("%s (%d so far)", _WARNINGS[reason], self.closed[reason])

    async def enforce_deadlines(self) -> None:
        """Checks all connections twice a second, which is cheaper than a timer for each request."""
        while True:
            # The time is read before the sleep, so that a client is not timed out because the event loop was
            # blocked.
            now = monotonic()
            await asyncio.sleep(CHECK_SECONDS)
            self.date_header = _date_header()
            for connection in [
                candidate
                for candidate in self.connections
                if candidate.deadline < now or candidate.unsent_bytes
            ]:
                connection.check_deadlines(now)
            self.public_budget.enforce()
            self.readings_budget.enforce()


def _date_header() -> bytes:
    return b"date: %b\r\n" % formatdate(usegmt=True).encode()
