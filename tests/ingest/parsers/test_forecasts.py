import json

import pytest

from core.clock import HOUR
from core.errors import BadInputError
from core.weather.forecasts import relevant_forecasts
from core.weather.outlook import build_outlook
from ingest.parsers.forecasts import MAX_FORECAST_BYTES
from ingest.parsers.met_norway import read_met_norway
from ingest.parsers.open_meteo import read_open_meteo
from stores.locations import Location, LocationKind

ACCRA = Location("accra", "Accra", LocationKind.PLACE, "GH", None, 5.6, -0.2, "Africa/Accra")
RECEIVED = 1_767_312_000_000  # 2026-01-02
TIMES = ["2026-01-01T01:00", "2026-01-01T02:00", "2026-01-01T03:00"]


def open_meteo(name="temperature_2m", unit="°C", values=(1, 2, 3), at=None, **more):
    document = {"latitude": 5.6, "longitude": -0.2, "utc_offset_seconds": 0}
    document |= {"hourly": {"time": TIMES, name: values}, "hourly_units": {name: unit}}
    if at:
        document |= {"current": {"time": at, "temperature_2m": 20}, "current_units": {"temperature_2m": "°C"}}
    return json.dumps(document | more).encode()


def met_norway(name, unit, values):
    def data(value):
        block = "next_1_hours" if name == "precipitation_amount" else "instant"
        return {block: {"details": {name: value}}}

    series = [{"time": f"{time}:00Z", "data": data(value)} for time, value in zip(TIMES, values, strict=True)]
    meta = {"updated_at": "2026-01-01T00:30:00Z", "units": {name: unit}}
    return json.dumps(
        {"geometry": {"coordinates": [-0.2, 5.6, 60]}, "properties": {"meta": meta, "timeseries": series}}
    ).encode()


def forecast_of(body, received=RECEIVED):
    return read_open_meteo(body, [ACCRA], received).events[0]


def temperatures(*forecasts):
    outlook = build_outlook(relevant_forecasts(forecasts), ACCRA.time_zone)
    return [step.temperature for day in outlook.days for step in day.steps()]


@pytest.mark.parametrize(
    ("read", "write", "name"),
    [(read_open_meteo, open_meteo, "precipitation"), (read_met_norway, met_norway, "precipitation_amount")],
)
def test_an_impossible_amount_of_rain_is_null_and_its_neighbours_are_kept(read, write, name):
    result = read(write(name, "mm", [0.2, -3276.8, 0.3]), [ACCRA], RECEIVED)

    assert [step.precipitation for step in result.events[0].steps()] == [0.2, None, 0.3]
    assert build_outlook(result.events, ACCRA.time_zone).days[0].day.precipitation == 0.5
    assert result.errors == ["Accra at 2026-01-01T02:00:00Z: precipitation -3276.8 is outside 0 to 2000 mm"]


@pytest.mark.parametrize(
    ("read", "write", "name"),
    [(read_open_meteo, open_meteo, "wind_speed_10m"), (read_met_norway, met_norway, "wind_speed")],
)
def test_the_unit_in_the_response_is_obeyed_and_an_unknown_one_is_rejected(read, write, name):
    for unit, expected in {"m/s": 36, "km/h": 10, "mp/h": 16.093, "kn": 18.52}.items():
        [forecast] = read(write(name, unit, [36, 36, 36]), [ACCRA], RECEIVED).events
        assert forecast.steps()[0].wind_speed == expected
    for unit in ("beaufort", "mm", ""):
        with pytest.raises(BadInputError, match=f"{name} is in '{unit}', which is no known unit"):
            read(write(name, unit, [3, 3, 3]), [ACCRA], RECEIVED)


def test_the_same_response_is_the_same_event_whenever_it_comes():
    first = forecast_of(open_meteo(at=TIMES[0], generationtime_ms=0.1))
    again = forecast_of(open_meteo(at=TIMES[0], generationtime_ms=0.2), RECEIVED + HOUR)
    assert (first.id, first.time) == (again.id, again.time)


def test_a_forecast_that_reverts_to_earlier_values_is_still_applied():
    versions = ([1, 2, 3], [7, 8, 9], [1, 2, 3])
    a, b, a_again = (
        forecast_of(open_meteo(values=version, at=at)) for version, at in zip(versions, TIMES, strict=True)
    )

    assert a_again.id != a.id
    assert temperatures(a, b, a_again) == [1, 2, 3]


@pytest.mark.parametrize("at", [TIMES[0], None])
def test_an_old_file_does_not_replace_a_newer_forecast(at):
    newer = forecast_of(open_meteo(values=[7, 8, 9], at=TIMES[1]))
    assert temperatures(newer, forecast_of(open_meteo(at=at), RECEIVED + HOUR)) == [7, 8, 9]


def test_a_response_dated_in_the_future_has_no_current_reading_and_is_dated_on_receipt():
    result = read_open_meteo(open_meteo(at="2036-01-01T00:00"), [ACCRA], RECEIVED)
    assert [event.time for event in result.events] == [RECEIVED]
    assert "check the clock" in result.errors[0]


def test_daily_values_for_another_time_zone_are_replaced_by_sums_of_the_hours():
    daily = {"daily": {"time": ["2026-01-01"], "temperature_2m_max": [30]}}
    body = open_meteo(utc_offset_seconds=-5 * 3600, daily_units={"temperature_2m_max": "°C"}, **daily)
    assert [entry.day.high for entry in build_outlook([forecast_of(body)], ACCRA.time_zone).days] == [3]


def test_a_response_for_distant_coordinates_is_accepted_with_a_warning():
    result = read_open_meteo(open_meteo(latitude=6.6), [ACCRA], RECEIVED)
    assert len(result.events) == 1
    assert "111 km from Accra" in result.errors[0]


def test_the_forecast_is_kept_when_current_weather_has_no_units():
    body = open_meteo(current_weather={"time": TIMES[0], "windspeed": 30})
    result = read_open_meteo(body, [ACCRA], RECEIVED)
    assert temperatures(*result.events) == [1, 2, 3]
    assert "`current_weather` has no units" in result.errors[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_response_saved_on_windows_is_the_same(encoding):
    assert forecast_of(open_meteo().decode().encode(encoding)) == forecast_of(open_meteo())


BAD = {
    "this is not JSON": b"<html>",
    "maximum recursion|not JSON": b"[" * 100_000,
    "over 16 MiB": b" " * (MAX_FORECAST_BYTES + 1),
    "for 0 locations": b"[]",
    "2 values for 3 times": open_meteo(values=[1, 2]),
    "in temperature_2m": open_meteo(values=[1, "warm", 3]),
    "states no unit": open_meteo(hourly_units={}),
    "no `hourly`": open_meteo(name="soil_moisture"),
    "'noon' is not a time": open_meteo(at="noon"),
    "outside the years": open_meteo(at=10**18),
    "length <= 3000": open_meteo(values=[1] * 3001),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_response_is_rejected_with_its_cause(message):
    with pytest.raises(BadInputError, match=message):
        read_open_meteo(BAD[message], [ACCRA], RECEIVED)
