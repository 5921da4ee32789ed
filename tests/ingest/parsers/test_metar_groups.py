import random

import msgspec
import pytest

from core.weather.columns import Columns
from core.weather.validation import validate_reading
from ingest.parsers.metar import airport_readings
from tests.ingest.parsers.metar_helpers import RECEIVED, alerts_of, reports

FULL = "KDEN 272153Z 27015G25KT 2SM -SN OVC010 M02/M07 A3012 RMK AO2 SLP191 P0003 T10221067"


def values(groups):
    [report] = reports(f"KXYZ 272153Z {groups}")
    return msgspec.to_builtins(report.values)


def readings(*lines):
    return list(airport_readings(reports("\n".join(lines)), {"KDEN", "OTBH"}, RECEIVED))


def test_a_report_gives_metric_values_with_the_precision_of_its_remarks():
    assert values(FULL[13:]) == {
        "temperature": -2.2,
        "humidity": 71.3,
        "pressure": 1019.1,
        "windSpeed": 7.717,
        "windGust": 12.861,
        "windDirection": 270,
        "precipitation": 0.762,
        "condition": "SNOW",
        "sensors": {"cloudCover": 100, "visibility": 3.219},
    }


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ("22004MPS", {"windSpeed": 4, "windDirection": 220}),
        ("36036G72KMH", {"windSpeed": 10, "windGust": 20, "windDirection": 360}),
        ("VRB02MPS", {"windSpeed": 2}),
        ("00000KT", {"windSpeed": 0}),
        ("/////KT //// M00/// Q////", {"temperature": 0}),
        ("A3012", {"pressure": 1020}),
        ("Q0994", {"pressure": 994}),
        ("05/ RMK T0450", {"temperature": 5}),
        ("A2925 RMK SLP914", {"pressure": 991.4}),
        ("A2815 RMK SLP521", {"pressure": 952.1}),
    ],
)
def test_each_group_is_read_in_its_own_unit_and_slashes_are_missing(groups, expected):
    assert values(groups) == expected


def test_sea_level_pressure_is_the_one_nearer_the_altimeter():
    [report] = reports("KXYZ 151253Z 36005KT 10SM CLR M30/M35 A3098 RMK AO2 SLP521")
    assert report.values.pressure == 1052.1


@pytest.mark.parametrize(
    ("groups", "condition"),
    [
        ("CAVOK", "CLEAR"),
        ("FEW020 SCT040", "PARTLY_CLOUDY"),
        ("VCTS BLSN BCFG RERA OVC015///", "CLOUDY"),
        ("FZFG VV001", "FOG"),
        ("-FZDZ OVC001", "FREEZING_RAIN"),
        ("-SHRA BR BKN010CB", "RAIN"),
        ("RASN", "SLEET"),
        ("+TSRAGR", "THUNDERSTORM"),
    ],
)
def test_the_condition_is_the_most_notable_at_the_airport_now(groups, condition):
    assert values(groups)["condition"] == condition


@pytest.mark.parametrize("start", ["TEMPO", "BECMG", "FM2300", "PROB30", "BLU", "RMK"])
def test_trends_and_remarks_are_not_observations(start):
    assert values(f"SKC 05/ {start} 27070G90KT +TSRA Q0950") == {
        "temperature": 5,
        "condition": "CLEAR",
        "sensors": {"cloudCover": 0},
    }


@pytest.mark.parametrize(
    ("wind", "error"),
    [("00000[T", "wind '00000[T' is garbled"), ("270210KT", "windSpeed 108.033 is outside 0–100 m/s")],
)
def test_an_invalid_wind_is_left_out_and_the_other_values_are_kept(wind, error):
    [report] = reports(f"KXYZ 272153Z {wind} 02/M07")
    assert (report.values.wind_speed, report.values.temperature, report.errors) == (None, 2, [error])


def test_rain_that_a_special_report_repeats_is_counted_once():
    hour = readings(
        "KDEN 272053Z 05/04 A3000 RMK SLP160 P0010",
        "KDEN 272115Z 05/04 A3000 RMK P0004",
        "SPECI KDEN 272148Z 05/04 A3000 RMK SLP160 P0015",
        "METAR KDEN 272153Z 05/04 A3000 RMK P0020",
    )
    assert [reading.values.precipitation for reading in hour] == [2.54, None, None, 5.08]


@pytest.mark.parametrize("mark", ["KDEN 272153Z COR", "METAR COR KDEN 272153Z", "KDEN 272153Z CCA"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_correction_wins_wherever_it_is_in_the_file(mark, step):
    both = Columns.from_readings(readings(*["KDEN 272153Z 15/04", f"{mark} 05/04"][::step]))
    assert both.in_order().merged().get("temperature").tolist() == [5]


@pytest.mark.parametrize(
    "lines",
    [
        # At Denver, the sea-level pressure is 8 hPa above the altimeter setting in winter, and below it in
        # summer.
        ["A3000 RMK SLP240", "A3000 RMK SLP240", "A3000 RMK AO2", "A3000 RMK SLPNO", "A3000 RMK SLP240"],
        ["A3000 RMK AO2", "A3000 RMK AO2", "A3000 RMK SLP080", "A3000 RMK SLP080"],
        ["A3000", "A3000", "A3O00 RMK SLP080", "A3000"],
        ["Q1016", "Q1016", "Q1016 RMK SLP080", "Q//// RMK SLP080", "Q1016"],
    ],
)
def test_reports_with_and_without_sea_level_pressure_raise_no_alert(lines):
    series = readings(*(f"KDEN 2721{n}0Z 05/04 {line}" for n, line in enumerate(lines)))
    assert len(series) == len(lines)
    assert alerts_of(series) == []


def test_a_real_pressure_drop_raises_an_alert_across_special_reports():
    lines = ["A3000 RMK SLP240", "A3000 RMK SLP240", "A2995 RMK AO2", "A2990 RMK SLP206"]
    series = readings(*(f"KDEN 2721{n}0Z 05/04 {line}" for n, line in enumerate(lines)))
    assert alerts_of(series) == [("KDEN", "PRESSURE_DROP")]


def test_any_garbling_gives_a_valid_reading_or_an_error():
    rng = random.Random(0)
    for _ in range(2000):
        text = list(FULL)
        for _ in range(rng.randint(1, 6)):
            text[rng.randrange(len(text))] = rng.choice("019 /MGT=[²٣\n")
        for report in reports("".join(text)):
            assert (
                not validate_reading(report.time, report.values, RECEIVED) if report.values else report.errors
            )
