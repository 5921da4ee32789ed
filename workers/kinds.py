"""What a worker is made of. Each worker's module has a `parts(connections)` that returns these."""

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
    """Its rows, its offset and the messages that it returns commit together, with the batch's keys locked."""

    name: str
    topic: Topic[E]
    apply: Callable[[Connection, list[E]], Sequence[Message]]
    pace: float = 0
    """While records crowd in, batches begin this many seconds apart. A full one has no wait."""
    slow_markers: tuple[bytes, ...] = ()
    """One occurs in a message for each event that takes milliseconds, of which SQLite writes few at once."""
    only_with: bytes = b""
    """A message that lacks these bytes holds nothing for it, and is not decoded."""

    def events_of(self, records: Sequence[Record]) -> list[E]:
        return self.topic.events_of(record for record in records if self.only_with in record.value)


class StaleStateError(BarographError):
    """What a state in memory was made from has changed in SQL, so the state cannot be saved."""


class State(Protocol[E]):
    """What a consumer has made of the events since its last checkpoint."""

    def __len__(self) -> int:
        """How many keys a checkpoint would have to save."""

    @property
    def is_urgent(self) -> bool:
        """It holds something that must not wait for the next checkpoint."""

    def add(self, connection: Connection, events: list[E]) -> None:
        """Only reads from SQL."""

    def save(self, connection: Connection) -> Sequence[Message]:
        """Commits with the offsets, with the events' keys locked. The state is not used again."""


@runtime_checkable
class DivisibleState(Protocol):
    """A state whose parts can be saved before the offsets, because saving one twice does no harm."""

    @property
    def is_large(self) -> bool: ...

    def save_part(self, connection: Connection) -> Sequence[Message]:
        """Takes its own locks."""


@dataclass(frozen=True, kw_only=True)
class StatefulConsumer(SqlConsumer[E]):
    """Under load it works in memory, and writes at checkpoints. `apply` does the same in one write."""

    new_state: Callable[[], State[E]]
    checkpoint_seconds: float
    """The longest time between checkpoints."""

    @classmethod
    def of(
        cls, name: str, topic: Topic[E], new_state: Callable[[], State[E]], seconds: float, pace: float = 0
    ) -> Self:
        apply = partial(apply_at_once, new_state)
        return cls(name, topic, apply, pace, new_state=new_state, checkpoint_seconds=seconds)


def apply_at_once(
    new_state: Callable[[], State[E]], connection: Connection, events: list[E]
) -> Sequence[Message]:
    state = new_state()
    state.add(connection, events)
    return state.save(connection)


@dataclass(frozen=True)
class OutsideConsumer(Generic[E]):
    """Writes outside SQL, so it may see a batch twice. UnavailableError makes the runner try again."""

    name: str
    topic: Topic[E]
    deliver: Callable[[list[E]], Awaitable[Sequence[Message]]]
    pace: float = 0
    """As a `SqlConsumer`'s. It may be long, so it applies only after a large batch."""


@dataclass(frozen=True)
class PeriodicJob:
    """Runs in one process at a time, and is given the time."""

    name: str
    every: Millis
    run: Callable[[Millis], Awaitable[object]]


Consumer = SqlConsumer[Any] | OutsideConsumer[Any]
Part = Consumer | PeriodicJob
