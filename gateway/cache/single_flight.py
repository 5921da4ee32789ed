"""Single-flight for cache misses: concurrent identical fetches wait for one request to the subgraph.

A result is shared only if the subgraph marked it as cacheable, which means that it is the same for every
caller.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic

import msgspec

from core import work
from gateway.cache.store import CacheStore
from gateway.cache.validity import CacheValidity, CachingCaller
from gateway.subgraphs.protocol import Json

FetchResult = tuple[Json, CacheValidity | None]
"""A subgraph's response and, if it is cacheable, its validity: when it was fetched and what
would evict it.
"""

# Two waits are enough. The second fetch that a caller waits for starts after the caller arrived, so its
# result is fresh enough for that caller even if an eviction occurs meanwhile.
_MAX_WAITS = 2


@dataclass(slots=True)
class _Flight:
    """A fetch in progress. The caller that runs it is its leader."""

    started_at: float
    budget: work.Budget | None
    """The CPU budget of the leader's request. It shows whether that request is queued behind large requests,
    in which case the other callers stop waiting for it.
    """
    done: asyncio.Event | None = None
    """Created by the first caller that waits, so a fetch without waiters needs no event."""
    shared: tuple[bytes, CacheValidity] | None = None
    """The response's encoded `data` and its validity, if the response is cacheable and has waiters."""
    was_cancelled: bool = False


class SingleFlight:
    def __init__(self, store: CacheStore) -> None:
        self._store = store
        self._in_flight: dict[bytes, _Flight] = {}

    async def share(
        self, key: bytes, caller: CachingCaller, fetch: Callable[[], Awaitable[FetchResult]]
    ) -> FetchResult:
        """Returns the result of an identical fetch in progress, or calls `fetch` if none can be used."""
        arrived_at = monotonic()
        for _ in range(_MAX_WAITS):
            flight = self._in_flight.get(key)
            # `not_before` is a monotonic time: results that were fetched before it are too old for this
            # caller.
            if flight is None or flight.started_at <= caller.not_before:
                break
            flight.done = flight.done or asyncio.Event()
            await work.wait_for_other_request(flight.budget, flight.done)
            if flight.shared:
                data, validity = flight.shared
                is_fresh = flight.started_at > arrived_at or self._store.is_still_valid(
                    validity, flight.started_at
                )
                if is_fresh and validity.is_usable_by(caller, caller.not_before):
                    # Decoding is charged to this request's CPU budget.
                    work.spend(work.json_units(data))
                    return {"data": msgspec.json.decode(data)}, validity
            elif not flight.was_cancelled:
                # The leader's fetch failed, was not cacheable, or is queued behind large requests. Waiting
                # for another leader would only add to the delay.
                return await fetch()
        return await self._fetch_as_leader(key, fetch)

    async def _fetch_as_leader(self, key: bytes, fetch: Callable[[], Awaitable[FetchResult]]) -> FetchResult:
        flight = self._in_flight[key] = _Flight(monotonic(), work.current())
        try:
            response, validity = await fetch()
            if validity and flight.done:
                flight.shared = msgspec.json.encode(response["data"]), validity
            return response, validity
        except asyncio.CancelledError:
            flight.was_cancelled = True
            raise
        finally:
            if self._in_flight.get(key) is flight:
                del self._in_flight[key]
            if flight.done:
                flight.done.set()
