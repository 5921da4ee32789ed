import random

import pytest

from core.clock import MINUTE
from core.errors import BadInputError
from core.settings import load_settings
from tests.core.weather.storms.fake_source import START, Source

RAISED, CLEARED = ["RAISED SEVERE"], ["ENDED CLEARED"]


@pytest.mark.parametrize(
    ("field", "headline"),
    [
        ("wind_speed", "The wind reached 30.1 m/s (108 km/h)."),
        ("wind_gust", "Gusts reached 30.1 m/s (108 km/h)."),
    ],
)
def test_wind_or_gust_above_30_metres_per_second_raises_one_alert(field, headline):
    source = Source()
    changes = [source.send(minute, **{field: speed}) for minute, speed in enumerate([30, 30.1, 20, 40])]
    assert changes == [[], RAISED, [], []]
    assert source.alerts[0].headline == headline


def test_a_wind_alert_ends_after_30_unbroken_minutes_under_25_metres_per_second():
    source = Source()
    source.send(0, wind_speed=31)
    for minute, speed in [(1, 20), (30, 25), (31, 24.9), (60.9, 10)]:
        assert source.send(minute, wind_speed=speed) == []
    assert source.send(61, wind_speed=10) == CLEARED


def test_a_missing_value_is_not_calm():
    source = Source()
    source.send(0, wind_speed=20, wind_gust=35)
    for minute in range(1, 60):
        assert source.send(minute, wind_speed=5, temperature=20) == []
    assert source.send(60, wind_gust=10) == []
    assert source.send(90, temperature=20) == []
    assert source.send(91, wind_gust=10) == CLEARED


def test_gusts_that_are_no_longer_reported_hold_an_alert_for_three_hours():
    source = Source()
    source.send(0, wind_speed=20, wind_gust=35)
    assert source.send(180, wind_speed=5) == []
    assert source.send(181, wind_speed=5) == CLEARED


def test_only_a_newer_reading_of_the_same_field_supersedes():
    source = Source()
    source.send(10, wind_speed=5, temperature=20)
    assert source.send(9, received=11, wind_speed=40) == []
    assert source.send(8, received=11, wind_gust=40) == RAISED


def test_a_reading_dated_in_the_future_does_not_suppress_later_readings():
    source = Source()
    source.send(9, received=0, wind_speed=5)
    assert source.send(1, wind_speed=40) == RAISED


def test_readings_all_dated_in_the_future_are_evaluated_in_time_order():
    source = Source()
    changes = [
        source.send(minute, received=0, wind_speed=speed) for minute, speed in [(5, 5), (6, 40), (7, 5)]
    ]
    assert changes == [[], RAISED, []]


def test_old_readings_raise_nothing_but_can_end_an_alert():
    source = Source()
    assert source.send(0, received=121, wind_speed=40) == []
    assert source.send(1, received=121, wind_speed=40) == RAISED
    source.send(10, received=500, wind_speed=5)
    assert source.send(40, received=500, wind_speed=5) == CLEARED
    assert source.alerts[-1].ends_at == START + 40 * MINUTE


def test_a_correction_cancels_an_alert_only_if_no_other_reading_supports_it():
    source = Source()
    source.send(0, wind_speed=31, wind_gust=40)
    assert source.send(0, received=1, wind_speed=3.1) == []
    assert source.send(0, received=2, wind_gust=4) == ["ENDED CANCELLED"]
    source.send(3, wind_gust=40)
    source.send(4, wind_gust=41)
    assert source.send(4, received=5, wind_gust=4.1) == []


@pytest.mark.parametrize("seed", range(10))
def test_duplicates_change_nothing(seed):
    rng, once, with_duplicates = random.Random(seed), Source(), Source()
    readings, pressure = [], 1013
    for step in range(200):
        pressure += rng.randint(-2, 2)
        values = {
            "pressure": pressure + rng.choice([0] * 9 + [20]),
            "wind_gust": rng.choice([5] * 9 + [35]),
        }
        readings.append(once.reading((step - rng.choice([0, 0, 0, 1, 5])) * 10, step * 10, **values))
        once.deliver(readings[-1])
        for reading in [readings[-1], *rng.choices(readings[-10:], k=3)]:
            with_duplicates.deliver(reading)
    assert len(once.alerts) > 5
    assert (with_duplicates.alerts, with_duplicates.detector) == (once.alerts, once.detector)


def test_a_calm_threshold_above_the_alert_threshold_is_rejected(monkeypatch):
    monkeypatch.setenv("BAROGRAPH_ALERT_WIND", "20")
    with pytest.raises(BadInputError, match="WIND_CALM: is 25; set it no higher than BAROGRAPH_ALERT_WIND"):
        load_settings()
