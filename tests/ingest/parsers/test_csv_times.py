from zoneinfo import ZoneInfo

import pytest

from core.clock import MINUTE, rfc3339, to_datetime
from core.errors import BadInputError
from tests.ingest.parsers.csv_helpers import rows, table, times

BERLIN = "Europe/Berlin"


def file_of(*stamps):
    return "time;temperature\n" + "".join(f"{stamp};4\n" for stamp in stamps)


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-06-13 14:30",
        "2024-06-13T14:30:00.000",
        "2024-06-13T12:30:00Z",
        "2024-06-13 12:30:00 UTC",
        "2024-06-13T18:00:00+05:30",
        "2024-06-13T08:30-0400",
        "2024-06-13 14:30 CEST",
        "2024/6/13 14:30",
        "13.06.2024 14:30",
        "13.6.24 14.30",
        "13/06/2024 14:30",
        "6/13/2024 2:30 PM",
        "13-Jun-2024 14:30",
        "June 13, 2024, 2:30 pm",
        "Thu, 13 Jun 2024 12:30:00 GMT",
        "20240613T123000Z",
        "202406131430",
        "1718281800",
        "1718281800000",
        "45456,6041666667",
    ],
)
def test_every_notation_of_one_time_gives_the_same_timestamp(stamp):
    assert times(file_of(stamp), location_zone=BERLIN) == ["2024-06-13T12:30:00Z"]


@pytest.mark.parametrize(
    ("names", "cells", "maps"),
    [
        ("Date,Time", "2024-06-13,12:30", []),
        ("Date,Time", "20240613,1230", []),
        ("Date,Hour,Minute", "2024-06-13,12,30", []),
        ("Day,Month,Year,Hour,Minute", "13,Jun,2024,12,30", []),
        ("a,b", "2024-06-13,12:30", ["time=a+b", "temperature=temperature"]),
        ("a,b,c,e", "2024,6,13,12:30", ["time=a", "time=b+c+e", "temperature=temperature"]),
    ],
)
def test_a_time_may_be_split_over_columns(names, cells, maps):
    assert times(f"{names},temperature\n{cells},4\n", maps=maps) == ["2024-06-13T12:30:00Z"]


def test_the_ends_of_a_day_are_read():
    assert times(file_of("2024-06-13 12:00 AM", "2024-06-13 12:00 PM", "2024-06-13 24:00")) == [
        "2024-06-13T00:00:00Z",
        "2024-06-13T12:00:00Z",
        "2024-06-14T00:00:00Z",
    ]


@pytest.mark.parametrize("stamps", [["01/02/2024"], ["13/02/2024", "02/13/2024"], ["24-02-13"]])
def test_an_unclear_order_of_day_and_month_is_rejected(stamps):
    with pytest.raises(BadInputError, match=r"line 2: .*--date-order"):
        table(file_of(*stamps))


def test_the_flag_the_header_or_a_late_row_determines_the_date_order():
    assert times(file_of("01/02/2024"), date_order="dmy") == ["2024-02-01T00:00:00Z"]
    assert times("date (mm/dd/yyyy),temperature\n01/02/2024,4\n") == ["2024-01-02T00:00:00Z"]
    assert times(file_of(*["01/02/2024 10:00"] * 3000, "01/13/2024 10:00"))[0] == "2024-01-02T10:00:00Z"


@pytest.mark.parametrize("direction", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("minutes", [60, 10, 25])
@pytest.mark.parametrize(
    ("zone", "change"),
    [(BERLIN, 1729990800_000), (BERLIN, 1711846800_000), ("America/Sao_Paulo", 1518919200_000)],
)
def test_local_times_round_trip_across_a_daylight_saving_change(zone, change, minutes, direction):
    timestamps = [change + step * minutes * MINUTE for step in range(-12, 12)][::direction]
    stamps = [f"{to_datetime(timestamp, ZoneInfo(zone)):%Y-%m-%d %H:%M}" for timestamp in timestamps]
    assert times(file_of(*stamps), zone=zone) == [rfc3339(timestamp) for timestamp in timestamps]


def test_a_time_that_the_clocks_skipped_is_reported_and_a_fixed_offset_reads_it():
    text = file_of("2024-03-31 02:30")
    [row] = rows(text, zone=BERLIN)
    assert row.values is None
    assert "clocks went forward" in row.errors[0]
    assert times(text, zone="UTC+01:00") == ["2024-03-31T01:30:00Z"]


def test_rows_with_impossible_times_are_skipped_by_line():
    parsed = rows(
        file_of("2024-06-13 10:00", "2024-02-30 10:00", "2036-01-01 00:00", "Total", "9999-12-31 24:00")
    )
    assert [(row.line, row.values is None) for row in parsed] == [
        (2, False),
        *((n, True) for n in range(3, 7)),
    ]
    assert "'2024-02-30 10:00' is not a date" in parsed[1].errors[0]
    assert "10 minutes ahead" in parsed[2].errors[0]


def test_dates_whose_time_of_day_was_left_out_are_rejected():
    with pytest.raises(BadInputError, match="no time of day"):
        table("day,at,t\n2024-06-13,10:00,4\n2024-06-13,11:00,5\n", maps=["time=day", "temperature=t"])


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe", "../x", "UTC+99"])
def test_an_unknown_zone_is_rejected(zone):
    with pytest.raises(BadInputError, match="is not a"):
        table(file_of("2024-06-13"), zone=zone)
