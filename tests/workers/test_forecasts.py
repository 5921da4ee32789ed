import random
from itertools import pairwise

import pytest
from msgspec.structs import replace

from core.clock import DAY, HOUR
from core.weather.events import Measurements, new_reading
from core.weather.forecasts import Day, Step, new_forecast, relevant_forecasts, validate_forecast
from core.weather.outlook import build_outlook
from core.weather.providers import MET_NORWAY, OPEN_METEO
from stores import forecasts as store
from stores import locations
from stores.locations import geometry
from tests.support.fixtures import embedded_only
from workers import forecasts

START = 20_000 * DAY


def random_forecasts(rng):
    """Returns forecasts in both providers' layouts that overlap, leave gaps and share issue times."""
    generated = []
    for version in range(1, 13):
        issued = START + rng.randrange(12) * 6 * HOUR
        source, spacing = rng.choice([OPEN_METEO, MET_NORWAY]), rng.choice([1, 6])
        period = (60 * spacing, 0) if source == OPEN_METEO else (0, 60 * spacing)
        first = issued + rng.randrange(-40, 10) * HOUR
        times = range(first, first + rng.randrange(60) * HOUR, spacing * HOUR)
        steps = [Step(time, *period, float(version), precipitation=float(spacing)) for time in times]
        midnights = [first - first % DAY + n * DAY for n in range(rng.randrange(0 if steps else 1, 4))]
        days = [Day(start, start + DAY, high=float(version)) for start in midnights]
        generated.append(
            replace(new_forecast(source, "bay", issued, steps, days, START + 9 * DAY), version=version)
        )
    return generated


def newest_first(generated):
    return sorted(generated, key=lambda forecast: (forecast.time, forecast.version), reverse=True)


@pytest.mark.parametrize("seed", range(40))
def test_the_relevant_forecasts_give_the_same_outlook_as_all_in_any_order(seed):
    rng = random.Random(seed)
    generated = random_forecasts(rng)
    kept = []
    for forecast in rng.sample(generated * 2, 2 * len(generated)):
        kept = relevant_forecasts([*kept, forecast])
    outlook = build_outlook(kept, "UTC")

    assert kept == relevant_forecasts(generated)
    assert outlook == build_outlook(newest_first(generated), "UTC")
    steps = [step for day in outlook.days for step in day.steps()]
    for step in steps:
        spanning = (
            forecast
            for forecast in newest_first(generated)
            if (forecast_steps := forecast.steps())
            and forecast_steps[0].time <= step.time <= forecast_steps[-1].time
        )
        assert step.temperature == next(spanning).version
    periods = sorted(step.period for step in steps if step.precipitation is not None)
    assert all(before[1] <= after[0] for before, after in pairwise(periods))


def test_refreshing_for_days_keeps_only_the_forecasts_that_today_still_shows():
    kept = []
    for issued in range(START, START + 3 * DAY, HOUR // 2):
        steps = [Step(issued - issued % HOUR + n * HOUR, 0, 60, 1.0) for n in range(5)]
        kept = relevant_forecasts([*kept, new_forecast(MET_NORWAY, "bay", issued, steps, [], issued)])
    assert len(kept) == 27


async def test_any_order_and_repetition_leaves_the_same_rows(connections):
    database = connections.database
    await database.write(locations.add, [locations.site("bay", "Bay", 0, 0, "UTC")])
    rng = random.Random(1)
    generated = random_forecasts(rng)
    expected = {"bay": build_outlook(newest_first(generated), "UTC")}
    for size in (1, 5, 24):
        await database.write(store.delete_outlooks, ["bay"])
        assert await database.read(store.outlooks_by_location, ["bay"]) == {}
        arrivals = rng.sample(generated * 2, 24)
        for start in range(0, 24, size):
            await database.write(forecasts.apply, arrivals[start : start + size])
        assert await database.read(store.outlooks_by_location, ["bay"]) == expected


@embedded_only
async def test_only_a_change_publishes_cache_tags(connections):
    write = connections.database.write
    await write(locations.add, [locations.site("bay", "Bay", 0, 0, "UTC")])
    first, same = (new_forecast(MET_NORWAY, "bay", at, [Step(START)], [], at) for at in (START, START + HOUR))
    reading = new_reading("reef", "bay", START, Measurements(temperature=1), START)

    assert [message.value for message in await write(forecasts.apply, [first, reading])] == [
        b'["forecast-cell:%d","forecast:bay"]' % geometry.cell(0, 0)
    ]
    assert await write(forecasts.apply, [first, same]) == []


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "needs 1 to 3,000"),
        ([Step(START, temperature=99.0)], "temperature 99 is outside"),
        ([Step(START + HOUR), Step(START)], "out of order"),
        ([Step(START, 0, 360), Step(START + HOUR, 0, 60)], "overlap"),
        ([Step(START + 400 * DAY)], "over a year ahead"),
        ([Step(START, -60, 120)], "must touch its time"),
    ],
)
def test_an_impossible_forecast_fails_validation(steps, message):
    [error] = validate_forecast(new_forecast(MET_NORWAY, "bay", START, steps, [], START))
    assert message in error.message


def test_a_forecast_that_cannot_be_unpacked_fails_validation():
    valid = new_forecast(MET_NORWAY, "bay", START, [Step(START)], [], START)
    assert validate_forecast(valid) == []
    assert "cannot be unpacked" in validate_forecast(replace(valid, packed_steps=b"noise"))[0].message
