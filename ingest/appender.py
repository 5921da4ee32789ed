"""Appends stations' readings to the event log, and limits how much memory they use while the log is slow."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from core.errors import UnavailableError
from core.log.base import APPEND_TIMEOUT_SECONDS, EventLog, Message
from core.runtime.tasks import fail_all, resolve_all, with_timeout

# The most memory that readings may use while they wait to be appended to the log.
MAX_PENDING_BYTES = 32 * 2**20
# Each request is charged this much on top of its messages, because its futures use more memory than a single
# reading.
APPEND_OVERHEAD_BYTES = 4096
# When an append times out, the station receives a 503 but the log client still holds the messages. We keep
# waiting for that append, for up to a week, so that we know when its memory is free.
MAX_PENDING_APPEND_SECONDS = 7 * 86_400


class ByteBudget:
    """Counts the bytes that are in use, and rejects a reservation that would exceed the limit."""

    def __init__(self, name: str, limit: int) -> None:
        self._name = name
        self._limit = limit
        self._used = 0

    def reserve(self, size: int) -> None:
        if self._used + size > self._limit:
            raise UnavailableError(f"{self._name} would take more than {self._limit:,} bytes")
        self._used += size

    def release(self, size: int) -> None:
        self._used -= size


@dataclass
class _AppendGroup:
    """The requests that share one append."""

    messages: list[Message] = field(default_factory=list)
    size: int = 0
    futures: list[asyncio.Future[None]] = field(default_factory=list)


class Appender:
    """Combines concurrent requests into one append to the log.

    Requests that call `append` in the same iteration of the event loop share one append and its timeout.
    Under load that is common, because requests are authenticated in batches just before they get here.
    """

    def __init__(self, log: EventLog) -> None:
        self._budget = ByteBudget("the readings that are waiting for the event log", MAX_PENDING_BYTES)
        self._log = log
        self._next_group: _AppendGroup | None = None
        self._send_tasks: set[asyncio.Task[None]] = set()

    def append(self, messages: Sequence[Message]) -> asyncio.Future[None]:
        """Returns a future that completes once the log has stored the messages durably.

        Raises UnavailableError at once if the memory limit is reached. The future fails with UnavailableError
        if the log is too slow, in which case the messages may still be stored later.
        """
        size = APPEND_OVERHEAD_BYTES
        for message in messages:
            size += len(message.value)
        self._budget.reserve(size)
        group, future = self._next_group or self._open_group(), asyncio.get_running_loop().create_future()
        group.messages += messages
        group.size += size
        group.futures.append(future)
        return future

    def _open_group(self) -> _AppendGroup:
        group = self._next_group = _AppendGroup()
        send_task = asyncio.create_task(self._send(group))
        self._send_tasks.add(send_task)
        send_task.add_done_callback(self._send_tasks.discard)
        return group

    async def _send(self, group: _AppendGroup) -> None:
        self._next_group = None
        append_task = asyncio.create_task(self._log.append(group.messages, MAX_PENDING_APPEND_SECONDS))
        append_task.add_done_callback(lambda _: self._budget.release(group.size))
        try:
            await with_timeout(APPEND_TIMEOUT_SECONDS, "the event log", append_task)
        except Exception as error:
            fail_all(group.futures, error)
        else:
            resolve_all(group.futures, None)
