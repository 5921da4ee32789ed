import pytest

from core.weather.columns import Columns
from core.weather.events import Measurements, Reading
from core.weather.sea_level import columns_with_sea_level, with_sea_level


def reading(station_pressure, time=0, **values):
    sensors = station_pressure and {"stationPressure": station_pressure}
    return Reading("", "peak", "alps", time, time, Measurements(**values, sensors=sensors))


# Rows of the ICAO standard atmosphere, whose sea-level pressure is 1013.25 hPa.
@pytest.mark.parametrize(
    ("elevation", "measured", "temperature"),
    [(-400, 1062.23, 17.6), (0, 1013.25, 15), (1000, 898.75, 8.5), (3000, 701.09, -4.5)],
)
def test_the_standard_atmosphere_reduces_to_its_sea_level_pressure(elevation, measured, temperature):
    for values in ({}, {"temperature": temperature}):
        derived, error = with_sea_level(reading(measured, **values), elevation)

        assert (derived.values.pressure, derived.altimeter) == pytest.approx((1013.25, 1013.25), abs=0.25)
        assert (derived.values.sensors, error) == ({"stationPressure": measured}, None)


def test_a_warm_afternoon_lowers_the_pressure_but_not_the_altimeter():
    dawn, afternoon = (with_sea_level(reading(795, temperature=celsius), 2000)[0] for celsius in (2, 17))

    assert (dawn.values.pressure, afternoon.values.pressure) == (1013.3, 1000.9)
    assert dawn.altimeter == afternoon.altimeter == 1013.3


@pytest.mark.parametrize(
    ("sent", "elevation"),
    [(reading(1013, pressure=1001), 2000), (reading(900), None), (reading(None, humidity=5), 1000)],
)
def test_pressure_is_derived_only_if_it_is_missing_and_its_inputs_are_known(sent, elevation):
    assert with_sea_level(sent, elevation) == (sent, None)


def test_a_pressure_that_was_sent_is_kept_and_the_altimeter_is_still_derived():
    derived, error = with_sea_level(reading(795, pressure=1001), 2000)

    assert (derived.values.pressure, derived.altimeter, error) == (1001, 1013.3, None)


def test_an_impossible_result_is_left_out_and_explained():
    kept, error = with_sea_level(reading(1013), 2000)

    assert kept == reading(1013)
    assert "stationPressure 1013 at 2000 m" in error.message


def test_columns_get_the_same_values_as_single_readings():
    sent = [reading(780 + step / 7, step, temperature=step / 3 - 20) for step in range(200)]
    sent += [reading(795), reading(1013), reading(795, pressure=1001), reading(None, humidity=5)]
    singly = [with_sea_level(single, 2000) for single in sent]

    columns, errors = columns_with_sea_level(Columns.from_readings(sent), 2000)

    assert columns.readings("peak", "alps") == [single for single, _ in singly]
    assert errors == {201: singly[201][1]}
