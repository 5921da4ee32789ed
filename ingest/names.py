"""Enforces the limit on a station's measurement names. A reading whose names are known costs no SQL."""

import asyncio
from collections.abc import Collection
from sys import intern
from time import monotonic
from typing import NamedTuple

from core import clock
from core.breaker import Breaker
from core.database.base import Database
from core.errors import UnavailableError
from core.tasks import answer_all, fail_all, within
from stores import sensor_names
from stores.sensor_names import TooManyNamesError

# Short, since the reading is accepted anyway and its sender is waiting.
CLAIM_SECONDS = 0.5
REMEMBER_SECONDS = sensor_names.HELD_FOR / clock.SECOND
RETRY_SECONDS = 10
MAX_STATIONS = 200_000


class _Known(NamedTuple):
    names: frozenset[str] = frozenset()
    until: float = 0


class _Claim(NamedTuple):
    code: str
    names: Collection[str]
    excess: asyncio.Future[list[str]]


_UNKNOWN = _Known()


class StationNames:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._breaker = Breaker(retry_seconds=2)
        self._known: dict[str, _Known] = {}
        self._waiting: list[_Claim] = []
        self._writing: asyncio.Task[None] | None = None

    def are_known(self, code: str, names: Collection[str]) -> bool:
        known, until = self._known.get(code, _UNKNOWN)
        return known.issuperset(names) and monotonic() < until

    async def claim(self, code: str, names: Collection[str]) -> None:
        """Raises TooManyNamesError. While the database is down, only the names in memory count."""
        began = monotonic()
        try:
            excess = await self._excess(code, names)
        except UnavailableError:
            known = self._known.get(code, _UNKNOWN).names
            if not (excess := sensor_names.beyond_limit(known, names)):
                self._remember(code, known, names, monotonic() + RETRY_SECONDS)
        else:
            if not excess:
                known, until = self._known.get(code, _UNKNOWN)
                if until <= began:
                    known, until = frozenset(), began + REMEMBER_SECONDS
                self._remember(code, known, names, until)
        if excess:
            raise TooManyNamesError(excess)

    def _remember(self, code: str, known: frozenset[str], names: Collection[str], until: float) -> None:
        if self._known.pop(code, None) is None and len(self._known) >= MAX_STATIONS:
            del self._known[next(iter(self._known))]
        # Interned, since most stations have the same names.
        self._known[code] = _Known(known.union(map(intern, names)), until)

    def _excess(self, code: str, names: Collection[str]) -> asyncio.Future[list[str]]:
        """Claims that arrive together, as after a restart, share one write."""
        excess = asyncio.get_running_loop().create_future()
        self._waiting.append(_Claim(code, names, excess))
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_all())
        return excess

    async def _write_all(self) -> None:
        while self._waiting:
            claims, self._waiting = self._waiting, []
            try:
                excesses = await self._write([(claim.code, claim.names) for claim in claims])
            except Exception as error:
                # Those that came meanwhile would only wait as long again.
                claims, self._waiting = claims + self._waiting, []
                fail_all([claim.excess for claim in claims], error)
            else:
                for claim, excess in zip(claims, excesses, strict=True):
                    answer_all([claim.excess], excess)

    async def _write(self, claims: list[tuple[str, Collection[str]]]) -> list[list[str]]:
        if not self._breaker.allows():
            raise UnavailableError("the database is down")
        try:
            writing = self._database.write(sensor_names.claim_each, claims, clock.now())
            excesses = await within(CLAIM_SECONDS, "the database", writing)
        except UnavailableError:
            self._breaker.failed()
            raise
        self._breaker.succeeded()
        return excesses
