"""Schedules GraphQL requests on the event loop, so that large ones do not hold up small ones or ingestion.

A request's work is counted in units of about one microsecond of CPU time, and each request has a limit on its
work. A large request is one that has done so much work that it holds a lot of memory. There are three
mechanisms:

First, at most 8 requests start in each turn (iteration) of the event loop, so a burst cannot make one turn
long. Second, requests that do a lot of work run in time slices of 10 ms, and pause between them in
round-robin order. Third, a queue limits memory: once the large requests together have done more work than one
request's limit, only one of them continues at a time.
"""

import asyncio
from collections import Counter, deque
from functools import lru_cache
from time import monotonic
from typing import Protocol

from core.errors import BarographError
from core.work import garbage

STARTS_PER_TURN = 8
# The most requests that may be paused between time slices, for one caller and in total, before new requests
# must wait to start. Waiting saves memory: a paused request holds some, but a request that has not started
# holds almost none.
MAX_PAUSED_PER_CALLER = 16
MAX_PAUSED = 128
SLICE_SECONDS = 0.01
# After a full time slice, the scheduler pauses for this fraction of the time used. Storing a weather reading
# takes several turns of the loop and a commit in another thread, which happen during the pause.
PAUSE_FRACTION = 0.2
# A request's tasks are woken in groups, so that their DataLoader calls are still batched together.
WAKE_BATCH_SIZE = 64
# The most large requests that may wait in the queue, in total and for one caller.
MAX_QUEUED = 64
MAX_QUEUED_PER_CALLER = 16
# If the running large request makes no progress for this long, the next one runs. The stalled request may be
# waiting for a slow subgraph, or for a fetch that it shares with a queued request.
STALLED_SECONDS = 1.0
# Garbage collection resumes this long after a large request ends. By then its tasks have ended too, and its
# response has been encoded.
GARBAGE_DELAY_SECONDS = 0.02


class BusyError(BarographError):
    def __init__(self) -> None:
        super().__init__(
            "The server is busy with other large queries. Try again shortly, send fewer large queries "
            "at once, or request less data in each."
        )


class Request(Protocol):
    """What the scheduler needs to know about a request. `spent` and `limit` are in units of work."""

    caller: str
    limit: int
    spent: int

    @property
    def is_large(self) -> bool: ...


class Scheduler:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._started = 0
        """How many requests have started in this turn of the loop."""
        self._starting: dict[str, deque[asyncio.Future[None]]] = {}
        """The requests that are waiting to start, by caller, in round-robin order."""
        self._slice_started_at: float | None = None
        self._paused: dict[Request, deque[asyncio.Future[None]]] = {}
        """The tasks that are waiting for a time slice, by request, in round-robin order."""
        self._large: dict[Request, None] = {}
        """The large requests that have not ended, as an ordered set."""
        self._running: Request | None = None
        """The one large request that is exempt from the queue, so that some request can always finish."""
        self._queued: dict[Request, list[asyncio.Future[None]]] = {}
        """The tasks that are waiting for other large requests to finish, by request."""
        self._runs_by_caller: Counter[str] = Counter()
        """By caller: how many of its requests have had the exemption. Reset when it has no large request."""
        self._stall_check: asyncio.TimerHandle | None = None

    async def start(self, caller: str) -> None:
        """Waits until the caller may start another request."""
        if (
            self._started < STARTS_PER_TURN
            and not self._starting
            and len(self._paused) < MAX_PAUSED_PER_CALLER
        ):
            self._count_start()
            return
        waiter = self._loop.create_future()
        self._starting.setdefault(caller, deque()).append(waiter)
        self._start_waiting_requests()
        await waiter

    def must_wait(self, request: Request) -> bool:
        """Returns whether the request must call `wait`: it has to queue, or the time slice is used up."""
        if request.is_large:
            # Garbage collection is put off until a large request ends.
            garbage.defer()
        if self._must_queue(request):
            return True
        if self._slice_started_at is None:
            self._begin_slice()
            return False
        return monotonic() - self._slice_started_at > SLICE_SECONDS

    async def wait(self, request: Request) -> bool:
        """Waits to be woken and returns True, or returns False immediately if the queue is full.

        After it returns True, check `must_wait` again.
        """
        waiter = self._loop.create_future()
        if not self._must_queue(request):
            self._paused.setdefault(request, deque()).append(waiter)
        elif request in self._queued or self._has_room_for(request.caller):
            self._queued.setdefault(request, []).append(waiter)
            self._watch_for_stall()
        else:
            return False
        await waiter
        return True

    def is_queued(self, request: Request) -> bool:
        return request in self._queued

    def forget(self, request: Request) -> None:
        """Removes a request that has ended, and wakes its remaining tasks so that they end too."""
        _wake(*self._paused.pop(request, ()), *self._queued.pop(request, ()))
        self._large.pop(request, None)
        if request is self._running:
            self._run_next()
        if request.is_large:
            self._loop.call_later(GARBAGE_DELAY_SECONDS, garbage.resume)

    def _start_waiting_requests(self) -> None:
        if not self._starting or self._started == STARTS_PER_TURN:
            return
        paused_by_caller = Counter(request.caller for request in self._paused)
        # Once `MAX_PAUSED` is reached, only callers without a paused request may start one.
        max_paused = MAX_PAUSED_PER_CALLER if len(self._paused) < MAX_PAUSED else 1
        while self._started < STARTS_PER_TURN:
            caller = next((name for name in self._starting if paused_by_caller[name] < max_paused), None)
            if caller is None:
                return
            waiting = self._starting.pop(caller)
            _wake(waiting.popleft())
            self._count_start()
            if waiting:
                self._starting[caller] = waiting

    def _count_start(self) -> None:
        if not self._started:
            self._loop.call_soon(self._next_turn)
        self._started += 1

    def _next_turn(self) -> None:
        self._started = 0
        self._start_waiting_requests()

    def _begin_slice(self) -> None:
        self._slice_started_at = monotonic()
        if self._paused:
            request = next(iter(self._paused))
            tasks = self._paused.pop(request)
            _wake(*(tasks.popleft() for _ in range(min(WAKE_BATCH_SIZE, len(tasks)))))
            if tasks:
                self._paused[request] = tasks
        self._loop.call_soon(self._end_slice, self._slice_started_at)

    def _end_slice(self, started_at: float) -> None:
        if (used := monotonic() - started_at) > SLICE_SECONDS:
            self._loop.call_later(used * PAUSE_FRACTION, self._resume)
        else:
            self._resume()

    def _resume(self) -> None:
        self._slice_started_at = None
        if self._paused:
            self._begin_slice()
        self._start_waiting_requests()

    def _must_queue(self, request: Request) -> bool:
        """Returns whether the request must wait for other large ones. It also registers a large request, and
        makes it `_running` if there is none.
        """
        if not request.is_large or request is self._running:
            return False
        self._large[request] = None
        if self._running is None:
            self._run(request)
            return False
        return request in self._queued or sum(other.spent for other in self._large) > request.limit

    def _has_room_for(self, caller: str) -> bool:
        queued_for_caller = sum(queued.caller == caller for queued in self._queued)
        return len(self._queued) < MAX_QUEUED and queued_for_caller < MAX_QUEUED_PER_CALLER

    def _run(self, request: Request) -> None:
        self._running = request
        self._runs_by_caller[request.caller] += 1
        _wake(*self._queued.pop(request, ()))

    def _run_next(self) -> None:
        """Runs a large request of the caller that has had the fewest runs.

        A caller with many large requests therefore delays another caller by only one of them.
        """
        others = [request for request in self._queued or self._large if request is not self._running]
        self._running = None
        callers = {request.caller for request in self._large}
        self._runs_by_caller = Counter({caller: self._runs_by_caller[caller] for caller in callers})
        if others:
            self._run(min(others, key=lambda request: self._runs_by_caller[request.caller]))

    def _watch_for_stall(self) -> None:
        if self._stall_check is None and self._running and self._queued:
            state = (self._running, self._running.spent)
            self._stall_check = self._loop.call_later(STALLED_SECONDS, self._run_next_if_stalled, *state)

    def _run_next_if_stalled(self, request: Request, spent: int) -> None:
        self._stall_check = None
        if request is self._running and request.spent == spent and request not in self._paused:
            self._run_next()
        self._watch_for_stall()


def running_scheduler() -> Scheduler:
    """Returns the scheduler of the running event loop.

    All requests on one loop share one scheduler, because the loop is the resource that they compete for.
    """
    return _scheduler_of(asyncio.get_running_loop())


_scheduler_of = lru_cache(maxsize=1)(Scheduler)


def _wake(*tasks: asyncio.Future[None]) -> None:
    for waiter in tasks:
        if not waiter.done():
            waiter.set_result(None)
