import csv

import airportsdata
import pytest

from core.clock import rfc3339
from core.weather.events import Measurements
from core.weather.units import UNITS
from ingest.parsers.humidity import relative_humidity
from ingest.parsers.metar import Month, airport_readings
from tests.ingest.parsers.metar_helpers import RECEIVED, alerts_of, reports
from tests.support.external_data import shared_path

FOLDER = shared_path("weather/metar")
CACHE = (FOLDER / "awc-metars-cache-2025-01-27.csv").read_text()


def agrees(values, row):
    """Compares our values with NOAA's decoded columns.

    The tolerances are needed because NOAA gives wind in whole knots and the altimeter setting in hundredths
    of an inch, whatever unit the airport used.
    """

    def number(column, unit=None):
        value = float(row[column]) if row[column] not in ("", "VRB", "0.00") else None
        return UNITS[unit].to_metric(value) if unit and value else value

    def near(actual, expected, margin):
        return actual is None if expected is None else actual == pytest.approx(expected, abs=margin)

    if sea_level := number("sea_level_pressure_mb"):
        pressure = near(values.pressure, sea_level, 0.05)
    else:
        pressure = near(values.pressure, number("altim_in_hg", "inHg"), 0.6)
    return (
        pressure
        and near(values.temperature, number("temp_c"), 0.05)
        and near(values.humidity, relative_humidity(number("temp_c"), number("dewpoint_c")), 0.1)
        and near(values.wind_speed, number("wind_speed_kt", "kt"), 0.3)
        and near(values.wind_gust, number("wind_gust_kt", "kt"), 0.3)
        and near(values.wind_direction, number("wind_dir_degrees") or None, 0)
        and (values.precipitation is None or near(values.precipitation, number("precip_in", "in"), 0.13))
    )


def test_reports_at_known_airports_agree_with_noaas_decoded_columns():
    airports = airportsdata.load()
    pairs = zip(reports(CACHE), csv.DictReader(CACHE.splitlines()[5:]), strict=True)
    matches = [
        report.icao == row["station_id"] and agrees(report.values or Measurements(), row)
        for report, row in pairs
        if row["station_id"] in airports
    ]
    print(f"{sum(matches)} of {len(matches)} agree")
    assert len(matches) > 4000
    assert sum(matches) >= 0.99 * len(matches)


def test_visibility_agrees_with_noaas_decoded_column():
    airports = airportsdata.load()
    differences = []
    for report, row in zip(reports(CACHE), csv.DictReader(CACHE.splitlines()[5:]), strict=True):
        if row["station_id"] in airports and report.values and (miles := row["visibility_statute_mi"]):
            ours = (report.values.sensors or {}).get("visibility", -1) / UNITS["mi"].scale
            # NOAA writes `6+` or `10+` for that many miles or more.
            theirs = float(miles.rstrip("+"))
            differences.append(theirs - ours if miles.endswith("+") else abs(theirs - ours))
    agreeing = sum(difference < 0.02 for difference in differences)
    print(f"{agreeing} of {len(differences)} agree")
    assert agreeing >= 0.995 * len(differences) > 4000


def test_the_garbled_wind_raises_no_alert_but_mount_washingtons_does():
    readings = {
        reading.location: reading for reading in airport_readings(reports(CACHE), {"KP69", "KMWN"}, RECEIVED)
    }
    assert (readings["KP69"].values.temperature, readings["KP69"].values.wind_speed) == (2, None)
    assert readings["KMWN"].values.wind_speed == 32.41
    assert alerts_of(readings.values()) == [("KMWN", "HIGH_WIND")]


def test_a_noaaport_bulletin_gives_every_report_with_its_wrapped_remarks():
    text = (FOLDER / "noaaport-collective.txt").read_bytes().decode()
    by_airport = {report.icao: report for report in reports(text, month=Month(2019, 12))}
    assert len(by_airport) == text.count("=")
    assert not any(report.errors for report in by_airport.values())
    burlington = by_airport["KBTV"]
    assert rfc3339(burlington.time) == "2019-12-31T23:54:00Z"
    sky = {"condition": "CLOUDY", "sensors": {"cloudCover": 100, "visibility": 16.093}}
    assert burlington.values == Measurements(-5.0, 52.2, 1011.9, 6.688, 10.803, 180, 0, **sky)
