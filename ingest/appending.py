"""Appends readings to the log.

Requests whose keys were checked by one query resume together, so they share an append and its deadline.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from core.log.base import APPEND_SECONDS, EventLog, Message
from core.tasks import answer_all, fail_all, within
from ingest.budget import Budget

APPENDS_BYTES = 32 * 2**20
# The futures of a request that waits outweigh a single reading.
APPEND_OVERHEAD_BYTES = 4096
# The log keeps an append whose sender has been told 503, so we wait on, to know when its bytes are free.
PENDING_SECONDS = 7 * 86_400


@dataclass
class _Group:
    messages: list[Message] = field(default_factory=list)
    size: int = 0
    senders: list[asyncio.Future[None]] = field(default_factory=list)


class Appender:
    def __init__(self, log: EventLog) -> None:
        self._budget = Budget("the readings that wait for the log", APPENDS_BYTES)
        self._log = log
        self._gathering: _Group | None = None
        self._sending: set[asyncio.Task[None]] = set()

    def append(self, messages: Sequence[Message]) -> asyncio.Future[None]:
        """Is done once the log holds them durably. After UnavailableError they may still arrive."""
        size = APPEND_OVERHEAD_BYTES
        for message in messages:
            size += len(message.value)
        self._budget.take(size)
        group, sender = self._gathering or self._open_group(), asyncio.get_running_loop().create_future()
        group.messages += messages
        group.size += size
        group.senders.append(sender)
        return sender

    def _open_group(self) -> _Group:
        group = self._gathering = _Group()
        sending = asyncio.create_task(self._send(group))
        self._sending.add(sending)
        sending.add_done_callback(self._sending.discard)
        return group

    async def _send(self, group: _Group) -> None:
        self._gathering = None
        appending = asyncio.create_task(self._log.append(group.messages, PENDING_SECONDS))
        appending.add_done_callback(lambda _: self._budget.give_back(group.size))
        try:
            await within(APPEND_SECONDS, "the event log", appending)
        except Exception as error:
            fail_all(group.senders, error)
        else:
            answer_all(group.senders, None)
