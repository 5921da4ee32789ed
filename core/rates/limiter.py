"""Counts each caller's requests, or their cost, against a rate, in this process's memory."""

import time
from collections import OrderedDict
from collections.abc import Callable
from math import ceil

from core.rates.rate import Rate
from core.rates.sharing import Sharing, Window

MAX_CALLERS = 100_000
# A process admits at most this share of a limit before it hears from the others. That bounds
# the excess by a count, however fast the requests come.
UNSHARED_SHARE = 1 / 32

RateHeaders = tuple[tuple[bytes, bytes], ...]


class RateLimitedError(Exception):
    def __init__(self, message: str, retry_seconds: int, headers: RateHeaders) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds
        self.headers = (*headers, (b"retry-after", b"%d" % retry_seconds))


class Limiter:
    def __init__(
        self,
        name: str,
        rate: Rate,
        sharing: Sharing | None = None,
        clock: Callable[[], float] = time.monotonic,
        max_callers: int = MAX_CALLERS,
    ) -> None:
        self._name = name
        self._limit, self._seconds = rate
        self._sharing = sharing
        self._clock = clock
        self._max_callers = max_callers
        self._max_unshared = max(1, int(rate.requests * UNSHARED_SHARE))
        self._windows: OrderedDict[str, Window] = OrderedDict()
        # As draft-ietf-httpapi-ratelimit-headers spells them since its eighth version.
        self._policy = (b"ratelimit-policy", b'"%b";q=%d;w=%d' % (name.encode(), *rate))
        self._state = b'"%b";r=%%d;t=%%d' % name.encode()

    async def count(self, caller: str) -> RateHeaders:
        """Raises RateLimitedError, and a refused request is not counted."""
        sharing = self._sharing
        while True:
            now = self._clock()
            window = self._windows.get(caller)
            if window is None or window.ends_at <= now:
                window = self._open(caller, now)
            if window.used >= self._limit:
                raise self._refusal(window, now)
            if sharing is None:
                break
            if window.unshared < self._max_unshared or not sharing.is_working:
                window.unshared += 1
                sharing.changed.add(window)
                break
            await sharing.catch_up(window)
        window.used += 1
        state = self._state % (self._limit - window.used, _seconds_left(window, now))
        return self._policy, (b"ratelimit", state)

    def is_spent(self, caller: str) -> bool:
        window = self._windows.get(caller)
        return window is not None and window.ends_at > self._clock() and window.used >= self._limit

    def _open(self, caller: str, now: float) -> Window:
        windows = self._windows
        windows.pop(caller, None)
        # Forgetting two for each new one empties the table after a crowd, with no long pause.
        for _ in range(2):
            if windows and (len(windows) >= self._max_callers or next(iter(windows.values())).ends_at <= now):
                windows.popitem(last=False)
        window = windows[caller] = Window(f"{self._name}:{caller}", now + self._seconds)
        return window

    def _refusal(self, window: Window, now: float) -> RateLimitedError:
        wait = _seconds_left(window, now)
        headers = (self._policy, (b"ratelimit", self._state % (0, wait)))
        return RateLimitedError(self._message(wait), wait, headers)

    def _message(self, wait: int) -> str:
        return (
            f"Too many requests: the {self._name} limit is {self._limit:,} in {self._seconds:,} s. "
            f"Try again in {wait:,} s."
        )


class CostLimiter(Limiter):
    """An operation's full cost is known only afterwards, so checking and counting are separate steps."""

    def check(self, caller: str) -> None:
        """Raises RateLimitedError."""
        if self.is_spent(caller):
            raise self._refusal(self._windows[caller], self._clock())

    def add(self, caller: str, cost: int) -> None:
        now, window = self._clock(), self._windows.get(caller)
        if window is None or window.ends_at <= now:
            window = self._open(caller, now)
        window.used += cost
        if self._sharing:
            window.unshared += cost
            self._sharing.changed.add(window)

    def _message(self, wait: int) -> str:
        return (
            f"Too many costly operations: the {self._name} limit is {self._limit:,} in {self._seconds:,} s. "
            f"Try again in {wait:,} s, ask for fewer places or shorter ranges, "
            "or have BAROGRAPH_RATE_LIMIT_COST_PER_REQUEST raised."
        )


def _seconds_left(window: Window, now: float) -> int:
    # In floats, `now + 60 - now` may be a little over 60.
    return ceil(window.ends_at - now - 1e-6) or 1
