"""`GatewayCache`, through which the gateway caches whole HTTP responses and the results of subgraph fetches.

Only results that are the same for every caller are cached. Each write publishes tags, which name the changed
data, to the `changes` topic. The entries with those tags are then evicted.
"""

from collections import OrderedDict
from collections.abc import Mapping
from math import inf
from sys import getsizeof
from time import monotonic

import msgspec

from core.clock import SECOND
from gateway.admission import RequestContext
from gateway.cache.fetches import CachedSubgraph, HitCounts
from gateway.cache.store import CacheStore
from gateway.cache.validity import MAX_TTL, CacheValidity, CachingCaller
from gateway.observability.metrics import MetricSeries
from gateway.observability.traffic import TrafficKey
from gateway.subgraphs.protocol import Subgraph

# For this long after a mutation, its caller is not served entries from before the mutation. This is well
# above the time that the mutation's changes take to reach the cache as evictions.
READ_YOUR_WRITES_SECONDS = 10.0
# How long a query waits for the store to be trusted (known to be up to date) again. An untrusted store serves
# nothing, so every query is a cache miss. Without this wait, those misses could keep the event loop too busy
# to consume the `changes` topic, and the store would stay untrusted.
TRUST_WAIT_SECONDS = 0.2
# The most callers whose last mutation time is remembered.
MAX_TRACKED_WRITERS = 50_000

# The estimated memory overhead of a cached response, apart from its body.
_BYTES_PER_RESPONSE = 300


class EncodedResponse(msgspec.Struct, frozen=True, gc=False):
    """A GraphQL response, encoded as JSON and ready to send over HTTP."""

    body: bytes
    etag: bytes | None = None
    """Set only on the response to a GET request, and only if the response has no errors."""
    is_persisted: bool = False
    """Whether the request named a persisted document by its id or hash."""


class CachedResponse(msgspec.Struct, frozen=True, gc=False):
    """A cached response, with the latency histogram and the traffic counter to update on each cache hit."""

    response: EncodedResponse
    series: MetricSeries
    """The latency histogram of the response's operation."""
    traffic_key: TrafficKey
    """What the request is counted under: its operation name, and the ids that it looked up."""

    @property
    def size(self) -> int:
        return _BYTES_PER_RESPONSE + len(self.response.body) + sum(map(getsizeof, self.traffic_key))


class GatewayCache:
    """Caches responses and subgraph fetches in one store, with read-your-writes consistency."""

    def __init__(self, capacity: int, *, receives_changes: bool) -> None:
        """`capacity` is in bytes. `receives_changes` says whether this process consumes the `changes` topic.

        If it does, the cache stays closed (unused) until the consumer has started. If it does not, changes
        evict nothing. A caller who makes a mutation is then served no older entry for `MAX_TTL`, by which
        time all the older entries have expired.
        """
        self.store = CacheStore(capacity)
        if receives_changes:
            self.store.close()
        self.responses = HitCounts()
        self.fetches = HitCounts()
        self._last_mutation_at: OrderedDict[str, float] = OrderedDict()
        self._read_your_writes_seconds = READ_YOUR_WRITES_SECONDS if receives_changes else MAX_TTL / SECOND

    def wrap(self, subgraphs: Mapping[str, Subgraph]) -> dict[str, Subgraph]:
        """Wraps the subgraphs of a newly loaded supergraph so that their fetches are cached.

        The store is cleared, because results from the previous supergraph must not be served.
        """
        self.store.clear()
        return {
            name: CachedSubgraph(subgraph, self.store, self.fetches) for name, subgraph in subgraphs.items()
        }

    def cached_response(self, context: RequestContext, key: bytes) -> CachedResponse | None:
        entry = self.store.get(key, context.caller, self.not_before(context))
        if entry is None:
            self.responses.misses += 1
            return None
        self.responses.hits += 1
        cached: CachedResponse = entry.values[key]
        return cached

    def store_response(
        self, key: bytes, cached: CachedResponse, validity: CacheValidity, since: float
    ) -> None:
        """Caches the response, unless one of its tags was evicted after `since`, the monotonic time when its
        fetches began.
        """
        # Copying the body frees the spare capacity that the JSON encoder allocated.
        response = msgspec.structs.replace(cached.response, body=bytes(memoryview(cached.response.body)))
        self.store.put(
            {key: CachedResponse(response, cached.series, cached.traffic_key)}, cached.size, validity, since
        )

    async def caching_caller(self, context: RequestContext) -> CachingCaller | None:
        """Returns a caller whose fetches go through the cache, or None while the store is closed."""
        if not self.store.is_open:
            return None
        if not self.store.is_trusted:
            await self.store.wait_for_trust(TRUST_WAIT_SECONDS)
        caller = context.caller
        return CachingCaller(
            caller.headers,
            caller.identity,
            caller.address,
            not_before=self.not_before(context),
            validities=[],
        )

    def not_before(self, context: RequestContext) -> float:
        """Returns the monotonic time before which cached results are too old for this caller.

        A caller must see their own mutation at once, so they are served nothing that was fetched before it.
        """
        identity = context.caller.identity
        # Operators (administrators) are never served cached results. They can change public data, and may
        # have just done so through another gateway process.
        if identity and identity.scopes and identity.is_operator:
            return inf
        mutated_at = self._last_mutation_at.get(identity.id if identity else context.address)
        return (
            mutated_at
            if mutated_at and mutated_at + self._read_your_writes_seconds > context.started_at
            else -inf
        )

    def record_mutation(self, context: RequestContext) -> None:
        now, writers = monotonic(), self._last_mutation_at
        writers[context.caller_id] = now
        writers.move_to_end(context.caller_id)
        while (
            len(writers) > MAX_TRACKED_WRITERS
            or next(iter(writers.values())) + self._read_your_writes_seconds < now
        ):
            writers.popitem(last=False)
