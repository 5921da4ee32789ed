"""The types of task that a worker can define: three kinds of event-log consumer, and a periodic job.

Each worker's module has a `tasks(connections)` function that returns a list of these for the runner. A record
is a message as it is read from the log. It has a partition key, such as a location's id, and holds a list of
events. A batch is the records that are processed together.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, Self, runtime_checkable

from sqlalchemy import Connection

from core.clock import Millis
from core.errors import BarographError
from core.log.base import E, Message, Record, Topic


@dataclass(frozen=True)
class SqlConsumer(Generic[E]):
    """A consumer that writes only to SQL, and so processes each record exactly once.

    The rows that `apply` writes, the messages that it returns and the consumer's offsets commit in one
    transaction, which holds a lock on each key in the batch.
    """

    name: str
    topic: Topic[E]
    apply: Callable[[Connection, list[E]], Sequence[Message]]
    min_batch_interval: float = 0
    """Under load, batches start at least this many seconds apart. There is no wait after a full batch."""
    slow_event_markers: tuple[bytes, ...] = ()
    """Byte strings that occur in a message once for each slow event, meaning an event that takes milliseconds
    to apply.

    On SQLite, the runner counts these markers and puts only a few slow events in one transaction.
    """
    required_marker: bytes = b""
    """A message that does not contain these bytes has no events for this consumer, and is not decoded."""

    def events_of(self, records: Sequence[Record]) -> list[E]:
        return self.topic.events_of(record for record in records if self.required_marker in record.value)


class StaleStateError(BarographError):
    """An in-memory state cannot be saved, because the SQL data that it was built from has changed."""


class ConsumerState(Protocol[E]):
    """The in-memory state that a consumer has built from the events since its last checkpoint."""

    def __len__(self) -> int:
        """Returns the number of keys that a checkpoint would have to save."""

    @property
    def is_urgent(self) -> bool:
        """Whether the state holds a change that must be saved at once, without waiting for a checkpoint."""

    def add(self, connection: Connection, events: list[E]) -> None:
        """Applies the events to the state in memory. It may read from SQL, but must not write."""

    def save(self, connection: Connection) -> Sequence[Message]:
        """Writes the state to SQL and returns the messages to publish. The state is discarded afterwards.

        It runs in the transaction that commits the offsets, which holds a lock on each event's key.
        """


@runtime_checkable
class IncrementalState(Protocol):
    """A state that can be saved in several transactions before the offsets are committed.

    That is safe only because saving the same increment twice is idempotent.
    """

    @property
    def is_large(self) -> bool:
        """Whether the state is too large to save in one transaction."""

    def save_increment(self, connection: Connection) -> Sequence[Message]:
        """Saves some of the state and removes it from memory. It must acquire the locks that it needs."""


@dataclass(frozen=True, kw_only=True)
class StatefulConsumer(SqlConsumer[E]):
    """A consumer that, under load, accumulates state in memory and writes it to SQL only at checkpoints.

    Retries and replays use `apply` instead, which builds a state and saves it in one transaction.
    """

    new_state: Callable[[], ConsumerState[E]]
    checkpoint_seconds: float
    """The maximum time between two checkpoints."""

    @classmethod
    def create(
        cls,
        name: str,
        topic: Topic[E],
        new_state: Callable[[], ConsumerState[E]],
        checkpoint_seconds: float,
        min_batch_interval: float = 0,
    ) -> Self:
        apply = partial(apply_and_save, new_state)
        return cls(
            name, topic, apply, min_batch_interval, new_state=new_state, checkpoint_seconds=checkpoint_seconds
        )


def apply_and_save(
    new_state: Callable[[], ConsumerState[E]], connection: Connection, events: list[E]
) -> Sequence[Message]:
    state = new_state()
    state.add(connection, events)
    return state.save(connection)


@dataclass(frozen=True)
class ExternalConsumer(Generic[E]):
    """A consumer that writes to a system other than SQL, and so may receive the same batch twice.

    If `deliver` raises UnavailableError, the runner retries the batch.
    """

    name: str
    topic: Topic[E]
    deliver: Callable[[list[E]], Awaitable[Sequence[Message]]]
    """Writes the events to the other system, and returns the messages to publish."""
    min_batch_interval: float = 0
    """Under load, batches start at least this many seconds apart. There is no wait after a small batch, so
    that light traffic is delivered at once, or after one of the maximum size, which means that the consumer
    is behind.
    """


@dataclass(frozen=True)
class PeriodicJob:
    """A job that runs at the interval `every`, in one process at a time. `run` gets the current time."""

    name: str
    every: Millis
    run: Callable[[Millis], Awaitable[object]]
    in_every_process: bool = False
    """True for a job that shares its work among processes by itself, and so needs no lease."""


Consumer = SqlConsumer[Any] | ExternalConsumer[Any]
WorkerTask = Consumer | PeriodicJob
