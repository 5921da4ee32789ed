"""Reads from Kafka: as a member of a consumer group, from the end of a topic, or at given offsets.

A consumer's checkpoints are stored in the SQL database. Each is a partition's next offset and the latest
append time of the records processed so far. Kafka can lose a topic and the database can be restored from a
backup, so the checkpoints are compared with Kafka's offsets after every rebalance and at regular intervals.
The `Inspector` makes these comparisons, and gives None for a partition that has no leader. Throughout, `name`
is a topic's name in Kafka, which includes the namespace.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from core.database.base import Database
from core.errors import UnavailableError
from core.log import offsets
from core.log.base import (
    MAX_BATCH_MESSAGES,
    Checkpoint,
    CheckpointDelay,
    Mismatch,
    MismatchCause,
    Record,
    Recover,
    Topic,
    split_into_batches,
)
from core.log.follower import Offsets, ReadEndOffsets
from core.log.kafka.admin import client_options, start_client, translate_kafka_errors
from core.log.kafka.inspector import Inspector
from core.log.offsets import INITIAL_CHECKPOINT, Comparison
from core.runtime.tasks import retry_until_available, silence_unretrieved
from core.settings import Settings

# How often offsets are also committed to Kafka. Reading always starts from the checkpoints in SQL; Kafka's
# offsets show the lag to other tools, and reveal when SQL has been restored.
COMMIT_INTERVAL_SECONDS = 1.0
CLOSE_TIMEOUT_SECONDS = 2.0
# A group that forms before the brokers know its new topic gets no partitions until it refreshes its metadata,
# which it does this often.
METADATA_REFRESH_MS = 5_000
# How often the checkpoints are compared with Kafka while records arrive, and while none do. Kafka cannot lose
# a topic and refill it within BUSY_CHECK_SECONDS, so records that arrive between two checks are safe to
# process.
BUSY_CHECK_SECONDS = 1.0
IDLE_CHECK_SECONDS = 5.0
# aiokafka waits forever for a group's coordinator, so calls get this timeout. It is much longer than a
# rebalance takes.
COORDINATOR_TIMEOUT_SECONDS = 15.0
# A timestamp that is later than any record's.
_MAX_TIMESTAMP = 2**62


class TopicLostError(UnavailableError):
    def __init__(self, name: str) -> None:
        super().__init__(f"Kafka has lost the topic {name}")


class _RebalanceCounter(ConsumerRebalanceListener):  # type: ignore[misc]
    count = 0

    def on_partitions_revoked(self, revoked: object) -> None:
        """Does nothing: the checkpoints in SQL prevent the current batch from being applied twice."""

    def on_partitions_assigned(self, assigned: object) -> None:
        self.count += 1


class GroupMember:
    """This process's membership of a consumer group.

    It outlives each aiokafka client, so that it remembers the saved checkpoints and can detect that a
    restored database has older ones.
    """

    def __init__(
        self, settings: Settings, database: Database, inspector: Inspector, consumer: str, topic: Topic[Any]
    ) -> None:
        self._settings, self._database, self._inspector = settings, database, inspector
        self._consumer, self._topic = consumer, topic
        self._name = f"{settings.namespace}.{topic.name}"
        self._saved: dict[int, Checkpoint] = {}
        """By partition: the last checkpoint that the consumer is known to have saved in SQL."""
        self._leaderless: set[int] = set()
        """The partitions that had no leader at the last comparison. Each is compared before it is read."""
        # True once the group has assigned this member its share of the partitions, even if that share is
        # empty.
        self.is_ready = False

    async def consume(
        self, recover: Recover | None, checkpoint_delay: CheckpointDelay
    ) -> AsyncGenerator[list[Record], None]:
        """Yields batches of records. An empty batch tells the consumer to save its checkpoint now.

        `recover` handles disagreements between the checkpoints and Kafka. Without it, this method does not
        track the consumer's progress or commit offsets to Kafka. `checkpoint_delay` returns how many seconds
        the consumer will wait before it saves its checkpoint, or None if it has nothing to save.
        """
        group = f"{self._settings.namespace}.{self._consumer}.{self._topic.name}"
        # `synced_rebalance` is the number of the last rebalance after which the client was moved to the
        # checkpoints. -1 forces that to be done again.
        rebalances, synced_rebalance = _RebalanceCounter(), 0
        async with consumer_client(
            self._settings, group_id=group, metadata_max_age_ms=METADATA_REFRESH_MS
        ) as client:
            client.subscribe([self._name], listener=rebalances)
            started_at = checked_at = committed_at = time.monotonic()
            # The partitions whose saved checkpoints have not been committed to Kafka yet.
            uncommitted: set[int] = set()
            # The checkpoints for records that were yielded, but that the consumer has not saved in SQL yet.
            unsaved: dict[int, Checkpoint] = {}
            # Whether the last check found waiting records although none had been fetched.
            was_behind = False
            try:
                while True:
                    fetched, must_save = await self._fetch(client, checkpoint_delay())
                    now, was_behind = time.monotonic(), was_behind and not fetched
                    must_sync = synced_rebalance != rebalances.count or any(
                        tp.partition in self._leaderless for tp in fetched
                    )
                    if must_save or (must_sync and checkpoint_delay() is not None):
                        yield []
                        uncommitted |= self._mark_saved(unsaved)
                    if must_sync:
                        synced_rebalance, fetched, checked_at = rebalances.count, {}, now
                        await self._sync_with_sql(client, recover)
                    elif recover and now - checked_at > (
                        BUSY_CHECK_SECONDS if fetched else IDLE_CHECK_SECONDS
                    ):
                        checked_at, leaderless = now, self._leaderless
                        comparisons, mismatches = await self._compare(_assigned_partitions(client), {})
                        if mismatches or leaderless != self._leaderless:
                            synced_rebalance, fetched, was_behind = -1, {}, False
                        elif not (fetched or unsaved):
                            was_behind = self._check_for_stall(comparisons, was_behind)
                    # If the group has more members than the topic has partitions, a member gets none. It
                    # still counts as ready after one metadata refresh.
                    if synced_rebalance > 0 and (
                        client.assignment() or now - started_at > METADATA_REFRESH_MS / 1000 + 1
                    ):
                        self.is_ready = True
                    for batch in split_into_batches(
                        self._to_records(fetched, unsaved), self._topic.batch_bytes
                    ):
                        yield batch
                        self._track_unsaved(batch if recover else (), unsaved)
                        uncommitted |= self._mark_saved(unsaved if checkpoint_delay() is None else {})
                    client.resume(*client.paused())
                    if uncommitted and now - committed_at >= COMMIT_INTERVAL_SECONDS:
                        await self._commit(client, uncommitted)
                        uncommitted, committed_at = set(), now
            finally:
                self.is_ready = False

    async def _fetch(self, client: Any, checkpoint_delay: float | None) -> tuple[dict[Any, list[Any]], bool]:
        """Returns the fetched records by partition, and whether the consumer must save its checkpoint now."""
        poll_seconds = COMMIT_INTERVAL_SECONDS if self.is_ready else 0.05
        seconds = poll_seconds if checkpoint_delay is None else min(poll_seconds, checkpoint_delay)
        async with asyncio.timeout(COORDINATOR_TIMEOUT_SECONDS):
            fetched = await client.getmany(timeout_ms=1000 * seconds, max_records=MAX_BATCH_MESSAGES)
        if fetched:
            # Fetching is paused while this batch is processed. Otherwise the client would prefetch as soon as
            # one record arrived, and the next batch would hold only that record instead of all that are
            # waiting by then.
            client.pause(*client.assignment())
        return fetched, not fetched and seconds == checkpoint_delay

    def _track_unsaved(self, records: Iterable[Record], unsaved: dict[int, Checkpoint]) -> None:
        for record in records:
            partition = record.partition
            unsaved[partition] = unsaved.get(partition, self._saved[partition]).after(record)

    def _mark_saved(self, unsaved: dict[int, Checkpoint]) -> set[int]:
        """Records that the unsaved checkpoints are now in SQL, and returns their partitions."""
        moved = set(unsaved)
        self._saved |= unsaved
        unsaved.clear()
        return moved

    def _check_for_stall(self, comparisons: Mapping[int, Comparison], was_behind: bool) -> bool:
        """Returns whether records are waiting although none was fetched.

        If that was also true at the previous check, the client is stuck, and this raises an error so that it
        is replaced.
        """
        is_behind = any(
            comparison.end > self._saved.get(partition, INITIAL_CHECKPOINT).next_offset
            for partition, comparison in comparisons.items()
        )
        if is_behind and was_behind:
            raise UnavailableError(f"the Kafka client has stopped fetching {self._name} and will be replaced")
        return is_behind

    def _to_records(
        self, fetched: Mapping[Any, list[Any]], unsaved: Mapping[int, Checkpoint]
    ) -> list[Record]:
        """Converts aiokafka's records, and adds to each the offset that follows the previous record.

        The consumer compares that `expected_offset` with its checkpoint, to notice if SQL has been restored.
        """
        records = []
        for tp, messages in fetched.items():
            position = unsaved.get(tp.partition, self._saved[tp.partition]).next_offset
            for message in messages:
                records.append(to_record(message, expected_offset=position))
                position = message.offset + 1
        return records

    async def _sync_with_sql(self, client: Any, recover: Recover | None) -> None:
        """Recovers from any mismatch between SQL and Kafka, and then seeks to the checkpoints in SQL."""
        if not (assigned := _assigned_partitions(client)):
            return
        committed = await self._committed(client) if recover else {}
        comparisons, mismatches = await self._compare(assigned, committed)
        if recover and mismatches:
            resumed = await self._resume_checkpoints(comparisons, mismatches)
            previous = {partition: comparisons[partition].checkpoint for partition in resumed}
            save = partial(
                offsets.replace_checkpoints,
                consumer=self._consumer,
                topic=self._topic.name,
                old=previous,
                new=resumed,
            )
            await recover(list(mismatches.values()), save)
        checkpoints = await self._checkpoints()
        self._saved |= {partition: checkpoints.get(partition, INITIAL_CHECKPOINT) for partition in assigned}
        for partition in assigned & _assigned_partitions(client):
            client.seek(TopicPartition(self._name, partition), self._saved[partition].next_offset)
        if recover:
            # Kafka's committed offset may be the only sign that SQL was restored, so it is not overwritten
            # for a partition that could not be compared.
            await self._commit(client, assigned - self._leaderless)

    async def _compare(
        self, assigned: set[int], committed: Mapping[int, int]
    ) -> tuple[dict[int, Comparison], dict[int, Mismatch]]:
        """Returns, by partition, the comparisons of the checkpoints with Kafka and the mismatches among them.

        `committed` holds the offsets committed to Kafka. A checkpoint that is behind its committed offset, or
        behind the one that was last saved, is REWOUND: the database was restored from a backup.
        """
        checkpoints = await self._checkpoints()
        existing = await self._inspector.compare_available(self._name, checkpoints)
        if not existing or assigned - existing.keys():
            raise TopicLostError(self._name)
        self._leaderless = {partition for partition in assigned if existing[partition] is None}
        # A recreated topic may have fewer partitions than before. The owner of partition 0 handles the
        # checkpoints of those that are gone.
        missing = offsets.compare_missing_partitions(checkpoints, existing) if 0 in assigned else {}
        comparisons = {
            partition: comparison for partition in assigned if (comparison := existing[partition])
        } | missing
        mismatches = {}
        for partition, comparison in comparisons.items():
            is_kafka_ahead = committed.get(partition, 0) > comparison.checkpoint.next_offset
            if mismatch := comparison.mismatch():
                mismatches[partition] = mismatch
            elif is_kafka_ahead or comparison.checkpoint.is_before(
                self._saved.get(partition, INITIAL_CHECKPOINT)
            ):
                mismatches[partition] = Mismatch(MismatchCause.REWOUND)
        return comparisons, mismatches

    async def _resume_checkpoints(
        self, comparisons: Mapping[int, Comparison], mismatches: Mapping[int, Mismatch]
    ) -> dict[int, Checkpoint]:
        """Returns the checkpoints to continue from.

        The events of a `republished` topic are published again after a database restore, so its checkpoints
        move to the partitions' ends. That does not apply if the only mismatch is RESET, a recreated or
        truncated topic.
        """
        resumed = {partition: comparisons[partition].resumed() for partition in mismatches}
        if self._topic.republished and any(
            mismatch.cause is not MismatchCause.RESET for mismatch in mismatches.values()
        ):
            last_offsets = {
                partition: comparison.end - 1
                for partition, comparison in comparisons.items()
                if comparison.end > comparison.start
            }
            for last in await read_at(self._settings, self._name, last_offsets):
                resumed[last.partition] = comparisons[last.partition].checkpoint.after(last)
        return resumed

    async def _checkpoints(self) -> dict[int, Checkpoint]:
        read = partial(self._database.read, offsets.checkpoints, self._consumer, self._topic.name)
        return await retry_until_available(self._consumer, read)

    async def _committed(self, client: Any) -> dict[int, int]:
        assigned = list(client.assignment())
        async with asyncio.timeout(COORDINATOR_TIMEOUT_SECONDS):
            committed = await asyncio.gather(*map(client.committed, assigned))
        return {tp.partition: offset or 0 for tp, offset in zip(assigned, committed, strict=True)}

    async def _commit(self, client: Any, partition_ids: set[int]) -> None:
        partitions = [
            TopicPartition(self._name, partition)
            for partition in partition_ids & _assigned_partitions(client)
        ]
        # A commit fails during a rebalance. That is harmless, because the next owner starts from the
        # checkpoints in SQL.
        with suppress(KafkaError):
            async with asyncio.timeout(COORDINATOR_TIMEOUT_SECONDS):
                await client.commit({tp: self._saved[tp.partition].next_offset for tp in partitions})


async def tail(settings: Settings, inspector: Inspector, name: str) -> AsyncGenerator[list[Record], None]:
    """Yields an empty batch, and then every new record.

    It raises TopicLostError if the topic disappears or is recreated.
    """
    if not (comparisons := await inspector.compare_available(name, {})):
        raise TopicLostError(name)
    # The end of a partition without a leader is unknown, so it is read from the start: repeating records is
    # safer than missing one.
    starts = {partition: comparison.end if comparison else 0 for partition, comparison in comparisons.items()}
    # Until a record is read, the time is the largest possible, so that no record looks newer than the
    # position. A newer record before the position would mean that the topic was recreated.
    positions = {partition: Checkpoint(start, _MAX_TIMESTAMP) for partition, start in starts.items()}
    async with consumer_client(settings) as client:
        _assign_and_seek(client, name, starts)
        yield []
        checked_at = time.monotonic()
        while True:
            fetched = await client.getmany(
                timeout_ms=IDLE_CHECK_SECONDS * 1000, max_records=MAX_BATCH_MESSAGES
            )
            if time.monotonic() - checked_at > IDLE_CHECK_SECONDS:
                checked_at = time.monotonic()
                comparisons = await inspector.compare_available(name, positions)
                if comparisons.keys() != positions.keys() or any(
                    comparison and comparison.is_reset for comparison in comparisons.values()
                ):
                    raise TopicLostError(name)
            for tp, messages in fetched.items():
                if messages[0].offset < positions[tp.partition].next_offset:
                    raise TopicLostError(name)
                positions[tp.partition] = Checkpoint(
                    messages[-1].offset + 1, max(message.timestamp for message in messages)
                )
            if fetched:
                yield [to_record(message) for messages in fetched.values() for message in messages]


@asynccontextmanager
async def end_offset_reader(settings: Settings, name: str) -> AsyncIterator[ReadEndOffsets]:
    """Yields a function that reads the topic's end offsets.

    It has its own client, because on a consumer's connection the request would wait behind a long poll.
    """

    async def read_end_offsets() -> Offsets:
        with translate_kafka_errors():
            partition_ids = client.partitions_for_topic(name) or [0]
            ends = await client.end_offsets([TopicPartition(name, partition) for partition in partition_ids])
        return {tp.partition: end for tp, end in ends.items()}

    async with consumer_client(settings) as client:
        # aiokafka knows the partitions only of topics that it is assigned. Pausing stops it from fetching.
        client.assign([TopicPartition(name, 0)])
        client.pause(TopicPartition(name, 0))
        await read_end_offsets()
        yield read_end_offsets


async def read_at(settings: Settings, name: str, target_offsets: Mapping[int, int]) -> list[Record]:
    """Reads the record at the given offset of each partition or, if it was deleted, the next one."""
    records: list[Record] = []
    if target_offsets:
        async with consumer_client(settings, max_partition_fetch_bytes=1) as client, asyncio.timeout(15):
            _assign_and_seek(client, name, target_offsets)
            while len(records) < len(target_offsets):
                for tp, messages in (await client.getmany(timeout_ms=1000, max_records=1)).items():
                    client.pause(tp)
                    records.append(to_record(messages[0]))
    return records


@asynccontextmanager
async def consumer_client(settings: Settings, **options: Any) -> AsyncIterator[Any]:
    client = AIOKafkaConsumer(
        **client_options(settings),
        **options,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        # After a worker is killed, its partitions are reassigned within this time.
        session_timeout_ms=8_000,
        heartbeat_interval_ms=1_000,
        fetch_max_bytes=4 * 2**20,
    )
    with translate_kafka_errors():
        try:
            await start_client(client, settings)
            yield client
        finally:
            await stop_client(client)


async def stop_client(client: Any) -> None:
    """Stops a producer or consumer, even while the broker is down.

    aiokafka's `stop` flushes and leaves the group, which never finishes without a broker, so it gets a
    timeout. aiokafka may then also raise the cancellation of one of its own tasks and leave its connections
    open, so they are closed here.
    """
    stopping = asyncio.ensure_future(client.stop())
    try:
        await asyncio.wait([stopping], timeout=CLOSE_TIMEOUT_SECONDS)
    finally:
        stopping.cancel()
        silence_unretrieved(stopping)
    await (client._client if isinstance(client, AIOKafkaConsumer) else client.client).close()


def to_record(message: Any, expected_offset: int = 0) -> Record:
    key = (message.key or b"").decode(errors="replace")
    return Record(
        message.partition, message.offset, message.timestamp, key, message.value or b"", expected_offset
    )


def _assigned_partitions(client: Any) -> set[int]:
    return {tp.partition for tp in client.assignment()}


def _assign_and_seek(client: Any, name: str, starts: Mapping[int, int]) -> None:
    client.assign([TopicPartition(name, partition) for partition in starts])
    for partition, offset in starts.items():
        client.seek(TopicPartition(name, partition), offset)
