"""The in-memory store behind the gateway's cache, limited to a number of bytes.

A tag names a piece of data that an entry depends on, and is evicted when that data changes. An entry is
removed when one of its tags is evicted, when it expires, or when space is needed. The store serves entries
only while it is trusted, which means that `invalidation.py` has recently confirmed that no change was missed.
"""

import asyncio
from array import array
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from math import inf
from sys import getsizeof
from time import monotonic
from typing import Any

import msgspec

from core import clock
from gateway.cache.validity import CacheValidity
from gateway.subgraphs.protocol import Caller

# CPython's memory overhead on top of the stored bytes, in the worst case of sparsely filled hash tables.
_BYTES_PER_ENTRY = 560
_BYTES_PER_KEY = 220
_BYTES_PER_TAG = 330
# An entry larger than this fraction of the capacity is not stored, so it cannot push out many others.
_MAX_ENTRY_FRACTION = 1 / 16
_EVICTION_SLOTS = 2**16


class Entry(msgspec.Struct, eq=False, gc=False):
    values: dict[bytes, Any]
    """The values by cache key. The entities of one fetch are looked up separately but removed together."""
    validity: CacheValidity
    size: int
    is_referenced: bool = False
    """Whether the entry has had a hit since `_make_room` last considered removing it."""


class CacheStore:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.size = 0
        self.trusted_until = inf
        """A time on the monotonic clock, which the consumer of the `changes` topic keeps extending."""
        self._trust_renewed = asyncio.Event()
        self._by_key: dict[bytes, Entry] = {}
        self._by_tag: dict[str, set[Entry]] = {}
        self._oldest_first: OrderedDict[Entry, None] = OrderedDict()
        self._cleared_at = -inf
        # The time of each tag's last eviction, indexed by the tag's hash so that the table never grows. A
        # collision is harmless: it only prevents a result from being stored.
        self._evicted_at = array("d", [-inf]) * _EVICTION_SLOTS

    def __len__(self) -> int:
        return len(self._oldest_first)

    @property
    def is_trusted(self) -> bool:
        return monotonic() < self.trusted_until

    @property
    def is_open(self) -> bool:
        """Whether the store accepts new entries, which it may do even while it is not trusted.

        If this process consumes the `changes` topic, the store is closed at startup and whenever the consumer
        stops. It opens when the consumer has caught up.
        """
        return self.trusted_until > -inf

    def trust(self, until: float) -> None:
        self.trusted_until = until
        if self.is_trusted:
            self._trust_renewed.set()
            self._trust_renewed = asyncio.Event()

    def close(self) -> None:
        self.trusted_until = -inf
        self.clear()

    async def wait_for_trust(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._trust_renewed.wait(), seconds)

    def get(self, key: bytes, caller: Caller, not_before: float) -> Entry | None:
        """Returns the entry, unless it has expired or was fetched before the monotonic time `not_before`.

        Nothing is returned while the store is not trusted. A caller never gets an entry tagged with their own
        id, because they may have just changed that data.
        """
        entry = self._by_key.get(key)
        if entry is None or monotonic() >= self.trusted_until:
            return None
        if clock.now() >= entry.validity.expires_at:
            self._remove(entry)
            return None
        if not entry.validity.is_usable_by(caller, not_before):
            return None
        entry.is_referenced = True
        return entry

    def is_still_valid(self, validity: CacheValidity, since: float) -> bool:
        """Whether a result that was correct at the monotonic time `since` is known to be correct now."""
        return self.is_trusted and self._is_unchanged(validity, since)

    def put(self, values: dict[bytes, Any], value_bytes: int, validity: CacheValidity, since: float) -> None:
        """Stores values whose fetch began at the monotonic time `since`.

        Nothing is stored if one of their tags has been evicted since then, because they may be stale.
        """
        size = _BYTES_PER_ENTRY + value_bytes + sum(_BYTES_PER_KEY + len(key) for key in values)
        size += sum(_BYTES_PER_TAG + getsizeof(tag) for tag in validity.tags)
        if size > self.capacity * _MAX_ENTRY_FRACTION or not (
            self.is_open and self._is_unchanged(validity, since)
        ):
            return
        for key in values:
            if replaced := self._by_key.get(key):
                self._remove(replaced)
        self._make_room(size)
        entry = Entry(values, validity, size)
        self.size += size
        self._oldest_first[entry] = None
        for key in values:
            self._by_key[key] = entry
        for tag in validity.tags:
            self._by_tag.setdefault(tag, set()).add(entry)

    def evict(self, tags: Iterable[str]) -> None:
        now = monotonic()
        for tag in tags:
            self._evicted_at[hash(tag) % _EVICTION_SLOTS] = now
            for entry in list(self._by_tag.get(tag, ())):
                self._remove(entry)

    def clear(self) -> None:
        self._cleared_at = monotonic()
        self.size = 0
        self._by_key.clear()
        self._by_tag.clear()
        self._oldest_first.clear()

    def _is_unchanged(self, validity: CacheValidity, since: float) -> bool:
        return (
            self._cleared_at < since
            and clock.now() < validity.expires_at
            and all(self._evicted_at[hash(tag) % _EVICTION_SLOTS] < since for tag in validity.tags)
        )

    def _make_room(self, size: int) -> None:
        """Removes entries by the second-chance algorithm. Unlike true LRU, it reorders nothing on a hit."""
        while self.size + size > self.capacity:
            oldest = next(iter(self._oldest_first))
            if oldest.is_referenced:
                oldest.is_referenced = False
                self._oldest_first.move_to_end(oldest)
            else:
                self._remove(oldest)

    def _remove(self, entry: Entry) -> None:
        self.size -= entry.size
        del self._oldest_first[entry]
        for key in entry.values:
            del self._by_key[key]
        for tag in entry.validity.tags:
            tagged = self._by_tag[tag]
            tagged.remove(entry)
            if not tagged:
                del self._by_tag[tag]


def encode_compact(value: object) -> bytes:
    """Encodes a value as JSON. The result is copied, because msgspec over-allocates it by up to 50%."""
    return bytes(memoryview(msgspec.json.encode(value)))
