"""Tells which station a key belongs to.

The registry is asked every time, so a revocation and a new `reportEvery` count at once. Requests that
arrive together share one query. Memory and Redis answer only while the registry is down, and
never for a key that has been retired since.
"""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from cachetools import TTLCache

from core.breaker import Breaker
from core.connections import Connections
from core.errors import UnavailableError
from core.tasks import answer_all, fail_all, within
from stores import retired_keys, stations
from stores.stations import Station
from stores.verified_keys import KEEP_SECONDS, VerifiedKeys

REGISTRY_SECONDS = 1.0
FOLLOW_SECONDS = 1.0
MAX_REMEMBERED = 200_000
# After a query for this many requests, the next waits for as long as more keep arriving, within limits.
# They then share an append, too. A query and an append take more CPU than five requests do.
CROWD = 3
GATHER_SECONDS = 0.02
LULL_SECONDS = 0.005
SHORTEST_SLEEP = 0.001
RESHARE_SECONDS = KEEP_SECONDS / 24


class _Verified(NamedTuple):
    station: Station
    at: float

    def is_like(self, other: Station) -> bool:
        """In all that a request needs of it."""
        one = self.station
        return (
            one.report_every == other.report_every
            and one.location == other.location
            and one.elevation == other.elevation
        )


class StationKeys:
    def __init__(self, connections: Connections) -> None:
        self._database = connections.database
        self._shared = VerifiedKeys(connections)
        self._breaker = Breaker(retry_seconds=2)
        # Every request looks here, and a TTLCache takes ten times as long as a dict.
        self._verified: dict[str, _Verified] = {}
        self._retired: TTLCache[str, bool] = TTLCache(MAX_REMEMBERED, 2 * KEEP_SECONDS)
        self._last_retired = 0
        self._unknown_to_redis: set[str] = set()
        self._waiting: dict[str, list[asyncio.Future[Station | None]]] = {}
        self._requests = 0
        """How many are in `_waiting`."""
        self._asking: asyncio.Task[None] | None = None
        self._sharing: set[asyncio.Task[None]] = set()

    async def station_of(self, key: str) -> Station | None:
        """Raises UnavailableError if the registry is down and nobody has verified this key before."""
        key_hash = stations.hash_key(key)
        try:
            return await self._answer_for(key_hash)
        except UnavailableError:
            shared = await self._shared.recall(key_hash)
            if shared.retired or key_hash in self._retired:
                self._verified.pop(key_hash, None)
                return None
            own = self._verified.get(key_hash)
            if station := own.station if own and own.at > monotonic() - KEEP_SECONDS else shared.station:
                return station
            raise

    async def follow_retirements(self) -> None:
        """Runs for as long as the doors do. A key may be retired and not be tried here until an outage."""
        while True:
            with suppress(UnavailableError):
                await self.catch_up()
            await asyncio.sleep(FOLLOW_SECONDS)

    async def catch_up(self) -> None:
        try:
            reading = self._database.read(retired_keys.after, self._last_retired)
            retired = await within(REGISTRY_SECONDS, "the registry", reading)
            self._last_retired = max(retired, default=self._last_retired)
            self._retired.update(dict.fromkeys(retired.values(), True))
            self._unknown_to_redis.update(retired.values())
        finally:
            # Whoever retired a key told Redis too, but Redis may have been away.
            if await self._shared.retire(self._unknown_to_redis):
                self._unknown_to_redis.clear()

    def _answer_for(self, key_hash: str) -> asyncio.Future[Station | None]:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(key_hash, []).append(answer)
        self._requests += 1
        if self._asking is None or self._asking.done():
            self._asking = asyncio.create_task(self._answer_all())
        return answer

    async def _answer_all(self) -> None:
        while self._waiting:
            waiting, requests = self._waiting, self._requests
            self._waiting, self._requests = {}, 0
            try:
                found = await self._ask_registry(list(waiting))
            except Exception as error:
                for answers in waiting.values():
                    fail_all(answers, error)
            else:
                for key_hash, answers in waiting.items():
                    answer_all(answers, found.get(key_hash))
                self._remember({key_hash: found.get(key_hash) for key_hash in waiting})
            if requests >= CROWD:
                await self._gather()

    async def _gather(self) -> None:
        # By the clock, since a busy loop wakes late.
        deadline = monotonic() + GATHER_SECONDS
        while (left := deadline - monotonic()) > SHORTEST_SLEEP:
            before = self._requests
            await asyncio.sleep(min(left, LULL_SECONDS))
            if self._requests == before:
                return

    async def _ask_registry(self, hashes: list[str]) -> dict[str | None, Station]:
        if not self._breaker.allows():
            raise UnavailableError("the registry of stations is down")
        try:
            found = await within(
                REGISTRY_SECONDS, "the registry", self._database.read(stations.by_key_hashes, hashes)
            )
        except UnavailableError:
            self._breaker.failed()
            raise
        self._breaker.succeeded()
        return found

    def _remember(self, answers: dict[str, Station | None]) -> None:
        unshared, now = [], monotonic()
        for key_hash, station in answers.items():
            if station is None:
                self._verified.pop(key_hash, None)
                continue
            known = self._verified.get(key_hash)
            if not (known and known.at > now - RESHARE_SECONDS and known.is_like(station)):
                if self._verified.pop(key_hash, None) is None and len(self._verified) >= MAX_REMEMBERED:
                    del self._verified[next(iter(self._verified))]
                self._verified[key_hash] = _Verified(station, now)
                unshared.append(station)
        if unshared:
            sharing = asyncio.create_task(self._shared.remember(unshared))
            self._sharing.add(sharing)
            sharing.add_done_callback(self._sharing.discard)
