"""Decides when requests may run, so that readings and small requests never wait long.

Only a few requests start in each turn of the event loop, so a crowd of them cannot fill one.
Time slices do the same for requests that do much work: once they have used one, they pause and take turns.
A queue protects memory: while the large requests together hold a whole budget's worth, only one goes on.
"""

import asyncio
from collections import Counter, deque
from functools import lru_cache
from time import monotonic
from typing import Protocol

from core.errors import BarographError
from core.work import garbage

STARTS_PER_TURN = 8
# A paused request holds memory. Past these numbers a caller's new requests wait to start, which takes none.
MAX_PAUSED_PER_CALLER = 16
MAX_PAUSED = 128
SLICE_SECONDS = 0.01
# A reading needs several turns of the loop and a commit in another thread, and gets them in this pause.
PAUSE_SHARE = 0.2
# Tasks that wake together still share their loaders' batches.
WAKE_AT_ONCE = 64
MAX_QUEUED = 64
MAX_QUEUED_PER_CALLER = 16
# The running request may be waiting for a slow subgraph, or for a fetch that it shares with a queued one.
STALLED_SECONDS = 1.0
# By then an ended request's tasks have ended too, and its answer has been encoded.
GARBAGE_DELAY_SECONDS = 0.02


class BusyError(BarographError):
    def __init__(self) -> None:
        super().__init__(
            "The server is busy with other large queries. Try again shortly, send fewer large queries "
            "at once, or ask for less in each."
        )


class Request(Protocol):
    caller: str
    limit: int
    spent: int

    @property
    def is_large(self) -> bool: ...


class Scheduler:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._started = 0
        """In this turn of the loop."""
        self._starting: dict[str, deque[asyncio.Future[None]]] = {}
        """The requests that wait to start, by caller, in the order of their turns."""
        self._slice_began: float | None = None
        self._paused: dict[Request, deque[asyncio.Future[None]]] = {}
        """The tasks that wait for a slice, by request, in the order of their turns."""
        self._large: dict[Request, None] = {}
        self._running: Request | None = None
        """The large request that never queues, so that one always finishes."""
        self._queued: dict[Request, list[asyncio.Future[None]]] = {}
        self._turns: Counter[str] = Counter()
        """How often each caller has had the running request since there were no large ones."""
        self._stall_check: asyncio.TimerHandle | None = None

    async def start(self, caller: str) -> None:
        if (
            self._started < STARTS_PER_TURN
            and not self._starting
            and len(self._paused) < MAX_PAUSED_PER_CALLER
        ):
            self._count_start()
            return
        woken = self._loop.create_future()
        self._starting.setdefault(caller, deque()).append(woken)
        self._start_some()
        await woken

    def must_wait(self, request: Request) -> bool:
        if request.is_large:
            garbage.defer()
        if self._must_queue(request):
            return True
        if self._slice_began is None:
            self._begin_slice()
            return False
        return monotonic() - self._slice_began > SLICE_SECONDS

    async def wait(self, request: Request) -> bool:
        """False at once if the queue is full. After waiting, ask `must_wait` again."""
        woken = self._loop.create_future()
        if not self._must_queue(request):
            self._paused.setdefault(request, deque()).append(woken)
        elif request in self._queued or self._has_room_for(request.caller):
            self._queued.setdefault(request, []).append(woken)
            self._watch_for_stall()
        else:
            return False
        await woken
        return True

    def is_queued(self, request: Request) -> bool:
        return request in self._queued

    def forget(self, request: Request) -> None:
        """Wakes the tasks that an ended request left behind, so that they end too."""
        _wake(*self._paused.pop(request, ()), *self._queued.pop(request, ()))
        self._large.pop(request, None)
        if request is self._running:
            self._run_next()
        if request.is_large:
            self._loop.call_later(GARBAGE_DELAY_SECONDS, garbage.resume)

    def _start_some(self) -> None:
        if not self._starting or self._started == STARTS_PER_TURN:
            return
        paused = Counter(each.caller for each in self._paused)
        most = MAX_PAUSED_PER_CALLER if len(self._paused) < MAX_PAUSED else 1
        while self._started < STARTS_PER_TURN:
            caller = next((each for each in self._starting if paused[each] < most), None)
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
        self._start_some()

    def _begin_slice(self) -> None:
        self._slice_began = monotonic()
        if self._paused:
            request = next(iter(self._paused))
            tasks = self._paused.pop(request)
            _wake(*(tasks.popleft() for _ in range(min(WAKE_AT_ONCE, len(tasks)))))
            if tasks:
                self._paused[request] = tasks
        self._loop.call_soon(self._end_slice, self._slice_began)

    def _end_slice(self, began: float) -> None:
        if (used := monotonic() - began) > SLICE_SECONDS:
            self._loop.call_later(used * PAUSE_SHARE, self._resume)
        else:
            self._resume()

    def _resume(self) -> None:
        self._slice_began = None
        if self._paused:
            self._begin_slice()
        self._start_some()

    def _must_queue(self, request: Request) -> bool:
        if not request.is_large or request is self._running:
            return False
        self._large[request] = None
        if self._running is None:
            self._run(request)
            return False
        return request in self._queued or sum(each.spent for each in self._large) > request.limit

    def _has_room_for(self, caller: str) -> bool:
        own = sum(each.caller == caller for each in self._queued)
        return len(self._queued) < MAX_QUEUED and own < MAX_QUEUED_PER_CALLER

    def _run(self, request: Request) -> None:
        self._running = request
        self._turns[request.caller] += 1
        _wake(*self._queued.pop(request, ()))

    def _run_next(self) -> None:
        """Callers take turns, so that one with many large requests holds up another by only one of them."""
        others = [each for each in self._queued or self._large if each is not self._running]
        self._running = None
        callers = {each.caller for each in self._large}
        self._turns = Counter({caller: self._turns[caller] for caller in callers})
        if others:
            self._run(min(others, key=lambda each: self._turns[each.caller]))

    def _watch_for_stall(self) -> None:
        if self._stall_check is None and self._running and self._queued:
            state = (self._running, self._running.spent)
            self._stall_check = self._loop.call_later(STALLED_SECONDS, self._pass_on_if_stalled, *state)

    def _pass_on_if_stalled(self, request: Request, spent: int) -> None:
        self._stall_check = None
        if request is self._running and request.spent == spent and request not in self._paused:
            self._run_next()
        self._watch_for_stall()


def running_scheduler() -> Scheduler:
    """The event loop is what is shared out, so everything on one loop has one scheduler."""
    return _scheduler_of(asyncio.get_running_loop())


_scheduler_of = lru_cache(maxsize=1)(Scheduler)


def _wake(*tasks: asyncio.Future[None]) -> None:
    for woken in tasks:
        if not woken.done():
            woken.set_result(None)
