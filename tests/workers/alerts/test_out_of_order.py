"""Compares the alerts worker with a reference model, under reordering, duplicates and random restarts."""

import asyncio
import random
from collections import Counter
from contextlib import aclosing

from msgspec.structs import replace

from core.clock import HOUR, MINUTE
from core.weather.topics import READINGS, WEATHER, by_location
from tests.support.fixtures import running
from tests.workers.alerts.helpers import START, consumers, feed, reading, recorded

SEEDS = range(12)
STEPS, EVERY = 80, 10


def arrivals(seed):
    """Returns readings that keep crossing the thresholds. A third are delayed, some by over two hours."""
    rng, pressure, sent = random.Random(seed), 1013, []
    for step in range(STEPS):
        pressure = min(1017, max(1009, pressure + rng.choice([-2, -1, 0, 1, 2])))
        wind = rng.choice([5] * 8 + [27, 35, 40])
        delay = rng.choice([0] * 6 + [15, 35, 135])
        received = START + (step * EVERY + delay) * MINUTE + step
        sent.append(reading(step * EVERY, "reef", received, f"bay{seed}", pressure=pressure, wind_speed=wind))
    return sorted(sent, key=lambda event: event.received_at)


def newest_on_arrival(sent):
    return [event for at, event in enumerate(sent) if all(before.time < event.time for before in sent[:at])]


def gales(sent):
    """Returns the time at which each HIGH_WIND alert should start."""
    starts, blowing, calm_since = [], False, None
    for event in newest_on_arrival(sent):
        wind = event.values.wind_speed
        calm_since = (calm_since or event.time) if wind < 25 else None
        if not blowing and wind > 30 and event.received_at - event.time <= 2 * HOUR:
            starts.append(event.time)
            blowing = True
        elif calm_since and event.time - calm_since >= 30 * MINUTE:
            blowing = False
    return starts


def falls(sent):
    """Returns the times at which a PRESSURE_DROP alert may start."""
    return {
        event.time
        for event in newest_on_arrival(sent)
        for before in sent[: sent.index(event)]
        if event.time - before.time <= 3 * HOUR and before.values.pressure - event.values.pressure >= 3
    }


async def _deliver_again(connections, rng):
    async with aclosing(connections.log.consume("echo", WEATHER)) as batches, asyncio.timeout(60):
        events = [event for record in await anext(batches) for event in WEATHER.decoder.decode(record.value)]
    await feed(connections)
    await connections.log.append(by_location(WEATHER, rng.sample(events, len(events))))


async def test_no_alert_comes_from_superseded_data_and_none_is_raised_twice(connections):
    rng, sent_by_location = random.Random(7), {f"bay{seed}": arrivals(seed) for seed in SEEDS}
    # Kafka takes seconds to let a restarted consumer rejoin, so there are fewer restarts with it.
    steps_per_run = STEPS // (2 if connections.settings.kafka else 8)
    for start in range(0, STEPS, steps_per_run):
        messages = []
        for sent in sent_by_location.values():
            for at in range(start, start + steps_per_run):
                retry = replace(rng.choice(sent[: at + 1]), received_at=sent[at].received_at)
                messages += by_location(READINGS, [sent[at], retry])
        async with running(connections, *consumers(connections)):
            await connections.log.append(messages)
            await asyncio.sleep(rng.random() / 10)
    async with running(connections, *consumers(connections)):
        await _deliver_again(connections, rng)
        await feed(connections)

    events = await recorded(connections)
    raised = [event.alert for event in events if event.change == "RAISED"]
    assert min(Counter(alert.kind for alert in raised).values()) > len(SEEDS)
    assert len({alert.id for alert in raised}) == len(raised)
    for location, sent in sent_by_location.items():
        at_location = [alert for alert in raised if alert.location == location]
        assert [alert.starts_at for alert in at_location if alert.kind == "HIGH_WIND"] == gales(sent)
        assert {alert.starts_at for alert in at_location if alert.kind == "PRESSURE_DROP"} <= falls(sent)
    active = set()
    for event in events:
        key = event.alert.location, event.alert.kind
        assert (key in active) == (event.change != "RAISED")
        (active.remove if event.change == "ENDED" else active.add)(key)
