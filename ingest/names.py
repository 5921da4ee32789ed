"""Enforces the limit on how many distinct measurement names (such as `soilMoisture.2`) a station may use.

A station claims a name by recording it in the database. Claimed names are cached in memory, so a reading that
uses only cached names needs no SQL. `code` is always a station's id.
"""

import asyncio
from collections.abc import Collection
from sys import intern
from time import monotonic
from typing import NamedTuple

from core import clock
from core.database.base import Database
from core.errors import UnavailableError
from core.runtime.circuit_breaker import CircuitBreaker
from core.runtime.tasks import fail_all, resolve_all, with_timeout
from stores.stations import sensor_names
from stores.stations.sensor_names import TooManyNamesError

# This timeout is short because the sender is waiting, and the reading is accepted even if the claim times
# out.
CLAIM_TIMEOUT_SECONDS = 0.5
# The database keeps a name for at least this long after its last claim.
CACHE_SECONDS = sensor_names.CLAIM_TTL / clock.SECOND
# Names that were accepted while the database was down are cached only this long, and then claimed again.
UNRECORDED_CACHE_SECONDS = 10
MAX_CACHED_STATIONS = 200_000


class _CachedNames(NamedTuple):
    """A station's cached names, and the monotonic time when the entry expires."""

    names: frozenset[str] = frozenset()
    expires_at: float = 0


class _Claim(NamedTuple):
    """A pending claim. Its future receives the names that exceed the station's limit."""

    code: str
    names: Collection[str]
    excess: asyncio.Future[list[str]]


_NOT_CACHED = _CachedNames()


class StationNames:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._breaker = CircuitBreaker(retry_seconds=2)
        self._cache: dict[str, _CachedNames] = {}
        self._waiting: list[_Claim] = []
        self._write_task: asyncio.Task[None] | None = None

    def are_cached(self, code: str, names: Collection[str]) -> bool:
        cached, expires_at = self._cache.get(code, _NOT_CACHED)
        return cached.issuperset(names) and monotonic() < expires_at

    async def claim(self, code: str, names: Collection[str]) -> None:
        """Records that the station `code` uses these names, or raises TooManyNamesError.

        While the database is down, the limit is checked against the cached names only.
        """
        started_at = monotonic()
        try:
            excess = await self._enqueue_claim(code, names)
        except UnavailableError:
            cached = self._cache.get(code, _NOT_CACHED).names
            if not (excess := sensor_names.beyond_limit(cached, names)):
                self._cache_names(code, cached, names, monotonic() + UNRECORDED_CACHE_SECONDS)
        else:
            if not excess:
                cached, expires_at = self._cache.get(code, _NOT_CACHED)
                if expires_at <= started_at:
                    cached, expires_at = frozenset(), started_at + CACHE_SECONDS
                self._cache_names(code, cached, names, expires_at)
        if excess:
            raise TooManyNamesError(excess)

    def _cache_names(
        self, code: str, cached: frozenset[str], names: Collection[str], expires_at: float
    ) -> None:
        if self._cache.pop(code, None) is None and len(self._cache) >= MAX_CACHED_STATIONS:
            del self._cache[next(iter(self._cache))]
        # The names are interned to save memory, because most stations use the same ones.
        self._cache[code] = _CachedNames(cached.union(map(intern, names)), expires_at)

    def _enqueue_claim(self, code: str, names: Collection[str]) -> asyncio.Future[list[str]]:
        """Queues a claim. Claims that arrive together, as they do after a restart, share one write."""
        excess = asyncio.get_running_loop().create_future()
        self._waiting.append(_Claim(code, names, excess))
        if self._write_task is None or self._write_task.done():
            self._write_task = asyncio.create_task(self._write_all())
        return excess

    async def _write_all(self) -> None:
        while self._waiting:
            claims, self._waiting = self._waiting, []
            try:
                excesses = await self._write([(claim.code, claim.names) for claim in claims])
            except Exception as error:
                # Claims that arrived during the failed write fail too, because they would only wait for the
                # same timeout.
                claims, self._waiting = claims + self._waiting, []
                fail_all([claim.excess for claim in claims], error)
            else:
                for claim, excess in zip(claims, excesses, strict=True):
                    resolve_all([claim.excess], excess)

    async def _write(self, claims: list[tuple[str, Collection[str]]]) -> list[list[str]]:
        if not self._breaker.allows():
            raise UnavailableError("the database is down")
        try:
            write = self._database.write(sensor_names.claim_each, claims, clock.now())
            excesses = await with_timeout(CLAIM_TIMEOUT_SECONDS, "the database", write)
        except UnavailableError:
            self._breaker.failed()
            raise
        self._breaker.succeeded()
        return excesses
