"""Tests log trimming, `barograph status`, the metrics and `barograph dead-letters`.

The tests use all of Barograph's workers.
"""

import re
import socket
from contextlib import aclosing

from core import clock
from core.events import changes
from core.events.traffic import CapturedRequest
from core.log import offsets
from core.log.base import Message
from core.weather.events import Measurements, new_reading
from core.weather.topics import READINGS, WEATHER
from stores import providers
from stores.archive import staging
from stores.bookkeeping import dead_letters
from stores.search_index import drift
from tests.support.fixtures import cluster_only, embedded_only, set_job_due
from tests.support.health import scrape
from workers import log_trimming
from workers.runtime.registry import all_consumers


def reading(**values):
    now = clock.now()
    [message] = READINGS.messages("bay", [new_reading("buoy", "bay", now, Measurements(**values), now)])
    return message


@embedded_only
async def test_unread_messages_are_not_trimmed_unless_their_consumer_is_no_longer_configured(connections):
    log, now = connections.log, clock.now()
    await log.append(
        [reading(temperature=4), *changes.change_messages(["a"]), *changes.change_messages(["b"])]
    )
    async with aclosing(log.consume("search-index", changes.CHANGES)) as batches:
        records = await anext(batches)
    await connections.database.write(offsets.advance, "search-index", "changes", records[:1])
    for consumer in all_consumers(connections):
        if consumer.topic is changes.CHANGES:
            await connections.database.write(offsets.advance, consumer.name, "changes", records)

    async def lag_after_trimming(time):
        await log_trimming.trim(connections, all_consumers(connections), now + time)
        return await log.lag("pipeline", READINGS), await log.lag("newcomer", changes.CHANGES)

    assert [await lag_after_trimming(time) for time in (0, clock.HOUR, 2 * clock.DAY)] == [
        (1, 2),
        (1, 1),
        (1, 0),
    ]


@embedded_only
async def test_archive_lag_counts_from_when_a_record_was_staged_and_not_from_its_timestamp(
    connections, command
):
    now = clock.now()
    late = [CapturedRequest("1", now - clock.DAY, "checkout")]
    await connections.database.write(staging.stage, late, now)
    assert "ok archive up to date" in (await command("status"))[1]

    await connections.database.write(staging.stage, late, now - clock.HOUR)
    status, output = await command("status")
    assert status == 1
    assert "FAULT archive requests have waited since" in output
    [gauge] = [line for line in await scrape(connections) if line.startswith("barograph_archive_lag_seconds")]
    assert 3600 <= float(gauge.split()[1]) < 7200


@embedded_only
async def test_a_stale_provider_shows_in_the_status_and_the_metrics(connections, command):
    database = connections.database
    await database.write(providers.register, "met-norway", clock.now() + clock.HOUR)
    assert (await command("status"))[0] == 0

    await database.write(providers.register, "open-meteo", 0)
    await database.write(providers.record_success, "open-meteo", 1000, 2000, clear_error=True)
    await database.write(providers.record_failure, "open-meteo", "HTTP 500")

    status, output = await command("status")
    assert status == 1
    assert "ok provider met-norway no answer yet" in output
    assert (
        "FAULT provider open-meteo stale; last answered at 1970-01-01T00:00:01Z; last error: HTTP 500"
        in output
    )
    assert {
        'barograph_provider_stale{provider="met-norway"} 0.0',
        'barograph_provider_stale{provider="open-meteo"} 1.0',
        "requests_total 1.0",
    } <= {*await scrape(connections)}


@embedded_only
async def test_status_detects_stopped_workers_even_without_consumer_lag(connections, command):
    for name in ("trimming", "crawl-a-provider-since-removed"):
        await connections.database.write(set_job_due, name, 1000)
    status, output = await command("status")
    assert status == 1
    assert "FAULT periodic jobs trimming overdue since 1970-01-01T00:00:01Z" in output

    await connections.database.write(set_job_due, "trimming", clock.now() + clock.HOUR)
    assert (await command("status"))[0] == 0


@cluster_only
async def test_lag_dead_letters_and_index_drift_show_in_status_and_metrics(connections, command, monkeypatch):
    monkeypatch.setattr("barograph.observability.health.SERVER_TIMEOUT_SECONDS", 30)
    monkeypatch.setattr("barograph.observability.health.OVERDUE_AFTER", 0)
    await connections.log.append([reading(temperature=4)], 30)
    await connections.database.write(dead_letters.add, "history", Message("weather", "bay", b""), "why")
    await connections.database.write(drift.record, drift.Drift(0, 3, 2, 1))

    status, output = await command("status")

    assert status == 1
    assert "ok elasticsearch reachable ok kafka reachable ok postgres reachable ok redis reachable" in output
    assert re.search(r"disk kafka-1 .*?[\d.]+ [MG]B of [\d,.]+ GB free", output)
    assert (
        "FAULT pipeline on readings 1 waiting, 1 for over a minute ok pipeline on backfill 0 waiting"
        in output
    )
    assert "FAULT dead letters 1 of history" in output
    assert "3 missing, 2 altered and 1 surplus" in output
    assert {
        'barograph_consumer_lag_messages{consumer="pipeline",topic="readings"} 1.0',
        'barograph_dead_letters{consumer="history"} 1.0',
        'barograph_search_drift_documents{kind="missing"} 3.0',
        'barograph_server_up{server="kafka"} 1.0',
    } <= {*await scrape(connections)}


@embedded_only
async def test_status_reports_servers_that_never_respond(command, monkeypatch):
    monkeypatch.setattr("barograph.observability.health.SERVER_TIMEOUT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        urls = {"database_url": f"postgresql://{address}/x", "redis_url": f"redis://{address}"}
        urls["history_database_url"] = urls["database_url"]
        status, output = await command("status", **urls, kafka=address, elasticsearch_url=f"http://{address}")

    assert status == 1
    for server in ("postgres", "postgres-history", "kafka", "redis", "elasticsearch"):
        assert f"FAULT {server} " in output


async def test_dead_letters_are_listed_replayed_and_discarded(connections, command):
    for consumer, message in [
        ("pipeline", reading(temperature=4)),
        ("pipeline", reading(temperature=400)),
        ("retired", Message("readings", "\x1b[2J", b"\xff")),
    ]:
        await connections.database.write(dead_letters.add, consumer, message, "a bug")

    status, output = await command("dead-letters", "--replay")
    assert status == 1
    assert "Replayed 1 of 3." in output
    assert await connections.log.lag("current", WEATHER) == 1
    assert await connections.log.lag("pipeline", READINGS) == 0

    _, output = await command("dead-letters")
    assert "REASON 2 " in output
    assert "pipeline readings bay temperature" in output
    assert r"retired readings \x1b[2J a bug" in output
    assert '"temperature":400' in (await command("dead-letters", "--show", "--id", "2"))[1]
    assert "no dead letter 1" in (await command("dead-letters", "--discard", "--id", "1", "--id", "2"))[1]
    assert "--id or --consumer" in (await command("dead-letters", "--discard"))[1]
    assert "Discarded 1." in (await command("dead-letters", "--discard", "--consumer", "retired"))[1]
    assert await connections.database.read(dead_letters.counts) == {"pipeline": 1}
