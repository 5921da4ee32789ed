"""Tests retention (trimming), view rebuilds and the deletion of readings, by querying the subgraphs."""

import asyncio
import threading

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select

from barograph.admin.retractions import delete_readings
from core import clock
from core.clock import DAY, HOUR, MINUTE
from core.database.base import metadata
from core.errors import BadInputError
from core.settings import Settings
from core.weather.providers import OPEN_METEO
from core.weather.topics import READINGS
from stores import current
from stores.readings import chunks, streams
from stores.stations import registry
from tests.support.fixtures import embedded_only, eventually, running
from tests.support.history import add_site, at, reading
from tests.workers.views import WORKERS, forecast, query_views, send, tomorrow, values
from workers.history import retraction_steps
from workers.maintenance import view_rebuilds
from workers.maintenance.view_rebuilds import VIEWS
from workers.trimming import trim

NOON = at("2024-06-01T12:00Z")
NOW = clock.now()
MONTH_LATER = NOW + 31 * DAY
VIEW_TABLES = ("latest_readings", "current_locations", "forecasts_kept", "forecast_outlooks")


@pytest.fixture(autouse=True)
async def _yard(connections, monkeypatch):
    monkeypatch.setattr(chunks, "READINGS_PER_CHUNK", 5)
    set_retention(connections, keep_readings_days=30)
    await add_site(connections)
    await connections.database.write(registry.add_station, "mast", None, "yard", "key", None)


def old_readings(received_at=NOW):
    """Returns three hours of old readings, four per hour, with 1 mm of rain between consecutive readings."""
    return [
        reading(NOON + n * 15 * MINUTE, received_at=received_at, temperature=n, precipitation_total=10 + n)
        for n in range(12)
    ]


def three_forecasts(start, received_at=NOW):
    issues = [(3, [1, 1]), (2, [2, 2, 2]), (1, [3, 3])]
    return [
        forecast(NOW - ago * HOUR, start, temperatures, received_at=received_at)
        for ago, temperatures in issues
    ]


async def clear_tables(connections, *tables):
    for name in tables:
        await connections.database.write(
            lambda c, name=name: c.execute(metadata.tables[name].delete()).close()
        )


async def count(connections, table):
    return await connections.database.read(
        lambda c: c.scalar(select(func.count()).select_from(metadata.tables[table]))
    )


async def rebuild(connections):
    for view in ("current", "forecasts", "history"):
        await VIEWS[view](connections)


async def delete(connections, since, until, now=NOW + 1):
    retraction = await connections.database.write(delete_readings, connections.log, "mast", since, until, now)
    await send(connections, retraction)


def set_retention(connections, **limits):
    connections.settings = connections.settings.model_copy(update=limits)


async def test_cleared_views_are_rebuilt_the_same_before_and_after_a_trim(connections, monkeypatch):
    monkeypatch.setattr(view_rebuilds, "CHUNKS_PER_WRITE", 1)
    monkeypatch.setattr(view_rebuilds, "HOURS_PER_WRITE", 2)
    correction = reading(NOON + 165 * MINUTE, received_at=NOW + 1, temperature=20)
    await send(connections, *old_readings(), correction, *three_forecasts(tomorrow()))
    before = await query_views(connections)
    assert (before["current"]["temperature"], before["current"]["precipitation"]) == (20, 1)
    assert values(before["hourly"]) == [3, 3, 2]

    await clear_tables(
        connections, *VIEW_TABLES, "reading_hours", "reading_days", "reading_months", "history_sources"
    )
    assert await query_views(connections) != before
    await rebuild(connections)
    assert await query_views(connections) == before

    await trim(connections, MONTH_LATER)
    assert await count(connections, "reading_chunks") == await count(connections, "forecast_events") == 0
    await clear_tables(connections, *VIEW_TABLES, "reading_days")
    await rebuild(connections)
    assert await query_views(connections) == before | {"raw": []}


@embedded_only
async def test_a_rebuild_seals_the_readings_whose_messages_history_has_missed(connections):
    await connections.database.write(streams.append, old_readings())

    await rebuild(connections)

    assert values((await query_views(connections))["hours"], "precipitation") == [3, 4, 4]


@embedded_only
async def test_a_rebuild_finds_the_latest_value_of_a_sensor_that_has_long_been_silent(
    connections, monkeypatch
):
    monkeypatch.setattr(chunks, "READINGS_PER_CHUNK", 1)
    await send(connections, reading(NOON - 9 * DAY, sensors={"pm25": 8}), *old_readings())
    await clear_tables(connections, *VIEW_TABLES)

    await VIEWS["current"](connections)

    [latest] = (await connections.database.read(current.by_sources, [("yard", "mast")])).values()
    assert latest.values["pm25"][-1] == 8


async def test_a_rebuild_shows_no_gap_and_loses_no_live_reading(connections):
    await send(connections, *old_readings(), *three_forecasts(tomorrow()))
    before = await query_views(connections)

    async def keep_rebuilding():
        while not done.is_set():
            await rebuild(connections)

    async def shows(temperature):
        views = await query_views(connections)
        assert views["hourly"] == before["hourly"]
        gaps.extend(key for key in ("raw", "hours") if views[key][: len(before[key])] != before[key])
        gaps.extend(key for key, value in views.items() if not value)
        return views["current"]["temperature"] == views["raw"][-1]["temperature"] == temperature

    done, gaps = asyncio.Event(), []
    async with running(connections, *WORKERS):
        rebuilds = asyncio.create_task(keep_rebuilding())
        for n in range(5):
            live = reading(NOON + DAY + n, received_at=NOW, temperature=30 + n, precipitation=1)
            await connections.log.append(READINGS.messages("yard", [live]), 30)
            await eventually(lambda n=n: shows(30 + n))
        done.set()
        await rebuilds
    assert gaps == []
    assert values((await query_views(connections))["days"], "precipitation") == [11, 5]


@embedded_only
async def test_readings_are_retained_from_arrival_or_forever_but_superseded_forecasts_expire(connections):
    await send(connections, *old_readings(), *three_forecasts(tomorrow()))
    before = await query_views(connections)

    await trim(connections, NOW + 30 * DAY)
    connections.settings = Settings(data=connections.settings.data)
    await trim(connections, NOW + 9000 * DAY)

    assert await count(connections, "forecast_events") == 0
    await rebuild(connections)
    assert await query_views(connections) == before


async def test_importing_again_after_a_trim_changes_nothing_even_where_it_was_corrected(connections):
    start = tomorrow()
    corrections = [reading(event.time, received_at=NOW + 1, temperature=-1) for event in old_readings()]
    await send(connections, *old_readings(), *corrections, *three_forecasts(start))
    await trim(connections, MONTH_LATER)
    before = await query_views(connections)

    await send(connections, *old_readings(MONTH_LATER), *three_forecasts(start, MONTH_LATER))

    assert await query_views(connections) == before
    assert values(before["hours"]) == [-1, -1, -1]
    assert await count(connections, "reading_chunks") == await count(connections, "forecast_events") == 0


@pytest.mark.parametrize("limits", [{}, {"keep_hourly_days": 1}])
async def test_importing_some_days_again_after_a_trim_counts_no_rain_of_the_others_twice(connections, limits):
    def day(number, received_at):
        start, counted = NOON + number * DAY, 6 * number
        return [
            reading(start + n * HOUR, received_at=received_at, precipitation_total=counted + n)
            for n in range(6)
        ]

    set_retention(connections, **limits)
    await send(connections, *day(0, NOW), *day(1, NOW), *day(2, NOW), *day(3, NOW))
    await trim(connections, MONTH_LATER)

    await send(connections, *day(0, MONTH_LATER), *day(2, MONTH_LATER))

    assert values((await query_views(connections))["days"], "precipitation") == [5, 6, 6, 6]


@embedded_only
async def test_a_counter_continues_after_a_trim_from_its_last_few_values(connections):
    await send(connections, *old_readings())
    await trim(connections, MONTH_LATER)

    await send(connections, reading(NOON + 3 * HOUR, received_at=MONTH_LATER, precipitation_total=23))

    assert values((await query_views(connections))["hours"], "precipitation") == [3, 4, 4, 2]


async def test_hours_and_days_expire_as_configured_but_never_before_their_readings(connections):
    await send(connections, *old_readings())
    set_retention(connections, keep_hourly_days=40)
    await trim(connections, NOW)
    before = await query_views(connections)
    assert len(before["hours"]) == 3

    await trim(connections, MONTH_LATER)
    assert await query_views(connections) == before | {"raw": [], "hours": []}
    await send(connections, reading(NOON + 1, received_at=MONTH_LATER, temperature=5))
    await rebuild(connections)
    assert (await query_views(connections))["days"] == before["days"]

    set_retention(connections, keep_daily_days=40)
    await trim(connections, MONTH_LATER + 31 * DAY)
    assert await query_views(connections) == before | {"raw": [], "hours": [], "days": []}
    assert await count(connections, "event_fingerprints") == 0


async def test_deleted_readings_leave_every_view_stay_out_and_can_be_imported_again(connections, monkeypatch):
    monkeypatch.setattr(retraction_steps, "READINGS_PER_WRITE", 2)
    await send(connections, *old_readings())
    before = await query_views(connections)

    await delete(connections, "2024-06-01T12:30Z", "2024-06-01")
    after = await query_views(connections)
    assert after["current"]["temperature"] == 1
    assert (values(after["raw"]), values(after["hours"])) == ([0, 1], [0.5])
    assert after["days"] == [{"date": "2024-06-01", "high": 1, "low": 0, "precipitation": 1}]

    await send(connections, *old_readings(), reading(NOON + HOUR + 1, received_at=NOW, temperature=40))
    await rebuild(connections)
    assert await query_views(connections) == after

    await send(connections, *old_readings(NOW + 2))
    assert await query_views(connections) == before


@embedded_only
async def test_rain_is_recomputed_across_a_deleted_counter_value(connections):
    await send(connections, *old_readings())

    await delete(connections, "2024-06-01T12:45", "2024-06-01T13:00")

    assert values((await query_views(connections))["hours"], "precipitation") == [2, 5, 4]


@embedded_only
async def test_current_falls_back_to_a_reading_that_is_long_trimmed(connections):
    await send(connections, *old_readings())
    await trim(connections, MONTH_LATER)
    before = await query_views(connections)
    await send(
        connections, *(reading(NOON + DAY + n, received_at=MONTH_LATER, temperature=60) for n in range(9))
    )

    await delete(connections, "2024-06-02", "2024-06-02", MONTH_LATER)

    assert await query_views(connections) == before


@embedded_only
async def test_trimmed_hours_are_deleted_whole_or_not_at_all(connections):
    await send(connections, *old_readings())
    await trim(connections, MONTH_LATER)
    before = await query_views(connections)

    with pytest.raises(BadInputError, match="use --from 2024-06-01T13:00:00Z --to 2024-06-01T14:00:00Z"):
        await delete(connections, "2024-06-01T13:10Z", "2024-06-01T13:50Z", MONTH_LATER)
    await delete(connections, "2024-06-01T13:00Z", "2024-06-01T14:00Z", MONTH_LATER)
    views = await query_views(connections)
    assert (values(views["hours"]), values(views["days"], "precipitation")) == ([1.5, 9.5], [7])

    await send(connections, *old_readings(MONTH_LATER + 1))
    assert values((await query_views(connections))["hours"]) == values(before["hours"])


@embedded_only
async def test_a_day_whose_hours_are_gone_is_deleted_whole_or_not_at_all(connections):
    await send(connections, *old_readings())
    set_retention(connections, keep_hourly_days=40)
    await trim(connections, MONTH_LATER)

    with pytest.raises(BadInputError, match="use --from 2024-06-01T00:00:00Z --to 2024-06-02T00:00:00Z"):
        await delete(connections, "2024-06-01T13:00Z", "2024-06-01T14:00Z", MONTH_LATER)
    await delete(connections, "0001-01-01", "9999-01-01", MONTH_LATER)

    assert not any((await query_views(connections)).values())


@embedded_only
@pytest.mark.parametrize(
    ("since", "until", "cause"),
    [
        ("yesterday", "2024-06-01", "--from 'yesterday' is no time like"),
        ("2024-06-01", "9999-12-31", "--to '9999-12-31' is no time like"),
        ("2024-06-01T12:00Z", "2024-06-01T12:00Z", "--to must be later"),
        ("2999-01-01", "2999-01-02", "in the future"),
    ],
)
async def test_a_bad_range_is_explained(connections, since, until, cause):
    with pytest.raises(BadInputError, match=cause):
        await delete(connections, since, until)


@embedded_only
async def test_a_models_reading_is_current_only_once_the_measured_one_is_stale(connections):
    await send(connections, reading(NOON, temperature=1), reading(NOON + 2 * HOUR, OPEN_METEO, temperature=2))
    assert (await query_views(connections))["current"]["source"] == "mast"

    await send(connections, reading(NOON + 2 * HOUR + MINUTE, OPEN_METEO, temperature=3))
    assert (await query_views(connections))["current"]["source"] == OPEN_METEO


@embedded_only
async def test_a_backfill_never_replaces_current_conditions_nor_an_old_forecast_a_new_one(connections):
    *older, newest = three_forecasts(tomorrow())
    await send(connections, reading(NOON + DAY, temperature=30), newest)

    await send(connections, *old_readings(NOW + 1), *(replace(event, received_at=NOW + 1) for event in older))

    views = await query_views(connections)
    assert (views["current"]["temperature"], values(views["hourly"])) == (30, [3, 3, 2])


async def test_heavy_history_queries_starve_no_write(connections):
    release = threading.Event()

    def heavy(connection):
        if connection.dialect.name == "sqlite":
            release.wait(60)
        while not release.is_set():
            connection.exec_driver_sql("SELECT pg_sleep(0.05)")

    queries = asyncio.gather(*(connections.database.read_heavy(heavy) for _ in range(20)))
    try:
        await asyncio.sleep(0)
        await send(connections, *old_readings())
        assert await count(connections, "reading_chunks") == 3
        assert not queries.done()
    finally:
        release.set()
        await queries
