"""A circuit breaker, which lets callers fail fast instead of waiting for a server that is down."""

import time
from collections import deque
from collections.abc import Callable


class CircuitBreaker:
    """Opens when at least `failure_ratio` of the last 20 calls have failed.

    It never opens before `min_calls` calls. While it is open, it allows one trial call every `retry_seconds`.
    One success closes it.
    """

    def __init__(
        self,
        retry_seconds: float = 5.0,
        failure_ratio: float = 0.5,
        min_calls: int = 4,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._retry_seconds = retry_seconds
        self._failure_ratio = failure_ratio
        self._min_calls = min_calls
        self._clock = clock
        self._recent_outcomes: deque[bool] = deque(maxlen=20)
        # The time of the next trial call, or None while the breaker is closed.
        self._retry_at: float | None = None

    def allows(self) -> bool:
        """Returns whether a call may be made now. While the breaker is open, True uses up the trial call."""
        if self._retry_at is None:
            return True
        if self._clock() < self._retry_at:
            return False
        self._retry_at = self._clock() + self._retry_seconds
        return True

    def succeeded(self) -> None:
        if self._retry_at is not None:
            self._retry_at = None
            self._recent_outcomes.clear()
        self._recent_outcomes.append(True)

    def failed(self) -> None:
        self._recent_outcomes.append(False)
        calls = len(self._recent_outcomes)
        if calls >= self._min_calls and self._recent_outcomes.count(False) >= self._failure_ratio * calls:
            self._retry_at = self._retry_at or self._clock() + self._retry_seconds
