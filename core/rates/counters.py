"""Shares rate limit counts between processes.

Each process counts locally, and CounterSync periodically adds its counts to a CounterStore. The store is
either Redis or, for the worker processes of one server, shared memory.
"""

import asyncio
import fcntl
import logging
import mmap
import struct
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol

from core.errors import UnavailableError

SYNC_INTERVAL_SECONDS = 1.0
BATCH_SIZE = 500  # The most windows that are synced in one round trip.

# ARGV holds two values for each key: the count to add, and the milliseconds left in its window.
_ADD_SCRIPT = """
local totals = {}
for i, key in ipairs(KEYS) do
  local total = redis.call('INCRBY', key, ARGV[2 * i - 1])
  local left = redis.call('PTTL', key)
  if left < 0 then
    left = tonumber(ARGV[2 * i])
    redis.call('PEXPIRE', key, left)
  end
  totals[i] = {total, left}
end
return totals
"""

logger = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class Window:
    """One caller's count, from their first request until the rate's period ends."""

    key: str
    ends_at: float
    used: int = 0
    """The total across all processes, as far as this process knows."""
    unsynced: int = 0
    """The part of `used` that this process has not yet added to the shared store."""


class Count(NamedTuple):
    """A number of requests in one window, as it is sent to or returned by a store."""

    key: str
    requests: int
    seconds_left: float


class CounterStore(Protocol):
    """A store in which processes add up their counts."""

    async def add(self, counts: Sequence[Count]) -> list[Count]:
        """Adds the counts and returns the totals of all processes.

        A key's first count sets when its window ends.
        """
        ...


class RedisCounterStore:
    def __init__(self, url: str, namespace: str, seconds: float) -> None:
        """`seconds` is the timeout of each call to Redis."""
        from redis.asyncio import Redis

        self._redis = Redis.from_url(url, socket_timeout=seconds, socket_connect_timeout=seconds)
        self._add = self._redis.register_script(_ADD_SCRIPT)
        self._prefix = f"{namespace}:rate:"
        self._seconds = seconds

    async def add(self, counts: Sequence[Count]) -> list[Count]:
        from redis import RedisError

        keys = [self._prefix + count.key for count in counts]
        values = [
            value
            for _, requests, seconds_left in counts
            for value in (requests, max(1, int(seconds_left * 1000)))
        ]
        try:
            async with asyncio.timeout(self._seconds):
                totals = await self._add(keys, values)
        except (RedisError, OSError) as error:
            raise UnavailableError(f"Redis: {str(error) or 'no response in time'}") from None
        return [
            Count(count.key, total, milliseconds_left / 1000)
            for count, (total, milliseconds_left) in zip(counts, totals, strict=True)
        ]

    async def close(self) -> None:
        await self._redis.aclose()


class SharedMemoryCounterStore:
    """A hash table in shared memory. It must be created before the worker processes are forked.

    It uses a file lock, because the kernel releases that if a process is killed. A collision between two keys
    only resets a shared count, and each process still has its own local count.
    """

    # A slot holds the key's hash, its count, and the time at which its window ends.
    _SLOT = struct.Struct("qqd")
    _SLOTS = 2**18
    _LOCK_ATTEMPTS = 1_000

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, self._SLOTS * self._SLOT.size)
        self._lock = tempfile.TemporaryFile()  # noqa: SIM115

    async def add(self, counts: Sequence[Count]) -> list[Count]:
        for _ in range(self._LOCK_ATTEMPTS):
            try:
                fcntl.lockf(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                await asyncio.sleep(0.001)
                continue
            try:
                now = time.monotonic()
                return [self._add(count, now) for count in counts]
            finally:
                fcntl.lockf(self._lock, fcntl.LOCK_UN)
        raise UnavailableError("another process has stalled while holding the lock on the shared counts")

    def _add(self, count: Count, now: float) -> Count:
        # Forked processes share the hash seed, so they all compute the same hash for a key.
        key_hash = hash(count.key)
        offset = key_hash % self._SLOTS * self._SLOT.size
        stored_hash, total, ends_at = self._SLOT.unpack_from(self._memory, offset)
        if stored_hash != key_hash or ends_at <= now:
            total, ends_at = 0, now + count.seconds_left
        self._SLOT.pack_into(self._memory, offset, key_hash, total + count.requests, ends_at)
        return Count(count.key, total + count.requests, ends_at - now)


class CounterSync:
    """Syncs this process's windows with the shared store, in batches of up to 500 per round trip.

    It syncs every second, and immediately when a request is waiting in `catch_up`. While the store is
    unavailable, `is_working` is False and each process enforces the limits on its own.
    """

    def __init__(self, store: CounterStore, clock: Callable[[], float] = time.monotonic) -> None:
        self.is_working = True
        # The rate limiter adds each window here in which it has counted a request since the last sync.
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
            # Up to half of each batch is reserved for windows that a request is waiting for. The rest is
            # filled with any pending windows.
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
                # All waiting requests are released, and the remaining counts are never sent.
                self.is_working, batch = False, set(self._waiters)
                for window in pending:
                    window.unsynced = 0
                pending.clear()
            for window in batch:
                if synced := self._waiters.pop(window, None):
                    synced.set()

    async def _sync_batch(self, windows: list[Window]) -> None:
        now = self._clock()
        counts = {
            window: Count(window.key, window.unsynced, window.ends_at - now)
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
                window.unsynced -= count.requests
        now = self._clock()
        for window, total in zip(counts, totals, strict=True):
            window.used = max(window.used, total.requests + window.unsynced)
            window.ends_at = now + total.seconds_left
        if not self.is_working:
            logger.info("rate limit counts are shared between processes again")
            self.is_working = True
