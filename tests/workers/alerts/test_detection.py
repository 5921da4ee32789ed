from contextlib import aclosing

from core.clock import HOUR, MINUTE
from core.events.changes import CHANGES
from core.weather.providers import OPEN_METEO
from core.weather.topics import BACKFILL
from stores.alerts import active_by_location, detector_state, events
from stores.stations import registry
from tests.support.fixtures import embedded_only, eventually, running
from tests.workers.alerts.helpers import START, reading, register, send, status
from workers import alerts, pipeline


async def wait_for_events(connections, count):
    async def enough():
        page = await connections.database.read(events.page, 0, 100)
        assert len(page.events) >= count
        return [f"{event.change} {event.alert.kind} {event.alert.source}" for event in page.events]

    return await eventually(enough)


async def test_a_storm_is_followed_across_a_restart_and_speeds_up_its_station(connections):
    await register(connections)
    async with running(connections, pipeline, alerts):
        await send(connections, reading(0, pressure=1013), reading(1, wind_gust=35, battery_voltage=12.4))
        assert await wait_for_events(connections, 1) == ["RAISED HIGH_WIND reef"]
        assert await status(connections) == (START + MINUTE, 12.4, 1)
    async with running(connections, pipeline, alerts):
        await send(connections, reading(2, pressure=1010, wind_gust=36))
        await send(connections, *(reading(minute, pressure=1013, wind_gust=5) for minute in (3, 33)))
        assert (await wait_for_events(connections, 4))[1:] == [
            "RAISED PRESSURE_DROP reef",
            "ENDED PRESSURE_DROP reef",
            "ENDED HIGH_WIND reef",
        ]
        assert await status(connections) == (START + 33 * MINUTE, 12.4, 60)


@embedded_only
async def test_requests_that_share_a_batch_are_evaluated_in_arrival_order(connections):
    await send(connections, reading(5, wind_speed=5))
    await send(connections, reading(4, received=START + 6 * MINUTE, wind_speed=40))
    await send(connections, reading(4, source="pier", wind_speed=40))
    async with running(connections, pipeline, alerts):
        assert await wait_for_events(connections, 1) == ["RAISED HIGH_WIND pier"]


@embedded_only
async def test_backfill_fills_the_pressure_window_but_does_not_update_last_seen(connections):
    await register(connections)
    old = reading(0, received=START + 3 * HOUR, pressure=1013, wind_speed=40, battery_voltage=12)

    async def is_processed():
        return (await status(connections)).battery_voltage

    async with running(connections, pipeline, alerts):
        await send(connections, old, topic=BACKFILL)
        await eventually(is_processed)
        assert await status(connections) == (None, 12, 60)
        await send(connections, reading(180, pressure=1010))
        assert await wait_for_events(connections, 1) == ["RAISED PRESSURE_DROP reef"]


@embedded_only
async def test_a_late_reading_updates_last_seen_but_not_the_battery_voltage(connections):
    await register(connections)
    late = reading(1, received=START + 9 * MINUTE, battery_voltage=13)
    await send(connections, reading(5, battery_voltage=12), late, reading(6, wind_speed=40))
    async with running(connections, pipeline, alerts):
        await wait_for_events(connections, 1)
    assert await status(connections) == (START + 9 * MINUTE, 12, 1)


@embedded_only
async def test_a_provider_that_shares_a_stations_name_leaves_that_station_alone(connections):
    await register(connections, location="elsewhere")
    async with running(connections, pipeline, alerts):
        await send(connections, reading(0, wind_speed=40))
        await wait_for_events(connections, 1)
    assert await status(connections) == registry.Status()
    [detector] = (await connections.database.read(detector_state.get, [("bay", "reef")])).values()
    assert detector.episodes


@embedded_only
async def test_an_alert_publishes_the_cache_tags_of_its_station_and_location(connections):
    await register(connections)
    async with aclosing(connections.log.tail(CHANGES)) as batches, running(connections, pipeline, alerts):
        await anext(batches)
        await send(connections, reading(0, wind_speed=40))
        tags = {tag for record in await anext(batches) for tag in CHANGES.decoder.decode(record.value)}
    [raised] = (await connections.database.read(active_by_location, ["bay"]))["bay"]
    assert tags == {"station:reef", "alerts:bay", f"alert:{raised.id}"}


@embedded_only
async def test_a_models_current_conditions_raise_no_alert(connections):
    await send(connections, reading(0, OPEN_METEO, wind_gust=35), reading(1, wind_gust=35))
    async with running(connections, pipeline, alerts):
        assert await wait_for_events(connections, 1) == ["RAISED HIGH_WIND reef"]
