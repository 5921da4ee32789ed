"""Cloud, visibility, snow, elevation, null hours and half-hour time zones in providers' responses."""

import json
from datetime import UTC, datetime

import pytest

from core.clock import HOUR, MINUTE
from core.weather.outlook import build_outlook
from ingest.parsers.met_norway import read_met_norway
from ingest.parsers.open_meteo import read_open_meteo
from tests.ingest.parsers.test_forecasts import ACCRA, RECEIVED, TIMES, forecast_of, met_norway, open_meteo
from tests.support.history import at

MIDNIGHT = at("2026-01-01T00:00Z")


@pytest.mark.parametrize(
    ("variable", "unit", "value", "expected"),
    [
        ("cloud_cover", "%", 40, 40),
        ("visibility", "m", 24_140, 24.14),
        ("visibility", "ft", 5280, 1.609),
        ("snowfall", "cm", 0.7, 7),
        ("snowfall", "inch", 1, 25.4),
        ("wind_gusts_10m", "m/s", 113, 113),
    ],
)
def test_open_meteos_values_are_converted_from_their_stated_unit(variable, unit, value, expected):
    step = forecast_of(open_meteo(variable, unit, [value] * 3)).steps()[0]
    assert getattr(step, variable.replace("gusts_10m", "gust")) == expected


def test_an_impossible_cloud_cover_is_null_and_reported():
    result = read_met_norway(met_norway("cloud_area_fraction", "%", [10, 101, 30]), [ACCRA], RECEIVED)

    assert [step.cloud_cover for step in result.events[0].steps()] == [10, None, 30]
    assert result.errors == ["Accra at 2026-01-01T02:00:00Z: cloud_cover 101 is outside 0 to 100 %"]


def test_the_elevation_is_kept_if_the_provider_knows_it():
    for sent, expected in ((61, 61), (0, 0), (None, None), (float("nan"), None), (-999, None)):
        assert forecast_of(open_meteo(elevation=sent)).elevation == expected
    assert forecast_of(open_meteo()).elevation is None
    [forecast] = read_met_norway(met_norway("wind_speed", "m/s", [1, 2, 3]), [ACCRA], RECEIVED).events
    assert forecast.elevation == 60


def test_the_callers_issue_time_is_used():
    [forecast] = read_open_meteo(open_meteo(), [ACCRA], RECEIVED, RECEIVED - MINUTE).events
    assert forecast.time == RECEIVED - MINUTE


def test_hours_beyond_the_models_run_make_no_steps_or_days():
    times = [(MIDNIGHT + n * HOUR) // 1000 for n in range(72)]
    forecast = forecast_of(open_meteo(hourly={"time": times, "temperature_2m": [0] * 24 + [None] * 48}))

    assert len(forecast.steps()) == 24
    assert len(build_outlook([forecast], ACCRA.time_zone).days) == 1


def test_a_location_with_only_nulls_is_reported_and_does_not_spoil_the_others():
    body = b"[%s,%s]" % (open_meteo(values=[None] * 3), open_meteo())
    result = read_open_meteo(body, [ACCRA, ACCRA], RECEIVED)

    assert [len(forecast.steps()) for forecast in result.events] == [3]
    assert result.errors == ["every value of the forecast for Accra is null, so it is left out"]


def labelled(time, offset, unixtime):
    local = datetime.fromtimestamp((time + offset) / 1000, UTC)
    return time // 1000 if unixtime else local.strftime("%Y-%m-%dT%H:%M")


@pytest.mark.parametrize("unixtime", [True, False])
@pytest.mark.parametrize(("hours", "minutes"), [(5, 30), (5, 45), (-3, -30), (13, 45), (1, 0)])
def test_hourly_values_are_at_the_utc_hours_that_open_meteo_read_them_at(hours, minutes, unixtime):
    # Open-Meteo subtracts the whole hours from local time to read a value, and the full offset to label it.
    offset = hours * HOUR + minutes * MINUTE
    local_hours = [MIDNIGHT + n * HOUR for n in range(3)]
    hourly = {"time": [labelled(time - offset, offset, unixtime) for time in local_hours]}
    body = open_meteo(
        at=labelled(MIDNIGHT + 15 * MINUTE, offset, unixtime),
        utc_offset_seconds=offset // 1000,
        hourly=hourly | {"temperature_2m": [1, 2, 3]},
    )
    result = read_open_meteo(body, [ACCRA], RECEIVED)
    forecast, current = result.events

    assert [step.time for step in forecast.steps()] == [time - hours * HOUR for time in local_hours]
    assert current.time == MIDNIGHT + 15 * MINUTE
    assert any(f"moved by {minutes:+} minutes" in line for line in result.description) == bool(minutes)


def test_times_that_are_already_whole_utc_hours_are_not_moved():
    document = json.loads(open_meteo(utc_offset_seconds=19_800))
    document["hourly"]["time"] = [time.replace(":00", ":30") for time in TIMES]
    assert forecast_of(json.dumps(document).encode()).steps()[0].time == at("2025-12-31T20:00Z")


def test_times_that_fit_no_rule_are_kept_with_a_warning():
    document = json.loads(open_meteo(utc_offset_seconds=19_800))
    document["hourly"]["time"] = [time.replace(":00", ":10") for time in TIMES]
    result = read_open_meteo(json.dumps(document).encode(), [ACCRA], RECEIVED)

    assert result.events[0].steps()[0].time == at("2025-12-31T19:40Z")
    assert "request the forecast with timezone=GMT" in result.errors[0]
