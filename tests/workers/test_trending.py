"""Tests the `trending` worker's counts of operations, locations and tags, and their rankings."""

import asyncio
import random
from collections import Counter

import msgspec
import pytest
from sqlalchemy import func, select

from core import clock
from core.clock import DAY, HOUR, MINUTE
from core.connections import Connections
from core.events.traffic import REQUESTS, CapturedRequest, Totals, TrendKind, tag_messages
from stores import locations, trending
from stores.bookkeeping.dead_letters import dead_letters
from stores.trending import DAYS, HOURS, MINUTES, Rankings, Trend, counted_events
from tests.support.fixtures import embedded_only, eventually, running
from workers import trending as worker

NAMES = ["a", "B", "b", "Z", "é", "e", "_", "雹", "\uff5e", "\U0001f32a", "a b", "ab"]
LOCATIONS = ["EGLL", "bay", "Bay2"]
WINDOWS = [(MINUTES, 1), (MINUTES, 59), (HOURS, 1), (HOURS, 23), (DAYS, 1), (DAYS, 7), (DAYS, 30)]
NOON = 20_000 * DAY + 12 * HOUR


@pytest.fixture
def now(monkeypatch):
    """Freezes the worker's clock. The event log and the runner still use the real time."""
    monkeypatch.setattr(worker, "clock", type("Stopped", (), {"now": lambda: NOON + 754_321}))
    return worker.clock.now()


async def add_locations(connections):
    site = locations.site("site", "Site", 10, 10, "UTC")
    await connections.database.write(
        locations.add, [msgspec.structs.replace(site, id=id) for id in LOCATIONS]
    )


def random_event(rng, number, now):
    time = now - rng.randrange(rng.choice([3 * MINUTE, 2 * HOUR, 2 * DAY, 33 * DAY]))
    if rng.random() < 0.3:
        time -= time % rng.choice([MINUTE, HOUR, DAY]) + rng.randrange(2)
    if rng.random() < 0.4:
        return CapturedRequest(str(number // 2), time, rng.choice(NAMES))
    kind = rng.choice(list(TrendKind))
    names = rng.sample([*LOCATIONS, "egll", "nowhere"] if kind is TrendKind.LOCATION else NAMES, 3)
    return Totals(str(number // 2), time, kind, {name: rng.randint(1, 3) for name in names})


def brute_force(events, kind, span, length, now):
    counts = Counter()
    for event in events:
        if event.time // span >= now // span - length and getattr(event, "kind", TrendKind.OPERATION) is kind:
            for name, count in (event.counts if isinstance(event, Totals) else {event.operation: 1}).items():
                counts[{"egll": "EGLL"}.get(name, name)] += count
    del counts["nowhere"]
    return [Trend(*pair) for pair in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))]


async def rows_in(connections, table):
    return await connections.database.read(lambda c: c.scalar(select(func.count()).select_from(table)))


async def is_caught_up(connections):
    return await connections.log.lag(worker.NAME, REQUESTS) == 0


async def test_top_k_equals_a_brute_force_count_with_duplicates_late_events_and_restarts(connections, now):
    rng, settings = random.Random(8), connections.settings
    generated = (random_event(rng, number, now) for number in range(900))
    # A request and a gateway's totals may share an id.
    events = list({(type(event), event.id): event for event in generated}.values())
    await add_locations(connections)

    for start in range(0, len(events), 400):
        sent = events[start : start + 400] + rng.choices(events[: start + 400], k=200)
        rng.shuffle(sent)
        first, second = Connections(settings), Connections(settings)
        async with running(first, worker.tasks(first)[0]), running(second, worker.tasks(second)[0]):
            for offset in range(0, len(sent), 40):
                messages = REQUESTS.messages(str(rng.randrange(9)), sent[offset : offset + 40])
                await connections.log.append(messages * rng.randint(1, 2), 30)
            if start + 400 >= len(events):
                await eventually(lambda: is_caught_up(connections), 90)
            else:
                await eventually(lambda: rows_in(connections, counted_events), 90)
        await first.close()
        await second.close()

    async def rankings_are_right():
        rankings = Rankings(connections)
        for kind in TrendKind:
            for grain, length in WINDOWS:
                expected = brute_force(events, kind, grain.bucket_size, length, now)
                assert expected
                assert await rankings.get(kind, grain, length, now) == expected

    await rankings_are_right()
    await worker.trim(connections.database, now)
    if redis := connections.redis:
        async for key in redis.scan_iter(f"{settings.namespace}:*"):
            await redis.delete(key)
    await rankings_are_right()
    assert await rows_in(connections, dead_letters) == 0


async def add(connections, events, now=NOON, cap=100):
    await connections.database.write(trending.add, events, now, cap)


async def today(connections, kind, now=NOON):
    trends = await connections.database.read(trending.top, kind, DAYS, DAYS.bucket_of(now), now, 100)
    return {trend.name: trend.count for trend in trends}


async def test_writers_of_the_same_rows_in_any_order_lose_nothing(connections):
    batches = [
        [
            Totals(f"{number}{name}", NOON, TrendKind.TAG, {name: 1})
            for name in NAMES[:: 1 if number % 2 else -1]
        ]
        for number in range(8)
    ]
    await asyncio.gather(*(add(connections, batch) for batch in batches * 2))
    assert await today(connections, TrendKind.TAG) == dict.fromkeys(NAMES, 8)


@embedded_only
async def test_a_flood_of_new_names_displaces_no_other_kind_and_no_established_name(connections):
    await add_locations(connections)
    await add(connections, [CapturedRequest("yesterday", NOON - DAY, "Steady")], cap=2)
    await add(connections, [CapturedRequest(str(n), NOON, f"Made{n}") for n in range(50)], cap=2)
    later = [CapturedRequest(name, NOON, name) for name in ("Made0", "Made7", "Steady")]
    later += [
        Totals(kind, NOON, kind, dict.fromkeys(LOCATIONS, 1)) for kind in (TrendKind.TAG, TrendKind.LOCATION)
    ]
    await add(connections, later, cap=2)

    assert await today(connections, TrendKind.OPERATION) == {"Made0": 2, "Made1": 1, "Steady": 1}
    assert await today(connections, TrendKind.TAG) == {"EGLL": 1, "bay": 1}
    assert await today(connections, TrendKind.LOCATION) == dict.fromkeys(LOCATIONS, 1)


async def test_counts_are_kept_for_61_minutes_25_hours_and_31_days(connections):
    midnight = NOON - 12 * HOUR
    await add(connections, [CapturedRequest("1", midnight, "Checkout")], midnight)
    for grain, keep in ((MINUTES, 61 * MINUTE), (HOURS, 25 * HOUR), (DAYS, 31 * DAY)):
        for now, remaining in ((midnight + keep, 1), (midnight + keep + 1, 0)):
            await worker.trim(connections.database, now)
            assert await rows_in(connections, grain.table) == remaining
    assert await rows_in(connections, counted_events) == 0


@embedded_only
async def test_a_request_id_is_remembered_for_30_days_from_its_capture(connections):
    await add(connections, [CapturedRequest("1", NOON - 29 * DAY, "Checkout")])
    later = NOON + 30 * DAY
    await worker.trim(connections.database, later)
    await add(connections, [CapturedRequest(id, later, f"Op{id}") for id in "12"], later)
    assert await today(connections, TrendKind.OPERATION, later) == {"Op2": 1}


@embedded_only
async def test_a_tag_counts_once_for_each_post(connections):
    for post, tags in (("1", ["hail"]), ("1", ["hail", "雹"]), ("2", ["hail"])):
        await add(connections, REQUESTS.decoder.decode(tag_messages(post, tags, NOON)[0].value))
    assert await today(connections, TrendKind.TAG) == {"hail": 2, "雹": 1}


async def test_a_ranking_is_cached_briefly_and_in_redis_if_there_is_one(connections, monkeypatch):
    async def count(rankings):
        return (await rankings.get(TrendKind.OPERATION, HOURS, length, NOON))[0].count

    for length, cached_for in ((1, HOUR), (2, clock.SECOND // 10)):
        monkeypatch.setattr("stores.trending.CACHED_FOR", cached_for)
        rankings = Rankings(connections)
        await add(connections, [CapturedRequest("first", NOON, "Checkout")])
        before = await count(rankings)
        await add(connections, [CapturedRequest(str(length), NOON, "Checkout")])
        if cached_for == HOUR:
            assert await count(Rankings(connections) if connections.redis else rankings) == before

    async def renewed():
        return await count(rankings) == before + 1

    await eventually(renewed)
    if redis := connections.redis:
        async for key in redis.scan_iter(f"{connections.settings.namespace}:*"):
            await redis.delete(key)


@embedded_only
async def test_points_are_never_counted_because_one_may_be_somebodys_home(connections):
    await add_locations(connections)
    counts = Counter({(TrendKind.LOCATION, NOON, id): 1 for id in ("geo:1.00,2.00", "GEO:1,2", "bay")})
    assert list(await connections.database.read(trending.by_canonical_ids, counts)) == [
        (TrendKind.LOCATION, NOON, "bay")
    ]
