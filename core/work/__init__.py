"""Counts the work that a request really does, stops it at a limit, and makes it share the event loop.

Work is counted and not timed, so a request gets the same answer on a slow machine as on a fast one.
Each step charges a weight of about its microseconds of CPU; `benchmarks/costly_queries.py` checks them.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar, Token
from typing import Self, TypeVar

from core.errors import BarographError
from core.settings.gateway import GatewaySettings
from core.work.scheduler import BusyError, Scheduler, running_scheduler

T = TypeVar("T")
U = TypeVar("U")

DEFAULT_LIMIT: int = GatewaySettings.model_fields["max_work"].default
SMALL = 3_000
"""Up to this much work, a request never waits for others."""
LARGE = 25_000
"""Past this much, a request holds enough memory that only a few may run at once."""
_LOOK_AGAIN_SECONDS = 0.1
_OBJECT_WORK = 2
_VALUES_PER_WORK = 5
_BYTES_PER_WORK = 100


class WorkLimitError(BarographError):
    """Ends the whole request, not just the field that raised it."""

    def __init__(self, limit: int) -> None:
        super().__init__(
            f"The operation was stopped after {limit:,} units of work, which is the limit. Ask for fewer "
            "places, fields or searches, or for shorter ranges, or have BAROGRAPH_MAX_WORK raised."
        )


class Budget:
    """One request's work. Inside `with`, it is also the budget of every task that the request starts."""

    __slots__ = ("_at_end", "_has_ended", "_scheduler", "_token", "_was_refused", "caller", "limit", "spent")
    _token: Token["Budget | None"]

    def __init__(self, limit: int = DEFAULT_LIMIT, caller: str = "") -> None:
        self.limit = limit
        self.caller = caller
        self.spent = 0
        self._at_end: list[Callable[[], object]] = []
        self._has_ended = False
        self._was_refused = False
        self._scheduler: Scheduler | None = None

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)
        self._has_ended = True
        if self._scheduler:
            self._scheduler.forget(self)
        while self._at_end:
            self._at_end.pop()()

    def at_end(self, release: Callable[[], object]) -> None:
        self._at_end.append(release)

    @property
    def left(self) -> int:
        return self.limit - self.spent

    @property
    def is_large(self) -> bool:
        return self.spent > LARGE

    @property
    def is_queued(self) -> bool:
        """Whether it is waiting for other large requests to finish."""
        return self._scheduler is not None and self._scheduler.is_queued(self)

    async def start(self) -> None:
        """Returns when it is this caller's turn to begin a request."""
        await running_scheduler().start(self.caller)

    def try_spend(self, units: int) -> bool:
        """Whether the request may go on. Once it has ended it may not, which stops what it left running."""
        self.spent += units
        return self.spent <= self.limit and not self._has_ended and not self._was_refused

    def spend(self, units: int) -> None:
        if not self.try_spend(units):
            raise BusyError if self._was_refused else WorkLimitError(self.limit)

    def must_wait(self) -> bool:
        if self.spent <= SMALL or self._has_ended:
            return False
        self._scheduler = self._scheduler or running_scheduler()
        return self._scheduler.must_wait(self)

    async def checkpoint(self, units: int = 0) -> None:
        """Charges for the step that follows, and returns when it is this request's turn to take it."""
        self.spend(units)
        while self.must_wait():
            assert self._scheduler
            self._was_refused |= not await self._scheduler.wait(self)
            self.spend(0)


_current: ContextVar[Budget | None] = ContextVar("budget", default=None)
current = _current.get


def spend(units: int) -> None:
    """Does nothing outside a request."""
    if budget := current():
        budget.spend(units)


async def checkpoint(units: int = 0) -> None:
    if budget := current():
        await budget.checkpoint(units)


async def mapped(convert: Callable[[T], U], items: Sequence[T], units: int) -> list[U]:
    """Charges `units` for them all, and can pause between chunks."""
    await checkpoint(units)
    size = max(1, len(items) * SMALL // max(1, units))
    results = list(map(convert, items[:size]))
    for start in range(size, len(items), size):
        await checkpoint()
        results += map(convert, items[start : start + size])
    return results


async def take_turn(caller: str) -> None:
    """Waits for a time slice, before a step that may be long and belongs to no budget."""
    with Budget(caller=caller) as budget:
        await budget.start()
        await budget.checkpoint(SMALL + 1)


async def wait_for_other(other: Budget | None, done: asyncio.Event) -> None:
    """Waits for a step that another request takes, but not while that request is queued behind large ones."""
    while not done.is_set() and not (other and other.is_queued):
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_AGAIN_SECONDS):
                await done.wait()


def of_json(encoded: bytes) -> int:
    """The work of decoding, copying or shaping it. It grows with the objects, as their memory does."""
    objects, values = encoded.count(b"{"), encoded.count(b",")
    return _OBJECT_WORK * objects + values // _VALUES_PER_WORK + len(encoded) // _BYTES_PER_WORK
