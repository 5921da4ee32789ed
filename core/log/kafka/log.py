"""The event log on Kafka. It connects on first use, and reconnects after a failure.

Consumers store their positions, called checkpoints, in the SQL database. A checkpoint holds a partition's
next offset and the latest append time processed. Messages that belong to a database transaction go through a
transactional outbox.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from contextlib import aclosing
from functools import lru_cache
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.partitioner import murmur2
from sqlalchemy import Connection

from core.clock import Millis
from core.database.base import Database
from core.database.disks import Disk
from core.errors import UnavailableError
from core.log import offsets
from core.log.base import (
    APPEND_TIMEOUT_SECONDS,
    Backlog,
    Checkpoint,
    CheckpointDelay,
    E,
    Follower,
    Message,
    OffsetRange,
    Record,
    Recover,
    Topic,
    merge_messages,
    no_checkpoint_delay,
)
from core.log.follower import follow
from core.log.kafka import readers
from core.log.kafka.admin import (
    client_options,
    create_topic,
    delete_records,
    start_client,
    translate_kafka_errors,
)
from core.log.kafka.inspector import Inspector
from core.log.kafka.readers import GroupMember, stop_client
from core.log.outbox import Outbox
from core.runtime.tasks import stop, with_timeout
from core.settings import Settings

# Appends are rejected while more than this many bytes are waiting for Kafka's acknowledgement.
MAX_WAITING_BYTES = 32_000_000
# The timeout for sending the outbox's messages. It can be long, because no client is waiting for them.
OUTBOX_TIMEOUT_SECONDS = 15.0
PREPARE_TIMEOUT_SECONDS = 10
# A producer whose sends have all timed out for this long is replaced, in case the brokers' addresses have
# changed.
REPLACE_PRODUCER_SECONDS = 10.0


@lru_cache(maxsize=50_000)
def _partition_hash(key: str) -> int:
    """The hash that Kafka's default partitioner takes modulo the number of partitions."""
    return int(murmur2(key.encode())) & 0x7FFFFFFF


class KafkaLog:
    """Implements `EventLog`, where the methods are described."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self._outbox = Outbox(database, lambda messages: self.append(messages, OUTBOX_TIMEOUT_SECONDS))
        self._inspector = Inspector(settings)
        self._members: dict[tuple[str, str], GroupMember] = {}
        self._producer: Any = None
        self._retiring: set[asyncio.Task[None]] = set()
        self._failing_since: float | None = None
        self._checked_topics: set[str] = set()
        """The topics whose settings `create_topic` has already checked."""
        self._existing_topics: set[str] = set()
        self._connecting = asyncio.Lock()
        self._waiting_bytes = 0

    async def prepare(self, topics: Sequence[Topic[Any]]) -> None:
        for topic in topics:
            await self._ensure_topic(topic.name)
        with translate_kafka_errors():
            producer = await self._start_producer()
            for topic in topics:
                await producer.partitions_for(self._full_name(topic.name))

    async def append(self, messages: Sequence[Message], seconds: float = APPEND_TIMEOUT_SECONDS) -> None:
        if self._waiting_bytes > MAX_WAITING_BYTES:
            raise UnavailableError("Kafka is backed up")
        size = sum(len(message.value) for message in messages)
        self._waiting_bytes += size
        try:
            # The producer retries for longer than a sender can wait, so the timeout is enforced here.
            with translate_kafka_errors():
                async with asyncio.timeout(seconds):
                    await self._send(messages)
        finally:
            self._waiting_bytes -= size

    def has_recent_appends(self) -> bool:
        """Whether consumers should pause so that appends can use the database. Kafka never needs that."""
        return False

    def stage(self, connection: Connection, messages: Sequence[Message]) -> None:
        self._outbox.stage(connection, messages)

    async def consume(
        self,
        consumer: str,
        topic: Topic[E],
        recover: Recover | None = None,
        checkpoint_delay: CheckpointDelay = no_checkpoint_delay,
    ) -> AsyncGenerator[list[Record], None]:
        """Yields batches of records, starting at the consumer's checkpoint.

        `recover` is called when the checkpoints disagree with Kafka, such as after a database restore. Only
        callers that save checkpoints pass it. `checkpoint_delay` returns how many seconds the caller will
        wait for more records before it saves its checkpoint, or None if it has nothing to save. An empty
        batch tells the caller to save now.
        """
        self._outbox.start()
        await self._ensure_topic(topic.name)
        member = GroupMember(self._settings, self._database, self._inspector, consumer, topic)
        if recover:
            member = self._members.setdefault((consumer, topic.name), member)
        async with aclosing(member.consume(recover, checkpoint_delay)) as batches:
            async for batch in batches:
                yield batch

    def has_partitions(self, consumer: str, topic: Topic[E]) -> bool:
        member = self._members.get((consumer, topic.name))
        return member is not None and member.is_ready

    async def tail(self, topic: Topic[E]) -> AsyncGenerator[list[Record], None]:
        """Yields the records that are appended from now on, without a checkpoint."""
        await self._ensure_topic(topic.name)
        name = self._full_name(topic.name)
        async with aclosing(readers.tail(self._settings, self._inspector, name)) as batches:
            async for batch in batches:
                yield batch

    async def follow(self, topic: Topic[E], follower: Follower) -> None:
        """Sends new records to `follower`, a listener, and regularly tells it that it is up to date."""
        await with_timeout(PREPARE_TIMEOUT_SECONDS, "the event log", self.prepare([topic]))
        name = self._full_name(topic.name)
        async with readers.end_offset_reader(self._settings, name) as read_end_offsets:
            await follow(self.tail(topic), read_end_offsets, follower)

    async def lag(self, consumer: str, topic: Topic[E]) -> int:
        checkpoints = await self._database.read(offsets.checkpoints, consumer, topic.name)
        return (await self.backlog(topic.name, checkpoints, 0)).waiting

    async def backlog(self, topic: str, checkpoints: Mapping[int, Checkpoint], since: Millis) -> Backlog:
        """Counts the records after the checkpoints. Those appended before `since` also count as overdue."""
        # A comparison holds a partition's `end` offset, and the time of its first record that is newer than
        # the checkpoint. `resumed()` adjusts the checkpoint if the topic was trimmed or recreated.
        comparisons = await self._inspector.compare(self._full_name(topic), checkpoints)
        comparisons |= offsets.compare_missing_partitions(checkpoints, comparisons)
        next_offsets = {
            partition: comparison.resumed().next_offset for partition, comparison in comparisons.items()
        }
        # If no record has a later timestamp than the checkpoint, the waiting ones were appended in that same
        # millisecond.
        first_waiting = [
            Record(
                partition,
                next_offsets[partition],
                comparison.first_newer_at or comparison.checkpoint.appended_at,
                "",
                b"",
            )
            for partition, comparison in comparisons.items()
            if comparison.end > next_offsets[partition]
        ]
        oldest = min(first_waiting, key=lambda record: record.appended_at, default=None)
        overdue = 0
        if oldest and oldest.appended_at < since:
            ranges = (await self.offset_ranges([topic], since))[topic]
            # `recent` is the first offset that was appended at or after `since`.
            overdue = sum(
                max(0, offset_range.recent - next_offsets.get(partition, 0))
                for partition, offset_range in ranges.items()
            )
        waiting = sum(comparisons[record.partition].end - record.offset for record in first_waiting)
        return Backlog(
            waiting,
            overdue,
            oldest,
            [mismatch for comparison in comparisons.values() if (mismatch := comparison.mismatch())],
        )

    async def read(self, topic: str, partition: int, offset: int) -> Record | None:
        return (await readers.read_at(self._settings, self._full_name(topic), {partition: offset}))[0]

    async def disks(self) -> list[Disk]:
        return await self._inspector.disks()

    async def offset_ranges(
        self, topics: Collection[str], since: Millis
    ) -> dict[str, dict[int, OffsetRange]]:
        ranges = await self._inspector.offset_ranges([self._full_name(topic) for topic in topics], since)
        return {topic: ranges[self._full_name(topic)] for topic in topics}

    async def trim(self, topic: str, consumers: Collection[str], before: Millis) -> None:
        """Deletes the records appended before that time that all the given consumers have processed."""
        name = self._full_name(topic)
        partitions = (await self.offset_ranges([topic], before))[topic].keys()
        slowest = await self._database.read(offsets.slowest_checkpoints, consumers, topic, partitions, before)
        # If the topic was recreated, an old checkpoint's offset may be beyond records that were never
        # processed. So trimming also stops at `first_newer`, the first record appended after the checkpoint's
        # time.
        bounds = {
            TopicPartition(name, partition): min(comparison.first_newer, comparison.checkpoint.next_offset)
            for partition, comparison in (await self._inspector.compare(name, slowest)).items()
        }
        await delete_records(self._settings, bounds)

    async def close(self) -> None:
        await self._outbox.close()
        await stop(*self._retiring)
        await self._inspector.close()
        if self._producer:
            await stop_client(self._producer)

    def _full_name(self, topic: str) -> str:
        return f"{self._settings.namespace}.{topic}"

    async def _ensure_topic(self, topic: str) -> None:
        """Creates the topic if it is missing. It checks every time, because Kafka can lose a topic."""
        name = self._full_name(topic)
        async with self._connecting:
            if topic not in self._checked_topics or not await self._inspector.exists(name):
                await create_topic(self._settings, name)
        self._checked_topics.add(topic)
        self._existing_topics.add(topic)

    async def _send(self, messages: Sequence[Message]) -> None:
        for topic in {message.topic for message in messages} - self._existing_topics:
            await self._ensure_topic(topic)
        producer = self._producer or await self._start_producer()
        started_at = time.monotonic()
        try:
            if sum(message.mergeable for message in messages) > 1:
                messages = await self._merge(producer, messages)
            sends = [await producer.send(self._full_name(m.topic), m.value, m.key.encode()) for m in messages]
            await asyncio.gather(*sends)
        except (KafkaError, asyncio.CancelledError) as error:
            # Sending to a topic that Kafka has lost raises no error: it only times out. So every topic is
            # checked again after a failure.
            self._existing_topics.clear()
            self._failing_since = self._failing_since or started_at
            if (
                isinstance(error, KafkaError)
                or time.monotonic() - self._failing_since > REPLACE_PRODUCER_SECONDS
            ):
                self._retire(producer)
            raise
        self._failing_since = None

    async def _merge(self, producer: Any, messages: Sequence[Message]) -> list[Message]:
        """Combines adjacent `mergeable` messages that go to the same partition into one message."""
        topics = {message.topic for message in messages}
        partition_counts = {
            topic: len(await producer.partitions_for(self._full_name(topic))) for topic in topics
        }
        return merge_messages(
            messages, lambda message: _partition_hash(message.key) % partition_counts[message.topic]
        )

    def _retire(self, producer: Any) -> None:
        """Stops using a producer, which shuts down in the background once its buffer is sent or expires."""
        if self._producer is producer:
            self._producer = self._failing_since = None
            self._retiring.add(task := asyncio.create_task(producer.stop()))
            task.add_done_callback(self._retiring.discard)

    async def _start_producer(self) -> Any:
        async with self._connecting:
            if self._producer is None:
                # The producer is deliberately not idempotent. A Kafka cluster that has lost its data hands
                # out the same producer ids again, and would acknowledge one producer's batch as a duplicate
                # of another's. Consumers drop duplicates instead.
                producer = AIOKafkaProducer(
                    **client_options(self._settings), acks="all", max_batch_size=2**18
                )
                try:
                    await start_client(producer, self._settings)
                except BaseException:
                    await stop_client(producer)
                    raise
                self._producer = producer
            return self._producer
