"""What a worker is made of. Each worker's module has a `parts(connections)` that returns these."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from sqlalchemy import Connection

from core.clock import Millis
from core.log.base import E, Message, Topic


@dataclass(frozen=True)
class SqlConsumer(Generic[E]):
    """Its rows, its offset and the messages that it returns commit together, with the batch's keys locked."""

    name: str
    topic: Topic[E]
    apply: Callable[[Connection, list[E]], Sequence[Message]]
    pace: float = 0
    """While records crowd in, batches begin this many seconds apart. A full one has no wait."""
    slow_marker: bytes = b""
    """Occurs in a message once for each event that takes milliseconds, of which SQLite writes few at once."""


@dataclass(frozen=True)
class OutsideConsumer(Generic[E]):
    """Writes outside SQL, so it may see a batch twice. UnavailableError makes the runner try again."""

    name: str
    topic: Topic[E]
    deliver: Callable[[list[E]], Awaitable[Sequence[Message]]]


@dataclass(frozen=True)
class PeriodicJob:
    """Runs in one process at a time, and is given the time."""

    name: str
    every: Millis
    run: Callable[[Millis], Awaitable[object]]


Consumer = SqlConsumer[Any] | OutsideConsumer[Any]
Part = Consumer | PeriodicJob
