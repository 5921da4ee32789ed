"""An in-memory cache of one value, such as a set of keys, that is refreshed from its source.

While the source is down, the attribute `value` keeps the last value, but `read_fresh` and `latest` raise
UnavailableError.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import Generic, TypeVar

from core.errors import UnavailableError
from core.runtime.tasks import with_timeout

T = TypeVar("T")

# The minimum time between two reads of the source, however many callers request a refresh.
MIN_READ_INTERVAL_SECONDS = 0.05

logger = logging.getLogger(__name__)


class RefreshingCache(Generic[T]):
    def __init__(self, name: str, read: Callable[[], Awaitable[T]], timeout: float) -> None:
        self.value: T | None = None
        """The last value that was read. It stays the same object until the source's content changes."""
        self._name = name
        self._read = read
        self._timeout = timeout
        self._lock = asyncio.Lock()
        self._read_at = float("-inf")
        self._failure: str | None = None

    async def read_fresh(self) -> T:
        """Returns a value that was read after this call began. Concurrent callers share one read."""
        requested_at = perf_counter()
        async with self._lock:
            if self._read_at < requested_at:
                await asyncio.sleep(max(0, self._read_at + MIN_READ_INTERVAL_SECONDS - perf_counter()))
                await self._refresh()
            return self._value_or_raise()

    async def latest(self) -> T:
        """Returns the outcome of the read in progress, or else of the last read. It starts no new read."""
        async with self._lock:
            return self._value_or_raise()

    async def keep_refreshing(self, seconds: float) -> None:
        """Refreshes the value every `seconds`. After a failure, it retries within 5 seconds."""
        while True:
            try:
                await self.read_fresh()
            except UnavailableError:
                await asyncio.sleep(min(seconds, 5))
            else:
                await asyncio.sleep(seconds)

    async def _refresh(self) -> None:
        started_at = perf_counter()
        try:
            value = await with_timeout(self._timeout, "the source", self._read())
        # Refreshing must continue after any error, or revoked keys would never be noticed.
        except Exception as error:
            if self._failure != repr(error):
                logger.warning("cannot read %s, so the cached copy stays in use: %s", self._name, error)
            self._failure = repr(error)
        else:
            self._failure = None
            if value != self.value:
                self.value = value
        self._read_at = started_at

    def _value_or_raise(self) -> T:
        if self._failure or self.value is None:
            raise UnavailableError(f"{self._name} cannot be read at the moment")
        return self.value
