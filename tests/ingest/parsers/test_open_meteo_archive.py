"""Tests the parser of Open-Meteo's archive on responses that are faulty or in other units."""

import json

import pytest

from core.errors import BadInputError
from ingest.parsers.open_meteo_archive import VARIABLES, read_archive
from stores.locations import site
from tests.support.providers import open_meteo

MAST = site("mast", "Mast", 10, 20, "UTC")
NOW = 1_700_000_000


def response(**parameters):
    query = {"latitude": "10", "longitude": "20", "start_date": "2020-01-01", "end_date": "2020-01-03"}
    query |= {"hourly": ",".join(VARIABLES), "timeformat": "unixtime"} | parameters
    return open_meteo.build_reply(open_meteo.APIS["archive"], query, NOW, NOW, lambda point: 0)[0]


def parse(document):
    return read_archive(json.dumps(document).encode(), MAST, NOW * 1000)


def test_the_units_in_the_response_are_obeyed():
    metric = parse(response(wind_speed_unit="ms")).readings
    imperial = parse(
        response(temperature_unit="fahrenheit", wind_speed_unit="mph", precipitation_unit="inch")
    )

    assert imperial.readings.values == pytest.approx(metric.values, abs=0.1)


def test_an_impossible_value_is_reported_and_the_rest_of_its_hour_is_kept():
    document = response()
    document["hourly"]["precipitation"][-1] = -3276.8
    document["hourly"]["weather_code"][5] = 42

    hours = parse(document)

    assert hours.warnings == [
        "Mast at 2020-01-03T22:00:00Z: precipitation -3276.8 is outside 0–2000 mm",
        "the weather code 42 is unknown",
    ]
    last = list(hours.readings.rows())[-1]
    assert "temperature" in last
    assert "precipitation" not in last
    assert hours.complete_until == document["hourly"]["time"][-1] * 1000


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda document: document.pop("hourly"), "not hourly weather"),
        (lambda document: document["hourly"]["time"].reverse(), "not consecutive hours"),
        (lambda document: document["hourly"]["snowfall"].pop(), "snowfall has 71 values for 72 times"),
        (lambda document: document["hourly_units"].update(snowfall="furlong"), "no known unit"),
    ],
)
def test_a_damaged_response_is_refused(damage, message):
    damage(document := response())
    with pytest.raises(BadInputError, match=message):
        parse(document)
