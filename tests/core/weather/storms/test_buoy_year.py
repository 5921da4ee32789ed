"""Runs the detector on NOAA buoy 42040's data for 2005, the year of Katrina, against independently computed
results.
"""

import json
from datetime import UTC, datetime

import pytest

from core.clock import rfc3339, to_millis
from core.weather.events import Measurements, new_reading
from core.weather.storms import DetectorState
from core.weather.storms.pressure import PressureWindow
from core.weather.storms.samples import Sample
from tests.core.weather.storms.fake_source import THRESHOLDS
from tests.support.external_data import shared_path

ORACLE = json.loads(shared_path("weather/station-csv/ndbc-42040-2005.oracle.json").read_text())
COLUMNS = {"wind_speed": (6, 99), "wind_gust": (7, 99), "pressure": (12, 9999)}


@pytest.fixture(scope="module")
def year():
    readings = []
    for line in shared_path("weather/station-csv/ndbc-42040-2005.txt").read_text().splitlines()[1:]:
        cells = [float(cell) for cell in line.split()]
        time = to_millis(datetime(*map(int, cells[:5]), tzinfo=UTC))
        values = {
            field: cells[column] for field, (column, missing) in COLUMNS.items() if cells[column] != missing
        }
        readings.append(new_reading("buoy", "gulf", time, Measurements(**values), time))
    return readings


def test_pressure_drops_match_the_oracle(year):
    window = PressureWindow()
    samples = [
        Sample.from_reading(reading, reading.values.pressure) for reading in year if reading.values.pressure
    ]
    falls = [[rfc3339(sample.time), window.add(sample, THRESHOLDS.pressure_jump)] for sample in samples]
    hits = [[time, fall] for time, fall in falls if fall >= THRESHOLDS.pressure_drop]
    assert len(hits) == 80
    assert hits == ORACLE["pressure_fall"]["hits"]


def test_gusts_match_the_oracle(year):
    hits = [
        [rfc3339(reading.time), reading.values.wind_gust]
        for reading in year
        if DetectorState().observe(reading, THRESHOLDS)
    ]
    assert len(hits) == 9
    assert hits == ORACLE["gust_over_30"]["hits"]


def test_every_threshold_breach_lies_in_an_alert_and_every_alert_begins_with_one(year):
    detector = DetectorState()
    ended = [
        alert for reading in year for _, alert in detector.observe(reading, THRESHOLDS) if alert.end_reason
    ]
    for kind, name in [("PRESSURE_DROP", "pressure_fall"), ("HIGH_WIND", "gust_over_30")]:
        spans = [(rfc3339(alert.starts_at), rfc3339(alert.ends_at)) for alert in ended if alert.kind == kind]
        hits = [time for time, _ in ORACLE[name]["hits"]]
        assert len(spans) == ORACLE[name]["episode_count"]
        assert all(start in hits for start, _ in spans)
        assert all(any(start <= time < end for start, end in spans) for time in hits)
