"""A subgraph wrapper that serves a query's fetches from the cache where it can."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from secrets import token_bytes
from sys import getsizeof
from time import monotonic

import msgspec
from cachetools import LRUCache

from core import work
from gateway.cache.entities import EntityFetch, batches_of
from gateway.cache.flights import Flights, Outcome
from gateway.cache.store import Store, packed
from gateway.cache.validity import Reader, hinted, variant
from gateway.subgraph import Caller, Json, Subgraph

_QUERY_INFO_CACHE_BYTES = 2**19
_BYTES_PER_QUERY_INFO = 700


@dataclass(slots=True)
class Lookups:
    hits: int = 0
    misses: int = 0


@dataclass(slots=True)
class _QueryInfo:
    """What is known about a fetch's query text, kept so that the text is parsed and hashed only once."""

    digest: bytes
    batches: dict[str, str]
    size: int
    is_private: bool = False
    """True if the last error-free response had no cache hint. Such a response cannot be shared, so concurrent
    callers skip single-flight and each send their own fetch.
    """


class CachedSubgraph:
    """Wraps a subgraph, and serves the fetches of queries from the store where it can."""

    def __init__(self, subgraph: Subgraph, store: Store, hit_counts: Lookups) -> None:
        self._subgraph = subgraph
        self._store = store
        self._hit_counts = hit_counts
        self._single_flight = Flights(store)
        self._query_infos: LRUCache[str, _QueryInfo] = LRUCache(
            _QUERY_INFO_CACHE_BYTES, lambda info: info.size
        )
        # The salt separates this subgraph's cache keys from those of other subgraphs, and from its own keys
        # under an earlier supergraph.
        self._salt = token_bytes(16)

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        if not isinstance(caller, Reader):
            return await self._subgraph.fetch(query, variables, caller, mutation=mutation)
        info = self._query_info(query)
        key_prefix = info.digest + variant(caller)
        if info.batches:
            entities = EntityFetch(key_prefix, info.batches, variables, partial(self._lookup, caller))
            if entities.is_complete:
                return entities.merged({})
            key = key_prefix + msgspec.json.encode(entities.variables)
            return entities.merged(
                await self._fetch_on_miss(key, info, query, entities.variables, caller, entities.values_in)
            )
        key = key_prefix + msgspec.json.encode(variables)
        if cached := self._lookup(caller, key):
            return {"data": msgspec.json.decode(cached)}
        return await self._fetch_on_miss(
            key, info, query, variables, caller, lambda data: {key: packed(data)}
        )

    def subscribe(
        self, query: str, variables: Json, caller: Caller, listening: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Json, None]:
        return self._subgraph.subscribe(query, variables, caller, listening)

    def _query_info(self, query: str) -> _QueryInfo:
        info = self._query_infos.get(query)
        if info is None:
            digest = blake2b(query.encode(), digest_size=16, key=self._salt).digest()
            size = min(_QUERY_INFO_CACHE_BYTES, _BYTES_PER_QUERY_INFO + getsizeof(query))
            info = self._query_infos[query] = _QueryInfo(digest, batches_of(query), size)
        return info

    def _lookup(self, caller: Reader, key: bytes) -> bytes | None:
        entry = self._store.get(key, caller, caller.not_before)
        if entry is None:
            self._hit_counts.misses += 1
            return None
        self._hit_counts.hits += 1
        if not caller.parts or caller.parts[-1] is not entry.validity:
            caller.parts.append(entry.validity)
        cached: bytes = entry.values[key]
        work.spend(work.of_json(cached))
        return cached

    async def _fetch_on_miss(
        self,
        key: bytes,
        info: _QueryInfo,
        query: str,
        variables: Json,
        caller: Reader,
        values_in: Callable[[Json], dict[bytes, bytes]],
    ) -> Json:
        async def fetch() -> Outcome:
            started_at = monotonic()
            response = await self._subgraph.fetch(query, variables, caller, mutation=False)
            validity = hinted(response, started_at)
            if not response.get("errors"):
                info.is_private = validity is None
            if validity and (values := values_in(response["data"])):
                self._store.put(values, sum(map(len, values.values())), validity, started_at)
            return response, validity

        validity = None
        try:
            response, validity = await (
                fetch() if info.is_private else self._single_flight.share(key, caller, fetch)
            )
            return response
        finally:
            caller.parts.append(validity)
