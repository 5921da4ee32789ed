import io

import pytest

from core.errors import BadInputError
from core.weather.events import Measurements
from ingest.parsers.csv import CsvOptions, read_csv
from tests.ingest.parsers.csv_helpers import NOW, readings, rows, series, table

CLEAN = "time,temperature,pressure\n2024-06-13 10:00,-4.5,1003.4\n2024-06-13 11:00,,999.0\n"
AT = "2024-06-13 10:00"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.upper(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        'Temperature by date, "my garden\n\nStation,Home\n' + CLEAN,
        CLEAN.replace("\n", ",,\n,,,,\n \n# checked\n"),
        CLEAN.replace("1003.4", '"1,003.4"').replace("-4.5", "−4.5 °C"),
        CLEAN.replace("pressure\n", "pressure\n,°C,mbar\n"),
        CLEAN.replace("temperature,pressure", '"Outdoor Temp\n(°C)",baro_hpa'),
        *(CLEAN.replace(",,", f",{marker},") for marker in ("NA", "#N/A", "--", "-9999", "999.9", "NaN")),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text):
    assert readings(text) == [
        ("2024-06-13T10:00:00Z", {"temperature": -4.5, "pressure": 1003.4}),
        ("2024-06-13T11:00:00Z", {"pressure": 999.0}),
    ]


def test_units_in_headers_are_obeyed_and_indoor_columns_left_out():
    text = (
        "Timestamp,Temp (°F),Temp In,wind_speed_km_h,Gust [kt],Wind Dir,Barometer (in),Rain in mm\n"
        f"{AT},50,70,36,10,WSW,29.92,0.2\n"
    )
    [(_, values)] = readings(text)
    assert values == {
        "temperature": 10.0,
        "windSpeed": 10.0,
        "windGust": 5.144,
        "windDirection": 247.5,
        "pressure": 1013.208,
        "precipitation": 0.2,
    }
    assert table(text).description[-1] == "not read: 'Temp In'"


def test_maps_name_columns_in_any_case_with_colons_in_their_names():
    text = f"When,Out:1,W (mph),humidity\n{AT},50,10,80\n"
    [(_, values)] = readings(text, maps=["time=when", "temperature=Out:1:F", "wind_speed=w"])
    assert values == {"temperature": 10.0, "windSpeed": 4.47}


def test_an_impossible_value_is_dropped_with_a_hint_and_the_rest_is_kept():
    [row] = rows(f"time,t,baro,h\n{AT},4,29.92,wet\n", maps=["temperature=t", "pressure=baro", "humidity=h"])
    assert row.values == Measurements(temperature=4.0)
    assert row.errors == [
        "pressure 29.92 is outside 850–1090 hPa; for inches of mercury, use --map pressure=baro:inHg",
        "humidity 'wet' in column 'h' is not a number",
    ]


def test_nines_are_missing_wind_but_real_pressure():
    [(_, values)] = readings(f"time,windSpeed,pressure,precipitation\n{AT},99.9,999.9,999\n")
    assert values == {"pressure": 999.9}


def test_rows_whose_cells_have_shifted_are_skipped_by_line():
    parsed = rows(CLEAN + f'{AT},4,5,1003\n{AT},4\n{AT},"4"5,1003\n{AT},4,1003\n')
    assert [row.line for row in parsed if row.values is None] == [4, 5, 6]
    assert parsed[2].errors == ["the header has 3 columns, but the row has 4"]
    assert parsed[-1].values == Measurements(temperature=4.0, pressure=1003.0)


def test_an_ambiguous_decimal_mark_is_resolved_by_other_cells_or_the_flag():
    text = f"time;pressure;temperature\n{AT};1.013;4\n"
    assert series(text, "pressure", decimal=",") == [1013.0]
    assert series(text.replace(";4", ";4,5"), "pressure") == [1013.0]
    assert series(f"time,precipitation\n{AT},1.013\n", "precipitation") == [1.013]


@pytest.mark.parametrize(
    ("text", "maps", "message"),
    [
        ("\n\n", [], "the file is empty"),
        ("time,temperature\n", [], "no rows of data follow the header on line 1"),
        ("a,b\n1,2\n", [], "line 1 has 'a', 'b'; name the columns with --map"),
        ("Temperature by date\na,b\n1,2\n", [], "name the columns with --map"),
        ("when,temperature\n1,2\n", [], "no column holds the time"),
        ("time,temperature\n10:00,2\n", [], "line 2: time '10:00' is not a date"),
        (f"time,wind\n{AT},4\n", [], "'wind' has no unit.*--map windSpeed=wind:UNIT"),
        (f"time,windSpeed (bft)\n{AT},4\n", [], "is in 'bft'.*--map"),
        (f"time,temperature,windSpeed (mph)\n{AT},40,4\n", [], "'temperature' has no unit"),
        (f"time,temperature\n{AT},55\n{AT},71\n", [], "look like Fahrenheit.*--map temperature="),
        (f"time,temperature,temp (C)\n{AT},4,5\n", [], "both 'temperature' and"),
        (f"time;precipitation\n{AT};1.013\n", [], "line 2: '1.013' .*--decimal"),
        (f"time,temperature\n{AT},4,5\n", [], "the header has 2 columns, but line 2 has 3"),
        (CLEAN + f'{AT},"4,1000\n{AT},4,1000\n', [], "line 4: a quote opens"),
        (CLEAN, ["temperature"], "write NAME=COLUMN"),
        (CLEAN, ["warmth=temperature"], "'warmth' is not a known measurement"),
        (CLEAN, ["temperature=t:F"], "no such column: line 1 has 'time', 'temperature'"),
        (CLEAN, ["temperature=temperature:mph"], "use one of C, F, K"),
        (CLEAN, ["pressure=pressure", "pressure=temperature"], "pressure twice"),
        (CLEAN, ["time=time"], "only the mapped columns are read"),
        pytest.param(CLEAN * 300 + "x" * 70_000, [], "line 901 is longer than 65,536", id="long line"),
        pytest.param("time,temperature" + ",x" * 1000, [], "the limit is 1,000", id="many columns"),
    ],
)
def test_an_unreadable_or_ambiguous_file_is_rejected_before_any_row(text, maps, message):
    with pytest.raises(BadInputError, match=message):
        table(text, maps=maps)


@pytest.mark.parametrize(
    "data", [(CLEAN * 500 + "°").encode("cp1252"), CLEAN.encode("utf-16-le")], ids=["cp1252", "utf-16"]
)
def test_another_encoding_is_rejected_with_the_flag(data):
    with pytest.raises(BadInputError, match="--encoding"):
        read_csv(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=""), CsvOptions(), NOW)


def test_a_table_copied_from_weather_underground_needs_no_map():
    text = (
        "Date,Time,Temperature,Wind,Speed,Pressure,Precip. Rate.,Precip. Accum.\n"
        "6/13/2024,12:04 AM,50.0 °F,WSW,10.0 mph,30.00 in,0.50 in,0.10 in\n"
    )
    expected = {
        "temperature": 10,
        "pressure": 1015.917,
        "windSpeed": 4.47,
        "windDirection": 247.5,
        "precipitationTotal": 2.54,
    }
    assert readings(text) == [("2024-06-13T00:04:00Z", expected)]
