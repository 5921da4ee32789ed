"""Holds a stateful consumer's changes in memory, and saves them with the consumer's offsets in a checkpoint.

The in-memory state covers only the events since the last checkpoint, and starts empty again after each one. A
crash loses only that state, which is rebuilt by consuming those events again.

The offsets also act as a fence: a process that was paused, or lost its partitions in a rebalance, finds that
another process has advanced them, and discards its state.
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
from workers.runtime.task_types import IncrementalState, StaleStateError, StatefulConsumer

# The interval between checkpoints is SECONDS_PER_KEY times the number of unsaved keys (such as stations), but
# at most the consumer's `checkpoint_seconds`. Saving a key takes up to 1 ms, so checkpoints use a few percent
# of the time at any load.
SECONDS_PER_KEY = 0.025
# If no record arrives for this long, the checkpoint is saved, because waiting longer would gain nothing.
IDLE_SECONDS = 1.0
# A large state is saved in several transactions, called increments. While the consumer is keeping up with
# live records (those that are not imported history), the increments are spread over up to SPREAD_SECONDS. The
# pause after an increment is PAUSE_FACTOR times as long as the increment took.
SPREAD_SECONDS = 6.0
PAUSE_FACTOR = 4
MAX_UNSAVED_BYTES = 16_000_000

logger = logging.getLogger(__name__)


class Checkpointer:
    """Holds one consumer's unsaved records and state, and decides when to save them."""

    def __init__(
        self,
        database: Database,
        log: EventLog,
        consumer: StatefulConsumer[Any],
        write_lock: AbstractAsyncContextManager[object],
        apply_directly: Callable[[list[Record]], Awaitable[None]],
    ) -> None:
        """After a failure, unsaved records go to `apply_directly`, which retries and isolates bad events."""
        self._database, self._log, self._consumer = database, log, consumer
        self._write_lock, self._apply_directly = write_lock, apply_directly
        self._saved_at = float("-inf")
        self._reset()

    def checkpoint_delay(self) -> float | None:
        """Returns how many seconds to wait for more records before a checkpoint, or None if nothing is
        unsaved.
        """
        return min(IDLE_SECONDS, max(0.0, self._due_at - time.monotonic())) if self._records else None

    async def process(self, records: Sequence[Record], save_now: bool) -> None:
        """Adds the records to the state, and saves a checkpoint if one is due. An empty batch forces one."""
        self._records += records
        started_at = time.monotonic()
        try:
            if records:
                await self._add(records)
            # An urgent state holds a change that must be saved at once, such as a new alert.
            is_due = (
                self._state.is_urgent
                or self._unsaved_bytes > MAX_UNSAVED_BYTES
                or time.monotonic() >= self._due_at
            )
            if records and not (save_now or is_due):
                return
            await self._save(throttle=not save_now and self._is_keeping_up(records))
        except Exception as error:
            if not isinstance(error, UnavailableError):
                logger.info("%s discards its state and reapplies its records: %r", self._consumer.name, error)
            await self._apply_directly(self._records)
        self._reset()
        self._saved_at = started_at

    @property
    def _due_at(self) -> float:
        # The state's length is its number of unsaved keys.
        return self._saved_at + min(self._consumer.checkpoint_seconds, SECONDS_PER_KEY * len(self._state))

    def _is_keeping_up(self, records: Sequence[Record]) -> bool:
        """Whether live records are still arriving, and the first of this batch waited less than 2 seconds.

        The records of a backfill topic are imported history, and so are not live.
        """
        is_live = bool(records) and not self._consumer.topic.backfill
        return is_live and clock.now() - records[0].appended_at < 2 * clock.SECOND

    def _reset(self) -> None:
        self._state = self._consumer.new_state()
        self._records: list[Record] = []
        self._keys: set[str] = set()
        self._unsaved_bytes = 0

    async def _add(self, records: Sequence[Record]) -> None:
        topic = self._consumer.topic
        events = topic.events_of(records)
        self._keys |= topic.keys_of(events)
        self._unsaved_bytes += sum(len(record.value) for record in records)
        async with self._write_lock:
            await self._database.read(self._state.add, events)

    async def _save(self, throttle: bool) -> None:
        """Saves the state and the offsets. A large state is first saved in increments.

        With `throttle`, it pauses between increments to leave time for requests and other consumers.
        """
        throttle_until = time.monotonic() + (SPREAD_SECONDS if throttle else 0)
        consumer, state = self._consumer, self._state

        # Saving returns messages, which `stage` publishes if the transaction commits.
        def save_increment(connection: Connection, incremental: IncrementalState) -> None:
            self._log.stage(connection, incremental.save_increment(connection))

        def save(connection: Connection) -> None:
            # This locks the keys, and returns the records that no process has committed before.
            unprocessed = offsets.advance(
                connection, consumer.name, consumer.topic.name, self._records, self._keys
            )
            if len(unprocessed) != len(self._records):
                raise StaleStateError("another process has taken over and committed some of the records")
            self._log.stage(connection, state.save(connection))

        while isinstance(state, IncrementalState) and state.is_large:
            async with self._write_lock:
                started_at = time.monotonic()
                await self._database.write(save_increment, state)
            now = time.monotonic()
            await asyncio.sleep(min(PAUSE_FACTOR * (now - started_at), throttle_until - now))
        async with self._write_lock:
            await self._database.write(save)
