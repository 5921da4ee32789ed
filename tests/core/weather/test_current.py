import random

import pytest

from core.clock import HOUR, MINUTE
from core.weather.columns import Columns
from core.weather.current import Observation, SourceState, build_conditions, relevant_readings
from core.weather.derived import PERIOD_START, with_amounts, with_temperatures
from core.weather.events import Measurements, Reading
from core.weather.providers import OPEN_METEO

NOON = 1_772_366_400_000


def reading(minute, received=0, **values):
    return Reading(
        "id", "reef", "here", NOON + round(minute * MINUTE), received, Measurements(**values), received
    )


def latest(readings):
    state = SourceState("UTC")
    state.add(readings, "reef")
    return state


def observed(*readings):
    """Returns the observation, and checks that the worker's incremental result equals a query's."""
    state = latest(readings[:-1])
    changed, observation = state.add(readings[-1:], "reef")
    assert not changed or observation == state.observation("reef")
    return state.observation("reef")


def aged(source, age):
    return Observation(source, NOON - age, 0, 0, Measurements())


def test_a_correction_replaces_only_its_own_fields():
    observation = observed(reading(0, 2, temperature=5), reading(0, 1, temperature=50, humidity=80))
    assert observation.values == Measurements(temperature=5, humidity=80)


def test_endless_corrections_keep_one_reading():
    corrections = [reading(0, n, precipitation=n, precipitation_total=n) for n in range(100)]
    assert latest(corrections) == latest(corrections[-1:])


def test_a_missing_field_is_carried_over_for_15_minutes_but_rain_is_not():
    full = reading(
        0, temperature=5, precipitation=1, sensors={"solarRadiation": 80, "rainRate": 4, "pm25": 3}
    )

    carried = Measurements(temperature=5, battery_voltage=12.5, sensors={"solarRadiation": 80})
    assert observed(full, reading(15, battery_voltage=12.5)).values == carried
    assert observed(full, reading(16, battery_voltage=12.5)).values == Measurements(battery_voltage=12.5)


def test_a_reading_of_other_sensors_leaves_the_conditions_as_they_are():
    soil = reading(60, sensors={"soilMoisture": 30})

    assert observed(reading(0, temperature=5), soil) == observed(reading(0, temperature=5))
    assert observed(soil) is None


def test_the_rain_period_starts_at_the_previous_reading():
    observation = observed(reading(0, temperature=1), reading(5, precipitation=0.4))
    assert (observation.values.precipitation, observation.period_start) == (0.4, NOON)


@pytest.mark.parametrize(
    ("totals", "fallen"),
    [([812.4], None), ([812.4, 812.6], 0.2), ([812.4, 0.2], 0.2), ([812.4, 0, 812.4], 0)],
)
def test_a_counter_is_never_shown_as_rain(totals, fallen):
    observation = observed(*(reading(n, precipitation_total=total) for n, total in enumerate(totals)))
    assert (observation.values.precipitation, observation.values.precipitation_total) == (fallen, None)


def test_a_counter_is_compared_with_the_last_count_across_readings_without_one():
    between = [reading(n, temperature=1) for n in (1, 2, 3)]
    observation = observed(reading(0, precipitation_total=10), *between, reading(4, precipitation_total=11))
    assert (observation.values.precipitation, observation.period_start) == (1, NOON)


def test_the_observation_matches_history_for_any_order_and_duplicates():
    rng = random.Random(3)
    for _ in range(300):
        rain = rng.choice(
            [["precipitation"], ["precipitation_total"], ["precipitation", "precipitation_total"]]
        )
        step = rng.choice([0.25, 1, 5])
        readings = [
            reading(
                rng.randrange(12) * step,
                n,
                temperature=n,
                **{rng.choice(rain): rng.choice([n, n, 0])},
            )
            for n in range(20)
        ]
        readings += [reading(rng.uniform(0, 5) * step, 20 + n, sensors={"pm25": n}) for n in range(3)]
        columns = Columns.from_readings(readings).in_order()
        *_, last = with_temperatures(with_amounts(columns.merged(), "UTC")).rows()

        observation = observed(*rng.sample(readings * 2, 46))

        assert (
            observation
            == observed(*readings)
            == observed(*relevant_readings(columns).readings("reef", "here"))
        )
        shown = observation.values.by_name() | {PERIOD_START: observation.period_start}
        assert all(
            shown.get(name) == last.get(name)
            for name in ("temperature", "precipitation", "rainRate", PERIOD_START)
        )


@pytest.mark.parametrize(
    ("own", "nearest_first", "shown"),
    [
        (2 * HOUR, [0], "own"),
        (2 * HOUR + 1, [HOUR, 0], "0"),
        (None, [3 * HOUR, HOUR, 0], "1"),
        (3 * HOUR, [4 * HOUR], "own"),
        (5 * HOUR, [6 * HOUR, 4 * HOUR, 3 * HOUR], "1"),
        (None, [], None),
    ],
)
def test_a_stale_location_shows_the_nearest_fresher_observation(own, nearest_first, shown):
    others = [aged(str(n), age) for n, age in enumerate(nearest_first)]
    observation = build_conditions(own and aged("own", own), others).observation_at(NOON)
    assert (observation and observation.source) == shown


@pytest.mark.parametrize(
    ("measured_age", "shown"), [(HOUR, "station"), (2 * HOUR + 1, OPEN_METEO), (9 * HOUR, OPEN_METEO)]
)
def test_a_fresh_measurement_nearby_outranks_a_newer_estimate_by_a_model(measured_age, shown):
    others = [aged(OPEN_METEO, 1), aged("station", measured_age)]
    assert build_conditions(aged(OPEN_METEO, 0), others).observation_at(NOON).source == shown
