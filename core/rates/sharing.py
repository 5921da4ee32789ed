"""Keeps a process's counts in step with the others', many callers to a round trip."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from core.errors import UnavailableError
from core.rates.tallies import Count, Tally

SYNC_INTERVAL_SECONDS = 1.0
BATCH_SIZE = 500

logger = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class Window:
    """One caller's count, from their first request until the rate's period ends."""

    key: str
    ends_at: float
    used: int = 0
    """The total across all processes, as far as this process knows."""
    unshared: int = 0
    """The part of `used` that this process has not yet added to the shared store."""


class Sharing:
    """Syncs this process's windows with the shared store, in batches of up to 500 per round trip.

    It syncs every second, and immediately when a request is waiting in `catch_up`. While the store is
    unavailable, `is_working` is False and each process enforces the limits on its own.
    """

    def __init__(self, store: Tally, clock: Callable[[], float] = time.monotonic) -> None:
        self.is_working = True
        self.changed: set[Window] = set()
        self._store = store
        self._clock = clock
        self._waiters: dict[Window, asyncio.Event] = {}
        self._sync_requested = asyncio.Event()

    async def catch_up(self, window: Window) -> None:
        """Waits until the window has been synced, or the attempt to sync it has failed."""
        if window not in self._waiters:
            self._waiters[window] = asyncio.Event()
            self._sync_requested.set()
        await self._waiters[window].wait()

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(SYNC_INTERVAL_SECONDS):
                    await self._sync_requested.wait()
            await self._sync_all()

    async def _sync_all(self) -> None:
        self._sync_requested.clear()
        pending, self.changed = self.changed.union(self._waiters), set()
        while pending:
            batch = set(islice(self._waiters, BATCH_SIZE // 2))
            pending -= batch
            batch.update(pending.pop() for _ in range(min(len(pending), BATCH_SIZE - len(batch))))
            try:
                await self._sync_batch(list(batch))
            except UnavailableError as error:
                if self.is_working:
                    logger.warning(
                        "rate limit counts cannot be shared, so each process counts by itself: %s", error
                    )
                self.is_working, batch = False, set(self._waiters)
                for window in pending:
                    window.unshared = 0
                pending.clear()
            for window in batch:
                if synced := self._waiters.pop(window, None):
                    synced.set()

    async def _sync_batch(self, windows: list[Window]) -> None:
        now = self._clock()
        counts = {
            window: Count(window.key, window.unshared, window.ends_at - now)
            for window in windows
            if window.ends_at > now
        }
        if not counts:
            return
        try:
            totals = await self._store.add(list(counts.values()))
        finally:
            # Redis may still apply counts after the call has timed out, so they are never sent again.
            for window, count in counts.items():
                window.unshared -= count.requests
        now = self._clock()
        for window, total in zip(counts, totals, strict=True):
            window.used = max(window.used, total.requests + window.unshared)
            window.ends_at = now + total.seconds_left
        if not self.is_working:
            logger.info("counts of requests are shared again")
            self.is_working = True
