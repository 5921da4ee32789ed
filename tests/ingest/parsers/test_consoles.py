import json
from urllib.parse import urlencode

import pytest

from core.clock import now
from core.weather.events import STANDARD_FIELDS
from core.weather.measurements import checked_kind
from ingest.parsers.console_fields import AMBIENT_SENSORS, METRIC_SENSORS, SENSORS
from ingest.parsers.consoles import read_upload, split_fields
from tests.support.external_data import shared_path

METADATA = {"PASSKEY", "stationtype", "dateutc", "model", "freq", "runtime", "interval", "ws90_ver"}
METADATA |= {f"gain{number}0_piezo" for number in range(1, 6)}
REAL = {
    "ambweather": {
        "temperature.indoor": 19.611,
        "stationPressure": 835.727,
        "windGust.daily": 6.616,
        "solarRadiation": 39.02,
        "rainRate": 0,
        "batteryLow.co2": 0,
    },
    "gw1100b": {
        "temperature.1": 25.389,
        "humidity.1": 51,
        "soilMoisture.2": 56,
        "soilTemperature.8": 29,
        "precipitationTotal.monthly": 35.611,
        "batteryLow.1": 1,
        "batteryLow.wh26": 0,
        "batteryVoltage.probe-5": 1.2,
    },
    "gw2000a_2": {
        "humidity.8": 56,
        "pm25.1": 21,
        "pm10.co2": 6.1,
        "co2": 455,
        "lightningStrikesTotal": 13,
        "lightningDistance": 1,
        "precipitationTotal.piezo-yearly": 104.496,
        "batteryVoltage.wh90": 3.22,
        "custom.batteryLevel-lightning": 3,
    },
}


def read(form):
    upload = read_upload(split_fields(form), now())
    return upload.values.by_name(), [error.message for error in upload.errors]


@pytest.mark.parametrize("console", REAL)
def test_every_measurement_of_a_real_upload_is_kept(console):
    fields = json.loads(shared_path(f"weather/pws/decoded-{console}.json").read_text())

    stored, errors = read(urlencode(fields))

    assert (len(stored), errors) == (len(fields.keys() - METADATA), [])
    assert stored.items() >= REAL[console].items()
    assert {name for name in stored if name.startswith("custom.") and "-" not in name} <= {
        "custom.lightning_time"
    }
    assert "batteryVoltage" not in stored


def test_every_field_is_stored_under_a_valid_name_that_is_not_a_standard_one():
    for table in (SENSORS, AMBIENT_SENSORS, METRIC_SENSORS):
        for name, _ in table.values():
            checked_kind(name)
            assert name not in STANDARD_FIELDS


UPLOADS = {
    "stationtype=GW1000&batt1=1&batt2=0&hourlyrainin=0.5&leak_ch2=1&leafwetness_ch1=7": {
        "batteryLow.1": 1,
        "batteryLow.2": 0,
        "custom.rainMm-1h": 12.7,
        "leak.2": 1,
        "leafWetness.1": 7,
    },
    "stationtype=AMBWeatherPro_V5&batt1=1&batt2=0&hourlyrainin=0.5&batt_lightning=0&battsm1=0": {
        "batteryLow.1": 0,
        "batteryLow.2": 1,
        "rainRate": 12.7,
        "batteryLow.lightning": 0,
        "batteryLow.soil-1": 1,
    },
    "battout=1&batt1=0": {"batteryLow.outdoor": 0, "batteryLow.1": 1},
    "dewptf=41&windchillf=32&indoortempf=68&soiltemp2f=50&AqPM2.5=9&visibility=10&AqOZONE=31&clouds=FEW": {
        "dewPoint": 5,
        "feelsLike.windChill": 0,
        "temperature.indoor": 20,
        "soilTemperature.2": 10,
        "pm25": 9,
        "visibility": 18.52,
        "custom.aqozone": 31,
    },
    "outtemp=1.4&intemp=22.8&dewpoint=1.1&rainrate=2&UV=919&yearlyrain=10.5&dailyrain=1": {
        "temperature": 1.4,
        "temperature.indoor": 22.8,
        "dewPoint": 1.1,
        "rainRate": 2,
        "custom.uv": 919,
        "precipitationTotal": 10.5,
        "precipitationTotal.daily": 1,
    },
    "tempinf=68&indoortempf=50&lightning=&soilmoisture1=-9999": {
        "temperature.indoor": 10,
        "custom.tempinf": 68,
    },
}


@pytest.mark.parametrize("form", UPLOADS)
def test_each_vendors_fields_keep_their_meaning(form):
    assert read(form) == (UPLOADS[form], [])


def test_secrets_and_identifiers_are_never_stored_even_if_they_are_numbers():
    key = "0123456789abcdef" * 2
    names = ["ID", "PASSWORD", "PASSKEY", "MAC", "api_key", "pin", "stationid", "lat", "rtfreq", "heap", key]

    stored, errors = read(urlencode(dict.fromkeys(names, 1234) | {"tempf": 50}))

    assert stored == {"temperature": 10}
    assert errors == ["a field's name is not 1 to 31 letters, digits, '.', '_' and '-'"]


def test_an_invalid_sensor_value_is_left_out_and_the_others_are_kept():
    stored, errors = read("soilmoisture1=140&temp2f=warm&soilmoisture2=40")

    assert stored == {"soilMoisture.2": 40}
    assert errors == ["temp2f is not a number", "soilMoisture.1 140 is outside 0–100 %"]
