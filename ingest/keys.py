"""Looks up the station that an API key belongs to, for the requests in which stations upload readings.

Every request queries the station registry (the stations table in SQL), so a revoked key or a changed
reporting interval takes effect at once. Requests that arrive together share one query. Keys that were
verified earlier are cached in memory and in Redis. Those caches are used only while the registry is down, and
never for a key that has since been retired (revoked or replaced).
"""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from cachetools import TTLCache

from core.connections import Connections
from core.errors import UnavailableError
from core.runtime.circuit_breaker import CircuitBreaker
from core.runtime.tasks import fail_all, resolve_all, with_timeout
from stores.stations import registry, station_keys
from stores.stations.registry import Station
from stores.stations.station_keys import VERIFIED_KEY_TTL_SECONDS, VerifiedKeyCache

REGISTRY_TIMEOUT_SECONDS = 1.0
RETIREMENT_POLL_SECONDS = 1.0
MAX_CACHED_KEYS = 200_000
# After a query that served at least BATCHING_THRESHOLD requests, the next query waits for more requests: for
# at most MAX_BATCH_WAIT_SECONDS, or until none has arrived for BATCH_IDLE_SECONDS. The batched requests also
# share one append to the event log. Batching pays off because the query and the append together use more than
# five times as much CPU as the rest of a request.
BATCHING_THRESHOLD = 3
MAX_BATCH_WAIT_SECONDS = 0.02
BATCH_IDLE_SECONDS = 0.005
MIN_SLEEP_SECONDS = 0.001
# The cache entry of a key that is in use is rewritten this often, so that it does not expire.
CACHE_REFRESH_SECONDS = VERIFIED_KEY_TTL_SECONDS / 24


class _CachedKey(NamedTuple):
    """A cached lookup of a key, and the monotonic time when it was made."""

    station: Station
    verified_at: float

    def matches(self, other: Station) -> bool:
        """Whether the cached station equals `other` in every field that a request uses."""
        cached = self.station
        return (
            cached.report_every == other.report_every
            and cached.location == other.location
            and cached.elevation == other.elevation
        )


class StationKeys:
    def __init__(self, connections: Connections) -> None:
        self._database = connections.database
        self._redis_cache = VerifiedKeyCache(connections)
        self._breaker = CircuitBreaker(retry_seconds=2)
        # This is a plain dict because every request reads it, and a TTLCache is much slower.
        self._local_cache: dict[str, _CachedKey] = {}
        # The hashes of retired keys. Each is remembered for longer than a cache entry of that key can last.
        self._retired: TTLCache[str, bool] = TTLCache(MAX_CACHED_KEYS, 2 * VERIFIED_KEY_TTL_SECONDS)
        # Retirements are numbered in sequence, and this is the highest number that has been loaded.
        self._last_retirement_number = 0
        # The hashes of retired keys that have not been written to Redis yet.
        self._unsent_retirements: set[str] = set()
        self._futures_by_hash: dict[str, list[asyncio.Future[Station | None]]] = {}
        self._waiting_count = 0
        """The number of futures in `_futures_by_hash`."""
        self._query_task: asyncio.Task[None] | None = None
        self._redis_writes: set[asyncio.Task[None]] = set()

    async def find_station(self, key: str) -> Station | None:
        """Returns the key's station, or None if the key is unknown or retired.

        Raises UnavailableError if the registry is down and the key is in neither cache.
        """
        key_hash = registry.hash_key(key)
        try:
            return await self._enqueue_lookup(key_hash)
        except UnavailableError:
            redis_entry = await self._redis_cache.get(key_hash)
            if redis_entry.retired or key_hash in self._retired:
                self._local_cache.pop(key_hash, None)
                return None
            local_entry = self._local_cache.get(key_hash)
            if (
                station := local_entry.station
                if local_entry and local_entry.verified_at > monotonic() - VERIFIED_KEY_TTL_SECONDS
                else redis_entry.station
            ):
                return station
            raise

    async def poll_retirements(self) -> None:
        """Polls for retired keys until the process stops.

        Without this, a retired key that is not used again until the registry is down would be accepted from
        the cache.
        """
        while True:
            with suppress(UnavailableError):
                await self.load_retirements()
            await asyncio.sleep(RETIREMENT_POLL_SECONDS)

    async def load_retirements(self) -> None:
        """Loads the keys that were retired since the last call, and marks them as retired in Redis."""
        try:
            query = self._database.read(station_keys.retired_after, self._last_retirement_number)
            hashes_by_number = await with_timeout(REGISTRY_TIMEOUT_SECONDS, "the registry", query)
            self._last_retirement_number = max(hashes_by_number, default=self._last_retirement_number)
            self._retired.update(dict.fromkeys(hashes_by_number.values(), True))
            self._unsent_retirements.update(hashes_by_number.values())
        finally:
            # The process that retired a key also notified Redis, but Redis may have been down at that time.
            # `retire` returns whether Redis stored the retirements.
            if await self._redis_cache.retire(self._unsent_retirements):
                self._unsent_retirements.clear()

    def _enqueue_lookup(self, key_hash: str) -> asyncio.Future[Station | None]:
        future = asyncio.get_running_loop().create_future()
        self._futures_by_hash.setdefault(key_hash, []).append(future)
        self._waiting_count += 1
        if self._query_task is None or self._query_task.done():
            self._query_task = asyncio.create_task(self._run_lookups())
        return future

    async def _run_lookups(self) -> None:
        while self._futures_by_hash:
            waiting, requests = self._futures_by_hash, self._waiting_count
            self._futures_by_hash, self._waiting_count = {}, 0
            try:
                stations_by_hash = await self._query_registry(list(waiting))
            except Exception as error:
                for futures in waiting.values():
                    fail_all(futures, error)
            else:
                for key_hash, futures in waiting.items():
                    resolve_all(futures, stations_by_hash.get(key_hash))
                self._update_caches({key_hash: stations_by_hash.get(key_hash) for key_hash in waiting})
            if requests >= BATCHING_THRESHOLD:
                await self._wait_for_batch()

    async def _wait_for_batch(self) -> None:
        # The wait is measured with the clock, not by adding up sleeps, because a busy event loop wakes late.
        deadline = monotonic() + MAX_BATCH_WAIT_SECONDS
        while (remaining := deadline - monotonic()) > MIN_SLEEP_SECONDS:
            count_before = self._waiting_count
            await asyncio.sleep(min(remaining, BATCH_IDLE_SECONDS))
            if self._waiting_count == count_before:
                return

    async def _query_registry(self, hashes: list[str]) -> dict[str | None, Station]:
        if not self._breaker.allows():
            raise UnavailableError("the registry of stations is down")
        try:
            stations_by_hash = await with_timeout(
                REGISTRY_TIMEOUT_SECONDS,
                "the registry",
                self._database.read(registry.stations_by_key_hash, hashes),
            )
        except UnavailableError:
            self._breaker.failed()
            raise
        self._breaker.succeeded()
        return stations_by_hash

    def _update_caches(self, results: dict[str, Station | None]) -> None:
        refreshed, now = [], monotonic()
        for key_hash, station in results.items():
            if station is None:
                self._local_cache.pop(key_hash, None)
                continue
            cached = self._local_cache.get(key_hash)
            if not (cached and cached.verified_at > now - CACHE_REFRESH_SECONDS and cached.matches(station)):
                # An entry is removed and added again, so the dict is ordered by age. When it is full, the
                # oldest is evicted.
                if (
                    self._local_cache.pop(key_hash, None) is None
                    and len(self._local_cache) >= MAX_CACHED_KEYS
                ):
                    del self._local_cache[next(iter(self._local_cache))]
                self._local_cache[key_hash] = _CachedKey(station, now)
                refreshed.append(station)
        if refreshed:
            redis_write = asyncio.create_task(self._redis_cache.put(refreshed))
            self._redis_writes.add(redis_write)
            redis_write.add_done_callback(self._redis_writes.discard)
