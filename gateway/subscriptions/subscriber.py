"""The queue of events that wait to be sent to one subscribed client.

An upstream (a subscription to a subgraph, which several clients can share) fills the queue, and the client's
transport iterates over it.
"""

import asyncio
from collections import deque
from functools import cached_property
from typing import Self

from core.http import sse


class Event:
    """A response that is encoded once, and shared by all the subscribers that receive it."""

    def __init__(self, payload: bytes, cursor: str | None) -> None:
        self.payload = payload
        self.cursor = cursor

    @cached_property
    def frame(self) -> bytes:
        return sse.next_frame(self.payload, self.cursor)

    @cached_property
    def text(self) -> str:
        return self.payload.decode()


class TooSlowError(Exception):
    """The client's backlog has exceeded its limit. The client must reconnect and resume from its cursor."""


class Subscriber:
    __slots__ = ("_bytes", "_caught_up", "_ending", "_max_bytes", "_queue", "_wakeup", "after")

    def __init__(self, caught_up: asyncio.Event, max_bytes: int) -> None:
        """The subscriber sets `caught_up` when its queue is empty, so that the upstream reads
        the next event.
        """
        self.after: str | None = None
        """The cursor just before this subscriber's first event. It is set once the upstream has started."""
        self._caught_up = caught_up
        self._max_bytes = max_bytes
        self._queue: deque[Event] = deque()
        self._bytes = 0
        self._ending: type[StopAsyncIteration] | Exception | None = None
        self._wakeup: asyncio.Future[None] | None = None

    def enqueue(self, event: Event, *, replaces: bool = False) -> None:
        """Queues an event, or aborts if the backlog is too large. `replaces` discards the queued events."""
        if self._ending:
            return
        if replaces:
            self._clear_queue()
        elif self._bytes > self._max_bytes:
            self.abort(TooSlowError())
            return
        self._queue.append(event)
        self._bytes += len(event.payload)
        self._wake()

    def finish(self, error: Exception | None) -> None:
        """Ends the stream after the queued events have been delivered."""
        self._ending = self._ending or error or StopAsyncIteration
        self._wake()

    def abort(self, error: Exception) -> None:
        """Ends the stream at once, and discards the queued events."""
        self._clear_queue()
        self._ending = error
        self._wake()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not self._queue:
            if self._ending:
                raise self._ending
            self._caught_up.set()
            self._wakeup = asyncio.Future()
            await self._wakeup
        event = self._queue.popleft()
        self._bytes -= len(event.payload)
        return event

    def _clear_queue(self) -> None:
        self._queue.clear()
        self._bytes = 0

    def _wake(self) -> None:
        if self._wakeup and not self._wakeup.done():
            self._wakeup.set_result(None)
