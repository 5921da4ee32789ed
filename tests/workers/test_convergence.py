"""Tests that reordering, duplicates and crashes produce the same views as a clean run of the unretracted
events.
"""

import asyncio
import random

from msgspec.structs import replace

from core import clock
from core.clock import DAY, HOUR, MINUTE
from core.connections import Connections
from core.errors import UnavailableError
from core.weather.batches import batches_of
from core.weather.columns import Columns
from core.weather.events import Reading, Retraction, new_retraction
from core.weather.topics import BACKFILL, READINGS, by_location
from stores import locations
from stores.bookkeeping.dead_letters import dead_letters
from stores.readings import chunks, retractions
from tests.support.fixtures import eventually, running
from tests.support.history import at, reading
from tests.workers.views import WORKERS, forecast, query_views, send, tomorrow
from workers import history
from workers.history import retraction_steps

MIDNIGHT = at("2024-06-01T18:30Z")
SEEDS = range(6)


def random_events(seed, location, now, start):
    """Returns random events in arrival order: corrections, a faulty rain counter, overlapping forecasts and
    retractions.
    """
    rng, events, total = random.Random(seed), [], 5.0
    times = range(MIDNIGHT - 2 * HOUR, MIDNIGHT + 2 * HOUR, 10 * MINUTE)
    for number in range(60):
        source, received_at = rng.choice(["mast", "roof"]), now + number
        total = 0.0 if rng.random() < 0.1 else total + rng.choice([0, 0.5, 1.5])
        if number % 20 == 15:
            since = rng.choice(times)
            until = since + rng.choice([20 * MINUTE, 90 * MINUTE, DAY])
            events.append(new_retraction(source, location, since, until, received_at))
        elif number % 8 == 0:
            issued, temperatures = now - rng.randrange(3) * HOUR, rng.sample(range(30), 5)
            events.append(
                forecast(issued, start + rng.randrange(6) * HOUR, temperatures, location, received_at)
            )
        else:
            fields = {"temperature": number, "humidity": number} | rng.choice(
                [{}, {"precipitation_total": total}]
            )
            fields = dict(rng.sample(list(fields.items()), 2))
            events.append(reading(rng.choice(times), source, location, received_at, **fields))
    return events


def retracted_readings(events):
    def is_retracted(candidate, retraction):
        return (
            candidate.source == retraction.source
            and retraction.start <= candidate.time < retraction.end
            and candidate.received_at < retraction.received_at
        )

    retraction_events = [event for event in events if isinstance(event, Retraction)]
    return [
        candidate
        for candidate in events
        if isinstance(candidate, Reading)
        and any(is_retracted(candidate, retraction) for retraction in retraction_events)
    ]


def as_batch(single_reading):
    return batches_of(
        Columns.from_readings([single_reading]), single_reading.source, single_reading.location
    )[0]


def crash_at_random(database, rng):
    """Makes random writes fail just before their commit, or just after it has succeeded."""
    write, crashes = database.write, []

    async def crashing(change, *arguments):
        crash_point = rng.choice(["before", "after", *[None] * 8])

        def maybe_crash(point):
            if crash_point == point:
                crashes.append(point)
                raise UnavailableError(f"crashed {point} the commit")

        def crashing_change(connection):
            result = change(connection, *arguments)
            maybe_crash("before")
            return result

        result = await write(crashing_change)
        maybe_crash("after")
        return result

    database.write = crashing
    return crashes


async def test_any_order_duplication_and_crash_point_leaves_the_same_views(
    connections, settings, monkeypatch
):
    monkeypatch.setattr(retraction_steps, "READINGS_PER_WRITE", 5)
    monkeypatch.setattr(chunks, "READINGS_PER_CHUNK", 4)
    monkeypatch.setattr(history, "SOURCES_PER_WRITE", 2)
    monkeypatch.setattr("core.runtime.tasks.MIN_BACKOFF_SECONDS", 0.01)
    rng, now, start = random.Random(1), clock.now(), tomorrow()
    ids = [f"{kind}{seed}" for seed in SEEDS for kind in ("clean", "rough")]
    sites = [locations.site(id, id, 10, 2 * n, "Asia/Kolkata") for n, id in enumerate(ids)]
    await connections.database.write(locations.add, sites)
    first, second = [], []
    for seed in SEEDS:
        clean, disordered = (random_events(seed, f"{kind}{seed}", now, start) for kind in ("clean", "rough"))
        retracted = retracted_readings(clean)
        surviving = [event for event in clean if event not in retracted and not isinstance(event, Retraction)]
        await send(
            connections, *surviving, *(replace(resent, received_at=now + 99) for resent in retracted[:1])
        )
        first += disordered + rng.sample(disordered, 20)
        second += [replace(resent, received_at=now + 99) for resent in retracted_readings(disordered)[:1]] * 2
    rng.shuffle(first)
    # A reading that is resent after a retraction is sent later than it, but may overtake any message in the
    # log.
    issued = [event for event in first if isinstance(event, Retraction)]
    rounds = [first[:300], rng.sample(first[300:] + second, len(first) - 300 + len(second))]
    tasks = [task for worker in WORKERS for task in worker.tasks(connections)]
    await connections.log.prepare([task.topic for task in tasks])

    async def has_converged():
        assert not any([await connections.log.lag(task.name, task.topic) for task in tasks])
        for seed in SEEDS:
            assert await query_views(connections, f"rough{seed}") == expected[seed], f"seed {seed}"
        return True

    expected = [await query_views(connections, f"clean{seed}") for seed in SEEDS]
    assert second
    assert all(all(views.values()) for views in expected)
    crashes = []
    for events in rounds:
        process = Connections(settings)
        crashes.append(crash_at_random(process.database, rng))
        async with running(process, *WORKERS):
            for offset in range(0, len(events), 12):
                batch = events[offset : offset + 12]
                batch = [as_batch(e) if isinstance(e, Reading) and rng.random() < 0.3 else e for e in batch]
                messages = [by_location(rng.choice([READINGS, BACKFILL]), [e])[0] for e in batch]
                await connections.log.append(messages, 30)
                await asyncio.sleep(0.01)
            if events is rounds[-1]:
                await eventually(has_converged, 120)
            else:
                await eventually(lambda: len(crashes[0]) >= 3, 120)
        await process.close()
        await connections.database.write(retractions.add, issued)
    assert not await connections.database.read(lambda c: c.execute(dead_letters.select()).all())
