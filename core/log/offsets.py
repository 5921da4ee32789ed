"""Each consumer's checkpoint in the log. It commits with the consumer's rows, so no record counts twice."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Integer, Table, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.errors import BarographError
from core.log.base import Cause, Checkpoint, Extent, Mismatch, Record

offsets = Table(
    "log_offsets",
    metadata,
    Column("consumer", Key, primary_key=True),
    Column("topic", Key, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("next_offset", BigInteger, nullable=False),
    Column("appended_at", BigInteger, nullable=False),
)


START = Checkpoint(0, 0)


class RewoundError(BarographError):
    """Taking these records would skip others, because the checkpoint in SQL has moved back."""


class Comparison(NamedTuple):
    """A checkpoint beside the offsets that its partition holds.

    Kafka's clients cannot tell a topic from an earlier one of that name, and a new one may have grown past
    the checkpoint. Times can: in the same topic, no record before the checkpoint is newer than it is.
    """

    checkpoint: Checkpoint
    start: int
    end: int
    first_newer: int
    """The first record that was appended after the checkpoint's time, or else the end."""
    first_newer_at: Millis | None

    @property
    def is_reset(self) -> bool:
        return self.first_newer < self.checkpoint.next_offset

    def mismatch(self) -> Mismatch | None:
        if self.is_reset:
            return Mismatch(Cause.RESET)
        missing = self.start - self.checkpoint.next_offset
        return Mismatch(Cause.TRIMMED, missing) if missing > 0 else None

    def resumed(self) -> Checkpoint:
        """The checkpoint that agrees with the log, and skips nothing that the log still has."""
        if self.is_reset:
            # A later time, so that no other process takes the lower offset for a restore of SQL.
            return Checkpoint(self.first_newer, self.checkpoint.appended_at + 1)
        return self.checkpoint._replace(next_offset=max(self.start, self.checkpoint.next_offset))


def without_partition(known: Mapping[int, Checkpoint], existing: Collection[int]) -> dict[int, Comparison]:
    """The checkpoints of partitions that Kafka does not have. Negative numbers belong to the log in SQL."""
    gone = (number for number in known if number >= 0 and number not in existing)
    return {number: Comparison(known[number], 0, 0, 0, None) for number in gone}


def checkpoints(connection: Connection, consumer: str, topic: str) -> dict[int, Checkpoint]:
    found = rows.get(connection, offsets, [(consumer, topic)], by=("consumer", "topic"))
    return {row.partition: Checkpoint(row.next_offset, row.appended_at) for row in found}


def every_checkpoint(connection: Connection) -> dict[tuple[str, str], dict[int, Checkpoint]]:
    """By consumer and topic."""
    found: dict[tuple[str, str], dict[int, Checkpoint]] = {}
    for consumer, topic, partition, *checkpoint in connection.execute(select(offsets)):
        found.setdefault((consumer, topic), {})[partition] = Checkpoint(*checkpoint)
    return found


def waiting(known: Mapping[int, Checkpoint], extents: Mapping[int, Extent]) -> int:
    """How many messages of these extents lie past the checkpoints."""
    return sum(
        max(0, extent.end - max(extent.start, known.get(partition, START).next_offset))
        for partition, extent in extents.items()
    )


def slowest(
    connection: Connection, consumers: Collection[str], topic: str, partitions: Iterable[int], before: Millis
) -> dict[int, Checkpoint]:
    """For each partition, the checkpoint that is past only what all have taken and is older than `before`."""
    known = [checkpoints(connection, consumer, topic) for consumer in consumers]
    found = {}
    for partition in partitions:
        each = [Checkpoint(2**63 - 1, before - 1), *(own.get(partition, START) for own in known)]
        found[partition] = Checkpoint(min(p.next_offset for p in each), min(p.appended_at for p in each))
    return found


def active(connection: Connection, topic: str, since: Millis) -> set[str]:
    """The consumers that have taken something appended since then."""
    query = select(offsets.c.consumer).where(offsets.c.topic == topic, offsets.c.appended_at >= since)
    return set(connection.scalars(query).all())


def untaken(connection: Connection, consumer: str, topic: str, records: Sequence[Record]) -> list[Record]:
    known = checkpoints(connection, consumer, topic)
    return [record for record in records if not known.get(record.partition, START).is_past(record)]


def take(
    connection: Connection, consumer: str, topic: str, records: Sequence[Record], keys: Iterable[str] = ()
) -> list[Record]:
    """Moves the offset past the records, and returns those that no process has taken before.

    Their own keys and the given ones stay locked until the write ends, against this consumer's other topics
    and processes.
    """
    rows.lock(connection, consumer, {*keys, *(record.key for record in records)})
    known = checkpoints(connection, consumer, topic)
    fresh = []
    for record in records:
        checkpoint = known.get(record.partition, START)
        if record.follows > checkpoint.next_offset:
            raise RewoundError(f"the offsets of {consumer} on {topic} have moved back in SQL")
        if not checkpoint.is_past(record):
            fresh.append(record)
            known[record.partition] = checkpoint.after(record)
    moved = {record.partition for record in fresh}
    rows.put(connection, offsets, [(consumer, topic, partition, *known[partition]) for partition in moved])
    return fresh


def move(
    connection: Connection,
    consumer: str,
    topic: str,
    old: Mapping[int, Checkpoint],
    new: Mapping[int, Checkpoint],
) -> None:
    """Leaves alone any checkpoint that another process has moved since it was read as `old`."""
    known = checkpoints(connection, consumer, topic)
    unmoved = [number for number in new if known.get(number, START) == old[number]]
    rows.put(connection, offsets, [(consumer, topic, number, *new[number]) for number in unmoved])
