import pytest

from core.errors import BadInputError
from tests.ingest.parsers.csv_helpers import readings, rows, series, table, times

BUOY = {
    "temperature": 20.0,
    "humidity": 52.5,
    "pressure": 999.0,
    "windSpeed": 5.5,
    "windGust": 7.0,
    "windDirection": 99.0,
    "sensors": {"dewPoint": 10.0},
}


@pytest.mark.parametrize(
    "text",
    [
        "YY MM DD hh WD WSPD GST BAR ATMP DEWP\n98 02 03 04 99 5.5 7.0 999.0 20.0 10.0\n",
        "YYYY MM DD hh WD WSPD GST BAR ATMP DEWP VIS TIDE\n1998 02 03 04 99 5.5 7.0 999.0 20.0 10.0 99.0\n",
        "YYYY MM DD hh mm WD WSPD GST BAR ATMP DEWP\n1998 02 03 04 00 99 5.5 7.0 999.0 20.0 10.0\n",
        "#YY  MM DD hh mm WDIR WSPD GST PRES ATMP DEWP\n#yr  mo dy hr mn degT m/s m/s hPa degC degC\n"
        "1998 02 03 04 00 99 5.5 7.0 999.0 20.0 10.0\n",
        "yyyy;mm;dd;hh;mm;wd;wspd;gst;bar;atmp;dewp\n1998;2;3;4;0;99;5,5;7;999;20;10\n",
    ],
)
def test_every_generation_of_ndbc_header_reads_alike_in_utc(text):
    assert readings(text, zone="Asia/Tokyo") == [("1998-02-03T04:00:00Z", BUOY)]


@pytest.mark.parametrize("missing", ["999 99.0 99.0 9999.0 4.0 999.0", "MM MM MM MM 4.0 MM"])
def test_ndbc_marks_missing_values_by_column(missing):
    text = f"#YY MM DD hh mm WDIR WSPD GST PRES ATMP DEWP\n2026 02 03 04 50 {missing}\n"
    assert readings(text) == [("2026-02-03T04:50:00Z", {"temperature": 4.0})]


def test_a_mapped_export_keeps_its_zone_and_markers_and_gives_only_the_mapped_columns():
    text = "YYYY MM DD hh WSPD ATMP WTMP\n2004 02 03 04 99.0 20.0 22.5\n"
    assert readings(text, maps=["temperature=WTMP", "windSpeed=WSPD"], location_zone="Asia/Tokyo") == [
        ("2004-02-03T04:00:00Z", {"temperature": 22.5})
    ]


def test_joined_files_with_different_columns_are_rejected():
    text = "YYYY MM DD hh mm ATMP\n2005 01 01 00 00 4.0\nYYYY MM DD hh ATMP WTMP\n2004 01 01 00 4.0 9.0\n"
    with pytest.raises(BadInputError, match="line 3 starts a table with other columns"):
        table(text)


AIRPORT = """#DEBUG: Format Typ -> comma
station,valid,tmpf,dwpf,relh,drct,sknt,p01i,alti,mslp,gust,metar
DEN,2024-05-01 11:53,50.00,32.00,49.80,180.00,10.00,T,30.10,1010.00,M,KDEN 011153Z
DEN,2024-05-01 12:20,50.00,32.00,M,M,20.00,0.10,30.09,M,60.00,KDEN 011220Z
"""


def test_iem_special_reports_keep_their_gusts_and_take_no_pressure_from_the_altimeter():
    routine, special = (values for _, values in readings(AIRPORT))
    both = {"temperature": 10.0, "humidity": 49.8, "sensors": {"dewPoint": 0.0}}
    assert routine == both | {
        "pressure": 1010.0,
        "windSpeed": 5.144,
        "windDirection": 180.0,
        "precipitation": 0.0,
    }
    assert special == both | {"windSpeed": 10.289, "windGust": 30.867, "precipitation": 2.54}


def test_an_airport_that_never_reports_sea_level_pressure_gives_its_altimeter_and_says_so():
    text = AIRPORT.replace("1010.00", "M")
    assert series(text, "pressure") == [1019.303, 1018.964]
    assert any("altimeter" in line for line in table(text).description)


def test_several_stations_are_rejected_however_late_the_second_starts():
    text = "station,valid,tmpc\n" + "MSP,2024-05-01 11:53,4\n" * 3000 + "DEN,2024-05-01 11:53,4\n"
    with pytest.raises(
        BadInputError, match=r"several stations, such as 'MSP' \(line 2\) and 'DEN' \(line 3002\)"
    ):
        table(text)


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_iem_rain_is_what_fell_since_the_previous_row(step):
    reports = [
        ("06:53", 1007, "1.0", 1.0),
        ("06:56", "M", "2.0", 2.0),
        ("07:10", "M", "M", None),
        ("07:19", "M", "9.0", 7.0),
        ("07:53", 1006, "9.5", 0.5),
        ("08:53", 1005, "9.5", 9.5),
        ("09:20", "M", "T", 0.0),
    ][::step]
    lines = [f"MSP,2010-10-24 {clock},5,{mslp},{rain}\n" for clock, mslp, rain, _ in reports]
    text = "station,valid, tmpc , mslp , p01m\n" + "".join(lines)
    assert series(text, "precipitation") == [fallen for *_, fallen in reports]


def test_iem_rain_follows_an_airport_that_moved_its_routine_report():
    def day(date, minute):
        return "".join(f"X,{date} {hour:02}:{minute},1000,2.0\n" for hour in range(24))

    text = "station,valid,mslp,p01m\n" + day("2001-01-01", 50) + day("2001-01-02", 50) + day("2001-01-03", 56)
    text = text.replace("X,2001-01-03 05:56", "X,2001-01-03 05:20,M,0.5\nX,2001-01-03 05:56")
    assert sum(series(text, "precipitation")) == 72 * 2.0


def test_dwd_has_three_header_rows_decimal_commas_and_the_day_first():
    text = (
        "surface observations;Parameter description;dry_bulb_temperature_at_2_meter_above_ground;"
        "maximum_wind_speed_last_hour;pressure_reduced_to_mean_sea_level\n"
        "01234;Unit;Grad C;km/h;hPa\nDatum;Uhrzeit (UTC);Temperatur (2m);Windboen;Druck\n"
        "02.03.21;08:00;-1,5;36;---\n02.03.21;07:00;---;---;1001,2\n"
    )
    assert readings(text, location_zone="Europe/Berlin") == [
        ("2021-03-02T08:00:00Z", {"temperature": -1.5, "windGust": 10.0}),
        ("2021-03-02T07:00:00Z", {"pressure": 1001.2}),
    ]


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        ("Time [Local time]", "12:00", "09"),
        ("Time [UTC]", "12:00", "12"),
        ("Time,Time zone", "12:00,UTC", "12"),
    ],
)
def test_fmi_is_local_unless_it_says_otherwise(heading, cell, expected):
    text = f"Year,m,d,{heading},Air temperature mean [°C],Gust speed mean [m/s]\n2024,6,1,{cell},19.5,-\n"
    assert times(text, location_zone="Europe/Helsinki") == [f"2024-06-01T{expected}:00:00Z"]


def test_a_row_with_every_value_missing_is_skipped_with_the_reason():
    [row] = rows("YYYY MM DD hh WSPD ATMP\n2004 02 03 04 99.0 999.0\n")
    assert (row.line, row.values, row.errors) == (2, None, ["the row has no measurement"])
