import asyncio
import secrets
from contextlib import AsyncExitStack

import pytest

from core.rates.counters import CounterSync, RedisCounterStore
from core.rates.limiter import Limiter, RateLimitedError
from core.rates.rate import Rate
from core.runtime.tasks import stop
from tests.support.fixtures import eventually


class RoundTripCountingStore(RedisCounterStore):
    round_trips = 0

    async def add(self, counts):
        self.round_trips += 1
        return await super().add(counts)


@pytest.fixture
async def start_process():
    """Returns a function that simulates one more process, and returns its limiter, its sync and its store."""
    namespace = f"t{secrets.token_hex(6)}"
    async with AsyncExitStack() as resources:

        def start(url, limit, timeout=60):
            store = RoundTripCountingStore(url, namespace, timeout)
            resources.push_async_callback(store.close)
            sync = CounterSync(store)
            resources.push_async_callback(stop, asyncio.create_task(sync.run()))
            return Limiter("user", Rate(limit, 3600), sync), sync, store

        yield start


async def admitted(limiters, requests, caller="ann"):
    """Sends the requests concurrently, round-robin over the limiters, and returns how many were admitted."""
    calls = (limiters[number % len(limiters)].count(caller) for number in range(requests))
    results = await asyncio.gather(*calls, return_exceptions=True)
    assert all(isinstance(result, tuple | RateLimitedError) for result in results), results
    return sum(isinstance(result, tuple) for result in results)


@pytest.mark.parametrize("limit", [10, 50, 600])
async def test_two_processes_enforce_one_limit_under_a_burst(start_process, redis_url, limit):
    limiters = [start_process(redis_url, limit)[0] for _ in range(2)]

    assert limit <= await admitted(limiters, 4 * limit) <= 1.1 * limit


async def test_a_limit_used_up_in_one_process_is_used_up_in_the_other(start_process, redis_url):
    first, second = (start_process(redis_url, 200)[0] for _ in range(2))

    assert await admitted([first], 400) == 200
    assert await admitted([second], 400) <= 20


async def test_requests_do_not_each_cost_a_round_trip(start_process, redis_url):
    limiter, _, store = start_process(redis_url, 6000)

    for number in range(6000):
        await limiter.count("ann")
        await limiter.count(f"passer-by {number}")

    assert 0 < store.round_trips < 120


async def test_a_quiet_callers_count_reaches_the_other_process_too(start_process, redis_url):
    first, second = (start_process(redis_url, 10**9)[0] for _ in range(2))
    await admitted([first], 5)
    sent = 0

    async def sees_the_five_requests():
        nonlocal sent
        sent += 1
        return b"r=%d;" % (10**9 - 5 - sent) in dict(await second.count("ann"))[b"ratelimit"]

    await eventually(sees_the_five_requests)


async def test_each_process_limits_by_itself_while_redis_is_frozen_or_down(start_process, own_servers):
    own_servers.start("redis")
    url = own_servers.address("redis")
    limiter, sync, _ = start_process(url, 100, timeout=0.2)

    own_servers.freeze("redis")
    assert await admitted([limiter], 300, "while frozen") == 100
    assert not sync.is_working
    own_servers.kill("redis")
    assert await admitted([limiter], 300, "while down") == 100

    own_servers.start("redis")

    async def syncs_again():
        await limiter.count(secrets.token_hex())
        return sync.is_working

    await eventually(syncs_again)
