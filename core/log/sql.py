"""The event log as a SQL table, for installations without Kafka.

Each topic has one partition. A message's offset is called its position here, and a consumer's saved position
is its checkpoint. This log needs no outbox, because messages commit in the same transaction as the rows that
they belong to.
"""

import asyncio
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table, Text, bindparam, func, select, text

from core import clock
from core.clock import Millis
from core.database import rows
from core.database.base import Database, Key, after_commit, metadata
from core.database.disks import Disk
from core.errors import UnavailableError
from core.log import offsets
from core.log.base import (
    APPEND_TIMEOUT_SECONDS,
    MAX_BATCH_MESSAGES,
    Backlog,
    Checkpoint,
    CheckpointDelay,
    E,
    Follower,
    Message,
    Mismatch,
    MismatchCause,
    OffsetRange,
    Record,
    Recover,
    Topic,
    id_at_size_limit,
    merge_messages,
    no_checkpoint_delay,
)
from core.log.follower import follow
from core.runtime.tasks import stop, with_timeout

# How often the table is polled for other processes' writes. This process's writes need no polling.
POLL_SECONDS = 0.05
# Polling is half of an idle server's CPU time, so it slows down when nothing has been written for a while.
QUIET_AFTER_SECONDS = 2.0
QUIET_POLL_SECONDS = 0.15
# `has_recent_appends` is true for this long after an append.
BUSY_SECONDS = 0.1
# Appends are rejected while more than this many bytes are waiting to be written.
MAX_WAITING_BYTES = 16_000_000
# No Kafka partition has this number, so checkpoints are not confused when an installation switches between
# the SQL log and Kafka.
PARTITION = -1
# Trimming deletes this many messages in each transaction, because other writers wait meanwhile.
TRIM_MESSAGES = 500

messages_table = Table(
    "log_messages",
    metadata,
    Column("topic", Key, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("appended_at", BigInteger, nullable=False),
    Column("key", Text, nullable=False),
    Column("value", LargeBinary, nullable=False),
)
# A topic's head is the position that its next message will get. The row stays locked until the writer
# commits, so positions become visible in order.
heads = Table(
    "log_heads",
    metadata,
    Column("topic", Key, primary_key=True),
    Column("head", BigInteger, nullable=False),
)

_ADVANCE_HEAD = text(
    "INSERT INTO log_heads (topic, head) VALUES (:topic, :count)"
    " ON CONFLICT (topic) DO UPDATE SET head = log_heads.head + excluded.head RETURNING head"
)
_HEADS = "SELECT topic, head FROM log_heads"
_column = messages_table.c
_FROM_START_POSITION = (_column.topic == bindparam("topic"), _column.position >= bindparam("start"))
_SIZES = (
    select(_column.position, func.length(_column.value))
    .where(*_FROM_START_POSITION)
    .order_by(_column.position)
    .limit(MAX_BATCH_MESSAGES)
)
_RECORDS = (
    select(_column.position, _column.appended_at, _column.key, _column.value)
    .where(*_FROM_START_POSITION, _column.position <= bindparam("last"))
    .order_by(_column.position)
)


@dataclass
class _Group:
    """Appends that will be committed in the same transaction (a group commit)."""

    messages: list[Message] = field(default_factory=list)
    size: int = 0
    written: asyncio.Task[None] = field(init=False)


class SqlLog:
    """Implements `EventLog`, where the methods are described."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._group: _Group | None = None
        self._heads: defaultdict[str, int] = defaultdict(int)
        # By topic: set when the head advances, to wake the consumers.
        self._head_advanced: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._head_advanced_at = time.monotonic()
        self._polling: asyncio.Task[None] | None = None
        self._appended_at = float("-inf")
        # How many times a head has moved backwards, which means that the database was restored.
        self._restores = 0
        # The last checkpoint that this process saved, by consumer and topic. If the checkpoint in SQL is
        # lower, the database was restored.
        self._saved_positions: dict[tuple[str, str], int] = {}

    async def prepare(self, topics: Sequence[Topic[Any]]) -> None:
        """A topic in SQL does not have to be created."""

    async def append(self, messages: Sequence[Message], seconds: float = APPEND_TIMEOUT_SECONDS) -> None:
        group, self._appended_at = self._group or self._open_group(), time.monotonic()
        if group.size > MAX_WAITING_BYTES:
            raise UnavailableError("the event log is backed up")
        group.messages += messages
        group.size += sum(len(message.value) for message in messages)
        await with_timeout(seconds, "the event log", group.written)

    def has_recent_appends(self) -> bool:
        return time.monotonic() - self._appended_at < BUSY_SECONDS

    def stage(self, connection: Connection, messages: Sequence[Message]) -> None:
        # A message's value is a list of events, so consecutive messages can often be merged into one row.
        now, messages = clock.now(), merge_messages(messages, lambda _: PARTITION)
        for topic in sorted({message.topic for message in messages}):
            topic_messages = [message for message in messages if message.topic == topic]
            head = connection.execute(
                _ADVANCE_HEAD, {"topic": topic, "count": len(topic_messages)}
            ).scalar_one()
            numbered = enumerate(topic_messages, head - len(topic_messages))
            rows.put_new(
                connection,
                messages_table,
                [(topic, position, now, message.key, message.value) for position, message in numbered],
            )
            after_commit(connection, partial(self._advance_head, topic, head))

    async def consume(
        self,
        consumer: str,
        topic: Topic[E],
        recover: Recover | None = None,
        checkpoint_delay: CheckpointDelay = no_checkpoint_delay,
    ) -> AsyncGenerator[list[Record], None]:
        restores = self._restores
        start = processed_up_to = await self._database.read(_next_position, consumer, topic.name)
        # `recover` is the consumer's handler for a checkpoint that disagrees with the log.
        if recover and processed_up_to < self._saved_positions.get((consumer, topic.name), 0):
            # The second argument is a write that moves the checkpoint to match the log. It does nothing here,
            # because the log and the checkpoint were restored together and already match.
            await recover([Mismatch(MismatchCause.REWOUND)], lambda _: None)
        while True:
            # `checkpoint_delay` returns how long the consumer waits for more records before it saves its
            # checkpoint, or None if it has nothing to save. An empty batch tells it to save now.
            if (seconds := checkpoint_delay()) is None:
                if recover:
                    self._saved_positions[consumer, topic.name] = processed_up_to
            elif not await self._grows_within(seconds, topic, start):
                yield []
                continue
            batch, start = await self._next_batch(topic, start, restores)
            if batch:
                # If the checkpoint in SQL is below a record's `expected_offset`, the consumer concludes that
                # the database was restored. Trimming may have deleted the messages just before this batch,
                # which would look the same. So the first record's `expected_offset` is set to where the
                # previous batch ended or, in the first batch, to the checkpoint.
                yield [batch[0]._replace(expected_offset=processed_up_to), *batch[1:]]
                processed_up_to = start

    def has_partitions(self, consumer: str, topic: Topic[E]) -> bool:
        """Always true, because there is no consumer group to join."""
        return True

    async def tail(self, topic: Topic[E]) -> AsyncGenerator[list[Record], None]:
        restores = self._restores
        start = (await self._database.read(_read_heads)).get(topic.name, 0)
        batch: list[Record] = []
        while True:
            yield batch
            batch, start = await self._next_batch(topic, start, restores)

    async def follow(self, topic: Topic[E], follower: Follower) -> None:
        await follow(self.tail(topic), partial(self._database.read, _end_offsets, topic.name), follower)

    async def lag(self, consumer: str, topic: Topic[E]) -> int:
        ranges = (await self.offset_ranges([topic.name], 0))[topic.name]
        return offsets.count_unprocessed(
            await self._database.read(offsets.checkpoints, consumer, topic.name), ranges
        )

    async def backlog(self, topic: str, checkpoints: Mapping[int, Checkpoint], since: Millis) -> Backlog:
        position = checkpoints.get(PARTITION, offsets.INITIAL_CHECKPOINT).next_offset
        return await self._database.read(_backlog, topic, position, since)

    async def read(self, topic: str, partition: int, offset: int) -> Record | None:
        return next(iter(await self._database.read(_read_records, topic, offset, 1)), None)

    async def disks(self) -> list[Disk]:
        return []

    async def offset_ranges(
        self, topics: Collection[str], since: Millis
    ) -> dict[str, dict[int, OffsetRange]]:
        return {
            topic: {PARTITION: await self._database.read(_offset_range, topic, since)} for topic in topics
        }

    async def trim(self, topic: str, consumers: Collection[str], before: Millis) -> None:
        offset_range = await self._database.read(_offset_range, topic, before)
        slowest = await self._database.read(
            offsets.slowest_checkpoints, consumers, topic, [PARTITION], before
        )
        # `recent` is the first position appended at or after `before`.
        end = min(offset_range.recent, slowest[PARTITION].next_offset)
        for start in range(offset_range.start, end, TRIM_MESSAGES):
            await self._database.write(_delete_before, topic, min(start + TRIM_MESSAGES, end))

    async def close(self) -> None:
        await stop(self._polling)

    def _open_group(self) -> _Group:
        group = self._group = _Group()

        def close_group() -> None:
            if self._group is group:
                self._group = None

        def write(connection: Connection) -> None:
            # The group stays open until its write begins, so that appends can join it while the database is
            # busy.
            close_group()
            self.stage(connection, group.messages)

        group.written = asyncio.create_task(self._database.write(write))
        group.written.add_done_callback(lambda _: close_group())
        return group

    async def _next_batch(self, topic: Topic[E], start: int, restores: int) -> tuple[list[Record], int]:
        """Waits for records from position `start` on, and returns them with the position to read next.

        It raises if the database has been restored since the caller noted the count `restores`.
        """
        if self._polling is None:
            self._polling = asyncio.create_task(self._poll_heads())
        # A read from SQLite never yields to the event loop, so a long backlog would otherwise block the loop.
        await asyncio.sleep(0)
        while (head := self._heads[topic.name]) <= start and restores == self._restores:
            await self._head_advanced[topic.name].wait()
        if restores != self._restores:
            raise UnavailableError("the database was restored from a backup, so reading the log restarts")
        batch = await self._database.read(_read_records, topic.name, start, topic.batch_bytes)
        return batch, batch[-1].offset + 1 if batch else head

    async def _grows_within(self, seconds: float, topic: Topic[E], start: int) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._heads[topic.name] <= start:
                    await self._head_advanced[topic.name].wait()
        return self._heads[topic.name] > start

    def _advance_head(self, topic: str, head: int) -> None:
        if head > self._heads[topic]:
            self._heads[topic] = head
            self._head_advanced_at = time.monotonic()
            if advanced := self._head_advanced.pop(topic, None):
                advanced.set()

    def _handle_restore(self) -> None:
        self._restores += 1
        self._heads.clear()
        while self._head_advanced:
            self._head_advanced.popitem()[1].set()

    async def _poll_heads(self) -> None:
        while True:
            with suppress(UnavailableError):
                known_heads = dict(self._heads)
                current_heads = await self._database.read(_read_heads)
                if any(current_heads.get(topic, 0) < head for topic, head in known_heads.items()):
                    self._handle_restore()
                for topic, head in current_heads.items():
                    self._advance_head(topic, head)
            quiet = time.monotonic() - self._head_advanced_at > QUIET_AFTER_SECONDS
            await asyncio.sleep(QUIET_POLL_SECONDS if quiet else POLL_SECONDS)


def _read_heads(connection: Connection) -> dict[str, int]:
    return {topic: head for topic, head in connection.exec_driver_sql(_HEADS).all()}  # noqa: C416


def _end_offsets(connection: Connection, topic: str) -> dict[int, int]:
    return {PARTITION: _read_heads(connection).get(topic, 0)}


def _offset_range(connection: Connection, topic: str, since: Millis) -> OffsetRange:
    end = _read_heads(connection).get(topic, 0)
    first = connection.scalar(select(func.min(_column.position)).where(_column.topic == topic))
    start = end if first is None else min(first, end)

    def appended_at(position: int) -> Millis:
        query = select(_column.appended_at).where(_column.topic == topic, _column.position == position)
        return connection.scalar(query) or 0

    # Append times rise with positions, so a binary search works, and appends do not have to maintain an index
    # on the time.
    return OffsetRange(start, start + bisect_left(range(start, end), since, key=appended_at), end)


def _backlog(connection: Connection, topic: str, position: int, since: Millis) -> Backlog:
    first = (
        select(_column.position, _column.appended_at)
        .where(*_FROM_START_POSITION)
        .order_by(_column.position)
        .limit(1)
    )
    if not (row := connection.execute(first, {"topic": topic, "start": position}).first()):
        return Backlog(0, 0, None)
    oldest = Record(PARTITION, row.position, row.appended_at, "", b"")
    offset_range = _offset_range(connection, topic, since)
    # `recent` is the first position appended at or after `since`, so the messages before it are overdue.
    return Backlog(offset_range.end - oldest.offset, max(0, offset_range.recent - oldest.offset), oldest)


def _delete_before(connection: Connection, topic: str, position: int) -> None:
    connection.execute(messages_table.delete().where(_column.topic == topic, _column.position < position))


def _next_position(connection: Connection, consumer: str, topic: str) -> int:
    return (
        offsets.checkpoints(connection, consumer, topic)
        .get(PARTITION, offsets.INITIAL_CHECKPOINT)
        .next_offset
    )


def _read_records(connection: Connection, topic: str, start: int, max_bytes: int) -> list[Record]:
    last = (
        id_at_size_limit(connection.execute(_SIZES, {"topic": topic, "start": start}).all(), max_bytes)
        or start
    )
    result = connection.execute(_RECORDS, {"topic": topic, "start": start, "last": last})
    return [
        Record(PARTITION, position, time, key, value, expected_offset=position)
        for position, time, key, value in result.all()
    ]
