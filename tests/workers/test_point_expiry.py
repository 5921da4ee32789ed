from functools import partial

import pytest
from sqlalchemy import select

from core.clock import DAY, HOUR, rfc3339
from core.weather.alerts import AlertKind, Severity
from core.weather.events import Measurements, new_reading
from core.weather.forecast_alerts import ForecastThresholds
from core.weather.forecasts import Step, new_forecast
from core.weather.providers import OPEN_METEO
from core.weather.storms import Thresholds
from core.weather.topics import READINGS, WEATHER
from stores import forecasts as forecast_store
from stores.alerts import subscriptions, zones
from stores.locations import points
from stores.stations.registration import Registration, register
from stores.users import saved_locations
from tests.stores.tables import whole_schema
from tests.support.fixtures import embedded_only
from tests.support.official_warnings import NOW, WarningsHarness, nws
from workers import forecast_alerts, forecasts, pipeline, trimming
from workers.alerts.detection import DetectorCache
from workers.maintenance.view_rebuilds import VIEWS
from workers.runtime.task_types import apply_and_save

HOME = points.point_at(1, 1)
SQUARE = [[[0, 0], [2, 0], [2, 2], [0, 2], [0, 0]]]
LATER = NOW + 8 * DAY


@pytest.fixture
def world(connections):
    harness = WarningsHarness(connections)
    harness.ids.add(HOME.id)
    return harness


async def tables_that_mention(world, id):
    def find(connection):
        return {
            table.name
            for table in whole_schema().tables.values()
            if any(id in row for row in connection.execute(select(table)))
            and not table.name.startswith("log_")
        }

    return await world.database.read(find)


async def evaluate_forecast(world, now):
    thresholds = ForecastThresholds.from_settings(world.connections.settings)
    await world.database.write(forecast_alerts.evaluate_locations, [HOME.id], thresholds, now)


async def store_gale_forecast(world, now):
    steps = [Step(now + hour * HOUR, 0, 60, wind_gust=40.0) for hour in range(24)]
    forecast = new_forecast(OPEN_METEO, HOME.id, now, steps, [], now)
    await world.database.write(forecast_store.append_events, [forecast])
    await world.database.write(forecasts.apply, [forecast])
    await evaluate_forecast(world, now)


async def test_an_unused_point_expires_with_all_that_was_derived_for_it_and_can_come_back(world):
    await world.database.write(zones.put, HOME.id, zones.NWS, ["MOZ001"])
    ends = rfc3339(NOW + 20 * DAY)
    await world.ingest(nws("a", "MOZ001", ends=ends) + nws("b", "MOC001", ends=ends, rings=SQUARE))
    await store_gale_forecast(world, NOW)
    await trimming.trim(world.connections, NOW + 6 * DAY)
    assert len((await world.in_force())[HOME.id]) == 3

    await trimming.trim(world.connections, LATER)
    await evaluate_forecast(world, LATER)

    assert await world.at(LATER) == {}
    assert await world.alert_changes(HOME.id) == ["RAISED"] * 3 + ["CANCELLED"] * 3
    assert await tables_that_mention(world, HOME.id) == {"alert_events"}

    await world.database.write(points.mark_used, [HOME], LATER)
    assert [alert.headline for alert in (await world.at(LATER))[HOME.id]] == ["b"]


@embedded_only
async def test_a_forecast_that_arrives_after_its_point_expired_is_stored_and_expires_too(world):
    await store_gale_forecast(world, NOW)
    await trimming.trim(world.connections, NOW)
    assert "forecast_outlooks" in await tables_that_mention(world, HOME.id)
    await trimming.trim(world.connections, LATER)
    assert await tables_that_mention(world, HOME.id) == {"alert_events"}


async def test_a_point_stays_while_something_needs_it(world, connections):
    ids = [points.point_at(10 * n, 0).id for n in range(5)]
    saved, subscribed, with_station, with_zone, in_storm = ids
    gust = new_reading("mast", "geo:40.01,0.00", NOW, Measurements(wind_gust=40), NOW)

    def use(connection):
        saved_locations.save(connection, "ann", saved, NOW)
        subscriptions.subscribe(connection, "ann", subscribed, Severity.MINOR, list(AlertKind))
        register(connection, connections.log, Registration("roof", with_station))
        zones.put(connection, with_zone, zones.OPERATOR, ["MOZ001"])
        points.mark_used(connection, [points.parse_id(in_storm)], NOW)
        points.mark_used(connection, [points.point_at(-50, longitude) for longitude in range(45)], NOW)
        thresholds = Thresholds.from_settings(connections.settings)
        apply_and_save(lambda: DetectorCache(thresholds, backfill=False), connection, [gust])

    async def remaining_at(now):
        await trimming.trim(connections, now)
        return set(await world.database.read(points.unused_since, now + 1, 100))

    await world.database.write(use)
    assert await remaining_at(LATER) == set(ids)
    await world.database.write(saved_locations.remove, "ann", saved)
    assert await remaining_at(LATER + 8 * DAY) == set(ids) - {saved}


@embedded_only
async def test_an_expired_points_readings_stay_and_its_views_can_be_rebuilt(world, connections):
    await world.database.write(points.mark_used, [HOME], NOW)
    reading = new_reading("mast", HOME.id, NOW, Measurements(temperature=4), NOW)
    await world.database.write(partial(pipeline.process_batch, READINGS, WEATHER), [reading])

    await trimming.trim(connections, LATER)
    for view in ("current", "forecasts", "history"):
        await VIEWS[view](connections)

    tables = await tables_that_mention(world, HOME.id)
    assert "points" not in tables
    assert {"reading_chunks", "reading_days", "current_locations"} <= tables
