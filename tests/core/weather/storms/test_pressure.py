import random

import msgspec
import pytest

from core.clock import HOUR, MINUTE, SECOND
from core.weather.alerts import AlertKind
from core.weather.events import Measurements, Reading
from core.weather.storms import DetectorState
from core.weather.storms.pressure import PressureWindow
from core.weather.storms.samples import Sample
from tests.core.weather.storms.fake_source import THRESHOLDS, Source

RAISED = ["RAISED MODERATE"]


def test_a_drop_of_exactly_3_hpa_raises_an_alert_at_every_pressure():
    for tenths in range(10_200, 10_300):
        high, almost, low = (tenths / 10, (tenths - 29) / 10, (tenths - 30) / 10)
        assert Source().pressures(high, almost, low) == {2: "RAISED MODERATE"}


@pytest.mark.parametrize(("minute", "changes"), [(180, RAISED), (180.001, [])])
def test_the_window_reaches_back_exactly_three_hours(minute, changes):
    source = Source()
    source.pressures(1013, 1012, every=90)
    assert source.send(minute, pressure=1010) == changes


def test_one_episode_is_one_alert_whose_severity_follows_the_fall():
    source = Source()
    changes = source.pressures(1013, 1010, 1009, 1007, 1007.5, 1007, 1008.5)
    assert changes == {1: "RAISED MODERATE", 3: "UPDATED SEVERE", 6: "UPDATED MODERATE"}
    assert len({alert.id for alert in source.alerts}) == 1
    assert source.alerts[1].headline == "Pressure fell 6.0 hPa within 3 hours, to 1007.0 hPa."


def test_an_alert_ends_after_30_minutes_under_the_lower_threshold_and_the_next_drop_is_a_new_alert():
    source = Source()
    changes = source.pressures(1013, 1010, 1012, 1011, 1012, 1012, 1012, 1012, 1009, every=10)
    assert changes == {1: "RAISED MODERATE", 7: "ENDED CLEARED", 8: "RAISED MODERATE"}
    first, ended, second = source.alerts
    assert first.id == ended.id != second.id
    assert ended.ends_at - ended.starts_at == HOUR


@pytest.mark.parametrize(
    "pressures",
    [
        pytest.param((1013, 1013, 990, 1013, 1013), id="downward"),
        pytest.param((1013, 1013, 1040, 1013, 1013), id="upward"),
        pytest.param((1013, 1013, 990, 950, 1013), id="two that disagree"),
        pytest.param((1013, 1013, 990, 1013, 990, 1013), id="the same one twice"),
        pytest.param((1013, 1013, 1002.5, 1011), id="the next is nearer the old"),
        pytest.param((1050, 1013, 1013, 1013), id="the very first"),
    ],
)
def test_a_spike_raises_nothing(pressures):
    assert Source().pressures(*pressures) == {}


def test_a_jump_raises_once_the_next_reading_confirms_it():
    assert Source().pressures(1013, 1013, 1002, 1001) == {3: "RAISED SEVERE"}


def test_a_drop_of_exactly_10_hpa_is_not_treated_as_a_spike():
    assert Source().pressures(1024.4, 1014.4) == {1: "RAISED SEVERE"}


def test_after_a_long_gap_any_pressure_restarts_the_window_but_a_spike_is_still_ignored():
    source = Source()
    source.pressures(1030, 1030)
    assert source.pressures(1000, 997, start=600) == {1: "RAISED MODERATE"}
    source = Source()
    source.pressures(1013, 1013)
    assert source.pressures(1050, 1013, 1013, start=600) == {}


def test_a_superseded_reading_raises_nothing_but_fills_the_window():
    source = Source()
    source.send(60, pressure=1010)
    assert source.send(0, received=61, pressure=1013) == []
    assert source.send(30, received=61, pressure=1005) == []
    assert source.send(62, pressure=1010) == RAISED


def test_a_late_spike_stays_out_of_the_window_unless_the_next_confirms_it():
    source = Source()
    source.pressures(1000, 1000, start=170)
    source.send(10, received=172, pressure=1012)
    assert source.send(173, pressure=1000) == []
    source.send(20, received=174, pressure=1011)
    assert source.send(175, pressure=1000) == ["RAISED SEVERE"]


def test_a_reading_over_two_hours_old_raises_nothing_but_fills_the_window():
    source = Source()
    assert source.send(0, received=150, pressure=1013) == []
    assert source.send(29, received=150, pressure=1009) == []
    assert source.send(30, received=150, pressure=1009) == RAISED


def test_a_corrected_high_leaves_no_trace_even_if_it_is_delivered_again():
    source = Source()
    source.send(0, pressure=1013)
    wrong = source.reading(1, pressure=1018)
    source.deliver(wrong)
    assert source.send(1, received=1.5, pressure=1012) == []
    assert source.deliver(wrong) == []
    assert source.send(2, pressure=1012) == []
    assert source.deliver(wrong) == []
    assert source.pressures(1012, 1010, start=3) == {1: "RAISED MODERATE"}


def test_a_later_correction_takes_a_high_out_of_the_window():
    source = Source()
    source.pressures(1013, 1015.5, 1013)
    source.send(1, received=3, pressure=1013)
    assert source.send(4, pressure=1012) == []


def test_a_correction_at_the_newest_time_raises_and_cancels():
    source = Source()
    source.pressures(1013, 1013)
    assert source.send(1, received=2, pressure=1006) == ["RAISED SEVERE"]
    assert source.send(1, received=3, pressure=1007.5) == ["UPDATED MODERATE"]
    assert source.send(1, received=4, pressure=1012) == ["ENDED CANCELLED"]


def test_thresholds_can_be_set():
    source = Source(THRESHOLDS._replace(pressure_drop=1.5, pressure_drop_calm=1, pressure_drop_severe=2))
    assert source.pressures(1013, 1011.5, 1011) == {1: "RAISED MODERATE", 2: "UPDATED SEVERE"}


def test_the_drop_equals_that_of_a_brute_force_search():
    rng, window, seen, tenths = random.Random(1), PressureWindow(), [], 10_130
    time = 0
    for version in range(1500):
        time += rng.choice([1, 60, 600, 3600]) * SECOND
        tenths += rng.randint(-9, 9)
        seen = [(at, level) for at, level in [*seen, (time, tenths)] if at >= time - 3 * HOUR]
        fall = window.add(Sample(tenths / 10, time, time, version), max_jump=10)
        assert fall == (max(level for _, level in seen) - tenths) / 10


def test_the_window_stays_small_and_accurate_through_hours_of_falling_readings_every_second():
    window, per_second = PressureWindow(), 0.001
    for second in range(4 * 3600):
        fall = window.add(Sample(1013 - second * per_second, second * SECOND, second * SECOND, second), 10)
        true_fall = min(second, 3 * 3600) * per_second
        assert true_fall * 0.98 <= fall <= true_fall + 1e-9
    assert len(msgspec.msgpack.encode(window)) < 2000


@pytest.mark.parametrize("scales", ["ppppaaaa", "aaaapppp", "papapapa"])
@pytest.mark.parametrize("apart", [-4.0, 4.0])
def test_sea_level_pressures_are_never_compared_with_altimeter_settings(scales, apart):
    detector = DetectorState()

    def observe(number, scale, fall=0):
        values, time = Measurements(pressure=1015.0 - fall), number * 10 * MINUTE
        altimeter = values.pressure + apart if scale == "a" else None
        return detector.observe(Reading("", "hut", "alps", time, time, values, number, altimeter), THRESHOLDS)

    assert not [change for number, scale in enumerate(scales) for change in observe(number, scale)]
    assert [change.alert.kind for change in observe(8, "a", fall=3)] == [AlertKind.PRESSURE_DROP]
    observe(50, "p")
    assert detector.pressure.newest.value == 1015
