"""The base class of HTTP and WebSocket connections.

It handles deadlines, write backpressure and closing. It also charges each connection's buffered bytes to a
memory budget that the server's connections share (see `Pool`). When that budget is full, slow clients are
evicted, which means that their connections are closed.
"""

import asyncio
import socket
import struct
from abc import ABC, abstractmethod
from contextlib import suppress
from math import inf
from time import monotonic
from typing import cast

from barograph.serving.http.limits import CloseReason
from barograph.serving.http.pool import READ_BYTES, BufferBudget, Pool

GRACE_SECONDS = 1.0
"""A response or a small request is not evicted from a full memory budget until it is this old."""
# `close_after_lingering` discards input for at most this long, and at most this many bytes of it.
LINGER_SECONDS = 2.0
LINGER_BYTES = 32 * 2**20
# The SO_LINGER value (enabled, 0 seconds) that makes closing a socket send a TCP reset.
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Connection(asyncio.BufferedProtocol, ABC):
    transport: asyncio.Transport
    # How many copies of each unsent byte are in memory. Subclasses may override it.
    copies_of_unsent = 1

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.waiting_since = monotonic()
        """When the server began to wait for the client's next input."""
        self.deadline = inf
        """When that input is due. It is infinite while the server expects nothing from the client."""
        self.unsent_bytes = 0
        """The bytes written since the client fell behind in reading. They count until it has caught up."""
        self.is_closing = False
        self._budget: BufferBudget | None = None
        self._blocked_at = self._progressed_at = 0.0
        self._flushed_bytes = 0
        self._drained: asyncio.Event | None = None
        """Exists only while the transport has unsent bytes, and is set once it has sent them."""
        self._discarded_bytes = 0
        self._is_reading_paused = False

    @abstractmethod
    def parse(self, data: memoryview) -> None:
        """Handles bytes from the client. `data` is a shared buffer that is valid only during the call."""

    @abstractmethod
    def received_bytes(self) -> int:
        """How many bytes of the client's input are held in memory."""

    @abstractmethod
    def time_out(self) -> None:
        """Called once `deadline` has passed."""

    @abstractmethod
    def reject_at_limit(self, reason: CloseReason) -> None:
        """Sends the client an error because the server is at a limit, and frees its buffered input."""

    @abstractmethod
    def release(self) -> None:
        """Frees the buffers and notifies the app, once nothing more can be sent. It may be called twice."""

    def has_priority(self) -> bool:
        """Whether a station is uploading readings on this connection. Uploads have their own
        memory budget.
        """
        return False

    def is_evictable(self) -> bool:
        """Whether this connection may be closed to make room for a new one."""
        return self.is_closing

    def stop(self) -> None:
        """Called when the server begins to shut down."""

    def get_buffer(self, sizehint: int) -> memoryview:
        return self.pool.read_buffer

    def buffer_updated(self, nbytes: int) -> None:
        if not self.is_closing:
            self.parse(self.pool.read_buffer[:nbytes])
            return
        self._discarded_bytes += nbytes
        if self._discarded_bytes > LINGER_BYTES:
            self.transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        # With a limit of 0, writing is paused exactly while the transport has unsent bytes.
        self.transport.set_write_buffer_limits(0)
        self.pool.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.pool.connections.discard(self)
        self._abandon()

    def pause_writing(self) -> None:
        self._flushed_bytes = 0
        self._blocked_at = self._progressed_at = monotonic()
        self._drained = asyncio.Event()

    def resume_writing(self) -> None:
        self._unblock_writers()
        if self.is_closing:
            self.set_deadline(LINGER_SECONDS)
        self.update_budget()

    def write(self, data: bytes) -> None:
        if self.transport.is_closing():
            return
        self.transport.write(data)
        if self._drained:
            # The transport keeps all of `data` in memory until its last byte has been sent.
            self.unsent_bytes += len(data)
            self.update_budget()

    async def drain(self) -> None:
        """Waits until the transport has sent everything that was written."""
        if self._drained:
            await self._drained.wait()

    def set_reading(self, enabled: bool) -> None:
        if enabled == self._is_reading_paused and not self.transport.is_closing():
            self._is_reading_paused = not enabled
            (self.transport.resume_reading if enabled else self.transport.pause_reading)()

    def set_deadline(self, seconds: float) -> None:
        """Gives the client `seconds` from now to send its next input."""
        self.waiting_since = monotonic()
        self.deadline = self.waiting_since + seconds

    def update_budget(self) -> None:
        """Records how many bytes the connection holds, which may evict it or others if the budget is full."""
        size = self.unsent_bytes * self.copies_of_unsent + self.received_bytes()
        budget = self.pool.readings_budget if self.has_priority() else self.pool.public_budget
        if self._budget and self._budget is not budget:
            self._budget.record(self, 0)
        self._budget = budget if size else None
        budget.record(self, size)

    def seconds_holding(self, now: float, *, is_urgent: bool) -> float:
        """How long this client has made the server hold memory. A result of 0 protects it from eviction.

        The result is 0 during the first `GRACE_SECONDS`, with two exceptions: a request that is larger than
        two socket reads, and an unread response if `is_urgent` (the memory budget is far exceeded).
        """
        if self.unsent_bytes:
            seconds = now - self._blocked_at
            return seconds if seconds > GRACE_SECONDS or is_urgent else 0
        if self.deadline == inf:
            return 0
        seconds = now - self.waiting_since
        return seconds if seconds > GRACE_SECONDS or self.received_bytes() > 2 * READ_BYTES else 0

    def check_deadlines(self, now: float) -> None:
        """Aborts the connection if the client has stopped reading, or times it out if input is overdue."""
        if self.unsent_bytes:
            flushed_bytes = self.unsent_bytes - self.transport.get_write_buffer_size()
            if flushed_bytes > self._flushed_bytes:
                self._flushed_bytes, self._progressed_at = flushed_bytes, monotonic()
            # The timeout for receiving a request body also limits how long a response may make no progress.
            elif now > self._progressed_at + self.pool.limits.body_seconds:
                self.pool.count(CloseReason.UNREAD_RESPONSE)
                self.abort()
        if self.deadline < now:
            self.deadline = inf
            if self.is_closing:
                self.transport.close()
            else:
                self.time_out()

    def evict(self, reason: CloseReason) -> None:
        """Frees the connection's memory or its slot, because the server has reached the limit `reason`."""
        if self.unsent_bytes or not self.is_closing:
            self.pool.count(reason)
        if not (self.unsent_bytes or self.is_closing):
            self.reject_at_limit(reason)
        if self.unsent_bytes:
            self.abort()
        elif reason is CloseReason.CONNECTION_LIMIT:
            self.close()

    def close(self) -> None:
        """Closes the connection. Data that was already written is still sent."""
        self.is_closing = True
        self.transport.close()
        self.release()
        self.update_budget()

    def close_after_lingering(self) -> None:
        """Stops writing, discards the client's input for a short time, and then closes.

        Closing a socket that has unread input resets the connection, and the client would lose the response.
        """
        if self.is_closing:
            return
        self.is_closing = True
        if not self.transport.is_closing():
            self.transport.write_eof()
        self.set_reading(True)
        self.set_deadline(LINGER_SECONDS)
        self.release()
        self.update_budget()

    def abort(self) -> None:
        # A TCP reset also frees the data that the kernel still holds for this client.
        with suppress(OSError):
            if raw_socket := self.transport.get_extra_info("socket"):
                raw_socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self.transport.abort()
        self._abandon()

    def _abandon(self) -> None:
        self.is_closing = True
        self._unblock_writers()
        self.release()
        self.update_budget()

    def _unblock_writers(self) -> None:
        self.unsent_bytes = 0
        if self._drained:
            self._drained.set()
            self._drained = None
