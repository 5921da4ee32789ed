"""Decides how long a cached result stays valid, and which callers may be served it.

A subgraph marks a response as independent of the caller's identity by adding a cache hint in
`extensions.cache`. The hint has an expiry time and tags, which name the data that the response depends on. A
write evicts results by tag.
"""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from core import clock
from core.clock import HOUR, Millis
from gateway.subgraphs.protocol import Caller, Json

# In milliseconds. This cap limits how long a result stays stale if the eviction for a change is never
# published.
MAX_TTL = HOUR
MAX_TAGS = 10_000


class CacheValidity(msgspec.Struct, frozen=True, gc=False):
    tags: tuple[str, ...]
    expires_at: Millis
    as_of: float
    """The monotonic time at which the result's oldest fetch began."""

    def is_usable_by(self, caller: Caller, not_before: float) -> bool:
        """Whether the result was fetched after the monotonic time `not_before`, and is not the caller's own
        data.

        A caller is never served a result that is tagged with their own id. They can change that data, and may
        have just done so through another gateway process.
        """
        identity = caller.identity
        return self.as_of > not_before and (identity is None or identity.id not in self.tags)


class CachingCaller(Caller, frozen=True, kw_only=True):
    """The caller of one query whose fetches may use the cache.

    Mutations and subscription events are fetched with a plain `Caller`, which bypasses the cache.
    """

    not_before: float
    """Results that were fetched before this monotonic time are too old for this caller."""
    validities: list[CacheValidity | None]
    """The validity of each fetch result that the query has used, or None for one that is not cacheable."""


class _Hint(msgspec.Struct, rename="camel"):
    expires_at: Millis
    tags: Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_TAGS)] = ()


def validity_from_hint(response: Json, as_of: float) -> CacheValidity | None:
    """Reads the response's cache hint. Returns None if it has no valid hint, or has errors."""
    extensions = response.get("extensions")
    if type(extensions) is not dict or response.get("errors") or type(response.get("data")) is not dict:
        return None
    try:
        hint = msgspec.convert(extensions.get("cache"), _Hint)
    except msgspec.ValidationError:
        return None
    return CacheValidity(tuple(set(hint.tags)), min(hint.expires_at, clock.now() + MAX_TTL), as_of)


def combine_validities(validities: Sequence[CacheValidity | None], as_of: float) -> CacheValidity | None:
    """Returns the validity of a response built from several results, or None if any is not cacheable."""
    tags: set[str] = set()
    expires_at = clock.now() + MAX_TTL
    for validity in validities:
        if validity is None:
            return None
        tags.update(validity.tags)
        expires_at, as_of = min(expires_at, validity.expires_at), min(as_of, validity.as_of)
    return CacheValidity(tuple(tags), expires_at, as_of)


def vary_key(caller: Caller) -> bytes:
    """Returns the part of a cache key that separates callers whose forwarded headers differ."""
    return msgspec.json.encode(caller.headers) + b"\n" if caller.headers else b"\n"
