"""Compares rules' alerts with an independent calculation, in many batchings and across crashes."""

import asyncio
import random
from datetime import datetime
from itertools import groupby

import pytest

from core.clock import DAY, MINUTE, to_millis
from core.log import outbox
from core.weather.batches import batches_of
from core.weather.columns import Columns
from core.weather.events import Measurements, new_reading
from core.weather.topics import BACKFILL, READINGS, WEATHER, WEATHER_BACKFILL, by_location
from stores.alerts import events
from tests.support.external_data import shared_path
from tests.support.fixtures import embedded_only, eventually, running
from tests.workers.rules.helpers import START, Farm, add_places, reading
from workers import pipeline

MAX_GAP = 90 * MINUTE


def expected_events(values, is_breach, is_calm, for_minutes=0, settle_minutes=0):
    """Follows docs/reference/alert-rules.md, and uses none of the rules' code. `values` are (time, value)."""

    def has_held(index, test, minutes):
        for earlier in range(index, -1, -1):
            if not test(values[earlier][1]):
                return False
            if values[index][0] - values[earlier][0] >= minutes * MINUTE:
                return True
            if values[earlier][0] - values[earlier - 1][0] > MAX_GAP:
                return False
        return False

    expected = []
    for index, (time, _) in enumerate(values):
        is_active = len(expected) % 2
        if has_held(index, is_calm, settle_minutes) if is_active else has_held(index, is_breach, for_minutes):
            expected.append(("CLEARED" if is_active else "RAISED", time))
    return expected


async def events_by_user(connections):
    recorded = (await connections.database.read(events.page, 0, 100_000)).events
    own = sorted((event for event in recorded if event.alert.owner), key=lambda event: event.alert.owner.user)
    return {
        user: [(event.alert.end_reason or event.change, event.alert.updated_at) for event in group]
        for user, group in groupby(own, lambda event: event.alert.owner.user)
    }


def cut(items, rng, longest):
    start = 0
    while start < len(items):
        size = rng.randint(1, longest)
        yield items[start : start + size]
        start += size


def as_events(readings, rng):
    """Packs about half of the readings into batches."""
    return [
        event
        for part in cut(readings, rng, 60)
        for event in (
            batches_of(Columns.from_readings(part), part[0].source, part[0].location)
            if rng.random() < 0.5
            else part
        )
    ]


@embedded_only
@pytest.mark.parametrize("seed", range(3))
async def test_random_weather_raises_the_calculated_episodes_in_any_batching(farm, seed):
    rng, readings, amounts = random.Random(seed), [], {}
    minute, temperature, counter = 0, 1.0, 0
    for _ in range(700):
        previous, minute = minute, minute + rng.choices([1, 5, 90, 91], [50, 48, 1, 1])[0]
        temperature = round(0.9 * temperature + rng.gauss(0.1, 0.7), 1)
        tips = rng.choices([0, 1, 3], [85, 10, 5])[0] if minute - previous < 90 and readings else 0
        counter, amounts[START + minute * MINUTE] = counter + tips, tips
        gust = round(rng.expovariate(1 / 3), 1)
        readings.append(
            reading(minute, temperature=temperature, windGust=gust, precipitationTotal=counter / 2)
        )
    await farm.add_rule("temperature", below=0, user="frost")
    await farm.add_rule("temperature", below=32, units="IMPERIAL", for_minutes=20, user="lasting")
    await farm.add_rule("temperature", above=2, for_minutes=100, user="mild")
    await farm.add_rule("windGust", above=10, user="wind")
    await farm.add_rule("precipitation", above=3, sum_minutes=45, user="rain")

    consumer = farm.consumers[WEATHER.name]
    state, unsaved = consumer.new_state(), []
    for stored in cut(await farm.store(*as_events(readings, rng)), rng, 10**seed):
        unsaved += stored
        if rng.random() < 0.2:
            # A crash loses the state in memory, and the events since the last checkpoint come again.
            state, stored = consumer.new_state(), unsaved
        await farm.read(state.add, stored)
        if rng.random() < 0.3:
            await farm.write(state.save)
            state, unsaved = consumer.new_state(), []
    await farm.write(state.save)

    temperatures = [(sent.time, sent.values.temperature) for sent in readings]
    gusts = [(sent.time, sent.values.wind_gust) for sent in readings]
    totals = [
        (end, sum(tips for time, tips in amounts.items() if 0 <= end - time < 45 * MINUTE) / 2)
        for end in amounts
    ]
    expected = {
        "frost": expected_events(temperatures, lambda t: t < 0, lambda t: t >= 1),
        "lasting": expected_events(temperatures, lambda t: t < 0, lambda t: t >= 1, 20),
        "mild": expected_events(temperatures, lambda t: t > 2, lambda t: t <= 1, 100),
        "wind": expected_events(gusts, lambda gust: gust > 10, lambda gust: gust <= 8, 0, 30),
        "rain": expected_events(totals, lambda mm: mm > 3, lambda mm: mm <= 2, 0, 30),
    }
    assert all(len(expected[user]) > 4 for user in ("frost", "lasting", "wind", "rain"))
    assert await events_by_user(farm.connections) == {user: some for user, some in expected.items() if some}


def newark_year():
    """Returns the hourly (time, °C) of 2013 at Newark airport."""
    lines = shared_path("weather/station-csv/newark-2013.csv").read_text().splitlines()[1:]
    return [
        (to_millis(datetime.fromisoformat(time)), round((float(fahrenheit) - 32) / 1.8, 1))
        for time, fahrenheit in (line.split(",") for line in lines)
    ]


async def check_year(connections, year, seed=0):
    """Sends the year through the running workers, which are stopped without warning several times."""
    await connections.database.write(add_places)
    farm, rng = Farm(connections), random.Random(seed)
    farm.now = year[0][0] - DAY
    await farm.add_rule("temperature", below=0, user="frost")
    await farm.add_rule("temperature", below=32, units="IMPERIAL", for_minutes=180, user="lasting")
    await farm.add_rule("temperature", below=0, station="hill", user="imported")
    tasks = [
        *pipeline.tasks(connections),
        farm.consumers[WEATHER.name],
        farm.consumers[WEATHER_BACKFILL.name],
    ]

    def readings(code, received_at=None):
        return [
            new_reading(code, code, time, Measurements(value), received_at or time) for time, value in year
        ]

    async def is_processed():
        for source, output in ((READINGS, WEATHER), (BACKFILL, WEATHER_BACKFILL)):
            assert not await connections.log.lag(pipeline.NAME, source)
            assert not await connections.database.read(outbox.has_unsent, output.name, 2**62)
            assert not await connections.log.lag("alerts", output)
        return True

    # Old readings raise nothing, whether they come from a file or from the station.
    old = batches_of(Columns.from_readings(readings("hill", year[-1][0] + DAY)), "hill", "hill")
    await connections.log.append([*by_location(BACKFILL, old[1:]), *by_location(READINGS, old[:1])])
    live = as_events(readings("orchard"), rng)
    for third in range(3):
        part = live[third * len(live) // 3 : (third + 1) * len(live) // 3]
        async with running(connections, *tasks):
            for sent in cut(part, rng, 200):
                await connections.log.append(by_location(READINGS, sent))
            await (eventually(is_processed, 90) if third == 2 else asyncio.sleep(rng.uniform(0.1, 0.5)))

    expected = {
        "frost": expected_events(year, lambda t: t < 0, lambda t: t >= 1),
        "lasting": expected_events(year, lambda t: t < 0, lambda t: t >= 1, 180),
    }
    assert min(map(len, expected.values())) > 20
    assert await events_by_user(connections) == expected
    return expected


async def test_a_real_year_raises_the_calculated_frosts_across_crashes(connections):
    await check_year(connections, newark_year())
