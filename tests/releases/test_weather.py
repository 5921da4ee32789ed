"""Tests that eight days of weather stored by release 1 give the same query results after an upgrade as
release 1 gave. README.md in this folder describes the saved data.
"""

import asyncio
import json
import lzma
import sqlite3
import time
from contextlib import asynccontextmanager, closing
from datetime import datetime
from itertools import cycle, zip_longest
from pathlib import Path
from zipfile import ZipFile

import pytest

from barograph.admin.backups import restore_backup
from barograph.admin.installation import open_installation
from core import clock
from core.connections import DATABASE_FILE
from core.database.sqlite import SqliteDatabase
from core.log import outbox
from core.settings import Settings
from stores.history.spans import Origin
from stores.readings import snapshots
from tests.releases.kafka import restore_topics
from tests.support import disasters
from tests.support.fixtures import eventually, running
from tests.support.installation import installation
from workers import trimming
from workers.maintenance import format_upgrade
from workers.runtime.registry import all_consumers

FOLDER = Path(__file__).parent / "1-weather"
RECORDED = json.loads(lzma.decompress((FOLDER / "answers.json.xz").read_bytes()))
MAY_DIFFER = (
    # This is the first raw reading after the trimmed ones. Release 1 started its rain period at an older
    # reading, which a correction had saved from trimming. The current code starts it at the trimmed reading
    # 20 minutes earlier.
    "raw 2025-04-04T00:20:00Z periodStart",
    # An unconsumed message raises this alert, so no client has seen the ids that release 1 would have given
    # it.
    "LOW_BATTERY id",
    "LOW_BATTERY episodeId",
    # Release 1 kept a storm's first gust in its headline. The current code reports the highest.
    "HIGH_WIND headline",
)


@pytest.fixture(autouse=True)
def set_clock(monkeypatch):
    """Starts the clock at the time of the backup, so that the saved forecast is still in the future. Returns
    a function that moves the clock.
    """

    def set_to(timestamp):
        ahead = clock.to_millis(datetime.fromisoformat(timestamp)) - time.time_ns() // 10**6
        monkeypatch.setattr(clock, "now", lambda: time.time_ns() // 10**6 + ahead)

    set_to(RECORDED["now"])
    return set_to


def copy_database(folder):
    with ZipFile(FOLDER / "backup.zip") as backup:
        backup.extract(DATABASE_FILE, folder)
    return Settings(data=folder)


@asynccontextmanager
async def upgraded(settings):
    """Upgrades the database, and yields the installation once the workers have consumed the messages that
    release 1 left unconsumed.
    """
    # With the cache on, a response could stay the same even though the data had changed.
    only_sql = {"redis_url": None, "elasticsearch_url": None, "response_cache": "off"}
    settings = settings.model_copy(update=only_sql)
    async with open_installation(settings, upgrade=True):
        pass
    async with (
        installation(settings, ["gateway", "ingest"]) as instance,
        running(instance.connections, *all_consumers(instance.connections)),
    ):
        await send(instance, [])
        yield instance


async def send(instance, requests):
    """Sends the recorded station requests, and waits until the workers have consumed every message."""
    for request in requests:
        headers = {"Idempotency-Key": request["idempotencyKey"]} if request.get("idempotencyKey") else {}
        response = await instance.client.report(
            RECORDED["keys"][request["station"]], request["body"], **headers
        )
        assert response.status == 202, (request, response.json_body)
    connections = instance.connections

    async def is_idle():
        # The consumers are checked twice, because one may publish messages for another that was already
        # checked.
        for consumer in all_consumers(connections) * 2:
            assert not (await connections.database.read(outbox.unsent)).messages
            assert not await connections.log.lag(consumer.name, consumer.topic), consumer
        return True

    await eventually(is_idle, 90)


async def assert_results(instance, expected):
    differences = []
    for kind, results in expected.items():
        for id, result in results.items():
            data = await instance.client.query(RECORDED["queries"][kind], id=id, **RECORDED["variables"])
            differences += _compare(f"{kind} {id}", result, data[kind])
    assert not differences, "\n".join(differences[:40])


def _compare(path, old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old:
            yield from _compare(f"{path} {name}", old[name], new[name])
    elif isinstance(old, list) and isinstance(new, list):
        for old_entry, new_entry in zip_longest(old, new):
            if _label(old_entry) != _label(new_entry):
                yield f"{path}: release 1 has {_label(old_entry)} where today has {_label(new_entry)}"
                return
            yield from _compare(f"{path} {_label(old_entry)}", old_entry, new_entry)
    elif old != new and not path.endswith(MAY_DIFFER):
        yield f"{path}: {old} became {new}"


def _label(entry):
    return entry and (entry.get("time") or entry.get("date") or entry["kind"])


async def test_a_backup_or_dump_and_its_unconsumed_messages_give_the_same_results(settings, set_clock):
    if settings.database_url:
        await asyncio.gather(
            disasters.restore(settings.database_url, FOLDER / "postgres.dump"),
            restore_topics(settings, FOLDER / "kafka.json.xz"),
        )
    else:
        restore_backup(FOLDER / "backup.zip", settings.data, clock.now())

    async with upgraded(settings) as instance:
        await assert_results(instance, RECORDED["answers"])

        await send(instance, RECORDED["repeats"])
        await assert_results(instance, RECORDED["answers"])

        later = RECORDED["later"]
        set_clock(later["now"])
        await send(instance, later["requests"])
        await assert_results(instance, without_last_seen(later["answers"]))


def without_last_seen(results):
    """Removes `lastSeenAt`, which depends on the exact millisecond at which the test sent its
    last request.
    """
    stations = {
        id: {name: value for name, value in result.items() if name != "lastSeenAt"}
        for id, result in results["station"].items()
    }
    return results | {"station": stations}


async def test_the_database_is_upgraded_in_place_and_its_readings_are_retained_indefinitely(tmp_path):
    async with upgraded(copy_database(tmp_path)) as instance:
        await trimming.trim(instance.connections, clock.now() + 400 * clock.DAY)
        await assert_results(instance, RECORDED["answers"])


async def test_rain_counts_from_before_the_raw_readings_survive_when_later_counts_were_also_trimmed(tmp_path):
    settings = copy_database(tmp_path)
    with closing(sqlite3.connect(tmp_path / DATABASE_FILE)) as old, old:
        [first] = old.execute("SELECT * FROM history_rain_counts ORDER BY time LIMIT 1")
        later = [(*first[:2], clock.now() - n * clock.HOUR - 1, 0) for n in range(8)]
        old.executemany("INSERT INTO history_rain_counts VALUES (?, ?, ?, ?)", later)

    async with open_installation(settings, upgrade=True) as connections:
        [kept] = (await connections.database.read(snapshots.get, [Origin(*first[:2])])).values()

    assert {first[2], *(row[2] for row in later)} <= set(kept.times.tolist())


class PowerCutError(Exception):
    pass


def changes_so_far(sql):
    return [
        sql.exec_driver_sql(statement).scalar()
        for statement in ("SELECT total_changes()", "PRAGMA schema_version")
    ]


async def test_the_conversion_can_be_interrupted_in_every_write_and_resumed(tmp_path, monkeypatch):
    settings, write, fails = copy_database(tmp_path), SqliteDatabase.write, cycle([True, False])

    def fail_at_first_try(sql, change, *arguments):
        before = changes_so_far(sql)
        result = change(sql, *arguments)
        if changes_so_far(sql) != before and next(fails):
            raise PowerCutError
        return result

    interruptions = 0
    with monkeypatch.context() as patched:
        # Small batches make writes end in the middle of hours and days, as they do in a large database.
        patched.setattr(format_upgrade, "ROWS_PER_WRITE", 44)
        patched.setattr(format_upgrade, "LOCATIONS_PER_WRITE", 1)
        patched.setattr(SqliteDatabase, "write", lambda self, *args: write(self, fail_at_first_try, *args))
        while interruptions < 200:
            try:
                async with open_installation(settings):
                    break
            except PowerCutError:
                interruptions += 1

    assert 25 < interruptions < 200
    async with upgraded(settings) as instance:
        await assert_results(instance, RECORDED["answers"])
        await send(instance, RECORDED["repeats"])
        await assert_results(instance, RECORDED["answers"])
