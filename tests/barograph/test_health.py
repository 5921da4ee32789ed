"""What `barograph status`, the readiness probe and the metrics report when readings are held up."""

import pytest
from sqlalchemy import select

from core import clock
from core.clock import HOUR
from core.connections import Connections
from core.errors import UnavailableError
from core.log.outbox import outbox
from core.weather.events import Measurements, new_reading
from core.weather.topics import READINGS, WEATHER, by_location
from stores.readings import recent
from tests.hosted.test_kafka_topics import create_default_topics
from tests.support.fixtures import cluster_only, embedded_only, eventually, postgres_connection
from tests.support.health import gauge, running_process, wait_for_readiness, wait_for_status
from tests.support.official_warnings import NOW, WarningsHarness, nws
from workers.warnings import reconciliation


@pytest.fixture(autouse=True)
def no_cached_reports(monkeypatch):
    monkeypatch.setattr("barograph.observability.health.CACHE_SECONDS", 0)


def reading(accepted_ago=0):
    at = clock.now() - accepted_ago
    return new_reading("buoy", "bay", at, Measurements(temperature=4), at)


def run_sql(connections, statement):
    return connections.database.write(lambda sql: sql.exec_driver_sql(statement).close())


async def test_a_pending_readings_age_counts_from_its_acceptance_at_every_stage(
    connections, command, monkeypatch
):
    await wait_for_status(command, 0, "ok readings all are visible")
    assert await gauge(connections, "oldest_pending_reading_seconds") == 0

    await connections.log.append(by_location(READINGS, [reading(accepted_ago=HOUR)]), 30)
    await wait_for_status(command, 0, "ok readings the oldest that is not yet visible", "waits for pipeline")

    monkeypatch.setattr("barograph.observability.health.FETCH_AFTER", -HOUR)
    monkeypatch.setattr("barograph.observability.health.FETCH_TIMEOUT_SECONDS", 30)
    async with running_process(connections, "worker:pipeline") as readiness:
        await wait_for_status(
            command, 1, "FAULT readings the oldest that is not yet visible is 3,6", "waits for current"
        )
        await wait_for_readiness(readiness, degraded=["readings"])
    assert 3600 <= await gauge(connections, "oldest_pending_reading_seconds") < 3900


@cluster_only
async def test_a_stuck_outbox_shows_in_status_metrics_and_readiness(connections, command):
    [message] = by_location(WEATHER, [reading(accepted_ago=2 * HOUR)])
    row = {"staged_at": clock.now() - HOUR, **message._asdict()}
    await connections.database.write(lambda sql: sql.execute(outbox.insert(), row))

    await wait_for_status(
        command, 1, "FAULT outbox 1 messages wait for Kafka", "is 7,2", "waits for the outbox"
    )
    assert await gauge(connections, "outbox_messages") == 1
    assert 3600 <= await gauge(connections, "outbox_lag_seconds") < 3900
    async with running_process(connections, "subgraph:user") as readiness:
        await wait_for_readiness(readiness, degraded=["outbox", "readings"])


async def test_a_missing_column_is_reported_as_a_worker_error_and_creates_no_dead_letters(
    connections, command
):
    read = connections.database.read
    await run_sql(connections, "ALTER TABLE reading_streams RENAME COLUMN version TO gone")
    await connections.log.append(
        by_location(READINGS, [reading()]) + by_location(READINGS, [reading(1000)]), 30
    )

    async with running_process(connections, "worker:pipeline") as readiness:
        await wait_for_status(command, 1, "FAULT worker error pipeline on readings: ", "t.version")
        await wait_for_readiness(readiness, unavailable=["worker:pipeline"])
        assert await gauge(connections, "worker_errors") == 1

        await run_sql(connections, "ALTER TABLE reading_streams RENAME COLUMN gone TO version")
        await wait_for_status(command, 0, "ok dead letters none")
        await wait_for_readiness(readiness)
    assert len(await read(lambda sql: sql.execute(select(recent.table)).all())) == 2


@cluster_only
async def test_a_read_only_postgres_is_reported_and_recovery_needs_no_restart(
    connections, postgres_url, command, caplog
):
    settings = connections.settings

    async def set_read_only(value):
        async with postgres_connection(postgres_url) as admin:
            await admin.execute(
                f"ALTER DATABASE {settings.namespace} SET default_transaction_read_only={value}"
            )

    await set_read_only("on")
    connections = Connections(settings)  # Only new sessions are affected.
    try:
        with pytest.raises(UnavailableError, match="it is read-only"):
            await run_sql(connections, "DELETE FROM streams")
        await wait_for_status(
            command, 1, "ok postgres reachable", "FAULT disk postgres the database is read-only"
        )
        async with running_process(connections, "subgraph:user") as readiness:
            await wait_for_readiness(readiness, degraded=["disk"])
            assert "disk fails its check: the database is read-only" in caplog.text

            await set_read_only("off")
            await wait_for_readiness(readiness)
        await run_sql(connections, "DELETE FROM streams")
        await wait_for_status(command, 0, "ok disk postgres")
    finally:
        await connections.close()


async def test_a_warning_that_cannot_be_matched_to_locations_is_reported_until_it_is_matched(
    connections, command, monkeypatch
):
    world, covered = WarningsHarness(connections), reconciliation.covered_locations
    await world.add(bay="MOZ001", hill="MOZ002")

    async def fail_for_bay(database, warning):
        if "bay" in (locations := list(await covered(database, warning))):
            raise ZeroDivisionError
        return locations

    with monkeypatch.context() as patch:
        patch.setattr(reconciliation, "covered_locations", fail_for_bay)
        await world.ingest([*nws("broken", "MOZ001"), *nws("sound", "MOZ002")])
    assert [len(await world.alert_changes(place)) for place in ("bay", "hill")] == [0, 1]
    await wait_for_status(command, 1, "FAULT worker error warning ", "cannot be matched: ZeroDivisionError")

    await world.at(NOW)
    assert len(await world.alert_changes("bay")) == 1
    assert await gauge(connections, "worker_errors") == 0


@embedded_only
async def test_a_periodic_job_with_a_missing_column_is_reported_too(connections, command):
    await run_sql(connections, "ALTER TABLE delivery_progress RENAME COLUMN position TO gone")
    async with running_process(connections, "worker:deliveries") as readiness:
        await wait_for_status(command, 1, "FAULT worker error job deliveries-sender: ", "no such column")
        await wait_for_readiness(readiness, unavailable=["worker:deliveries"])


@cluster_only
@pytest.mark.parametrize("roles", [["worker:history"], ["worker:history", "ingest"]])
async def test_a_process_is_ready_only_once_its_workers_have_their_partitions(connections, roles):
    async with running_process(connections, *roles) as readiness:
        unavailable_history = []

        async def is_ready():
            unavailable_history.append((await readiness.failing_checks()).unavailable)
            return not unavailable_history[-1]

        await eventually(is_ready)
        assert connections.log.has_partitions("history", WEATHER)
    assert ("partitions" if "ingest" in roles else "worker:history") in unavailable_history[0]


@cluster_only
async def test_a_remote_postgres_is_measured_against_the_configured_disk_size(connections, command):
    assert "ok disk postgres 50.0 GB of 50.0 GB free" in (await command("status", database_disk_gb=50))[1]
    status, output = await command("status", database_disk_gb=0.02)
    assert status == 0
    assert "WARN disk postgres running out of space" in output


@cluster_only
async def test_unsafe_settings_of_a_topic_are_warnings(connections, command):
    await create_default_topics(connections.settings, "readings")
    await wait_for_status(command, 0, "WARN kafka topics Kafka topic", "set retention.ms=-1.")
