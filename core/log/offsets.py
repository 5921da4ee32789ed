"""Stores each consumer's checkpoint: its position in each partition of the event log.

A checkpoint is the next offset to read, and the latest append time of the records processed so far. It
commits in the same transaction as the rows that the consumer writes, so no record is applied twice.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Integer, Table, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.errors import BarographError
from core.log.base import Checkpoint, Mismatch, MismatchCause, OffsetRange, Record

offsets = Table(
    "log_offsets",
    metadata,
    Column("consumer", Key, primary_key=True),
    Column("topic", Key, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("next_offset", BigInteger, nullable=False),
    Column("appended_at", BigInteger, nullable=False),
)


INITIAL_CHECKPOINT = Checkpoint(0, 0)


class RewoundError(BarographError):
    """The checkpoint in SQL has moved backwards, so processing these records would skip earlier ones."""


class Comparison(NamedTuple):
    """A checkpoint together with the range of offsets that its partition holds.

    Kafka's clients cannot tell a recreated topic from the original, and the new one may already have grown
    past the checkpoint. Append times can tell them apart: in the original topic, no record before the
    checkpoint is newer than the checkpoint.
    """

    checkpoint: Checkpoint
    start: int
    end: int
    first_newer: int
    """The offset of the first record appended after the checkpoint's time, or `end` if there is none."""
    first_newer_at: Millis | None
    """The append time of the record at `first_newer`, if there is one."""

    @property
    def is_reset(self) -> bool:
        """Whether the topic was recreated or truncated since the checkpoint."""
        return self.first_newer < self.checkpoint.next_offset

    def mismatch(self) -> Mismatch | None:
        if self.is_reset:
            return Mismatch(MismatchCause.RESET)
        missing = self.start - self.checkpoint.next_offset
        return Mismatch(MismatchCause.TRIMMED, missing) if missing > 0 else None

    def resumed(self) -> Checkpoint:
        """Returns a checkpoint that is valid in the log and skips no remaining unprocessed record."""
        if self.is_reset:
            # Other processes take a checkpoint that moves backwards as a sign that the database was restored.
            # Checkpoints are ordered by time first, so a later time makes this one count as a move forwards
            # despite its lower offset.
            return Checkpoint(self.first_newer, self.checkpoint.appended_at + 1)
        return self.checkpoint._replace(next_offset=max(self.start, self.checkpoint.next_offset))


def compare_missing_partitions(
    stored: Mapping[int, Checkpoint], existing: Collection[int]
) -> dict[int, Comparison]:
    """Returns comparisons for the partitions that Kafka no longer has, treating them as empty.

    Negative partition numbers belong to the SQL implementation of the log, and are ignored.
    """
    missing_partitions = (partition for partition in stored if partition >= 0 and partition not in existing)
    return {partition: Comparison(stored[partition], 0, 0, 0, None) for partition in missing_partitions}


def checkpoints(connection: Connection, consumer: str, topic: str) -> dict[int, Checkpoint]:
    result = rows.get(connection, offsets, [(consumer, topic)], by=("consumer", "topic"))
    return {row.partition: Checkpoint(row.next_offset, row.appended_at) for row in result}


def all_checkpoints(connection: Connection) -> dict[tuple[str, str], dict[int, Checkpoint]]:
    """Returns all checkpoints, by (consumer, topic) and then by partition."""
    result: dict[tuple[str, str], dict[int, Checkpoint]] = {}
    for consumer, topic, partition, *checkpoint in connection.execute(select(offsets)):
        result.setdefault((consumer, topic), {})[partition] = Checkpoint(*checkpoint)
    return result


def count_unprocessed(stored: Mapping[int, Checkpoint], ranges: Mapping[int, OffsetRange]) -> int:
    """Counts the records in these offset ranges that come after the checkpoints."""
    return sum(
        max(
            0,
            offset_range.end - max(offset_range.start, stored.get(partition, INITIAL_CHECKPOINT).next_offset),
        )
        for partition, offset_range in ranges.items()
    )


def slowest_checkpoints(
    connection: Connection, consumers: Collection[str], topic: str, partitions: Iterable[int], before: Millis
) -> dict[int, Checkpoint]:
    """Returns the slowest consumer's checkpoint in each partition. Records before it can be deleted.

    `before` is the retention cutoff: records appended at or after that time must be kept, so each returned
    checkpoint's time is at most `before - 1`.
    """
    stored = [checkpoints(connection, consumer, topic) for consumer in consumers]
    result = {}
    for partition in partitions:
        # The first candidate only caps the time: its offset is the largest possible.
        candidates = [
            Checkpoint(2**63 - 1, before - 1),
            *(positions.get(partition, INITIAL_CHECKPOINT) for positions in stored),
        ]
        result[partition] = Checkpoint(
            min(candidate.next_offset for candidate in candidates),
            min(candidate.appended_at for candidate in candidates),
        )
    return result


def active_consumers(connection: Connection, topic: str, since: Millis) -> set[str]:
    """Returns the consumers that have processed a record appended at or after `since`."""
    query = select(offsets.c.consumer).where(offsets.c.topic == topic, offsets.c.appended_at >= since)
    return set(connection.scalars(query).all())


def unprocessed(connection: Connection, consumer: str, topic: str, records: Sequence[Record]) -> list[Record]:
    """Returns the records that the consumer has not processed yet, without moving its checkpoint."""
    stored = checkpoints(connection, consumer, topic)
    return [
        record
        for record in records
        if not stored.get(record.partition, INITIAL_CHECKPOINT).has_processed(record)
    ]


def advance(
    connection: Connection, consumer: str, topic: str, records: Sequence[Record], keys: Iterable[str] = ()
) -> list[Record]:
    """Advances the checkpoint past the records, and returns those that no process has processed before.

    The records' keys and the given `keys` stay locked until the transaction ends. Until then, this consumer
    cannot process the same keys in another process or from another topic.
    """
    rows.lock(connection, consumer, {*keys, *(record.key for record in records)})
    stored = checkpoints(connection, consumer, topic)
    unprocessed_records = []
    for record in records:
        checkpoint = stored.get(record.partition, INITIAL_CHECKPOINT)
        # `expected_offset` is the next offset that the consumer had in memory before it read the record.
        if record.expected_offset > checkpoint.next_offset:
            raise RewoundError(f"the offsets of {consumer} on {topic} have moved back in SQL")
        if not checkpoint.has_processed(record):
            unprocessed_records.append(record)
            stored[record.partition] = checkpoint.after(record)
    moved = {record.partition for record in unprocessed_records}
    rows.put(connection, offsets, [(consumer, topic, partition, *stored[partition]) for partition in moved])
    return unprocessed_records


def replace_checkpoints(
    connection: Connection,
    consumer: str,
    topic: str,
    old: Mapping[int, Checkpoint],
    new: Mapping[int, Checkpoint],
) -> None:
    """Replaces the `old` checkpoints with the `new`, except any that another process has since moved."""
    stored = checkpoints(connection, consumer, topic)
    unmoved = [partition for partition in new if stored.get(partition, INITIAL_CHECKPOINT) == old[partition]]
    rows.put(connection, offsets, [(consumer, topic, partition, *new[partition]) for partition in unmoved])
