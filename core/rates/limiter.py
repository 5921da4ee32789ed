"""Rate limiters, which count each caller's requests, or the cost of those requests, in this process's memory.

A limiter that is given a CounterSync also includes the counts of other processes.
"""

import time
from collections import OrderedDict
from collections.abc import Callable
from math import ceil

from core.rates.addresses import AddressResolver
from core.rates.counters import CounterSync, Window
from core.rates.rate import Rate, parse_rate
from core.settings.access import CallerSettings

# The most callers that one limiter tracks. Beyond that, the oldest windows are forgotten.
MAX_CALLERS = 100_000
# A process admits at most this fraction of a limit before it syncs with the other processes. This bounds how
# many requests can exceed the limit, however fast they arrive.
MAX_UNSYNCED_FRACTION = 1 / 32

RateHeaders = tuple[tuple[bytes, bytes], ...]


class RateLimitedError(Exception):
    def __init__(self, message: str, retry_seconds: int, headers: RateHeaders) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds
        self.headers = (*headers, (b"retry-after", b"%d" % retry_seconds))


class Limiter:
    """A fixed-window limit on each caller's number of requests.

    A window starts at the caller's first request.
    """

    def __init__(
        self,
        name: str,
        rate: Rate,
        sync: CounterSync | None = None,
        clock: Callable[[], float] = time.monotonic,
        max_callers: int = MAX_CALLERS,
    ) -> None:
        self._name = name
        self._limit, self._seconds = rate
        self._sync = sync
        self._clock = clock
        self._max_callers = max_callers
        self._max_unsynced = max(1, int(rate.requests * MAX_UNSYNCED_FRACTION))
        self._windows: OrderedDict[str, Window] = OrderedDict()
        # The headers follow draft-ietf-httpapi-ratelimit-headers, version 8 and later: `q` is the quota, `w`
        # the window in seconds, `r` the remaining quota and `t` the seconds until it resets.
        self._policy_header = (b"ratelimit-policy", b'"%b";q=%d;w=%d' % (name.encode(), *rate))
        self._state_template = b'"%b";r=%%d;t=%%d' % name.encode()

    async def count(self, caller: str) -> RateHeaders:
        """Counts one request and returns the rate limit headers for its response.

        Over the limit, it raises RateLimitedError and does not count the request.
        """
        sync = self._sync
        while True:
            now = self._clock()
            window = self._windows.get(caller)
            if window is None or window.ends_at <= now:
                window = self._open_window(caller, now)
            if window.used >= self._limit:
                raise self._limit_error(window, now)
            if sync is None:
                break
            # `unsynced` is the part of `used` that the other processes have not been told of yet.
            if window.unsynced < self._max_unsynced or not sync.is_working:
                window.unsynced += 1
                sync.changed.add(window)
                break
            await sync.catch_up(window)
        window.used += 1
        state = self._state_template % (self._limit - window.used, _seconds_left(window, now))
        return self._policy_header, (b"ratelimit", state)

    def is_exhausted(self, caller: str) -> bool:
        window = self._windows.get(caller)
        return window is not None and window.ends_at > self._clock() and window.used >= self._limit

    def _open_window(self, caller: str, now: float) -> Window:
        windows = self._windows
        windows.pop(caller, None)
        # Evicting up to two old windows for each new one shrinks the table after a burst of callers, without
        # a long pause.
        for _ in range(2):
            if windows and (len(windows) >= self._max_callers or next(iter(windows.values())).ends_at <= now):
                windows.popitem(last=False)
        window = windows[caller] = Window(f"{self._name}:{caller}", now + self._seconds)
        return window

    def _limit_error(self, window: Window, now: float) -> RateLimitedError:
        wait_seconds = _seconds_left(window, now)
        headers = (self._policy_header, (b"ratelimit", self._state_template % (0, wait_seconds)))
        return RateLimitedError(self._message(wait_seconds), wait_seconds, headers)

    def _message(self, wait_seconds: int) -> str:
        return (
            f"Too many requests: the {self._name} limit is {self._limit:,} in {self._seconds:,} s. "
            f"Try again in {wait_seconds:,} s."
        )


class CostLimiter(Limiter):
    """Limits the total cost of each caller's GraphQL operations.

    An operation's full cost is known only after it has run, so `check` and `add` are separate steps.
    """

    def check(self, caller: str) -> None:
        """Raises RateLimitedError if the caller has used up the limit."""
        if self.is_exhausted(caller):
            raise self._limit_error(self._windows[caller], self._clock())

    def add(self, caller: str, cost: int) -> None:
        now, window = self._clock(), self._windows.get(caller)
        if window is None or window.ends_at <= now:
            window = self._open_window(caller, now)
        window.used += cost
        if self._sync:
            window.unsynced += cost
            self._sync.changed.add(window)

    def _message(self, wait_seconds: int) -> str:
        return (
            f"Too many costly operations: the {self._name} limit is {self._limit:,} in {self._seconds:,} s. "
            f"Try again in {wait_seconds:,} s, request fewer locations or shorter time ranges, "
            "or ask the administrator to raise BAROGRAPH_RATE_LIMIT_COST_PER_REQUEST."
        )


def _seconds_left(window: Window, now: float) -> int:
    # With floating-point rounding, `now + 60 - now` may be slightly more than 60.
    return ceil(window.ends_at - now - 1e-6) or 1


class RateLimits:
    """A process's limiters, one for each kind of caller. A limiter that is turned off is None.

    A partner is another service that calls the API, and a station is a weather station that sends readings.
    """

    def __init__(self, settings: CallerSettings, sync: CounterSync | None = None) -> None:
        def limiter(name: str, rate_text: str) -> Limiter | None:
            rate = parse_rate(rate_text)
            return Limiter(name, rate, sync) if rate else None

        def cost_limiter(name: str, rate_text: str) -> CostLimiter | None:
            if rate := parse_rate(rate_text):
                cost = rate.requests * settings.rate_limit_cost_per_request
                return CostLimiter(f"{name}-cost", Rate(cost, rate.seconds), sync)
            return None

        self.addresses = AddressResolver(settings.trusted_proxies)
        self.anonymous = limiter("anonymous", settings.rate_limit_anonymous)
        self.user = limiter("user", settings.rate_limit_user)
        self.partner = limiter("partner", settings.rate_limit_partner)
        self.anonymous_cost = cost_limiter("anonymous", settings.rate_limit_anonymous)
        self.user_cost = cost_limiter("user", settings.rate_limit_user)
        self.partner_cost = cost_limiter("partner", settings.rate_limit_partner)
        self.station = limiter("station", settings.rate_limit_station)
        # These three count failed authentications by client address. They are separate, so that an app with a
        # stale token or a station with an old API key cannot block sign-ins from the same address.
        self.bad_tokens = limiter("bad-token", settings.failed_sign_in_rate)
        self.bad_keys = limiter("bad-key", settings.failed_sign_in_rate)
        self.failed_sign_ins = limiter("failed-sign-in", settings.failed_sign_in_rate)
