"""Any order, duplication and crash point leaves what a clean run of the surviving events would."""

import asyncio
import random

from msgspec.structs import replace

from core import clock
from core.clock import DAY, HOUR, MINUTE
from core.connections import Connections
from core.errors import UnavailableError
from core.weather.batches import batches_of
from core.weather.columns import Columns
from core.weather.events import Reading, Retraction, stamp_retraction
from core.weather.topics import BACKFILL, READINGS, by_location
from stores import locations, retractions
from stores.dead_letters import dead_letters
from stores.readings import chunks
from tests.history import at, reading
from tests.sizes import eventually, running
from tests.workers.views import WORKERS, answers, forecast, send, tomorrow
from workers import history
from workers.history import retracting

MIDNIGHT = at("2024-06-01T18:30Z")
SEEDS = range(6)


def story(seed, location, now, start):
    """Corrections, a faulty counter, overlapping forecasts and retractions, in the order of arrival."""
    chance, events, total = random.Random(seed), [], 5.0
    times = range(MIDNIGHT - 2 * HOUR, MIDNIGHT + 2 * HOUR, 10 * MINUTE)
    for number in range(60):
        source, received_at = chance.choice(["mast", "roof"]), now + number
        total = 0.0 if chance.random() < 0.1 else total + chance.choice([0, 0.5, 1.5])
        if number % 20 == 15:
            since = chance.choice(times)
            until = since + chance.choice([20 * MINUTE, 90 * MINUTE, DAY])
            events.append(stamp_retraction(source, location, since, until, received_at))
        elif number % 8 == 0:
            issued, temperatures = now - chance.randrange(3) * HOUR, chance.sample(range(30), 5)
            events.append(
                forecast(issued, start + chance.randrange(6) * HOUR, temperatures, location, received_at)
            )
        else:
            given = {"temperature": number, "humidity": number} | chance.choice(
                [{}, {"precipitation_total": total}]
            )
            given = dict(chance.sample(list(given.items()), 2))
            events.append(reading(chance.choice(times), source, location, received_at, **given))
    return events


def taken_back(events):
    def is_hit(one, by):
        return one.source == by.source and by.start <= one.time < by.end and one.received_at < by.received_at

    hits = [event for event in events if isinstance(event, Retraction)]
    return [one for one in events if isinstance(one, Reading) and any(is_hit(one, by) for by in hits)]


def as_batch(one):
    return batches_of(Columns.of([one]), one.source, one.location)[0]


def crash_at_random(database, chance):
    """A write dies just before its commit, or just after, so that its caller never learns of it."""
    write, crashes = database.write, []

    async def crashing(change, *arguments):
        fate = chance.choice(["before", "after", *[None] * 8])

        def die(moment):
            if fate == moment:
                crashes.append(moment)
                raise UnavailableError(f"crashed {moment} the commit")

        def doomed(connection):
            result = change(connection, *arguments)
            die("before")
            return result

        result = await write(doomed)
        die("after")
        return result

    database.write = crashing
    return crashes


async def test_any_order_duplication_and_crash_point_leaves_the_same_views(
    connections, settings, monkeypatch
):
    monkeypatch.setattr(retracting, "READINGS_AT_ONCE", 5)
    monkeypatch.setattr(chunks, "READINGS", 4)
    monkeypatch.setattr(history, "SOURCES_AT_ONCE", 2)
    monkeypatch.setattr("core.tasks.FIRST_PAUSE", 0.01)
    chance, now, start = random.Random(1), clock.now(), tomorrow()
    ids = [f"{kind}{seed}" for seed in SEEDS for kind in ("clean", "rough")]
    sites = [locations.site(id, id, 10, 2 * n, "Asia/Kolkata") for n, id in enumerate(ids)]
    await connections.database.write(locations.add, sites)
    first, second = [], []
    for seed in SEEDS:
        clean, rough = (story(seed, f"{kind}{seed}", now, start) for kind in ("clean", "rough"))
        gone = taken_back(clean)
        surviving = [event for event in clean if event not in gone and not isinstance(event, Retraction)]
        await send(connections, *surviving, *(replace(one, received_at=now + 99) for one in gone[:1]))
        first += rough + chance.sample(rough, 20)
        second += [replace(one, received_at=now + 99) for one in taken_back(rough)[:1]] * 2
    chance.shuffle(first)
    # What is sent again after a retraction comes after it, but may overtake anything in the log.
    issued = [event for event in first if isinstance(event, Retraction)]
    rounds = [first[:300], chance.sample(first[300:] + second, len(first) - 300 + len(second))]
    parts = [part for worker in WORKERS for part in worker.parts(connections)]
    await connections.log.prepare([part.topic for part in parts])

    async def settled():
        assert not any([await connections.log.lag(part.name, part.topic) for part in parts])
        for seed in SEEDS:
            assert await answers(connections, f"rough{seed}") == expected[seed], f"seed {seed}"
        return True

    expected = [await answers(connections, f"clean{seed}") for seed in SEEDS]
    assert second
    assert all(all(shown.values()) for shown in expected)
    crashes = []
    for events in rounds:
        process = Connections(settings)
        crashes.append(crash_at_random(process.database, chance))
        async with running(process, *WORKERS):
            for at_event in range(0, len(events), 12):
                batch = events[at_event : at_event + 12]
                batch = [
                    as_batch(e) if isinstance(e, Reading) and chance.random() < 0.3 else e for e in batch
                ]
                messages = [by_location(chance.choice([READINGS, BACKFILL]), [e])[0] for e in batch]
                await connections.log.append(messages, 30)
                await asyncio.sleep(0.01)
            if events is rounds[-1]:
                await eventually(settled, 120)
            else:
                await eventually(lambda: len(crashes[0]) >= 3, 120)
        await process.close()
        await connections.database.write(retractions.add, issued)
    assert not await connections.database.read(lambda c: c.execute(dead_letters.select()).all())
