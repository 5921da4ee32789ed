"""Runs `barograph import` in this process, and reads back from the log what it stored."""

import gzip
import io
import os
import sys
from contextlib import aclosing

import pytest

from barograph.cli import main
from core import clock
from core.connections import Connections
from core.weather.batches import all_columns
from core.weather.topics import BACKFILL, READINGS
from tests.support.deployment import environment
from tests.support.external_data import shared_path
from tests.support.fixtures import run_in_new_loop, seeded_embedded_settings

GARDEN = "My garden\nDate;Time;Temp (°F);Wind (km/h)\n14.06.2024;13:00;50,0;36\n14.06.2024;12:00;warm;18\n"
REPORTS = "EGLL 311250Z 24012KT 08/04 Q0992\nQQQQ 311250Z 08/04\n"
CSV = ("--format", "csv", "--station", "garden")
METAR = ("--format", "metar", "--month", "2020-01")


class Installation:
    def __init__(self, folder, monkeypatch, capsys):
        self._folder, self._monkeypatch, self._capsys = folder, monkeypatch, capsys
        self._settings = seeded_embedded_settings(folder)
        monkeypatch.setattr(os, "environ", environment(self._settings))
        monkeypatch.setattr("barograph.cli.common.start_logging", lambda level: None)
        self.run("station", "add", "garden", "--location", "EGLL")

    def run(self, *arguments):
        """Runs a command, and returns its exit status, stdout and stderr."""
        self._monkeypatch.setattr(sys, "argv", ["barograph", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *self._capsys.readouterr()

    def import_file(self, content, *flags, name="file"):
        path = self._folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self.run("import", path, *flags)

    def logged(self, topic=BACKFILL):
        async def read():
            connections = Connections(self._settings)
            try:
                if not await connections.log.lag("test", topic):
                    return []
                async with aclosing(connections.log.consume("test", topic)) as batches:
                    return [
                        event
                        for record in await anext(batches)
                        for event in topic.decoder.decode(record.value)
                    ]
            finally:
                await connections.close()

        return run_in_new_loop(read())


@pytest.fixture
def installation(tmp_path, monkeypatch, capsys):
    return Installation(tmp_path, monkeypatch, capsys)


def test_a_dry_run_shows_how_the_file_is_read_and_stores_nothing(installation):
    status, output, _ = installation.import_file(GARDEN, *CSV, "--dry-run")

    assert status == 0
    for expected in (
        "temperature: 'Temp (°F)' in F",
        "Europe/London",
        "line 3: 2024-06-14T12:00:00Z temperature=10.0 windSpeed=10.0",
        "Would take 2 readings (1 with a bad field left out), skip 0.\nline 4: temperature 'warm'",
    ):
        assert expected in output
    assert installation.logged() == []


def test_a_gzipped_file_gives_the_same_events(installation):
    installation.import_file(GARDEN, *CSV)
    installation.import_file(gzip.compress(GARDEN.encode()), *CSV, name="garden.csv.gz")

    logged = [(event.time, event.values) for event in installation.logged()]
    assert len(logged) == 4
    assert logged[:2] == logged[2:]


def test_a_newest_first_file_is_sent_in_time_order_with_old_and_recent_readings_on_separate_topics(
    installation,
):
    now = clock.now()
    times = [now - step * 7 * clock.MINUTE for step in range(1200)]

    installation.import_file("time,humidity\n" + "".join(f"{time},50\n" for time in times), *CSV)

    old, recent = installation.logged(), installation.logged(READINGS)
    assert all_columns([*old, *recent]).times.tolist() == times[::-1]
    assert (len(old), len(recent)) == (2, 1)


def test_a_dry_run_prints_in_an_ascii_locale(installation, monkeypatch):
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert installation.import_file(GARDEN, *CSV, "--dry-run")[0] == 0
    assert rb"Temp (\xb0F)" in output.buffer.getvalue()


def test_reports_go_to_their_airports_and_a_common_error_does_not_hide_a_rare_one(installation):
    status, output, _ = installation.import_file(
        (REPORTS * 30).encode() + b"EGKK 311250Z 240\xff2KT 08/04", *METAR
    )

    assert status == 0
    assert output.startswith(
        "Took 31 readings (1 with a bad field left out), skipped 30.\nline 2, QQQQ: no known"
    )
    assert "… and 20 more like it\nline 61, EGKK: wind" in output
    assert {(event.location, event.time) for event in installation.logged()} == {
        ("EGLL", 1580475000_000),
        ("EGKK", 1580475000_000),
    }


@pytest.mark.parametrize(
    ("provider", "name", "airport"),
    [("open-meteo", "munich-unixtime-legacy.json", "EDDM"), ("met-norway", "oslo-compact.json", "ENGM")],
)
def test_a_saved_response_becomes_its_locations_forecast(installation, provider, name, airport):
    command = "import", shared_path(f"weather/{provider}/{name}"), "--format", provider, "--location", airport

    assert "a forecast of" in installation.run(*command, "--dry-run")[1]
    assert installation.logged() == []
    assert installation.run(*command)[1].startswith("Took 1 forecast")
    assert [event.location for event in installation.logged() if hasattr(event, "steps")] == [airport]


def test_invalid_input_is_rejected_in_one_line_and_stores_nothing(installation):
    for content, flags, name, cause in [
        (GARDEN, ("--format", "xls"), "file", "use one of csv, metar"),
        (GARDEN, (*CSV, "--month", "2020-01"), "file", "--month cannot go with --format csv"),
        (REPORTS, (*METAR, "--station", "garden", "--tz", "UTC"), "file", "--station, --tz cannot go with"),
        (REPORTS, ("--format", "metar", "--month", "2020-13"), "file", "such as 2025-01"),
        (REPORTS, ("--format", "metar", "--month", "2020-02"), "file", "holds no reading"),
        (REPORTS, (*METAR, "--encoding", "morse"), "file", "--encoding morse is unknown"),
        ("{}", ("--format", "met-norway"), "file", "needs --location"),
        (GARDEN, ("--format", "open-meteo", "--location", "EGLL"), "file", "not JSON"),
        (GARDEN, CSV, "plain.gz", "not a whole gzip file"),
        (gzip.compress(GARDEN.encode())[:-12], CSV, "cut.gz", "not a whole gzip file"),
        ("time,temperature\n01/02/2024 10:00,5\n", CSV, "file", "--date-order"),
        ("time,wind\n2024-02-01 10:00,5\n", CSV, "file", "--map windSpeed=wind:UNIT"),
    ]:
        status, _, errors = installation.import_file(content, *flags, name=name)
        [line] = errors.splitlines()
        assert (status, cause in line) == (1, True), line
    assert installation.logged() == []
