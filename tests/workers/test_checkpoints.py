"""Tests that workers with in-memory state lose or duplicate nothing in a crash, pause or rebalance."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from sqlalchemy import func, select
from sqlalchemy.util import await_only

from core import clock
from core.clock import HOUR, MINUTE
from core.connections import Connections
from core.log import offsets
from core.log.kafka.admin import admin_client
from core.log.kafka.log import _partition_hash
from core.runtime.tasks import stop
from core.weather.topics import BACKFILL, READINGS, WEATHER, by_location
from stores import locations
from stores.alerts import detector_state
from stores.history import summaries
from stores.history.spans import UNBOUNDED, Span
from stores.readings import recent
from tests.support.fixtures import cluster_only, embedded_only, eventually, running
from tests.support.history import reading
from tests.workers.alerts.helpers import alert_history
from workers import alerts, current, history, pipeline
from workers.runtime import checkpoints
from workers.runtime.runner import Runner

START = clock.now() - HOUR
# One location in each of the two partitions.
LOCATIONS = [
    next(id for id in (f"site{n}" for n in range(99)) if _partition_hash(id) % 2 == number)
    for number in (0, 1)
]
FALLING_PRESSURE = [1013, 1012, 1011, 1009.5]
STORM = ["RAISED PRESSURE_DROP mast"]


@pytest.fixture(autouse=True)
async def buffered(connections, monkeypatch):
    """Delays checkpoints, so that after its first batch a worker saves only urgent changes.

    Returns a list of (worker, location, time) for each reading that a worker has added to its in-memory
    state.
    """
    sites = [locations.site(id, id, number, 0, "UTC") for number, id in enumerate(LOCATIONS)]
    await connections.database.write(locations.add, sites)
    monkeypatch.setattr(checkpoints, "SECONDS_PER_KEY", 3600)
    monkeypatch.setattr(checkpoints, "IDLE_SECONDS", 3600)
    monkeypatch.setattr(history, "CHECKPOINT_SECONDS", 3600)
    monkeypatch.setattr(alerts, "CHECKPOINT_SECONDS", 3600)
    seen, add = [], checkpoints.Checkpointer._add

    async def recording_add(self, records):
        await add(self, records)
        seen.extend((self._consumer.name, event.location, event.time) for event in WEATHER.events_of(records))

    monkeypatch.setattr(checkpoints.Checkpointer, "_add", recording_add)
    return seen


def live_consumers(connections, *workers):
    """Returns each worker's consumer of the live topic, without its backfill consumer or jobs."""
    return [worker.tasks(connections)[0] for worker in workers]


@asynccontextmanager
async def process(settings, *workers):
    """Simulates a separate worker process that ends in a crash, without saving a checkpoint."""
    process_connections = Connections(settings)
    try:
        async with running(process_connections, *live_consumers(process_connections, *workers)):
            yield process_connections
    finally:
        await process_connections.close()


async def report(connections, buffered, minute, location_ids=LOCATIONS[:1], times=1):
    """Sends a reading, and waits until `times` history and alerts workers each hold it in memory."""
    time = START + minute * MINUTE
    readings = [
        reading(time, "mast", id, pressure=FALLING_PRESSURE[minute], precipitation=1) for id in location_ids
    ]
    await connections.log.append(by_location(READINGS, readings), 30)
    expected = [(name, id, time) for name in (history.NAME, alerts.NAME) for id in location_ids]
    await eventually(lambda: all(buffered.count(entry) >= times for entry in expected), 60)


def rain_at(minute, location=LOCATIONS[0]):
    return reading(START + round(minute * MINUTE), "mast", location, precipitation=1)


async def rain(connections, location=LOCATIONS[0]):
    [hours] = await connections.database.read(summaries.hours_within, [Span(location, "mast", 0, UNBOUNDED)])
    return sum(hour.summary.precipitation for hour in hours)


async def wait_for_value(query, expected):
    async def check():
        assert await query() == expected
        return True

    await eventually(check, 60)


async def has_members(settings, count, *names):
    groups = [
        f"{settings.namespace}.{name}.{READINGS.name if name == pipeline.NAME else WEATHER.name}"
        for name in names
    ]
    async with admin_client(settings) as admin:

        async def check():
            # aiokafka cannot decode the response for several groups at once.
            replies = [(await admin.describe_consumer_groups([group]))[0] for group in groups]
            states = [(group[2], len(group[5])) for reply in replies for group in reply.groups]
            return states == [("Stable", count)] * len(groups)

        await eventually(check, 60)


async def test_a_crash_between_checkpoints_loses_no_reading_and_misses_no_alert(
    connections, settings, monkeypatch, buffered
):
    async with running(connections, *live_consumers(connections, pipeline)):
        async with process(settings, history, alerts):
            await report(connections, buffered, 0)
            await wait_for_value(lambda: rain(connections), 1)
            await report(connections, buffered, 1)
            await report(connections, buffered, 2)
            assert (await rain(connections), await connections.log.lag(alerts.NAME, WEATHER)) == (1, 2)

        async with process(settings, history, alerts):
            await report(connections, buffered, 3)
            await wait_for_value(lambda: alert_history(connections), STORM)
            monkeypatch.setattr(checkpoints, "IDLE_SECONDS", 0)
            await connections.log.append(by_location(READINGS, [rain_at(4)]), 30)
            await wait_for_value(lambda: rain(connections), 5)


@embedded_only
async def test_a_paused_worker_that_resumes_counts_nothing_twice(
    connections, settings, buffered, monkeypatch, caplog
):
    caplog.set_level("INFO")
    resumed = asyncio.Event()
    async with (
        running(connections, *live_consumers(connections, pipeline)),
        process(settings, history, alerts) as paused,
    ):
        await report(connections, buffered, 0)
        await wait_for_value(lambda: connections.log.lag(history.NAME, WEATHER), 0)
        await wait_for_value(lambda: connections.log.lag(alerts.NAME, WEATHER), 0)
        save = checkpoints.Checkpointer._save

        async def save_later(self, throttle):
            if self._database is paused.database:
                await resumed.wait()
            await save(self, throttle)

        monkeypatch.setattr(checkpoints.Checkpointer, "_save", save_later)
        for minute in (1, 2):
            await report(connections, buffered, minute)
        monkeypatch.setattr(checkpoints, "SECONDS_PER_KEY", 0)
        await report(connections, buffered, 3)
        async with process(settings, history, alerts):
            await wait_for_value(lambda: alert_history(connections), STORM)
            await wait_for_value(lambda: rain(connections), 4)

        resumed.set()
        await eventually(lambda: sum("another process has taken" in line for line in caplog.messages) == 2)
        await connections.log.append(by_location(READINGS, [rain_at(4)]))
        await wait_for_value(lambda: rain(connections), 5)
    assert await alert_history(connections) == STORM


@embedded_only
async def test_detector_state_that_a_backfill_changed_meanwhile_is_not_overwritten(connections, buffered):
    async with running(connections, *pipeline.tasks(connections), history, *alerts.tasks(connections)[:2]):
        for minute in (0, 1):
            await report(connections, buffered, minute)
        old = reading(START - 9 * HOUR, "mast", LOCATIONS[0], START, battery_voltage=12.5)
        await connections.log.append(by_location(BACKFILL, [old]))

        async def battery():
            [watch] = (await connections.database.read(detector_state.get, [(LOCATIONS[0], "mast")])).values()
            return watch.battery and watch.battery.value

        await wait_for_value(battery, 12.5)
        await report(connections, buffered, 3)
        await wait_for_value(lambda: alert_history(connections), STORM)
        assert await battery() == 12.5


async def test_a_worker_that_is_stopped_saves_its_checkpoint_first(connections, buffered, monkeypatch):
    runner = Runner(connections.database, connections.log)
    task = asyncio.create_task(runner.run(live_consumers(connections, pipeline, history, alerts)))
    monkeypatch.setattr(checkpoints, "IDLE_SECONDS", 1)
    for minute in (0, 1):
        await report(connections, buffered, minute)

    await runner.drain(30)
    await stop(task)

    assert await rain(connections) == 2
    assert (
        await connections.database.read(
            lambda sql: sql.scalar(select(func.count()).select_from(recent.table))
        )
        == 0
    )


@cluster_only
async def test_two_processes_share_the_partitions_through_rebalances_and_wait_on_no_common_lock(
    connections, settings, buffered, monkeypatch
):
    workers = (pipeline, current, history, alerts)
    names = [worker.NAME for worker in workers]
    trapped, caught, released = [], asyncio.Event(), asyncio.Event()
    take = offsets.advance

    def recording_advance(connection, consumer, topic, records, keys=()):
        connection.info["taken"] = (consumer, *keys)
        return take(connection, consumer, topic, records, keys)

    def trap(process_connections):
        """Keeps the trapped worker's transaction open just before its commit, with all its locks held."""
        write = process_connections.database.write

        def held_open(connection, change, *arguments):
            result = change(connection, *arguments)
            if connection.info.pop("taken", None) in trapped:
                caught.set()
                await_only(released.wait())
            return result

        monkeypatch.setattr(
            process_connections.database, "write", lambda *arguments: write(held_open, *arguments)
        )

    async def committed_offset(name):
        topic = READINGS if name == pipeline.NAME else WEATHER
        known = await connections.database.read(offsets.checkpoints, name, topic.name)
        return known[1].next_offset

    monkeypatch.setattr(offsets, "advance", recording_advance)
    async with process(settings, *workers) as first, AsyncExitStack() as second:
        for minute in (0, 1):
            await report(connections, buffered, minute, LOCATIONS)
        trap(first)
        trap(await second.enter_async_context(process(settings, *workers)))
        await report(connections, buffered, 2, LOCATIONS)
        await has_members(settings, 2, *names)
        monkeypatch.setattr(checkpoints, "SECONDS_PER_KEY", 0)
        for id in LOCATIONS:
            await wait_for_value(lambda id=id: rain(connections, id), 3)

        for number, name in enumerate(names):
            trapped[:], before = [(name, LOCATIONS[0])], await committed_offset(name)
            released.clear()
            caught.clear()
            first_reading, other = (rain_at(2.1 + number / 10, id) for id in LOCATIONS)
            await connections.log.append(by_location(READINGS, [first_reading]), 30)
            await asyncio.wait_for(caught.wait(), 60)
            await connections.log.append(by_location(READINGS, [other]), 30)
            # The timeout is below 20 s, after which Postgres would end the open transaction and release its
            # locks.
            await eventually(lambda name=name, before=before: _is_past(committed_offset(name), before), 15)
            trapped.clear()
            released.set()
            for id in LOCATIONS:
                await wait_for_value(lambda id=id: rain(connections, id), 4 + number)
            await wait_for_value(lambda: connections.log.lag(alerts.NAME, WEATHER), 0)

        await second.aclose()
        await report(connections, buffered, 3, LOCATIONS)
        await wait_for_value(lambda: alert_history(connections), STORM * 2)
        for id in LOCATIONS:
            await wait_for_value(lambda id=id: rain(connections, id), 8)


async def _is_past(offset, before):
    return await offset > before
