import pytest

from core.errors import BadInputError
from core.weather.measurements import MEASUREMENT_KINDS, MeasurementKind
from core.weather.units import Quantity
from tests.ingest.parsers.csv_helpers import readings, rows, series, table

AT = "2024-06-13 10:00"
EXPORTED_AT = "2024-06-13T10:00:00Z"


@pytest.mark.parametrize(
    ("heading", "cell", "name", "value"),
    [
        ("pm25", "8", "pm25", 8),
        ("PM2.5 (ug/m3)", "8.12345", "pm25", 8.12345),
        ("PM1.0 (µg/m³)", "3", "pm1", 3),
        ("pm1_0", "3", "pm1", 3),
        ("PM10", "999", "pm10", 999),
        ("CO₂", "999 ppm", "co2", 999),
        ("SOILMOISTURE.2 (%)", "31", "soilMoisture.2", 31),
        ("temperature.Indoor (°F)", "68", "temperature.Indoor", 20),
        ("custom.poolPh (pH)", "-9999", "custom.poolPh", -9999),
        ("temperature.outdoor", "4", "temperature.outdoor", 4),
        ("dewpoint", "-3.5", "dewPoint", -3.5),
        ("Dew-point temperature [°C]", "2", "dewPoint", 2),
        ("Snow depth mean [cm]", "12", "snowDepth", 120),
        ("solar_radiation_w_m2", "640", "solarRadiation", 640),
        ("visibility", "12", "visibility", 12),
        ("visibility_m", "9999", "visibility", 9.999),
        ("rainRate (in/hr)", "1", "rainRate", 25.4),
        ("leak.1", "TRUE", "leak.1", 1),
    ],
)
def test_a_heading_that_names_a_measurement_is_read(heading, cell, name, value):
    assert series(f"time,{heading}\n{AT},{cell}\n", "sensors") == [{name: value}]


def test_a_new_kind_in_the_registry_is_read_with_its_units_and_range(monkeypatch):
    monkeypatch.setitem(
        MEASUREMENT_KINDS,
        "riverSpeed",
        MeasurementKind("riverSpeed", "Current", "m/s", 0, 20, Quantity.SPEED),
    )
    good, bad = rows(f"time,riverspeed.weir (km/h)\n{AT},36\n{AT},90\n")
    assert good.values.sensors == {"riverSpeed.weir": 10}
    assert bad.errors == ["riverSpeed.weir 25 is outside 0–20 m/s"]


def test_any_name_can_be_mapped():
    maps = ["soiltemperature.2=a:F", "custom.x=b", "condition=sky", "visibility=vis_mi"]
    [(_, values)] = readings(f"time,a,b,sky,vis_mi\n{AT},50,1e-9,Partly cloudy,10\n", maps=maps)
    sensors = {"soilTemperature.2": 10, "custom.x": 1e-9, "visibility": 16.093}
    assert values == {"condition": "PARTLY_CLOUDY", "sensors": sensors}


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("soilMoisure.2=a", "did you mean soilMoisture.2"),
        ("custom=a", "needs a name after the dot"),
        ("snowDepth=a:ft", "use one of mm, in, cm, m"),
        ("dewPoint=a", "look like Fahrenheit"),
    ],
)
def test_a_wrong_map_is_rejected(flag, message):
    with pytest.raises(BadInputError, match=message):
        table(f"time,a\n{AT},60\n", maps=[flag])


@pytest.mark.parametrize(
    ("columns", "cells", "reason"),
    [
        ("visibility (ft)", "900", "is in 'ft'"),
        ("cloudCover (oktas)", "4", "is in 'oktas'"),
        ("visibility", "10000", "impossible in km"),
        ("dewpoint", "58", "look like Fahrenheit"),
        ("dewPoint.F", "30", "--map dewPoint.F=dewPoint.F:UNIT"),
        ("Snow depth", "12", "--map 'snowDepth=Snow depth:UNIT' for this one (UNIT: mm, in, cm, m)"),
        ("visibility,Gust (mph)", "10,", "--map visibility=visibility:UNIT"),
        ("custom.pool pH", "7", "needs a name after the dot"),
        ("pm25,PM2.5", "1,2", "not the only one"),
        ("co2", '"1,013"', "--decimal"),
        ("Condition", "Fair", "--map condition=Condition"),
    ],
)
def test_an_unclear_sensor_is_left_out_with_the_reason_and_the_rest_is_read(columns, cells, reason):
    text = f"time,Temp (C),{columns}\n{AT},4,{cells}\n"
    assert readings(text) == [(EXPORTED_AT, {"temperature": 4})]
    assert reason in table(text).notices[0]


def test_a_file_whose_only_sensor_is_unclear_is_rejected():
    with pytest.raises(BadInputError, match="--map 'visibility=visibility \\(ft\\):UNIT'"):
        table(f"time,visibility (ft)\n{AT},900\n")


@pytest.mark.parametrize(
    "text",
    [
        f"time,temperature.outdoor (C)\n{AT},4.125\n",
        f"time,Temperature.C\n{AT},4.125\n",
        f"time,temperature,visibility (mi)\n{AT},4.125,1\n",
        f"time,temperature,pm25\n{AT},4.125\n",
        f'time,temperature,pm25\n{AT},4.125,"1,5"\n',
        f"Date,Visibility\ntime,temperature\n{AT},4.125\n",
    ],
)
def test_sensors_never_change_how_the_standard_fields_are_read(text):
    assert series(text, "temperature") == [4.125]


def test_a_channel_beside_its_standard_field_is_a_sensor():
    [(_, values)] = readings(f"time,temperature,temperature.outdoor\n{AT},4,5\n")
    assert values == {"temperature": 4, "sensors": {"temperature.outdoor": 5}}


def test_a_row_of_units_applies_to_sensors():
    assert series(f"time,visibility\n,mi\n{AT},1\n", "sensors") == [{"visibility": 1.609}]
    assert series(f"time,visibility\n,-\n{AT},1\n", "sensors") == [{"visibility": 1}]


def test_an_invalid_sensor_value_is_left_out_and_the_others_are_kept():
    text = f"time,humidity,leak,condition\n{AT},50,0.5,RAIN\n{AT},50,1,wet\n"
    first, second = rows(text)
    assert (first.values.condition, first.errors) == ("RAIN", ["leak 0.5 is neither 0 nor 1"])
    assert second.values.sensors == {"leak": 1}
    assert second.errors[0].startswith("condition 'wet' is not one of CLEAR, ")


def test_a_barograph_export_is_not_rounded_but_is_rejected_if_it_looks_like_fahrenheit():
    text = f"time,station,temperature,windSpeed,humidity.out\n{EXPORTED_AT},a,55.12345,99,40\n"
    [(_, values)] = readings(text)
    assert values == {"temperature": 55.12345, "windSpeed": 99, "sensors": {"humidity.out": 40}}
    with pytest.raises(BadInputError, match="look like Fahrenheit"):
        table(f"{text}{EXPORTED_AT},a,71,1,40\n")


def stations(*names, time=EXPORTED_AT):
    return "time,station,humidity\n" + "".join(f"{time},{name},{index}\n" for index, name in enumerate(names))


def test_only_the_named_stations_rows_are_read_even_if_ids_look_alike():
    text = stations("a-1", "a_1", "", "a-1", "A1")
    assert series(text, "humidity", station="a-1") == [0, 3]
    assert "'a-1' are read, and not the 3 of others, such as 'a_1'" in table(text, station="a-1").notices[0]
    with pytest.raises(BadInputError, match="several stations"):
        table(text, station="b")


def test_a_single_station_may_be_imported_under_another_id():
    parsed = table(stations("a", "a"), station="b")
    assert parsed.notices == ["The file holds only station 'a'. Its rows go to 'b'."]


def test_other_programs_may_spell_one_station_in_two_ways():
    text = stations("Garden", "garden", time=AT)
    assert series(text, "humidity", station="garden") == [0, 1]
    assert table(text).notices == ["'Garden' and 'garden' are read as one station."]


def test_another_stations_columns_do_not_choose_an_airports_pressure():
    text = "station,valid,mslp,alti\nMSP,2024-05-01 11:53,1010,30\nXYZ,2024-05-01 11:53,M,30\n"
    assert series(text, "pressure", station="xyz") == [1015.917]
