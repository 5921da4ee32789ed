import json
from zoneinfo import ZoneInfo

import pytest

from core.clock import HOUR, rfc3339, to_datetime
from core.weather.validation import validate_reading
from tests.ingest.parsers.csv_helpers import NOW, rows
from tests.support.external_data import shared_path

FOLDER = shared_path("weather/station-csv")


def text_of(name):
    return (FOLDER / name).read_text("utf-8-sig")


def test_a_buoys_year_with_hurricane_katrina_matches_the_reference_values():
    oracle = json.loads(text_of("ndbc-42040-2005.oracle.json"))
    parsed = rows(text_of(oracle["file"]))

    def measured(field):
        pairs = [(row.time, getattr(row.values, field)) for row in parsed if row.values]
        return {time: value for time, value in pairs if value is not None}

    def extreme(pick, field):
        time, value = pick(measured(field).items(), key=lambda pair: pair[1])
        return [rfc3339(time), value]

    assert len(parsed) == oracle["rows"]
    assert [rfc3339(parsed[0].time), rfc3339(parsed[-1].time)] == [oracle["first_utc"], oracle["last_utc"]]
    fields = {"temp": "temperature", "p": "pressure", "wind": "wind_speed", "gust": "wind_gust"}
    assert {name: len(parsed) - len(measured(field)) for name, field in fields.items()} == oracle["missing"]
    assert extreme(min, "pressure") == oracle["min_pressure_hpa"]
    assert extreme(max, "wind_speed") == oracle["max_wind_ms"]
    assert extreme(max, "wind_gust") == oracle["max_gust_ms"]
    zone = ZoneInfo(oracle["time_zone"])
    dated = [(f"{to_datetime(time, zone):%F}", value) for time, value in measured("temperature").items()]
    for date, expected in oracle["daily"].items():
        day = [value for its_date, value in dated if its_date == date]
        assert {"readings": len(day), "high_c": max(day), "low_c": min(day)} == expected


@pytest.mark.parametrize(
    ("name", "header_rows"),
    [
        *((f"ndbc-42040-{year}.txt", 1) for year in (2003, 2004, 2006)),
        ("ndbc-42040-2007.txt", 2),
        ("iem-msp-2010-10.csv", 1),
        ("dwd-poi-01049.csv", 3),
        ("fmi-helsinki-2024-summer.csv", 1),
    ],
)
def test_every_row_is_valid_or_has_nothing_measured(name, header_rows):
    text = text_of(name)
    parsed = rows(text)
    assert len(parsed) == len(text.splitlines()) - header_rows
    assert {error for row in parsed for error in row.errors} <= {"the row has no measurement"}
    assert not any(validate_reading(row.time, row.values, NOW) for row in parsed if row.values)


def test_the_rain_at_minneapolis_sums_to_that_of_its_routine_reports():
    text = text_of("iem-msp-2010-10.csv")
    routine = [line.split(",")[-1] for line in text.splitlines() if ":53," in line]
    fallen = sum(row.values.precipitation or 0 for row in rows(text))
    assert fallen == pytest.approx(sum(float(amount) for amount in routine if amount != "M"))


def test_the_helsinki_summer_is_an_unbroken_run_of_local_hours():
    parsed = rows(text_of("fmi-helsinki-2024-summer.csv"), location_zone="Europe/Helsinki")
    assert rfc3339(parsed[0].time) == "2024-05-31T21:00:00Z"
    assert [row.time for row in parsed] == [parsed[0].time + hour * HOUR for hour in range(92 * 24)]
