"""Caches subgraph fetches, by wrapping each subgraph's client.

A root fetch is cached as a whole. An `_entities` fetch is cached by entity, so that the subgraph is sent only
the representations that are not in the cache. A response is cached only if it has a cache hint, by which the
subgraph says that callers may share it. Callers share it only if the gateway forwards the same HTTP headers
for them (`vary_key`). Decoding a cached result is charged to the request's CPU budget (`work`).
"""

from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from secrets import token_bytes
from sys import getsizeof
from time import monotonic
from typing import Any

import msgspec
from cachetools import LRUCache
from graphql import FieldNode, OperationDefinitionNode, VariableNode, parse

from core import work
from gateway.cache.single_flight import FetchResult, SingleFlight
from gateway.cache.store import CacheStore, encode_compact
from gateway.cache.validity import CachingCaller, validity_from_hint, vary_key
from gateway.subgraphs.protocol import Caller, Json, Subgraph

_QUERY_INFO_CACHE_BYTES = 2**19
# The estimated memory of one cached `_QueryInfo`, without its query text.
_BYTES_PER_QUERY_INFO = 700

_encode = msgspec.json.Encoder().encode


@dataclass(slots=True)
class HitCounts:
    hits: int = 0
    misses: int = 0


@dataclass(slots=True)
class _QueryInfo:
    """What is known about a fetch's query text, kept so that the text is parsed and hashed only once."""

    digest: bytes
    batches: dict[str, str]
    """Maps the alias of each `_entities` field to the variable with its representations. Empty for a root
    fetch.
    """
    size: int
    """The bytes that this entry counts as in the cache of query infos."""
    is_private: bool = False
    """True if the last error-free response had no cache hint.

    Such a response cannot be shared, so concurrent callers skip single-flight and each send their own fetch.
    """


class CachedSubgraph:
    """Wraps a subgraph, and serves the fetches of queries from the store where it can."""

    def __init__(self, subgraph: Subgraph, store: CacheStore, hit_counts: HitCounts) -> None:
        self._subgraph = subgraph
        self._store = store
        self._hit_counts = hit_counts
        self._single_flight = SingleFlight(store)
        self._query_infos: LRUCache[str, _QueryInfo] = LRUCache(
            _QUERY_INFO_CACHE_BYTES, lambda info: info.size
        )
        # The salt separates this subgraph's cache keys from those of other subgraphs, and from its own keys
        # under an earlier supergraph.
        self._salt = token_bytes(16)

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        # Mutations and subscription events have a plain `Caller`, as do queries while the cache is unusable.
        if not isinstance(caller, CachingCaller):
            return await self._subgraph.fetch(query, variables, caller, mutation=mutation)
        info = self._query_info(query)
        key_prefix = info.digest + vary_key(caller)
        if info.batches:
            entities = EntityFetch(key_prefix, info.batches, variables, partial(self._lookup, caller))
            if entities.is_complete:
                return entities.merge_response({})
            key = key_prefix + msgspec.json.encode(entities.variables)
            return entities.merge_response(
                await self._fetch_on_miss(key, info, query, entities.variables, caller, entities.cache_values)
            )
        key = key_prefix + msgspec.json.encode(variables)
        if cached := self._lookup(caller, key):
            return {"data": msgspec.json.decode(cached)}
        return await self._fetch_on_miss(
            key, info, query, variables, caller, lambda data: {key: encode_compact(data)}
        )

    def subscribe(
        self, query: str, variables: Json, caller: Caller, on_subscribed: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Json, None]:
        """Subscribes without caching. `on_subscribed` is called once the subgraph accepts the
        subscription.
        """
        return self._subgraph.subscribe(query, variables, caller, on_subscribed)

    def _query_info(self, query: str) -> _QueryInfo:
        info = self._query_infos.get(query)
        if info is None:
            digest = blake2b(query.encode(), digest_size=16, key=self._salt).digest()
            size = min(_QUERY_INFO_CACHE_BYTES, _BYTES_PER_QUERY_INFO + getsizeof(query))
            info = self._query_infos[query] = _QueryInfo(digest, entity_variables(query), size)
        return info

    def _lookup(self, caller: CachingCaller, key: bytes) -> bytes | None:
        """Returns the cached JSON, unless it was fetched before `caller.not_before`.

        A validity says how long a result may be cached, and which tags evict it. `caller.validities` collects
        those of the results that the query uses, with None for a result that cannot be cached.
        """
        entry = self._store.get(key, caller, caller.not_before)
        if entry is None:
            self._hit_counts.misses += 1
            return None
        self._hit_counts.hits += 1
        if not caller.validities or caller.validities[-1] is not entry.validity:
            caller.validities.append(entry.validity)
        cached: bytes = entry.values[key]
        work.spend(work.json_units(cached))
        return cached

    async def _fetch_on_miss(
        self,
        key: bytes,
        info: _QueryInfo,
        query: str,
        variables: Json,
        caller: CachingCaller,
        cache_values: Callable[[Json], dict[bytes, bytes]],
    ) -> Json:
        """Fetches from the subgraph and, if the response has a cache hint, stores the entries that
        `cache_values` makes from its data.
        """

        async def fetch() -> FetchResult:
            started_at = monotonic()
            response = await self._subgraph.fetch(query, variables, caller, mutation=False)
            validity = validity_from_hint(response, started_at)
            if not response.get("errors"):
                info.is_private = validity is None
            if validity and (values := cache_values(response["data"])):
                self._store.put(values, sum(map(len, values.values())), validity, started_at)
            return response, validity

        validity = None
        try:
            response, validity = await (
                fetch() if info.is_private else self._single_flight.share(key, caller, fetch)
            )
            return response
        finally:
            caller.validities.append(validity)


class EntityFetch:
    """An `_entities` fetch, split into the entities that are cached and those that must be fetched."""

    def __init__(
        self,
        key_prefix: bytes,
        batches: Mapping[str, str],
        variables: Json,
        lookup: Callable[[bytes], bytes | None],
    ) -> None:
        """`batches` maps the alias of each `_entities` field to the variable with its representations.
        `lookup` returns a cached entity by its key.
        """
        self.variables = {name: value for name, value in variables.items() if name not in batches.values()}
        """The variables to send to the subgraph, without the representations of cached entities."""
        key_prefix += _encode(self.variables)
        self._results: dict[str, list[Any]] = {}
        # For each alias, the (position, cache key) of each entity that is not cached.
        self._missing: dict[str, list[tuple[int, bytes]]] = {}
        for alias, variable in batches.items():
            results = self._results[alias] = []
            missing = self._missing[alias] = []
            to_fetch = self.variables[variable] = []
            for position, representation in enumerate(variables[variable]):
                key = b"%b%b%b" % (key_prefix, alias.encode(), _encode(representation))
                cached = lookup(key)
                results.append(cached and msgspec.json.decode(cached))
                if cached is None:
                    missing.append((position, key))
                    to_fetch.append(representation)

    @property
    def is_complete(self) -> bool:
        return not any(self._missing.values())

    def cache_values(self, data: Json) -> dict[bytes, bytes]:
        """Returns the fetched entities by cache key, or nothing if `data` does not match the request."""
        if not all(self._has_all_results(data, alias) for alias in self._missing):
            return {}
        return {
            key: encode_compact(result)
            for alias, missing in self._missing.items()
            for (_, key), result in zip(missing, data[alias], strict=True)
        }

    def merge_response(self, response: Json) -> Json:
        """Adds the cached entities to the response, as if the subgraph had been sent every representation.

        The indexes in error paths are adjusted to match.
        """
        data: Json = dict(self._results)
        for alias, missing in self._missing.items():
            if self._has_all_results(response.get("data"), alias):
                for (position, _), result in zip(missing, response["data"][alias], strict=True):
                    data[alias][position] = result
            elif missing:
                data[alias] = None
        errors = response.get("errors")
        for error in errors if isinstance(errors, list) else ():
            match error:
                case {"path": [str(alias), int(index), *rest]} if (
                    0 <= index < len(self._missing.get(alias, ()))
                ):
                    error["path"] = [alias, self._missing[alias][index][0], *rest]
        return response | {"data": data}

    def _has_all_results(self, data: object, alias: str) -> bool:
        results = data.get(alias) if isinstance(data, dict) else None
        return isinstance(results, list) and len(results) == len(self._missing[alias])


def entity_variables(query: str) -> dict[str, str]:
    """Maps the response key of each `_entities` field to the variable that holds its representations.

    The result is empty if the query is not an entity fetch.
    """
    if "_entities" not in query:
        return {}
    definitions = parse(query, no_location=True).definitions
    operation = next(
        definition for definition in definitions if isinstance(definition, OperationDefinitionNode)
    )
    batches = {}
    for field in operation.selection_set.selections:
        if not (isinstance(field, FieldNode) and field.name.value == "_entities" and field.arguments):
            return {}
        if not isinstance(argument := field.arguments[0].value, VariableNode):
            return {}
        batches[(field.alias or field.name).value] = argument.name.value
    return batches
