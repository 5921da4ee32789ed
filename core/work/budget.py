"""Counts the work that a request does, stops the request at a limit, and makes it share the event loop.

Work is counted in units instead of being timed, so a request has the same outcome on slow and fast machines.
Each step charges about one unit per microsecond of CPU time. `benchmarks/costly_queries.py` checks these
charges.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar, Token
from typing import Self, TypeVar

from core import clock
from core.errors import BarographError
from core.settings.gateway import GatewaySettings
from core.work.scheduler import BusyError, Scheduler, running_scheduler

T = TypeVar("T")
U = TypeVar("U")

DEFAULT_LIMIT: int = GatewaySettings.model_fields["max_work"].default
SMALL_REQUEST_UNITS = 3_000
"""A request that has done at most this many units of work is never paused for other requests."""
LARGE_REQUEST_UNITS = 25_000
"""A request that has done more units than this holds so much memory that only a few may run at once."""
_POLL_SECONDS = 0.1
# The rates for `json_units`.
_UNITS_PER_OBJECT = 2
_VALUES_PER_UNIT = 5
_BYTES_PER_UNIT = 100


class WorkLimitError(BarographError):
    """The request has used up its budget. This aborts the whole request, not only the current field."""

    def __init__(self, limit: int) -> None:
        super().__init__(
            f"The operation was stopped after {limit:,} units of work, which is the limit. Ask for fewer "
            "locations, fields or searches, or for shorter ranges, or have BAROGRAPH_MAX_WORK raised."
        )


class Budget:
    """Counts one request's work. Inside `with`, it is the current budget, also for the request's tasks."""

    __slots__ = (
        "_at_end",
        "_has_ended",
        "_scheduler",
        "_token",
        "_was_rejected",
        "caller",
        "limit",
        "spent",
        "started_at",
    )
    _token: Token["Budget | None"]

    def __init__(self, limit: int = DEFAULT_LIMIT, caller: str = "") -> None:
        self.limit = limit
        self.caller = caller
        self.spent = 0
        self.started_at = clock.now()
        """When the gateway began to execute the request."""
        self._at_end: list[Callable[[], object]] = []
        self._has_ended = False
        # Whether the scheduler rejected the request because the queue of large requests was full.
        self._was_rejected = False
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

    def at_end(self, callback: Callable[[], object]) -> None:
        """Registers a callback that runs when the request ends."""
        self._at_end.append(callback)

    @property
    def left(self) -> int:
        return self.limit - self.spent

    @property
    def is_large(self) -> bool:
        return self.spent > LARGE_REQUEST_UNITS

    @property
    def is_queued(self) -> bool:
        """Whether the request is waiting for other large requests to finish."""
        return self._scheduler is not None and self._scheduler.is_queued(self)

    async def start(self) -> None:
        """Waits until the scheduler allows this caller to start another request."""
        await running_scheduler().start(self.caller)

    def try_spend(self, units: int) -> bool:
        """Charges `units`, and returns whether the request may continue.

        It returns False after the request has ended, which stops any tasks that the request left running.
        """
        self.spent += units
        return self.spent <= self.limit and not self._has_ended and not self._was_rejected

    def spend(self, units: int) -> None:
        if not self.try_spend(units):
            raise BusyError if self._was_rejected else WorkLimitError(self.limit)

    def must_wait(self) -> bool:
        if self.spent <= SMALL_REQUEST_UNITS or self._has_ended:
            return False
        self._scheduler = self._scheduler or running_scheduler()
        return self._scheduler.must_wait(self)

    async def checkpoint(self, units: int = 0) -> None:
        """Charges `units` for the next step, and waits until the scheduler allows the request to continue."""
        self.spend(units)
        while self.must_wait():
            assert self._scheduler
            self._was_rejected |= not await self._scheduler.wait(self)
            # This raises if the request was rejected, or ended while it waited.
            self.spend(0)


_current: ContextVar[Budget | None] = ContextVar("budget", default=None)
current = _current.get


def spend(units: int) -> None:
    """Charges the current request's budget. Outside a request, this does nothing."""
    if budget := current():
        budget.spend(units)


async def checkpoint(units: int = 0) -> None:
    """Charges the current request's budget, and pauses the request if others need the event loop."""
    if budget := current():
        await budget.checkpoint(units)


async def map_in_chunks(convert: Callable[[T], U], items: Sequence[T], units: int) -> list[U]:
    """Applies `convert` to each item and charges `units` in total. Other requests may run between chunks."""
    await checkpoint(units)
    chunk_size = max(1, len(items) * SMALL_REQUEST_UNITS // max(1, units))
    results = list(map(convert, items[:chunk_size]))
    for start in range(chunk_size, len(items), chunk_size):
        await checkpoint()
        results += map(convert, items[start : start + chunk_size])
    return results


async def wait_for_time_slice(caller: str) -> None:
    """Waits for a time slice. Call this before a step that may be slow and that no budget covers."""
    with Budget(caller=caller) as budget:
        await budget.start()
        # The charge is just high enough that the request does not count as small, and can be paused.
        await budget.checkpoint(SMALL_REQUEST_UNITS + 1)


async def wait_for_other_request(other: Budget | None, done: asyncio.Event) -> None:
    """Waits until `done` is set by the request whose budget is `other`.

    It returns early if that request is queued behind large requests, so that this one is not delayed too.
    """
    while not done.is_set() and not (other and other.is_queued):
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                await done.wait()


def json_units(encoded: bytes) -> int:
    """Estimates the units of work needed to decode, copy or reshape this JSON.

    The estimate grows with the number of objects, as the memory needed for them does.
    """
    objects, values = encoded.count(b"{"), encoded.count(b",")
    return _UNITS_PER_OBJECT * objects + values // _VALUES_PER_UNIT + len(encoded) // _BYTES_PER_UNIT
