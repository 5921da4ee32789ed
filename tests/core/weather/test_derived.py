import random

import pytest

from core.clock import HOUR, MINUTE, SECOND
from core.weather import rain
from core.weather.columns import Columns
from core.weather.derived import dew_point, feels_like, with_amounts, with_temperatures
from tests.support.history import at, reading

NOON = at("2024-06-01T12:00Z")


def derived(name, readings):
    return [
        row.get(name)
        for row in with_temperatures(with_amounts(Columns.from_readings(readings), "UTC")).rows()
    ]


def celsius(fahrenheit):
    return (fahrenheit - 32) / 1.8


@pytest.mark.parametrize(
    ("temperature", "humidity", "expected"), [(20, 50, 9.3), (-10, 80, -12.8), (30, 100, 30), (20, 0, None)]
)
def test_the_dew_point_follows_from_temperature_and_humidity(temperature, humidity, expected):
    assert dew_point(temperature, humidity) == expected


@pytest.mark.parametrize(
    ("fahrenheit", "humidity", "mph", "chart"),
    [(0, None, 15, -19), (30, 50, 30, 15), (90, 70, None, 106), (100, 40, 9, 109), (82, 95, 0, 94)],
)
def test_feels_like_agrees_with_the_weather_services_charts(fahrenheit, humidity, mph, chart):
    felt = feels_like(celsius(fahrenheit), humidity, mph and mph * 0.44704)

    assert felt == pytest.approx(celsius(chart), abs=0.45)


def test_feels_like_is_the_temperature_when_mild_or_calm_and_none_if_an_input_is_missing():
    assert [feels_like(18, None, None), feels_like(-5, None, 1)] == [18, -5]
    assert [feels_like(-5, 50, None), feels_like(35, None, 3), feels_like(None, 50, 3)] == [None] * 3


def test_columns_give_the_same_as_single_readings_and_keep_what_was_sent():
    rng = random.Random(1)
    ranges = {"temperature": (-40, 50), "humidity": (0, 100), "wind_speed": (0, 9)}
    sent = [
        {name: rng.randint(*ranges[name]) for name in rng.sample(list(ranges), 2 + n % 2)} for n in range(400)
    ]
    readings = [reading(n, **values) for n, values in enumerate(sent)]
    with_sent_values = reading(400, temperature=20, humidity=50, sensors={"dewPoint": 1, "feelsLike": 2})

    all_inputs = [[values.get(name) for name in ranges] for values in sent]
    assert derived("dewPoint", [*readings, with_sent_values]) == [
        *(dew_point(*inputs[:2]) for inputs in all_inputs),
        1,
    ]
    assert derived("feelsLike", [*readings, with_sent_values]) == [
        *(feels_like(*inputs) for inputs in all_inputs),
        2,
    ]


def test_the_rate_of_rain_is_taken_over_its_period_and_at_least_a_minute():
    slow = [reading(NOON + n * 5 * MINUTE, precipitation=1) for n in range(2)]
    quick = [reading(NOON + n * SECOND, precipitation_total=0.2 * (n >= 70)) for n in range(140)]
    after_a_gap = [reading(NOON + n * 4 * HOUR, precipitation_total=n) for n in range(2)]

    assert derived("rainRate", slow) == [None, 12]
    assert derived("rainRate", quick) == [None, *[0] * 69, *[12] * 60, *[0] * 10]
    assert derived("rainRate", after_a_gap) == [None, None]


def test_a_column_of_counts_gives_the_same_rain_as_each_count_by_itself():
    rng, counts, level = random.Random(2), [], 5.0
    for number in range(3000):
        level = 0.0 if rng.random() < 0.02 else round(level + rng.choice([0, 0, 0.2, 3]), 1)
        total = rng.choice([*[level] * 12, 0.0, 900.0, round(level * 0.95, 1)])
        counts.append(rain.Count(NOON + number * 7 * MINUTE, total))

    expected = [rain.rain_amount(counts[max(0, n - 9) : n], count, "UTC") for n, count in enumerate(counts)]
    assert (
        derived("precipitation", [reading(time, precipitation_total=total) for time, total in counts])
        == expected
    )


def test_a_reading_of_sensors_alone_does_not_shorten_the_period_of_rain():
    soil = reading(NOON + 295 * SECOND, sensors={"soilMoisture": 30})
    first, second = (reading(NOON + n * 5 * MINUTE, precipitation=1) for n in range(2))

    assert derived("rainRate", [first, soil, second]) == [None, None, 12]


def test_a_lightning_counter_gives_the_strikes_since_the_count_before():
    readings = [reading(n, sensors={"lightningStrikesTotal": total}) for n, total in enumerate([7, 7, 10, 2])]
    readings += [reading(4, temperature=1), reading(5, sensors={"lightningStrikesTotal": 6})]

    assert derived("lightningStrikes", readings) == [None, 0, 3, 2, None, 4]
