"""The event log's port. A message holds a JSON list of events that share a key."""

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
from core.disks import Disk
from core.errors import BadInputError

E = TypeVar("E")

# A sender hears within this time whether the log holds its events.
APPEND_SECONDS = 2.0
MESSAGE_EVENTS = 500
# Kafka's default limit is 2**20, which has to hold its own framing too.
MESSAGE_BYTES = 1_000_000
BATCH_MESSAGES = 500
# Fewer than `MESSAGE_EVENTS` of the smallest readings fit in this.
MERGED_BYTES = 32_000


class Message(NamedTuple):
    topic: str
    key: str
    value: bytes
    mergeable: bool = False
    """The log may join it with others of its partition, under the first one's key. See `Topic.key_of`."""


class Record(NamedTuple):
    """A message at its place in the log."""

    partition: int
    offset: int
    appended_at: Millis
    key: str
    value: bytes
    follows: int = 0
    """Where its consumer stood before it. If the offset in SQL is lower, the database has been restored."""


class Checkpoint(NamedTuple):
    """How far a consumer has come in a partition."""

    next_offset: int
    appended_at: Millis
    """The newest time among the records taken so far."""

    def is_past(self, record: Record) -> bool:
        # A topic that was made anew counts from 0 again, but its records are newer than any taken before.
        return record.offset < self.next_offset and record.appended_at <= self.appended_at

    def is_before(self, other: "Checkpoint") -> bool:
        return (self.appended_at, self.next_offset) < (other.appended_at, other.next_offset)

    def after(self, record: Record) -> "Checkpoint":
        return Checkpoint(record.offset + 1, max(self.appended_at, record.appended_at))


class Cause(StrEnum):
    """Why a checkpoint in SQL and the log disagree. The values are stored."""

    RESET = "reset"
    """The log no longer has records that were taken: its topic was made anew, or cut short."""
    TRIMMED = "trimmed"
    """The log has deleted records that were not taken, according to SQL."""
    REWOUND = "rewound"
    """SQL went back in time, and the log still has all that came after."""


class Mismatch(NamedTuple):
    """Of one partition."""

    cause: Cause
    missing: int = 0
    """How many messages were trimmed."""


Recover = Callable[[Sequence[Mismatch], Callable[[Connection], None]], Awaitable[None]]
"""Repairs or reports the mismatches, and then runs the given write, which moves the checkpoints."""


SaveIn = Callable[[], float | None]
"""How many seconds a consumer waits for more records before it saves its checkpoint. None if it has."""


def all_saved() -> None:
    return None


class Backlog(NamedTuple):
    """What a consumer has yet to take, in messages."""

    waiting: int
    overdue: int
    """Those of them that are not recent."""
    oldest: Record | None
    """Without its key and value."""
    mismatches: Sequence[Mismatch] = ()


class Extent(NamedTuple):
    """The offsets that a partition holds."""

    start: int
    recent: int
    """The first that was appended at or after a given time, or else the end."""
    end: int


@dataclass(frozen=True)
class Topic(Generic[E]):
    name: str
    decoder: msgspec.json.Decoder[list[E]]
    backfill: bool = False
    """Its consumers yield to those of live topics."""
    republished: bool = False
    """After a restore of SQL its events are published again, so its consumers skip the earlier copies."""
    key_of: Callable[[E], str] | None = None
    """Gives an event's own key, on a topic whose records may hold the events of several keys."""

    def events_of(self, records: Iterable[Record]) -> list[E]:
        return [event for record in records for event in self.decoder.decode(record.value)]

    def keys_of(self, events: Iterable[E]) -> set[str]:
        """Empty on a topic whose events all have their record's key."""
        return set(map(self.key_of, events)) if self.key_of else set()

    @property
    def batch_bytes(self) -> int:
        # A live event waits for at most one batch of backfill, so those are small.
        return 100_000 if self.backfill else 1_000_000

    def messages(self, key: str, events: Sequence[E]) -> list[Message]:
        starts = range(0, len(events), MESSAGE_EVENTS)
        return [one for at in starts for one in self._fitting(key, events[at : at + MESSAGE_EVENTS])]

    def _fitting(self, key: str, events: Sequence[E]) -> list[Message]:
        value = msgspec.json.encode(events)
        size = len(key.encode()) + len(value)
        if size <= MESSAGE_BYTES:
            return [Message(self.name, key, value)]
        if len(events) == 1:
            # Kafka would never take it, and all that follows it in the outbox would wait for good.
            raise BadInputError(f"an event of {size:,} bytes is over the log's limit of {MESSAGE_BYTES:,}")
        middle = len(events) // 2
        return self._fitting(key, events[:middle]) + self._fitting(key, events[middle:])


class EventLog(Protocol):
    """Messages with one key keep their order. Any of them may come twice."""

    async def prepare(self, topics: Sequence[Topic[Any]]) -> None:
        """Does now what the first append to these topics would have to wait for."""

    async def append(self, messages: Sequence[Message], seconds: float = APPEND_SECONDS) -> None:
        """Returns once the log holds them durably. After UnavailableError they may still arrive."""

    def is_taking_appends(self) -> bool:
        """Whether this process has appended to a log in SQL a moment ago, and so probably will again."""

    def stage(self, connection: Connection, messages: Sequence[Message]) -> None:
        """Publishes them if, and only if, the current write commits. Call it last in that write."""

    def consume(
        self, consumer: str, topic: Topic[E], recover: Recover | None = None, save_in: SaveIn = all_saved
    ) -> AsyncGenerator[list[Record], None]:
        """Yields what is waiting, from the consumer's checkpoint on.

        A caller that gives `recover` must have taken each batch in SQL before it asks for the next, unless
        `save_in` says otherwise. It then gets an empty batch when it has to catch up in SQL.
        """

    def has_partitions(self, consumer: str, topic: Topic[E]) -> bool:
        """Whether this process is consuming, and has been given its share of the topic."""

    def tail(self, topic: Topic[E]) -> AsyncGenerator[list[Record], None]:
        """Yields an empty batch once it is listening, then all that comes. Every caller gets everything."""

    async def lag(self, consumer: str, topic: Topic[E]) -> int:
        """How many messages the consumer has yet to take."""

    async def backlog(self, topic: str, checkpoints: Mapping[int, Checkpoint], since: Millis) -> Backlog:
        """What lies past the checkpoints. Messages from `since` on count as recent."""

    async def read(self, topic: str, partition: int, offset: int) -> Record | None:
        """The record at that offset, or the next that is still there."""

    async def disks(self) -> list[Disk]:
        """Those of the log's own servers."""

    async def extents(self, topics: Collection[str], since: Millis) -> dict[str, dict[int, Extent]]:
        """By topic and partition. A topic that nothing has used yet may have no partitions."""

    async def trim(self, topic: str, consumers: Collection[str], before: Millis) -> None:
        """Deletes what was appended before that time, as far as every one of the consumers has taken it."""

    async def close(self) -> None: ...


def merged(messages: Iterable[Message], partition_of: Callable[[Message], int]) -> list[Message]:
    """Joins the mergeable messages that follow each other in a partition."""
    runs: list[list[Message]] = []
    open_runs: dict[tuple[str, int], tuple[list[Message], int]] = {}
    for message in messages:
        partition = message.topic, partition_of(message)
        run, size = open_runs.pop(partition, ([], 0))
        if not (run and message.mergeable and size + len(message.value) <= MERGED_BYTES):
            runs.append(run := [])
            size = 0
        run.append(message)
        if message.mergeable:
            open_runs[partition] = run, size + len(message.value)
    return [
        run[0]._replace(value=b"[%s]" % b",".join([one.value[1:-1] for one in run])) if run[1:] else run[0]
        for run in runs
    ]


def last_within(sizes: Iterable[Sequence[int]], max_bytes: int) -> int | None:
    """Takes pairs of a number and a size, and returns the number at which the batch is full, or the last."""
    last, total = None, 0
    for last, size in sizes:  # noqa: B007
        total += size
        if total >= max_bytes:
            break
    return last


def batches(records: Sequence[Record], max_bytes: int) -> Iterator[list[Record]]:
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
