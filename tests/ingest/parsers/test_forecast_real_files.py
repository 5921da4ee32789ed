"""Tests the forecast parsers on real responses. Each expected value is computed here from the file, without
the parsers' code.
"""

import json
from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from core.errors import BadInputError
from core.weather.outlook import build_outlook
from ingest.parsers.met_norway import read_met_norway
from ingest.parsers.open_meteo import read_open_meteo
from stores.locations import Location, LocationKind
from tests.support.external_data import shared_path

FOLDER = shared_path("weather")
RECEIVED = 1_800_000_000_000
TO_METRIC = {
    "°F": lambda value: (value - 32) / 1.8,
    "mp/h": lambda value: value * 1609.344 / 3600,
    "km/h": lambda value: value * 1000 / 3600,
    "inch": lambda value: value * 25.4,
}


def location_at(latitude, longitude, zone):
    return Location(zone, zone, LocationKind.PLACE, None, None, latitude, longitude, zone)


TORONTO = location_at(43.7, -79.4, "America/Toronto")
MUNICH = location_at(48.14, 11.58, "Europe/Berlin")
DENVER = location_at(39.74, -104.98, "America/Denver")
BARCELONA = location_at(41.39, 2.16, "Europe/Madrid")
LONDON = location_at(51.51, -0.13, "Europe/London")
OSLO = location_at(59.91, 10.75, "Europe/Oslo")


def load(read, name, *locations):
    body = (FOLDER / name).read_bytes()
    return json.loads(body), read(body, locations, RECEIVED)


def to_datetime(millis, zone=UTC):
    return datetime.fromtimestamp(millis / 1000, zone)


def metric(data, block, name):
    convert = TO_METRIC.get(data[f"{block}_units"][name], float)
    return pytest.approx([None if value is None else convert(value) for value in data[block][name]], abs=6e-4)


def column(entries, field):
    return [getattr(entry, field) for entry in entries]


def dates(days, location):
    return [str(to_datetime(day.start, ZoneInfo(location.time_zone)).date()) for day in days]


def test_toronto_is_read_from_imperial_units_with_one_offset_across_a_change_of_clocks():
    document, result = load(read_open_meteo, "open-meteo/toronto-fahrenheit.json", TORONTO)
    forecast, current = result.events
    steps, days = forecast.steps(), forecast.days()

    winter = timezone(timedelta(hours=-5))
    assert [f"{to_datetime(step.time, winter):%Y-%m-%dT%H:%M}" for step in steps] == document["hourly"][
        "time"
    ]
    assert all(step.period == (step.time - 3_600_000, step.time) for step in steps)
    for field, variable in {
        "temperature": "temperature_2m",
        "precipitation": "precipitation",
        "precipitation_probability": "precipitation_probability",
        "wind_speed": "wind_speed_10m",
        "wind_gust": "wind_gusts_10m",
        "wind_direction": "wind_direction_10m",
    }.items():
        assert column(steps, field) == metric(document, "hourly", variable)
    assert dates(days, TORONTO) == document["daily"]["time"]
    assert [(day.end - day.start) / 3_600_000 for day in days] == [24, 24, 24, 24, 23, 24, 24, 24]
    assert column(days, "high") == metric(document, "daily", "temperature_2m_max")
    assert column(days, "low") == metric(document, "daily", "temperature_2m_min")
    assert column(days, "precipitation") == metric(document, "daily", "precipitation_sum")
    assert [days[n].condition for n in (0, 1, -1)] == ["CLOUDY", "SNOW", "FREEZING_RAIN"]
    assert to_datetime(current.time) == to_datetime(forecast.time) == datetime(2026, 3, 6, 2, tzinfo=UTC)
    assert (current.values.temperature, current.values.wind_gust) == (0.333, 14.886)
    assert result.errors == []


def test_munich_is_read_from_epoch_seconds_and_the_older_names():
    document, result = load(read_open_meteo, "open-meteo/munich-unixtime-legacy.json", MUNICH)
    forecast, current = result.events
    steps, days = forecast.steps(), forecast.days()

    assert [step.time / 1000 for step in steps] == document["hourly"]["time"]
    assert column(steps, "temperature") == document["hourly"]["temperature_2m"]
    assert column(steps, "humidity") == document["hourly"]["relativehumidity_2m"]
    assert column(steps, "wind_speed") == metric(document, "hourly", "windspeed_10m")
    assert column(steps, "wind_direction") == document["hourly"]["winddirection_10m"]
    assert [day.start / 1000 for day in days] == document["daily"]["time"]
    assert column(days, "high") == document["daily"]["temperature_2m_max"]
    assert {entry.day.precipitation for entry in build_outlook([forecast], MUNICH.time_zone).days} == {None}
    values = current.values
    assert (values.temperature, values.wind_speed, values.condition) == (8.5, 1.306, "PARTLY_CLOUDY")
    assert result.errors == []


def test_several_locations_are_read_in_order_and_a_day_of_nulls_is_left_out():
    document, result = load(read_open_meteo, "open-meteo/multi-location-nulls.json", DENVER, BARCELONA)

    for data, forecast, location in zip(document, result.events, (DENVER, BARCELONA), strict=True):
        days = [entry.day for entry in build_outlook([forecast], location.time_zone).days]
        if location is BARCELONA:
            assert [values.pop() for values in data["daily"].values()] == ["2026-11-03", None, None, None]
        assert dates(days, location) == data["daily"]["time"]
        assert column(days, "high") == metric(data, "daily", "temperature_2m_max")
        assert column(days, "low") == metric(data, "daily", "temperature_2m_min")
    assert result.errors == []

    _, alone = load(read_open_meteo, "open-meteo/multi-location-nulls.json", BARCELONA)
    assert alone.events == result.events[1:]
    assert alone.description[0] == "of 2 locations, the nearest: 41.4148, 2.22547"


def test_an_error_response_is_rejected_with_its_reason():
    with pytest.raises(BadInputError, match="Latitude must be in range of -90 to 90°"):
        load(read_open_meteo, "open-meteo/error-400.json", TORONTO)


@pytest.mark.parametrize(("name", "location"), [("london-complete", LONDON), ("oslo-compact", OSLO)])
def test_met_norway_is_read_with_each_millimetre_counted_once(name, location):
    document, result = load(read_met_norway, f"met-norway/{name}.json", location)
    [forecast] = result.events
    series = document["properties"]["timeseries"]
    outlook = build_outlook([forecast], location.time_zone)
    steps = [step for day in outlook.days for step in day.steps()]

    assert to_datetime(forecast.time) == datetime.fromisoformat(document["properties"]["meta"]["updated_at"])
    assert [to_datetime(step.time) for step in steps] == [
        datetime.fromisoformat(entry["time"]) for entry in series
    ]
    for field, variable in {
        "temperature": "air_temperature",
        "humidity": "relative_humidity",
        "pressure": "air_pressure_at_sea_level",
        "wind_speed": "wind_speed",
        "wind_gust": "wind_speed_of_gust",
        "wind_direction": "wind_from_direction",
        "uv_index": "ultraviolet_index_clear_sky",
    }.items():
        assert column(steps, field) == [entry["data"]["instant"]["details"].get(variable) for entry in series]
    assert [step.period[1] for step in steps[:-1]] == column(steps[1:], "time")
    assert None not in column(steps[:-1], "condition")

    rain = {}
    for entry, following in pairwise(series):
        start = datetime.fromisoformat(entry["time"])
        hours = (datetime.fromisoformat(following["time"]) - start) // timedelta(hours=1)
        for hour in range(hours):
            date = str((start + timedelta(hours=hour)).astimezone(ZoneInfo(location.time_zone)).date())
            amount = entry["data"][f"next_{hours}_hours"]["details"]["precipitation_amount"]
            rain[date] = rain.get(date, 0) + amount / hours
    days = column(outlook.days, "day")
    assert dict(zip(dates(days, location), column(days, "precipitation"), strict=True)) == pytest.approx(
        rain, abs=1e-3
    )
    assert sum(rain.values()) > 1
    assert result.errors == []


@pytest.mark.parametrize(
    ("read", "name"),
    [
        (read_open_meteo, "met-norway/oslo-compact.json"),
        (read_met_norway, "open-meteo/toronto-fahrenheit.json"),
        (read_met_norway, "met-norway/london-complete.headers.json"),
    ],
)
def test_another_format_is_rejected(read, name):
    with pytest.raises(BadInputError, match="this is not a forecast from"):
        load(read, name, OSLO)
