import pytest

from tests.core.weather.storms.fake_source import THRESHOLDS, Source


def changes_by_index(source, voltages, every=10):
    changes = [source.send(index * every, battery_voltage=volts) for index, volts in enumerate(voltages)]
    return {index: reading_changes[0] for index, reading_changes in enumerate(changes) if reading_changes}


def test_a_battery_that_hovers_at_its_threshold_raises_one_alert():
    voltages = [11.5, 11.4, 11.6, 11.4, 11.9, 11.9, 11.9, 11.9, 12, 12, 12, 12]
    assert changes_by_index(Source(), voltages) == {1: "RAISED MINOR", 11: "ENDED CLEARED"}


@pytest.mark.parametrize("volts", [0, 3, 5, 6.4])
def test_a_smaller_supply_is_not_a_low_battery(volts):
    assert changes_by_index(Source(), [volts] * 3) == {}


def test_a_battery_that_collapses_has_not_recovered_but_a_new_supply_ends_the_alert():
    assert changes_by_index(Source(), [11, 5, 5, 5, 5], every=60) == {0: "RAISED MINOR", 4: "ENDED CLEARED"}


def test_the_threshold_can_be_lowered_for_small_batteries_or_disabled():
    assert changes_by_index(Source(THRESHOLDS._replace(battery=2.6)), [3, 2.5]) == {1: "RAISED MINOR"}
    assert changes_by_index(Source(THRESHOLDS._replace(battery=0)), [11, 0]) == {}


def test_a_superseded_voltage_raises_nothing():
    source = Source()
    source.send(5, battery_voltage=12.5)
    assert source.send(4, received=6, battery_voltage=11) == []
