import gc
import tracemalloc
from math import inf
from time import monotonic

import pytest

from gateway.cache.store import CacheStore, encode_compact
from gateway.cache.validity import CacheValidity
from gateway.subgraphs.protocol import Caller
from tests.gateway.cache.harness import CachedGateway

CAPACITY = 2**20


def put(store, name, length=10, tags=(), keys=1):
    values = {f"{name}{'+' * n}".encode(): encode_compact(["x" * 9] * (length // 12)) for n in range(keys)}
    store.put(
        values, sum(map(len, values.values())), CacheValidity(tuple(tags), 2**50, monotonic()), monotonic()
    )


def has(store, name):
    return store.get(name.encode(), Caller(), -inf) is not None


@pytest.mark.parametrize(
    ("key_length", "length", "tags", "keys"),
    [(1, 1, 0, 1), (1, 3000, 3, 1), (3000, 1, 1, 1), (1, 1, 40, 1), (1, 30, 1, 40)],
)
def test_many_distinct_entries_take_no_more_memory_than_the_capacity(key_length, length, tags, keys):
    store = CacheStore(CAPACITY)
    tracemalloc.start()
    try:
        for n in range(6000 // max(tags, keys)):
            put(store, f"{n:0{key_length}}", length, [f"tag:{n}:{number}" for number in range(tags)], keys)
        gc.collect()
        allocated = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 0.9 * CAPACITY < store.size <= CAPACITY
    assert 0.4 * CAPACITY < allocated <= CAPACITY


def test_an_entry_in_use_outlasts_a_flood_of_others():
    store = CacheStore(2**16)
    for name in ("hot", "cold"):
        put(store, name)
    for n in range(1000):
        put(store, str(n))
        assert has(store, "hot")
    assert not has(store, "cold")


def test_an_oversized_entry_is_not_stored_and_evicts_nothing():
    store = CacheStore(2**16)
    put(store, "small")
    put(store, "huge", 2**15)
    assert (has(store, "small"), has(store, "huge")) == (True, False)


def test_replacing_an_entry_removes_its_tags_and_its_size():
    store = CacheStore(CAPACITY)
    put(store, "key", tags=["old", "both"], keys=2)
    put(store, "key", tags=["new", "both"])
    store.evict(["old"])
    assert (has(store, "key"), has(store, "key+")) == (True, False)
    store.evict(["both"])
    assert (has(store, "key"), store.size, len(store)) == (False, 0, 0)


async def test_the_cache_stays_within_its_capacity_under_many_distinct_requests():
    harness = CachedGateway(capacity=2**16)
    for n in range(200):
        await harness.execute("query ($id: ID!) { book(id: $id) { title } }", id=f"none-{n}")
    assert 2**15 < harness.store.size <= 2**16
