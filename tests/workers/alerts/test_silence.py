import pytest

from core.clock import HOUR, MINUTE
from core.weather.providers import METAR
from stores.stations import registry, uptime
from tests.support.fixtures import embedded_only, running
from tests.workers.alerts.helpers import (
    START,
    alert_history,
    consumers,
    feed,
    reading,
    register,
    send,
    status,
)
from workers import pipeline
from workers.alerts import silence

SILENT = "RAISED STATION_SILENT reef"


def _stay_up(connection, component, first, last):
    for minute in range(first, last + 1):
        uptime.record_heartbeat(connection, component, START + minute * MINUTE)


async def at_minute(connections, minute, up_since=0):
    await connections.database.write(_stay_up, silence.NAME, up_since, minute)
    await silence.check_silence(connections, START + minute * MINUTE)
    return await alert_history(connections)


async def test_silence_ends_a_stations_storm_alert_and_its_next_reading_clears_the_silence(working):
    await register(working)
    await feed(working, reading(0, wind_speed=40))
    assert await at_minute(working, 14) == ["RAISED HIGH_WIND reef"]
    assert (await at_minute(working, 15))[1:] == ["SOURCE_LOST HIGH_WIND reef", SILENT]
    assert (await status(working)).report_every == 60
    assert len(await at_minute(working, 40)) == 3
    await feed(working, reading(41, wind_speed=4))
    assert (await alert_history(working))[3:] == ["CLEARED STATION_SILENT reef"]


@embedded_only
@pytest.mark.parametrize(
    ("minutes", "expect_every", "override", "silent_at"),
    [
        ([0, 5, 10, 15], None, None, 65),
        ([0, 1, 2, 200, 201], None, None, 216),
        ([0, 1, 2], 600, None, 102),
        ([0, 1, 2], None, 1200, 202),
    ],
    ids=["learned", "after an outage", "expected", "overridden"],
)
async def test_a_station_is_silent_after_ten_of_its_intervals(
    working, minutes, expect_every, override, silent_at
):
    await register(working, expect_every=expect_every)
    await feed(working, *(reading(minute, temperature=20) for minute in minutes))
    await working.database.write(registry.override_report_every, "reef", override)
    assert await at_minute(working, silent_at - 1) == []
    assert await at_minute(working, silent_at) == [SILENT]


@embedded_only
async def test_no_silence_alert_is_raised_for_a_revoked_station_an_archive_or_an_airport(working):
    for code in ("reef", "gone", "archive", "unused"):
        await register(working, code=code)
    await feed(
        working,
        *(reading(0, source, wind_speed=40) for source in ("gone", METAR)),
        reading(0, temperature=20),
        reading(-60, "archive", received=START, temperature=20),
    )
    await working.database.write(registry.set_key, "gone", None)
    assert (await at_minute(working, 299))[2:] == ["SOURCE_LOST HIGH_WIND gone", SILENT]
    await working.database.write(registry.set_key, "reef", None)
    assert (await at_minute(working, 300))[4:] == [
        f"SOURCE_LOST HIGH_WIND {METAR}",
        "CANCELLED STATION_SILENT reef",
    ]


@embedded_only
async def test_a_worker_outage_does_not_count_as_silence(working):
    await register(working)
    await feed(working, reading(0, temperature=20))
    await at_minute(working, 1)
    assert await at_minute(working, 74, up_since=60) == []
    assert await at_minute(working, 75, up_since=74) == [SILENT]


@embedded_only
async def test_an_outage_of_the_ingest_endpoints_does_not_count_as_silence(working):
    await register(working)
    await feed(working, reading(0, temperature=20))
    await working.database.write(_stay_up, "doors", 0, 1)
    assert await at_minute(working, 60) == []
    await working.database.write(_stay_up, "doors", 60, 75)
    assert await at_minute(working, 75) == [SILENT]


@embedded_only
@pytest.mark.parametrize("keeping_up", [[], [pipeline]], ids=["pipeline", "alerts"])
async def test_a_station_is_not_silent_while_its_reading_waits_for_a_worker(
    connections, monkeypatch, keeping_up
):
    await register(connections)
    async with running(connections, *consumers(connections)):
        await feed(connections, reading(0, temperature=20))
    await send(connections, reading(-60, received=START + HOUR, temperature=21))
    monkeypatch.setattr(silence, "CATCH_UP_SECONDS", 0.5)
    async with running(connections, *keeping_up):
        assert await at_minute(connections, 61) == []
