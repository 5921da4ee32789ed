"""The interface of the event log, and the types that its Kafka and SQL implementations share.

A message holds a JSON list of events. A consumer stores its position, called its checkpoint, in the SQL
database, in the same transaction as the rows that it writes.
"""

from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import msgspec
from sqlalchemy import Connection

from core.clock import Millis
from core.database.disks import Disk
from core.errors import BadInputError, UnavailableError

# The type of a topic's events.
E = TypeVar("E")

# The timeout of an append, so that a sender learns quickly whether its events were stored.
APPEND_TIMEOUT_SECONDS = 2.0
MAX_MESSAGE_EVENTS = 500
# Kafka's default limit is 2**20 bytes, which must include Kafka's own framing.
MAX_MESSAGE_BYTES = 1_000_000
MAX_BATCH_MESSAGES = 500
# The size limit of a merged message. Even with the smallest weather readings, a message of this size holds
# fewer than `MAX_MESSAGE_EVENTS` events.
MAX_MERGED_BYTES = 32_000


class Message(NamedTuple):
    topic: str
    key: str
    value: bytes
    mergeable: bool = False
    """Whether the log may merge this message with adjacent ones in its partition.

    The merged message has the first one's key, so consumers get each event's key from `Topic.key_of`.
    """


class Record(NamedTuple):
    """A message as it is read from the log, with its partition and offset."""

    partition: int
    offset: int
    appended_at: Millis
    key: str
    value: bytes
    expected_offset: int = 0
    """The offset that the consumer expected to read next, according to its position in memory.

    It is lower than `offset` if the log has a gap before this record. If the checkpoint in SQL is lower than
    `expected_offset`, the database has been restored from a backup.
    """


class Checkpoint(NamedTuple):
    """A consumer's position in one partition."""

    next_offset: int
    appended_at: Millis
    """The latest append time of the records processed so far."""

    def has_processed(self, record: Record) -> bool:
        # Offsets alone are not enough: a recreated topic starts at 0 again. Its records can be recognised
        # because they are newer than any that were processed.
        return record.offset < self.next_offset and record.appended_at <= self.appended_at

    def is_before(self, other: "Checkpoint") -> bool:
        return (self.appended_at, self.next_offset) < (other.appended_at, other.next_offset)

    def after(self, record: Record) -> "Checkpoint":
        """Returns the checkpoint that follows the processing of `record`."""
        return Checkpoint(record.offset + 1, max(self.appended_at, record.appended_at))


class MismatchCause(StrEnum):
    """Why a checkpoint in SQL disagrees with the log. The values are stored, so they must not change."""

    RESET = "reset"
    """The log has lost records that were already processed: the topic was recreated or truncated."""
    TRIMMED = "trimmed"
    """The log has deleted records that, according to the checkpoint, were not processed yet."""
    REWOUND = "rewound"
    """SQL was restored to an earlier state, and the log still has every record since then."""


class Mismatch(NamedTuple):
    """A disagreement between a checkpoint and the log, in one partition."""

    cause: MismatchCause
    missing: int = 0
    """How many messages were trimmed."""


Recover = Callable[[Sequence[Mismatch], Callable[[Connection], None]], Awaitable[None]]
"""A consumer's handler for mismatches.

It repairs or reports them, and then runs its second argument, a database write that moves the checkpoints.
"""


CheckpointDelay = Callable[[], float | None]
"""Returns how many seconds a consumer will wait for more records before it saves its checkpoint.

None means that it has nothing to save.
"""


def no_checkpoint_delay() -> None:
    """The `CheckpointDelay` of a consumer that saves its checkpoint with every batch."""


class Backlog(NamedTuple):
    """The messages that a consumer has not processed yet."""

    waiting: int
    overdue: int
    """How many of the waiting messages were appended before the time given to `EventLog.backlog`."""
    oldest: Record | None
    """The oldest waiting record, with its key and value left empty."""
    mismatches: Sequence[Mismatch] = ()


class OffsetRange(NamedTuple):
    """The range of offsets that a partition currently holds. `end` is exclusive."""

    start: int
    recent: int
    """The first offset appended at or after the `since` of `EventLog.offset_ranges`, or else `end`."""
    end: int


@dataclass(frozen=True)
class Topic(Generic[E]):
    name: str
    decoder: msgspec.json.Decoder[list[E]]
    backfill: bool = False
    """Whether the topic carries imported history. Its consumers have lower priority than live topics'."""
    republished: bool = False
    """Whether the topic's events are published again after the database is restored from a backup.

    If so, its consumers skip the records from before the restore.
    """
    key_of: Callable[[E], str] | None = None
    """Returns an event's own key. It is set on topics whose messages can be merged across keys."""

    def events_of(self, records: Iterable[Record]) -> list[E]:
        return [event for record in records for event in self.decoder.decode(record.value)]

    def keys_of(self, events: Iterable[E]) -> set[str]:
        """The events' own keys. Empty on a topic where every event has the key of its record."""
        return set(map(self.key_of, events)) if self.key_of else set()

    @property
    def batch_bytes(self) -> int:
        # A live event can have to wait for one batch of backfill, so backfill batches are small.
        return 100_000 if self.backfill else 1_000_000

    def messages(self, key: str, events: Sequence[E]) -> list[Message]:
        """Encodes the events into as many messages as the limits on count and size require."""
        starts = range(0, len(events), MAX_MESSAGE_EVENTS)
        return [
            message
            for start in starts
            for message in self._split_to_fit(key, events[start : start + MAX_MESSAGE_EVENTS])
        ]

    def _split_to_fit(self, key: str, events: Sequence[E]) -> list[Message]:
        value = msgspec.json.encode(events)
        size = len(key.encode()) + len(value)
        if size <= MAX_MESSAGE_BYTES:
            return [Message(self.name, key, value)]
        if len(events) == 1:
            # Kafka would never accept this message. It would stay in the outbox (the SQL table of messages to
            # send to Kafka), and block the later ones forever.
            raise BadInputError(
                f"an event of {size:,} bytes is over the log's limit of {MAX_MESSAGE_BYTES:,}"
            )
        middle = len(events) // 2
        return self._split_to_fit(key, events[:middle]) + self._split_to_fit(key, events[middle:])


class Follower(Protocol):
    """Receives a topic's records from `EventLog.follow`."""

    def on_start(self) -> None:
        """Called when delivery starts. Every record appended from now until `on_stop` will be delivered."""

    def on_record(self, record: Record) -> None: ...

    def on_caught_up(self, as_of: float) -> None:
        """Called when every record appended before `as_of`, on the monotonic clock, has been delivered."""

    def on_stop(self, cause: UnavailableError | None) -> None:
        """Called when delivery stops, so records may be missed. `cause` is set if the log has failed."""


class EventLog(Protocol):
    """A durable log of messages. Those with the same key stay in order, and delivery is at least once."""

    async def prepare(self, topics: Sequence[Topic[Any]]) -> None:
        """Creates the topics and connects, so that the first append does not wait for that."""

    async def append(self, messages: Sequence[Message], seconds: float = APPEND_TIMEOUT_SECONDS) -> None:
        """Returns once the messages are durable, or raises UnavailableError after at most `seconds`.

        The messages may still be appended after that error.
        """

    def has_recent_appends(self) -> bool:
        """Whether this process has just appended to the SQL log, and so will probably append again soon.

        Consumers then pause between their writes, so that appends do not wait for the database. It is always
        false on Kafka.
        """

    def stage(self, connection: Connection, messages: Sequence[Message]) -> None:
        """Publishes the messages only if the current transaction commits. Call it last in the transaction."""

    def consume(
        self,
        consumer: str,
        topic: Topic[E],
        recover: Recover | None = None,
        checkpoint_delay: CheckpointDelay = no_checkpoint_delay,
    ) -> AsyncGenerator[list[Record], None]:
        """Yields batches of records, starting at the consumer's checkpoint.

        A caller that passes `recover` must save its checkpoint in SQL before it requests the next batch. It
        may postpone saving while `checkpoint_delay` returns a time to wait. An empty batch then tells it to
        save now.
        """

    def has_partitions(self, consumer: str, topic: Topic[E]) -> bool:
        """Whether this process is consuming the topic and has been assigned its partitions."""

    def tail(self, topic: Topic[E]) -> AsyncGenerator[list[Record], None]:
        """Yields an empty batch once it is listening, and then every new record.

        It uses no consumer group or checkpoint, so every caller gets every record.
        """

    async def follow(self, topic: Topic[E], follower: Follower) -> None:
        """Like `tail`, but also confirms several times a second that no record has been missed.

        Returns when it can no longer confirm that. Raises UnavailableError if it could not start.
        """

    async def lag(self, consumer: str, topic: Topic[E]) -> int:
        """How many messages the consumer has not processed yet."""

    async def backlog(self, topic: str, checkpoints: Mapping[int, Checkpoint], since: Millis) -> Backlog:
        """The messages after the checkpoints. Those appended before `since` count as overdue."""

    async def read(self, topic: str, partition: int, offset: int) -> Record | None:
        """The record at that offset or, if it was trimmed, the first one after it."""

    async def disks(self) -> list[Disk]:
        """The disks of the Kafka brokers. The SQL log has none of its own."""

    async def offset_ranges(
        self, topics: Collection[str], since: Millis
    ) -> dict[str, dict[int, OffsetRange]]:
        """The offset ranges, by topic and partition. A topic that is still unused may have no partitions."""

    async def trim(self, topic: str, consumers: Collection[str], before: Millis) -> None:
        """Deletes the records appended before that time that all the given consumers have processed."""

    async def close(self) -> None: ...


def merge_messages(messages: Iterable[Message], partition_of: Callable[[Message], int]) -> list[Message]:
    """Merges each run of consecutive mergeable messages in a partition into one message."""
    runs: list[list[Message]] = []
    open_runs: dict[tuple[str, int], tuple[list[Message], int]] = {}
    for message in messages:
        partition = message.topic, partition_of(message)
        run, size = open_runs.pop(partition, ([], 0))
        if not (run and message.mergeable and size + len(message.value) <= MAX_MERGED_BYTES):
            runs.append(run := [])
            size = 0
        run.append(message)
        if message.mergeable:
            open_runs[partition] = run, size + len(message.value)
    # Each value is a JSON list, so the lists are concatenated by removing their brackets.
    return [
        run[0]._replace(value=b"[%s]" % b",".join([message.value[1:-1] for message in run]))
        if run[1:]
        else run[0]
        for run in runs
    ]


def id_at_size_limit(sizes: Iterable[Sequence[int]], max_bytes: int) -> int | None:
    """Given (id, size) pairs, returns the id at which the total reaches `max_bytes`, or else the last id.

    Returns None if there are no pairs.
    """
    last, total = None, 0
    for last, size in sizes:  # noqa: B007
        total += size
        if total >= max_bytes:
            break
    return last


def split_into_batches(records: Sequence[Record], max_bytes: int) -> Iterator[list[Record]]:
    """Splits the records into batches. Each ends with the record that makes it reach `max_bytes`."""
    batch: list[Record] = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record.value)
        if size >= max_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
