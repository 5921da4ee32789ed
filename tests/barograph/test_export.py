"""Tests `barograph export`, and `barograph import` of the exported files. Both run in the test's process."""

import csv
import errno
import io
import os

import pytest
from arro3.io import read_parquet

from barograph.export.parquet import write_parquet
from barograph.export.spool import Page
from core import clock
from core.clock import DAY, HOUR, MINUTE
from core.weather.columns import Columns
from core.weather.events import Condition
from core.weather.measurements import MAX_MEASUREMENT_NAMES
from stores import locations
from stores.history import retention
from stores.history.spans import UNBOUNDED, Span
from stores.readings import series, streams
from stores.stations import sensor_names
from stores.stations.registration import Registration, register
from tests.support.fixtures import embedded_only, eventually, running
from tests.support.history import at, reading, record
from workers import pipeline

NOON = at("2024-06-01T12:00:00Z")
CSV = ("--format", "csv", "--station")


async def add_stations(connections, *codes, elevation=None):
    for code in codes:
        site = locations.site(code, code.title(), 52, 13, "Europe/Berlin")
        await connections.database.write(
            register, connections.log, Registration(code, site, elevation=elevation)
        )


def make_reading(time, station="mast", **values):
    return reading(time, station, station, **values)


async def stored(connections, station):
    page, _ = await connections.database.read(series.page, Span(station, station, 0, UNBOUNDED), 100_000)
    return [(item.time, item.values) for item in page.readings(station, station)]


async def wait_until_stored(connections, station, expected):
    """Runs the pipeline until the station's stored readings equal `expected`."""

    async def check():
        assert await stored(connections, station) == expected
        return True

    async with running(connections, pipeline):
        await eventually(check)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def export(command, folder):
    """Runs `barograph export`, and returns the CSV's rows and the command's output."""

    async def run(*flags):
        status, output = await command("export", str(folder / "a.csv"), *flags)
        assert status == 0, output
        return list(csv.DictReader((folder / "a.csv").read_text().splitlines())), output

    return run


async def test_an_export_is_imported_back_unchanged(connections, command, export, folder):
    await add_stations(connections, "mast", "copy")
    extremes = {"custom.huge": -1.7976931348623157e308, "custom.tiny": 5e-324, "custom.marker": -9999.0}
    sealed = [
        make_reading(NOON, temperature=55.123456, wind_speed=99.0, condition=Condition.PARTLY_CLOUDY),
        make_reading(NOON + 250, precipitation=999.0, precipitation_total=1234.567),
        make_reading(NOON + 251, sensors=extremes | {"temperature.outdoor": 0.1 + 0.2, "dewPoint": -99.0}),
        make_reading(NOON + 9 * DAY, condition=Condition.FOG),
        *(
            make_reading(NOON + 10 * DAY + step * MINUTE, temperature=4.0, humidity=step % 100.0)
            for step in range(5200)
        ),
    ]
    unsealed = make_reading(
        NOON + 20 * DAY, sensors={"soilMoisture.10": 31.0, "soilMoisture.2": 0.0, "pm1.0": 1.0}
    )
    await record(connections, sealed)
    await connections.database.write(streams.append, [unsealed])

    rows, output = await export("--station", "mast")

    assert "Wrote 5205 readings" in output
    assert " ".join(rows[0]) == (
        "time station temperature temperature.outdoor humidity windSpeed precipitation precipitationTotal "
        "dewPoint soilMoisture.2 soilMoisture.10 pm1.0 custom.huge custom.marker custom.tiny condition"
    )
    assert [row["time"] for row in rows[:2]] == ["2024-06-01T12:00:00Z", "2024-06-01T12:00:00.250Z"]
    _, output = await command("import", str(folder / "a.csv"), *CSV, "copy")
    assert "Took 5205 readings, skipped 0. The file holds only station 'mast'" in output
    await wait_until_stored(connections, "copy", [(item.time, item.values) for item in [*sealed, unsealed]])


@embedded_only
async def test_several_stations_share_a_file_and_are_imported_separately(
    connections, command, export, folder
):
    await add_stations(connections, "a-1", "a.1", "idle")
    await record(
        connections, [make_reading(NOON, "a.1", humidity=2.0), make_reading(NOON, "a-1", temperature=1.0)]
    )

    rows, output = await export("--station", "a.1", "idle", "--station", "a-1", "--station", "a.1")

    assert [list(row.values())[1:] for row in rows] == [["a-1", "1", ""], ["a.1", "", "2"]]
    assert "Station idle has nothing to export." in output
    _, output = await command("import", str(folder / "a.csv"), *CSV, "a.1", "--dry-run")
    assert (
        "line 3: 2024-06-01T12:00:00Z humidity=2.0 Would take 1 reading, skip 0. The file holds several"
        in output
    )


@embedded_only
async def test_a_range_is_in_the_stations_zone_and_a_date_is_included(connections, export):
    await add_stations(connections, "mast")
    await record(connections, [make_reading(NOON + hour * HOUR, humidity=float(hour)) for hour in range(30)])

    for until, last in [("2024-06-01", 9), ("2024-06-01T15:00Z", 2)]:
        rows, _ = await export("--station", "mast", "--from", "2024-06-01T15:00", "--to", until)
        assert [int(row["humidity"]) for row in rows] == list(range(1, last + 1))
    rows, output = await export("--station", "mast", "--to", "2020-01-01")
    assert (rows, "nothing to export in that range" in output) == ([], True)


async def test_each_step_gives_the_whole_local_periods_that_overlap_the_range(connections, export):
    await add_stations(connections, "mast")
    times = [
        "2023-12-31T22:10",
        "2023-12-31T23:10",
        "2023-12-31T23:40",
        "2024-01-01T09:00",
        "2024-02-09T09:00",
    ]
    await record(
        connections,
        [
            make_reading(at(f"{time}Z"), temperature=10.0 * n, precipitation=1.0)
            for n, time in enumerate(times)
        ],
    )
    start = "2023-12-31T23:00:00Z"
    for step, since, expected in [
        ("hour", "2024-01-01T00:30", [(start, 15, 2), ("2024-01-01T09:00:00Z", 30, 1)]),
        ("Day", "2023-12-31", [("2023-12-30T23:00:00Z", 0, 1), (start, 20, 3)]),
        ("MONTH", "2024-01-20", [(start, 20, 3)]),
        ("year", "2024-01-20", [(start, 25, 4)]),
    ]:
        rows, _ = await export("--station", "mast", "--step", step, "--from", since, "--to", "2024-01-31")
        assert [(row["time"], int(row["temperature"]), int(row["precipitation"])) for row in rows] == expected


async def test_an_export_reports_periods_for_which_only_summaries_remain(connections, export):
    await add_stations(connections, "mast")
    await record(connections, [make_reading(NOON + day * DAY, humidity=50.0) for day in range(3)])
    await connections.database.write(retention.trim_readings, "mast", NOON + DAY + 1, 100)
    await connections.database.write(retention.trim_hours, "mast", NOON + DAY, 100)

    rows, output = await export("--station", "mast")

    assert len(rows) == 1
    assert "2024-06-02T12:00:00Z and 2024-06-02T13:00:00Z, raw readings of mast were trimmed" in output
    assert "2024-06-01T22:00:00Z, raw readings and hours of mast were trimmed" in output
    rows, output = await export("--station", "mast", "--step", "day")
    assert (len(rows), "trimmed" in output) == (3, False)


@embedded_only
async def test_parquet_has_typed_columns_with_nulls(connections, command, folder):
    await add_stations(connections, "mast")
    await record(
        connections, [make_reading(NOON, temperature=1.5), make_reading(NOON + 1, condition=Condition.RAIN)]
    )

    assert (await command("export", str(folder / "a.Parquet"), "--station", "mast"))[0] == 0

    table = read_parquet(folder / "a.Parquet").read_all()
    assert [clock.to_millis(time) for time in table["time"].to_pylist()] == [NOON, NOON + 1]
    assert {name: table[name].to_pylist() for name in table.column_names[1:]} == {
        "station": ["mast", "mast"],
        "temperature": [1.5, None],
        "condition": [None, "RAIN"],
    }


def test_a_full_disk_stops_parquet_with_an_ordinary_error():
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        write_parquet(
            Full(), ["humidity"], [Page("mast", Columns.from_readings([make_reading(NOON, humidity=1.0)]))]
        )


@embedded_only
async def test_a_failure_names_its_cause_and_leaves_the_older_file(connections, command, folder, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    await add_stations(connections, "mast")
    (folder / "a.csv").write_text("older")
    (folder / "b.csv").mkdir()
    monkeypatch.setattr(os, "fsync", fail)
    for name, flags, cause in [
        ("a.xlsx", (), "must end in .csv or .parquet"),
        ("a.csv", ("roof",), "there is no station roof"),
        ("a.csv", ("--step", "week"), "use one of raw, hour, day, month, year"),
        ("a.csv", ("--from", "yesterday"), "--from 'yesterday' is no time"),
        ("a.csv", ("--from", "2024-02-02", "--to", "2024-02-01"), "--to must be later"),
        ("a.csv", ("--from", "2999-01-01"), "in the future"),
        ("b.csv", (), "it is a folder"),
        ("nowhere/a.csv", (), "a.csv: its folder does not exist"),
        ("a.csv", (), "a.csv: No space left"),
    ]:
        status, output = await command("export", str(folder / name), "--station", "mast", *flags)
        assert (status, cause in output) == (1, True), output
    assert sorted(path.name for path in folder.iterdir()) == ["a.csv", "b.csv"]
    assert (folder / "a.csv").read_text() == "older"


@embedded_only
async def test_the_last_row_for_a_timestamp_wins_however_often_the_file_is_imported(
    connections, command, export, folder
):
    await add_stations(connections, "mast")
    now = clock.now()
    rows = [(NOON + 1, 10), (now, 1), (NOON + 1, 12), (NOON, 5), (now, 2), (NOON + 1, 10)]
    (folder / "in.csv").write_text("time,humidity\n" + "".join(f"{time},{value}\n" for time, value in rows))

    for _ in range(2):
        await command("import", str(folder / "in.csv"), *CSV, "mast")

    assert "still waiting in the log" in (await export("--station", "mast"))[1]
    expected = [(NOON, 5), (NOON + 1, 10), (now, 2)]
    await wait_until_stored(
        connections, "mast", [(time, make_reading(time, humidity=value).values) for time, value in expected]
    )


@embedded_only
async def test_an_import_derives_sea_level_pressure_from_the_elevation(connections, command, export, folder):
    await add_stations(connections, "mast", elevation=1000)
    (folder / "in.csv").write_text(f"time,stationPressure\n{NOON},898.7\n{NOON + 1},1100\n")

    _, output = await command("import", str(folder / "in.csv"), *CSV, "mast")

    assert "Took 2 readings, skipped 0. line 3: stationPressure 1100 at 1000 m" in output
    async with running(connections, pipeline):
        await eventually(lambda: stored(connections, "mast"))
    rows, _ = await export("--station", "mast")
    assert [list(row.values())[2:] for row in rows] == [["1013.2", "898.7"], ["", "1100"]]


@embedded_only
async def test_an_import_over_the_sensor_name_limit_is_rejected_and_empty_columns_do_not_count(
    connections, command, folder
):
    await add_stations(connections, "mast")
    used_names = [f"custom.n{number}" for number in range(MAX_MEASUREMENT_NAMES - 1)]
    await connections.database.write(sensor_names.claim, "mast", used_names, NOON)
    file = folder / "in.csv"

    file.write_text(f"time,pm25,co2\n{NOON},1,400\n")
    for flags in ([], ["--dry-run"]):
        status, output = await command("import", str(file), *CSV, "mast", *flags)
        assert (status, "co2 would exceed the limit of 256" in output) == (1, True)
    file.write_text(f"time,pm25,co2\n{NOON},,400\n")
    await command("import", str(file), *CSV, "mast", "--dry-run")
    assert await connections.database.read(sensor_names.claimed_by, "mast") == set(used_names)
    await command("import", str(file), *CSV, "mast")
    assert await connections.database.read(sensor_names.claimed_by, "mast") == {*used_names, "co2"}
