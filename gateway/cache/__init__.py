"""The cache of whole HTTP responses, and the entry point to the gateway's cache."""

from collections import OrderedDict
from collections.abc import Mapping
from math import inf
from time import monotonic

import msgspec

from core.clock import SECOND
from gateway.admission import Visit
from gateway.cache.fetches import CachedSubgraph, Lookups
from gateway.cache.store import Store
from gateway.cache.validity import LONGEST_LIFE, Reader, Validity
from gateway.replies import KeptReply
from gateway.subgraph import Subgraph

# For this long after a mutation, its caller is not served entries from before it. This is well above the time
# that the mutation's changes take to reach the cache as evictions.
READ_YOUR_WRITES_SECONDS = 10.0
# How long a query waits for the store to be trusted again, which means known to be up to date. Trust also
# expires when cache misses keep the event loop too busy to consume changes. Without this wait, further misses
# would keep the loop busy.
LAPSE_WAIT_SECONDS = 0.2
MAX_TRACKED_WRITERS = 50_000


class Cache:
    """Caches whole responses and single subgraph fetches in one store, and gives callers read-your-writes
    consistency.
    """

    def __init__(self, capacity: int, *, hears_changes: bool) -> None:
        """A cache that receives changes starts closed, and opens once the `changes` topic is
        being consumed.
        """
        self.store = Store(capacity)
        if hears_changes:
            self.store.close()
        self.replies = Lookups()
        self.fetches = Lookups()
        self._last_mutation_at: OrderedDict[str, float] = OrderedDict()
        self._read_your_writes_seconds = READ_YOUR_WRITES_SECONDS if hears_changes else LONGEST_LIFE / SECOND

    def around(self, subgraphs: Mapping[str, Subgraph]) -> dict[str, Subgraph]:
        """Wraps the subgraphs of a newly loaded supergraph so that their fetches are cached.

        The store is cleared, because results from the previous supergraph must not be served.
        """
        self.store.clear()
        return {
            name: CachedSubgraph(subgraph, self.store, self.fetches) for name, subgraph in subgraphs.items()
        }

    def recall(self, context: Visit, key: bytes) -> KeptReply | None:
        entry = self.store.get(key, context.caller, self.not_before(context))
        if entry is None:
            self.replies.misses += 1
            return None
        self.replies.hits += 1
        cached: KeptReply = entry.values[key]
        return cached

    def keep(self, key: bytes, cached: KeptReply, validity: Validity, since: float) -> None:
        # Copying the body frees the spare capacity that the JSON encoder allocated.
        reply = msgspec.structs.replace(cached.reply, body=bytes(memoryview(cached.reply.body)))
        self.store.put({key: KeptReply(reply, cached.series, cached.mark)}, cached.size, validity, since)

    async def reader(self, context: Visit) -> Reader | None:
        """Returns a caller whose fetches go through the cache, or None while the store is closed."""
        if not self.store.is_open:
            return None
        if not self.store.is_trusted:
            await self.store.wait_for_trust(LAPSE_WAIT_SECONDS)
        caller = context.caller
        return Reader(caller.headers, caller.identity, not_before=self.not_before(context), parts=[])

    def not_before(self, context: Visit) -> float:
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
            mutated_at if mutated_at and mutated_at + self._read_your_writes_seconds > context.began else -inf
        )

    def note_mutation(self, context: Visit) -> None:
        now, writers = monotonic(), self._last_mutation_at
        writers[context.who] = now
        writers.move_to_end(context.who)
        while (
            len(writers) > MAX_TRACKED_WRITERS
            or next(iter(writers.values())) + self._read_your_writes_seconds < now
        ):
            writers.popitem(last=False)
