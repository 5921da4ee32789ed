"""Holds a stateful consumer's state in memory, and saves it together with the consumer's offsets.

A crash loses only the state, which the records after the checkpoint make again. A process that was paused, or
has lost its partitions, finds that the offsets have moved, and then drops its state.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from sqlalchemy import Connection

from core import clock
from core.database.base import Database
from core.errors import UnavailableError
from core.log import offsets
from core.log.base import EventLog, Record
from workers.kinds import DivisibleState, StaleStateError, StatefulConsumer

# Saving a key costs up to a millisecond. So checkpoints take a few percent of the time, whatever the load.
SECONDS_PER_KEY = 0.025
# When no more records come, there is nothing to gain by waiting.
IDLE_SECONDS = 1.0
# While records keep coming, a large checkpoint pauses between its parts, until this time is up.
SPREAD_SECONDS = 6.0
PAUSE_FACTOR = 4
MAX_UNSAVED_BYTES = 16_000_000

logger = logging.getLogger(__name__)


class Checkpoints:
    def __init__(
        self,
        database: Database,
        log: EventLog,
        consumer: StatefulConsumer[Any],
        write_turn: AbstractAsyncContextManager[object],
        apply_directly: Callable[[list[Record]], Awaitable[None]],
    ) -> None:
        """After a failure the unsaved records go to `apply_directly`, which retries and finds bad events."""
        self._database, self._log, self._consumer = database, log, consumer
        self._write_turn, self._apply_directly = write_turn, apply_directly
        self._saved_at = float("-inf")
        self._reset()

    def save_in(self) -> float | None:
        return min(IDLE_SECONDS, max(0.0, self._due - time.monotonic())) if self._records else None

    async def take(self, records: Sequence[Record], save_now: bool) -> None:
        """No records means that it is time for a checkpoint."""
        self._records += records
        began = time.monotonic()
        try:
            if records:
                await self._add(records)
            is_due = self._state.is_urgent or self._bytes > MAX_UNSAVED_BYTES or time.monotonic() >= self._due
            if records and not (save_now or is_due):
                return
            await self._save(gently=not save_now and self._is_keeping_up(records))
        except Exception as error:
            if not isinstance(error, UnavailableError):
                logger.info(
                    "%s drops its state and applies its records again: %r", self._consumer.name, error
                )
            await self._apply_directly(self._records)
        self._reset()
        self._saved_at = began

    @property
    def _due(self) -> float:
        return self._saved_at + min(self._consumer.checkpoint_seconds, SECONDS_PER_KEY * len(self._state))

    def _is_keeping_up(self, records: Sequence[Record]) -> bool:
        """Whether live records are still coming, and none has had to wait long."""
        is_live = bool(records) and not self._consumer.topic.backfill
        return is_live and clock.now() - records[0].appended_at < 2 * clock.SECOND

    def _reset(self) -> None:
        self._state = self._consumer.new_state()
        self._records: list[Record] = []
        self._keys: set[str] = set()
        self._bytes = 0

    async def _add(self, records: Sequence[Record]) -> None:
        topic = self._consumer.topic
        events = topic.events_of(records)
        self._keys |= topic.keys_of(events)
        self._bytes += sum(len(record.value) for record in records)
        async with self._write_turn:
            await self._database.read(self._state.add, events)

    async def _save(self, gently: bool) -> None:
        """`gently` leaves most of the time to requests and to other consumers."""
        hurry_at = time.monotonic() + (SPREAD_SECONDS if gently else 0)
        consumer, state = self._consumer, self._state

        def save_part(connection: Connection, divisible: DivisibleState) -> None:
            self._log.stage(connection, divisible.save_part(connection))

        def save(connection: Connection) -> None:
            fresh = offsets.take(connection, consumer.name, consumer.topic.name, self._records, self._keys)
            if len(fresh) != len(self._records):
                raise StaleStateError("another process has taken some of them")
            self._log.stage(connection, state.save(connection))

        while isinstance(state, DivisibleState) and state.is_large:
            async with self._write_turn:
                began = time.monotonic()
                await self._database.write(save_part, state)
            now = time.monotonic()
            await asyncio.sleep(min(PAUSE_FACTOR * (now - began), hurry_at - now))
        async with self._write_turn:
            await self._database.write(save)
