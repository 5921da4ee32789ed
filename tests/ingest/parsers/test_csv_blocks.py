"""Parsing in blocks, and on the fast paths, must give the same results as parsing each row alone."""

from datetime import datetime, timedelta

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.ingest.parsers.csv_helpers import rows, series

AT = "2024-06-13 10:00"
NUMBERS = st.decimals(-120, 120, places=4).map(str) | st.sampled_from(["", "-99", "999", "-0.0", ".5", "5."])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(NUMBERS, min_size=1, max_size=30), st.sampled_from(["temp (C)", "temp (F)", "rain (in)", "co2"])
)
@example(["0.0005", "1.0005", "2.6745", "4.0075", "8.1885"], "temp (C)")
def test_the_fast_path_for_numbers_agrees_with_parsing_each_cell(cells, heading):
    text = f"time,{heading}\n" + "".join(f"{AT},{cell}\n" for cell in cells)
    assert rows(text, decimal=".") == rows(f"{text}{AT},NA\n", decimal=".")[:-1]


@pytest.mark.parametrize("ending", ["", "Z", "+05:30", "-03:00", ":07.25"])
@pytest.mark.parametrize("start", ["2024-06-13", "2024-03-30", "2024-10-26", "2026-11-30", "1799-12-31"])
def test_the_fast_path_for_iso_times_agrees_with_parsing_each_cell(start, ending):
    times = (datetime.fromisoformat(start) + timedelta(minutes=50 * step) for step in range(60))
    text = "time,humidity\n" + "".join(f"{time:%FT%R}{ending},50\n" for time in times)
    assert rows(text, zone="Europe/Berlin") == rows(f"{text}# the end\n", zone="Europe/Berlin")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_lines_are_counted_across_blocks(newline):
    lines = [f"{AT},50,"] * 3500
    lines[1500], lines[2999], lines[3400] = "", f'{AT},50,"two{newline}lines"', f"{AT},wet,"
    parsed = rows(newline.join(["time,humidity,note", *lines]))
    assert len(parsed) == 3499
    assert [row.line for row in parsed if row.errors] == [3403]


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_an_airports_rain_is_differenced_across_blocks(step):
    hours = [datetime.fromisoformat("2020-01-01") + timedelta(hours=hour) for hour in range(700)]
    reports = [("10", "M", 1), ("30", "M", 2), ("53", 1000, 3)]
    lines = [f"X,{hour:%F %H}:{at},{mslp},{rain}\n" for hour in hours for at, mslp, rain in reports]
    assert series("station,valid,mslp,p01m\n" + "".join(lines[::step]), "precipitation") == [1] * 2100
