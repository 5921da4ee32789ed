"""Backfills an installation, and compares what its API serves with the stand-in archive's weather."""

import asyncio
from datetime import date, timedelta

import pytest

from core import clock
from core.clock import HOUR, rfc3339
from core.weather.local_time import local_day, midnight
from core.weather.providers import OPEN_METEO_ARCHIVE
from core.weather.topics import WEATHER_BACKFILL
from stores import current
from stores.alerts import detector_state
from tests.ingest.backfill.conftest import CommandLine
from tests.support.installation import installation
from tests.support.providers import weather_at
from workers.runtime.catch_up import wait_until_caught_up

HISTORY = """query($id: ID!, $first: Date!, $last: Date!) { location(id: $id) {
    coordinates { latitude longitude } timeZone current { source }
    history(from: $first, to: $last) { date high low precipitation }
} }"""
SERIES = """query($id: ID!, $from: DateTime!, $to: DateTime!, $step: Step!) { location(id: $id) {
    series(from: $from, to: $to, step: $step) {
        time source temperature windGust precipitation snowfall cloudCover periodStart periodEnd
    }
} }"""
TROMSO = "geo:69.65,18.96"
# These cover the archive's first day east of Greenwich, both clock changes, and an offset of half an hour.
RANGES = {
    TROMSO: (date(1940, 1, 1), date(1940, 1, 6)),
    "5128581": (date(2021, 3, 11), date(2021, 3, 17)),
    "EGLL": (date(2021, 10, 28), date(2021, 11, 3)),
    "geo:28.61,77.21": (date(2021, 6, 1), date(2021, 6, 7)),
}


@pytest.fixture
def cli(seeded_settings, providers, monkeypatch, capsys):
    return CommandLine(seeded_settings, providers, monkeypatch, capsys)


async def history(client, id, first, last, is_ready):
    data = await client.until(
        HISTORY, lambda data: is_ready(data["location"]["history"]), id=id, first=str(first), last=str(last)
    )
    return data["location"]


def expected_day(location, day):
    point, zone = tuple(location["coordinates"].values()), location["timeZone"]
    start = max(midnight(day, zone), midnight(date(1940, 1, 1), "UTC"))
    hours = range(start + -start % HOUR, midnight(day + timedelta(days=1), zone), HOUR)
    temperatures = [weather_at("temperature_2m", *point, hour) for hour in hours]
    return {
        "date": str(day),
        "high": pytest.approx(max(temperatures), abs=0.06),
        "low": pytest.approx(min(temperatures), abs=0.06),
        "precipitation": pytest.approx(
            sum(weather_at("precipitation", *point, hour + HOUR) for hour in hours), abs=0.06
        ),
    }


async def test_backfilled_weather_is_history_on_the_right_days_and_nothing_else(
    cli, seeded_settings, providers
):
    for id, (first, last) in RANGES.items():
        await asyncio.to_thread(cli.backfill, id, first, last)

    async with installation(seeded_settings.model_copy(update={"min_population": 15_000})) as running:
        client, connections = running.client, running.connections
        for id, (first, last) in RANGES.items():
            days = [first + timedelta(days=number) for number in range((last - first).days + 1)]
            wider = first - timedelta(days=2), last + timedelta(days=2)
            location = await history(client, id, *wider, lambda found, days=days: len(found) >= len(days))
            assert location["history"] == [expected_day(location, day) for day in days]

        start = midnight(date(1940, 1, 2), "UTC")
        hours = range(start, start + 72 * HOUR, HOUR)
        bounds = {"from": rfc3339(hours.start), "to": rfc3339(hours.stop)}
        series = (await client.query(SERIES, id=TROMSO, step="HOUR", **bounds))["location"]["series"]
        assert series == [
            {
                "time": rfc3339(hour),
                "source": OPEN_METEO_ARCHIVE,
                "temperature": pytest.approx(weather_at("temperature_2m", 69.65, 18.96, hour), abs=0.06),
                "cloudCover": pytest.approx(weather_at("cloud_cover", 69.65, 18.96, hour), abs=0.6),
                "windGust": pytest.approx(weather_at("wind_gusts_10m", 69.65, 18.96, hour + HOUR), abs=0.01),
                "precipitation": pytest.approx(
                    weather_at("precipitation", 69.65, 18.96, hour + HOUR), abs=0.01
                ),
                "snowfall": pytest.approx(10 * weather_at("snowfall", 69.65, 18.96, hour + HOUR), abs=0.06),
                "periodStart": rfc3339(hour),
                "periodEnd": rfc3339(hour + HOUR),
            }
            for hour in hours
        ]
        assert any(point["snowfall"] for point in series)
        assert (await client.query(SERIES, id=TROMSO, step="RAW", **bounds))["location"]["series"] == series

        # While the server runs: a day is deleted, and comes back with the next backfill.
        first, last = RANGES["EGLL"]
        await asyncio.to_thread(
            cli.run, "readings", "delete", "--backfill", "egll", "--from", last, "--to", last
        )
        await history(client, "EGLL", last, last, lambda found: not found)
        await asyncio.to_thread(cli.backfill, "EGLL", first, last)
        location = await history(client, "EGLL", last, last, bool)
        assert location["history"] == [expected_day(location, last)]

        # A measurement outranks the model on its day, which keeps only what was not measured.
        key = (await asyncio.to_thread(cli.run, "station", "add", "roof", "--location", "EGLL"))[1].strip()
        await client.report(key, {"time": "2021-11-03T12:00:00Z", "temperature": 8.5})
        location = await history(client, "EGLL", last, last, lambda found: found[0]["high"] == 8.5)
        assert location["history"] == [expected_day(location, last) | {"high": 8.5, "low": 8.5}]

        # Even the newest archive readings are nobody's current conditions, also after a rebuild.
        providers.archive_delay_days = -1
        yesterday = local_day(clock.now(), "America/New_York").date - timedelta(days=1)
        await asyncio.to_thread(cli.backfill, "5128581", yesterday)
        await history(client, "5128581", yesterday, yesterday, bool)
        for worker in ("current", "alerts"):
            assert await wait_until_caught_up(connections, worker, WEATHER_BACKFILL.name, 30)
        origins = [(id, OPEN_METEO_ARCHIVE) for id in RANGES]
        assert not await connections.database.read(detector_state.get_encoded, origins)
        assert not await connections.database.read(current.by_sources, origins)
        assert (await asyncio.to_thread(cli.run, "rebuild", "current"))[0] == 0
        assert not await connections.database.read(current.by_sources, origins)
        for id in ("5128581", "KLGA"):
            assert (await history(client, id, yesterday, yesterday, lambda found: True))["current"] is None
