"""Stands in for a subgraph, and answers a query's fetches from the store where it can."""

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

_TEXTS_BYTES = 2**19
_BYTES_PER_TEXT = 700


@dataclass(slots=True)
class Lookups:
    hits: int = 0
    misses: int = 0


@dataclass(slots=True)
class _Text:
    """What is known of a fetch's text."""

    digest: bytes
    batches: dict[str, str]
    size: int
    is_private: bool = False
    """Its last sound answer had no hint, so nobody should wait for another's."""


class CachedSubgraph:
    def __init__(self, subgraph: Subgraph, store: Store, lookups: Lookups) -> None:
        self._subgraph = subgraph
        self._store = store
        self._lookups = lookups
        self._flights = Flights(store)
        self._texts: LRUCache[str, _Text] = LRUCache(_TEXTS_BYTES, lambda text: text.size)
        # Keeps its keys apart from other subgraphs', and from its own under an earlier supergraph.
        self._salt = token_bytes(16)

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        if not isinstance(caller, Reader):
            return await self._subgraph.fetch(query, variables, caller, mutation=mutation)
        text = self._text_of(query)
        stem = text.digest + variant(caller)
        if text.batches:
            entities = EntityFetch(stem, text.batches, variables, partial(self._find, caller))
            if entities.is_complete:
                return entities.merged({})
            key = stem + msgspec.json.encode(entities.variables)
            return entities.merged(
                await self._miss(key, text, query, entities.variables, caller, entities.values_in)
            )
        key = stem + msgspec.json.encode(variables)
        if found := self._find(caller, key):
            return {"data": msgspec.json.decode(found)}
        return await self._miss(key, text, query, variables, caller, lambda data: {key: packed(data)})

    def subscribe(
        self, query: str, variables: Json, caller: Caller, listening: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Json, None]:
        return self._subgraph.subscribe(query, variables, caller, listening)

    def _text_of(self, query: str) -> _Text:
        text = self._texts.get(query)
        if text is None:
            digest = blake2b(query.encode(), digest_size=16, key=self._salt).digest()
            size = min(_TEXTS_BYTES, _BYTES_PER_TEXT + getsizeof(query))
            text = self._texts[query] = _Text(digest, batches_of(query), size)
        return text

    def _find(self, reader: Reader, key: bytes) -> bytes | None:
        entry = self._store.get(key, reader, reader.not_before)
        if entry is None:
            self._lookups.misses += 1
            return None
        self._lookups.hits += 1
        if not reader.parts or reader.parts[-1] is not entry.validity:
            reader.parts.append(entry.validity)
        found: bytes = entry.values[key]
        work.spend(work.of_json(found))
        return found

    async def _miss(
        self,
        key: bytes,
        text: _Text,
        query: str,
        variables: Json,
        reader: Reader,
        values_in: Callable[[Json], dict[bytes, bytes]],
    ) -> Json:
        async def fetch() -> Outcome:
            began = monotonic()
            answer = await self._subgraph.fetch(query, variables, reader, mutation=False)
            validity = hinted(answer, began)
            if not answer.get("errors"):
                text.is_private = validity is None
            if validity and (values := values_in(answer["data"])):
                self._store.put(values, sum(map(len, values.values())), validity, began)
            return answer, validity

        validity = None
        try:
            answer, validity = await (fetch() if text.is_private else self._flights.share(key, reader, fetch))
            return answer
        finally:
            reader.parts.append(validity)
