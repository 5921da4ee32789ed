"""Lets identical misses wait for one fetch. Only an answer that is the same for all is ever passed on."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic

import msgspec

from core import work
from gateway.cache.store import Store
from gateway.cache.validity import Reader, Validity
from gateway.subgraph import Json

Outcome = tuple[Json, Validity | None]

# The second fetch that a caller waits for began after they came, so no eviction can spoil it for them.
_MOST_WAITS = 2


@dataclass(slots=True)
class _Flight:
    began: float
    budget: work.Budget | None
    landed: asyncio.Event | None = None
    """Made by the first who waits."""
    shared: tuple[bytes, Validity] | None = None
    was_cancelled: bool = False


class Flights:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._flying: dict[bytes, _Flight] = {}

    async def share(self, key: bytes, reader: Reader, fetch: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """`fetch` is this reader's own, for when nobody else's will do."""
        came = monotonic()
        for _ in range(_MOST_WAITS):
            flight = self._flying.get(key)
            if flight is None or flight.began <= reader.not_before:
                break
            flight.landed = flight.landed or asyncio.Event()
            await work.wait_for_other(flight.budget, flight.landed)
            if flight.shared:
                data, validity = flight.shared
                is_fresh = flight.began > came or self._store.still_holds(validity, flight.began)
                if is_fresh and validity.suits(reader, reader.not_before):
                    work.spend(work.of_json(data))
                    return {"data": msgspec.json.decode(data)}, validity
            elif not flight.was_cancelled:
                # It failed, was private or is held up. Waiting for the next would only add to the delay.
                return await fetch()
        return await self._lead(key, fetch)

    async def _lead(self, key: bytes, fetch: Callable[[], Awaitable[Outcome]]) -> Outcome:
        flight = self._flying[key] = _Flight(monotonic(), work.current())
        try:
            answer, validity = await fetch()
            if validity and flight.landed:
                flight.shared = msgspec.json.encode(answer["data"]), validity
            return answer, validity
        except asyncio.CancelledError:
            flight.was_cancelled = True
            raise
        finally:
            if self._flying.get(key) is flight:
                del self._flying[key]
            if flight.landed:
                flight.landed.set()
