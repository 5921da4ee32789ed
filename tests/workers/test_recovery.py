"""Tests that workers recover without a restart when Kafka loses its data or SQL is restored from a backup."""

import asyncio
from contextlib import aclosing, asynccontextmanager, nullcontext
from functools import partial

import pytest
from aiokafka import AIOKafkaConsumer
from msgspec.structs import replace

from core import clock
from core.clock import HOUR, MINUTE
from core.connections import Connections
from core.events.changes import CHANGES, INVALIDATE_ALL_TAG, change_messages
from core.log import offsets, outbox
from core.log.base import Record
from core.log.kafka.admin import admin_client
from core.runtime.tasks import keep_running, retry_until_available, stop
from core.weather.alerts import AlertChange, AlertFilter, AlertKind, Change, Severity
from core.weather.events import Measurements, new_reading
from core.weather.forecasts import Step, new_forecast
from core.weather.providers import OPEN_METEO
from core.weather.topics import BACKFILL, READINGS, WEATHER, by_location
from ingest.importer.writer import EventWriter
from stores import locations
from stores.alerts import detector_state, events
from stores.alerts import events as alert_events
from stores.alerts.selection import Selection
from stores.bookkeeping import journal, losses
from stores.history.spans import UNBOUNDED, Span
from stores.readings import chunks
from subgraphs.alert.arguments import cursor_position
from subgraphs.alert.live import AlertFeed
from tests.support import disasters
from tests.support.fixtures import cluster_settings, eventually, running
from tests.support.health import gauge, scrape, wait_for_status
from tests.support.history import reading
from tests.workers.alerts.helpers import alert_history, consumers, recorded
from workers import forecast_alerts, forecasts, history, log_trimming, pipeline
from workers.alerts import detection
from workers.runtime import recovery
from workers.runtime.registry import all_consumers

START = clock.now() - HOUR
GALE = ["RAISED HIGH_WIND reef", "CLEARED HIGH_WIND reef"]


@pytest.fixture
def settings(request, tmp_path):
    with cluster_settings(request, tmp_path) as cluster:
        if (log := getattr(request, "param", None)) == "own kafka":
            servers = request.getfixturevalue("own_servers")
            servers.start("kafka")
            cluster = cluster.model_copy(update={"kafka": servers.address("kafka")})
        yield cluster.model_copy(update={"kafka": None}) if log == "sql" else cluster


@pytest.fixture(autouse=True)
async def _locations(connections, monkeypatch):
    monkeypatch.setattr("core.log.kafka.readers.IDLE_CHECK_SECONDS", 1)
    sites = [
        locations.Location(id, id, locations.LocationKind.SITE, None, None, at, 0, "UTC")
        for at, id in enumerate(["bay", "cape"])
    ]
    await connections.database.write(locations.add, sites)


def workers(connections):
    return running(connections, *consumers(connections), history)


@asynccontextmanager
async def new_process(connections):
    """Yields new connections with no in-memory state, as after a restart."""
    new = Connections(connections.settings)
    try:
        yield new
    finally:
        await new.close()


async def report(connections, minutes, speed=5, at="bay"):
    """Sends one reading for each of the minutes, each in its own message."""
    for minute in minutes:
        event = new_reading("reef", at, START + minute * MINUTE, Measurements(wind_speed=speed), clock.now())
        messages = by_location(READINGS, [event])
        await retry_until_available("the test", lambda: connections.log.append(messages))  # noqa: B023


async def history_has(connections, minutes, at="bay"):
    async def check():
        [sealed] = await connections.database.read(chunks.within, [Span(at, "reef", 0, UNBOUNDED)])
        times = chunks.readings_of(sealed).times.tolist()
        assert [(time - START) // MINUTE for time in times] == list(minutes)
        return True

    await eventually(check, 60)


async def alerts_are(connections, expected):
    async def check():
        assert await alert_history(connections) == expected
        return True

    await eventually(check, 60)


async def wait_until_relayed(connections):
    """Waits until the pipeline has processed every reading, and the outbox has been sent to Kafka."""

    async def check():
        waiting = await connections.log.lag(pipeline.NAME, READINGS)
        return not waiting and not (await connections.database.read(outbox.unsent)).messages

    await eventually(check)


async def wait_for_checkpoints(connections, *names):
    """Waits for the workers' first commits. Without one, a worker cannot detect a recreated topic."""
    for name in names:
        await eventually(partial(connections.database.read, offsets.checkpoints, name, WEATHER.name), 60)


async def delete_topics(settings):
    """Call `wait_until_relayed` first, because a message that is still in the outbox would recreate its
    topic.
    """
    async with admin_client(settings) as admin:

        async def our_topics():
            return [name for name in await admin.list_topics() if name.startswith(settings.namespace)]

        async def are_gone():
            return not await our_topics()

        await admin.delete_topics(await our_topics())
        await eventually(are_gone)


@asynccontextmanager
async def tailing(connections):
    """Yields a growing list of the tags that a tailing consumer of `changes` has received."""
    received, listening = [], asyncio.Event()

    async def listen():
        async with aclosing(connections.log.tail(CHANGES)) as batches:
            async for batch in batches:
                listening.set()
                received.extend(tag for record in batch for tag in CHANGES.decoder.decode(record.value))

    task = asyncio.create_task(keep_running("the tail", listen))
    try:
        await listening.wait()
        yield received
    finally:
        await stop(task)


@asynccontextmanager
async def subscribed(connections):
    """Yields a growing list of the events that an open alert subscription has received."""
    received = []
    reader = Selection(AlertFilter(frozenset(["bay", "cape"]), frozenset(AlertKind), Severity.MINOR))

    async def listen():
        async with aclosing(AlertFeed(connections).subscribe(reader, 0, 0)) as events:
            async for event in events:
                received.append(event)

    task = asyncio.create_task(listen())
    try:
        yield received
    finally:
        await stop(task)


@pytest.mark.parametrize("settings", ["own kafka"], indirect=True)
async def test_workers_recover_when_kafka_restarts_empty_and_the_loss_is_reported(
    connections, own_servers, command, caplog
):
    async with workers(connections), tailing(connections) as received:
        await report(connections, range(5))
        await history_has(connections, range(5))

        await asyncio.to_thread(disasters.wipe_kafka, own_servers)
        await connections.database.write(connections.log.stage, change_messages(["staged:meanwhile"]))
        assert await gauge(connections, "outbox_messages") >= 1
        await eventually(lambda: not connections.log.has_partitions(pipeline.NAME, READINGS))
        await asyncio.to_thread(own_servers.start, "kafka")

        await report(connections, [5], speed=40)
        await report(connections, [6, 40])
        await history_has(connections, [*range(7), 40])
        await alerts_are(connections, GALE)

        async def tail_receives():
            await connections.database.write(connections.log.stage, change_messages(["staged:afterwards"]))
            return "staged:afterwards" in received

        await eventually(tail_receives)
        await wait_for_status(command, 1, "FAULT data loss Kafka lost readings: messages", "ok outbox empty")
        assert await gauge(connections, "data_losses") == 1
    assert not [line for line in caplog.messages if "failed and will start again" in line]
    assert "Cleared: Kafka lost readings" in (await command("status", "--clear-losses"))[1]
    assert "data loss" not in (await command("status"))[1]


@pytest.mark.parametrize("stall", ["fetches nothing", "getmany", "commit", "committed"])
async def test_a_kafka_client_that_stalls_is_replaced(connections, monkeypatch, stall):
    method = "getmany" if stall == "fetches nothing" else stall
    real, stalled = getattr(AIOKafkaConsumer, method), []

    async def stalling(client, *args, **options):
        if (
            not stalled
            and client._group_id.endswith(f".{history.NAME}.{WEATHER.name}")
            and client.assignment()
        ):
            stalled.append(client)
        if client not in stalled:
            return await real(client, *args, **options)
        await asyncio.sleep(0.1 if stall == "fetches nothing" else 3600)
        return {}

    monkeypatch.setattr(AIOKafkaConsumer, method, stalling)
    monkeypatch.setattr("core.log.kafka.readers.COORDINATOR_TIMEOUT_SECONDS", 3)
    async with running(connections, pipeline, history):
        await eventually(lambda: stalled, 60)
        await report(connections, range(3))

        await history_has(connections, range(3))


async def test_a_new_topic_that_has_grown_past_the_old_offsets_is_read_from_its_start(connections, command):
    async with workers(connections):
        await report(connections, range(3))
        await history_has(connections, range(3))
    await wait_until_relayed(connections)
    await delete_topics(connections.settings)
    await report(connections, range(3, 10))

    await wait_for_status(command, 1, "FAULT offsets pipeline on readings: Kafka has lost")
    assert 'barograph_offset_mismatches{consumer="pipeline",topic="readings"} 1.0' in await scrape(
        connections
    )

    async with workers(connections):
        await history_has(connections, range(10))
        await wait_for_status(command, 1, "ok offsets SQL and Kafka agree", "FAULT data loss")


async def test_a_busy_consumer_skips_nothing_when_its_topic_is_recreated_and_passes_its_offset(connections):
    seen = []

    async def recover(_, move_checkpoints):
        await connections.database.write(move_checkpoints)

    async def take(batch):
        seen.extend(await connections.database.write(offsets.advance, "busy", READINGS.name, batch))

    await report(connections, [0])
    async with aclosing(connections.log.consume("busy", READINGS, recover)) as batches:
        await take(await anext(batches))
        await delete_topics(connections.settings)
        await report(connections, range(1, 4))
        async with asyncio.timeout(60):
            while seen[-1].offset < 2:
                await take(await anext(batches))

    assert [record.offset for record in seen[:4]] == [0, 0, 1, 2]


async def test_what_kafka_lost_between_the_pipeline_and_the_views_is_replayed_from_sql(connections):
    all_workers = [*consumers(connections), history, forecasts, forecast_alerts]
    async with running(connections, *all_workers):
        await report(connections, [0])
        await wait_for_checkpoints(connections, history.NAME, detection.NAME, forecasts.NAME)
        await eventually(
            lambda: log_trimming.wait_until_caught_up(connections, forecast_alerts.NAME, CHANGES.name, 1)
        )
    now = clock.now()
    steps = [Step(now // HOUR * HOUR + hours * HOUR, 0, 60, wind_speed=28) for hours in range(6, 12)]
    async with running(connections, pipeline):
        await report(connections, [1], speed=40)
        await report(connections, [2])
        await connections.log.append(
            by_location(READINGS, [new_forecast(OPEN_METEO, "bay", now, steps, [], now)])
        )
        await wait_until_relayed(connections)
        await delete_topics(connections.settings)
        # If this reading were evaluated first, the older gale reading would raise no alert.
        await report(connections, [40])
        await wait_until_relayed(connections)
        await log_trimming.advance_watermarks(connections, lambda: all_consumers(connections), clock.now())
        assert await connections.database.read(losses.watermark, WEATHER.name) is None

    async with running(connections, *all_workers):
        await history_has(connections, [0, 1, 2, 40])

        async def all_are_raised():
            return sorted(await alert_history(connections)) == sorted(
                [*GALE, f"RAISED FORECAST {OPEN_METEO}"]
            )

        await eventually(all_are_raised)


async def test_the_end_of_a_long_import_is_replayed_though_the_watermark_has_passed_its_start(connections):
    async with workers(connections):
        await report(connections, [0])
        await wait_for_checkpoints(connections, history.NAME, detection.NAME)
    await connections.database.write(losses.set_watermark, WEATHER.name, clock.now())
    import_started_at = clock.now() - 5 * MINUTE
    async with running(connections, pipeline):
        writer = EventWriter(connections.log, import_started_at)
        await writer.add(
            new_reading("reef", "bay", START + MINUTE, Measurements(wind_speed=40), import_started_at)
        )
        await writer.finish()
        await wait_until_relayed(connections)
    await delete_topics(connections.settings)

    async with workers(connections):
        await history_has(connections, [0, 1])
        await alerts_are(connections, GALE[:1])


async def test_a_replay_takes_many_small_entries_at_once_in_order(connections):
    events = [reading(number, temperature=1) for number in range(journal.PAGE_ENTRIES + 5)]
    await connections.database.write(lambda sql: [journal.add(sql, WEATHER, [event], 1) for event in events])

    pages = [page async for page in recovery.REPLAYS[WEATHER.name](connections.database, 0)]

    assert pages == [events[:-5], events[-5:]]


async def test_a_replayed_import_reaches_history_and_does_not_count_as_station_activity(connections):
    async def send(topic, minute, received_at):
        event = new_reading("reef", "bay", START + minute * MINUTE, Measurements(wind_speed=1), received_at)
        await connections.log.append(by_location(topic, [event]), 30)

    async def last_arrival():
        watching = await connections.database.read(detector_state.get, {("bay", "reef")})
        return watching["bay", "reef"].arrivals.last

    async with workers(connections):
        await send(READINGS, 0, START)
        await wait_for_checkpoints(connections, history.NAME, detection.NAME)
    async with running(connections, pipeline):
        await send(BACKFILL, -10_000, clock.now())
        await send(READINGS, 1, START + MINUTE)
        await eventually(
            lambda: log_trimming.wait_until_caught_up(connections, pipeline.NAME, BACKFILL.name, 1)
        )
        await wait_until_relayed(connections)
    await connections.database.write(losses.set_watermark, WEATHER.name, START)
    await delete_topics(connections.settings)

    async def is_replayed():
        return await last_arrival() != START

    async with workers(connections):
        await history_has(connections, [-10_000, 0, 1])
        await eventually(is_replayed)
    assert await last_arrival() == START + MINUTE


@pytest.mark.parametrize("keep_running_workers", [False, True])
async def test_an_older_dump_is_brought_up_to_date_and_no_alert_is_missed_or_sent_twice(
    connections, command, tmp_path, keep_running_workers
):
    url, file = connections.settings.database_url, tmp_path / "dump"
    outer_workers, inner_workers = (workers, lambda _: nullcontext())[:: 1 if keep_running_workers else -1]
    async with outer_workers(connections), tailing(connections) as tags:
        async with inner_workers(connections):
            await report(connections, [0])
            await history_has(connections, [0])
            await disasters.dump(url, file)
            await report(connections, [1], speed=40)
            await report(connections, [2, 40])
            await history_has(connections, [0, 1, 2, 40])
            await alerts_are(connections, GALE)
            before = await recorded(connections)
            # Kafka's committed offsets reveal a restore to new workers, and they lag by a second or two.
            await asyncio.sleep(2.5)
        async with subscribed(connections) as received:
            await eventually(lambda: len(received) == 2)
            await disasters.restore(url, file)
            async with inner_workers(connections):
                await report(connections, [41], speed=40, at="cape")
                await history_has(connections, [0, 1, 2, 40])
                await eventually(lambda: INVALIDATE_ALL_TAG in tags)
                await eventually(lambda: received[-1].alert.location == "cape")

                async def all_are_there():
                    return len(await recorded(connections)) == 3

                await eventually(all_are_there)

    after = [event for event in await recorded(connections) if event.alert.location == "bay"]
    assert [event.fingerprint for event in after] == [event.fingerprint for event in before]
    assert min(event.position for event in await recorded(connections)) > before[-1].position
    assert [event.alert.location for event in received] == ["bay", "bay", "cape"]
    assert "data loss" not in (await command("status"))[1]


@pytest.mark.parametrize("first_write", ["a reading", "a job"])
async def test_an_alert_after_a_restore_that_no_worker_has_noticed_reaches_an_open_stream(
    connections, tmp_path, first_write
):
    url, file = connections.settings.database_url, tmp_path / "dump"
    await disasters.dump(url, file)
    async with workers(connections):
        await report(connections, [1], speed=40)
        await report(connections, [2, 40])
        await alerts_are(connections, GALE)
    await wait_until_relayed(connections)
    await delete_topics(connections.settings)
    async with subscribed(connections) as received:
        await eventually(lambda: len(received) == 2)
        await disasters.restore(url, file)
        cursor = received[-1].position
        assert cursor_position(str(cursor), await connections.database.read(alert_events.head)) == cursor

        if first_write == "a job":
            raised = Change(AlertChange.RAISED, replace(received[0].alert, id="new", location="cape"))
            await connections.database.write(events.record, [raised], START)
            await eventually(lambda: len(received) == 3)
        else:
            async with new_process(connections) as restarted, workers(restarted):
                await report(restarted, [41], speed=40, at="cape")
                await eventually(lambda: len(received) == 3, 60)

    assert [event.alert.location for event in received] == ["bay", "bay", "cape"]


async def test_a_gap_between_an_older_dump_and_kafka_is_counted_and_reported(connections, command, tmp_path):
    url, file = connections.settings.database_url, tmp_path / "dump"
    async with workers(connections):
        await report(connections, [0])
        await history_has(connections, [0])
        await log_trimming.advance_watermarks(
            connections, lambda: consumers(connections), START // HOUR * HOUR
        )
        await disasters.dump(url, file)
        await report(connections, range(1, 4))
        await history_has(connections, range(4))
        await connections.log.trim(READINGS.name, [pipeline.NAME], clock.now() + HOUR)
        await report(connections, [4])
        await history_has(connections, range(5))
    await disasters.restore(url, file)

    await wait_for_status(command, 1, "FAULT offsets pipeline on readings: SQL is behind by 3 messages")
    async with workers(connections):
        await history_has(connections, [0, 4])
        since = clock.rfc3339(START // HOUR * HOUR)
        await wait_for_status(
            command, 1, f"FAULT data loss a gap in readings: 3 messages accepted between {since}"
        )


@pytest.mark.parametrize("settings", ["sql"], indirect=True)
async def test_workers_follow_a_log_in_postgres_back_to_an_older_dump(connections, tmp_path):
    url, file = connections.settings.database_url, tmp_path / "dump"
    async with workers(connections):
        await report(connections, [0])
        await history_has(connections, [0])
        await disasters.dump(url, file)
        await report(connections, range(1, 6))
        await history_has(connections, range(6))
        await disasters.restore(url, file)
        await report(connections, [6])
        await history_has(connections, [0, 6])


async def test_a_batch_in_progress_cannot_move_a_restored_offset_past_unprocessed_records(connections):
    write = connections.database.write
    await write(offsets.advance, "one", "numbers", [Record(0, 0, 1000, "a", b"[]")])

    with pytest.raises(offsets.RewoundError):
        await write(offsets.advance, "one", "numbers", [Record(0, 9, 2000, "a", b"[]", expected_offset=9)])
