"""A replay of thinned readings gives what a replay of all of them does."""

import numpy as np
import pytest

from core.clock import DAY, HOUR, MINUTE, SECOND
from core.weather.columns import Columns
from core.weather.rules import thinning
from core.weather.rules.criteria import checked_criterion
from core.weather.rules.series import MAX_GAP, Series, Source
from tests.workers.rules.helpers import START

SOURCE = Source("orchard", "orchard", "UTC", MAX_GAP, None)


def columns(times, **values):
    named = {name.replace("__", "."): column for name, column in values.items()}
    return Columns.from_mapping(np.array([times, times, np.arange(len(times))]), named)


def faulty_station(rng, count=2000):
    """Returns readings with gaps and missing values, and a rain counter that also dips, spikes and resets."""
    steps = rng.choice([2 * SECOND, MINUTE, 89 * MINUTE, 2 * HOUR], count, p=[0.9, 0.098, 0.001, 0.001])
    counter = 50 + rng.choice([0, 0.2], count, p=[0.97, 0.03]).cumsum()
    reset = rng.integers(count)
    counter[reset:] -= counter[reset]
    counter[rng.integers(count, size=4)] = [0, 0, 5000, 5000]

    def patchy(values):
        return np.where(rng.random(count) < 0.2, np.nan, values.round(1))

    def wave(middle):
        return patchy(middle + 3 * np.sin(rng.normal(0, 0.1, count).cumsum()))

    return columns(
        START + steps.cumsum(),
        precipitationTotal=patchy(counter),
        temperature=wave(0),
        soilMoisture__1=wave(21),
        soilMoisture__2=wave(21),
    )


def runs(criterion, readings, since):
    """Returns where each run of points on one side of the levels starts, and the last point."""
    levels, starts, previous = criterion.levels, [], None
    points = Series.for_criterion(criterion).replay(readings, since, SOURCE, {levels.threshold, levels.calm})
    for point in points:
        side = levels.is_breach(point.sample.value), levels.is_calm(point.sample.value)
        if side != previous or point.follows_gap:
            starts.append((point.sample.time, side))
        previous = side
    return starts[1:], points[-1]


@pytest.mark.parametrize("seed", range(4))
def test_thinning_keeps_every_run_and_the_last_value(seed, monkeypatch):
    readings = faulty_station(np.random.default_rng(seed))
    since = int(readings.times[500])
    criteria = [
        checked_criterion("temperature", below=0),
        checked_criterion("soilMoisture", below=20),
        checked_criterion("precipitation", above=0),
        checked_criterion("rainRate", above=10),
        checked_criterion("precipitation", above=2, sum_minutes=30),
        checked_criterion("precipitation", above=6, sum_minutes=1440),
    ]
    thinned = [runs(criterion, readings, since) for criterion in criteria]
    monkeypatch.setattr(thinning, "NEWEST_KEPT", len(readings))
    for criterion, found in zip(criteria, thinned, strict=True):
        assert found == runs(criterion, readings, since), criterion
    assert sum(len(starts) for starts, _ in thinned) > 100


def test_a_week_of_rain_in_every_second_is_replayed_as_about_one_reading_a_minute():
    times = START + SECOND * np.arange(7 * DAY // SECOND)
    readings = columns(times, precipitationTotal=np.arange(len(times)) / 1000)
    thinned = thinning.Thinning("precipitation", 7 * DAY, "UTC", MAX_GAP, times[-1], [5]).apply(readings)
    assert len(thinned) < 1.3 * 7 * DAY / MINUTE
    assert round(np.nansum(thinned.get("precipitation")), 3) == 604.799
