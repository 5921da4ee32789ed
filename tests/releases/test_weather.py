"""Eight days of weather that release 1 stored give the answers that release 1 gave. See README.md."""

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

from barograph.backups.restoring import restore_backup
from barograph.consumers import every_consumer
from barograph.installation import opened
from core import clock
from core.connections import DATABASE_FILE
from core.database.sqlite import SqliteDatabase
from core.log import outbox
from core.settings import Settings
from stores.history.spans import Origin
from stores.readings import snapshots
from tests import disasters
from tests.releases.kafka import restore_topics
from tests.sizes import eventually, running
from tests.whole import installation
from workers import trimming, upgrading

FOLDER = Path(__file__).parent / "1-weather"
RECORDED = json.loads(lzma.decompress((FOLDER / "answers.json.xz").read_bytes()))
MAY_DIFFER = (
    # The first raw reading after the trimmed ones. Release 1 began its rain's period at an older reading that
    # a correction had kept from trimming. Today it begins at the trimmed reading 20 minutes before.
    "raw 2025-04-04T00:20:00Z periodStart",
    # An unread message raises this alert, so no client has seen the ids that release 1 would have given it.
    "LOW_BATTERY id",
    "LOW_BATTERY episodeId",
)


@pytest.fixture(autouse=True)
def set_clock(monkeypatch):
    """The clock runs on from the moment of the backup, so that the forecast still lies ahead."""

    def set_to(moment):
        ahead = clock.to_millis(datetime.fromisoformat(moment)) - time.time_ns() // 10**6
        monkeypatch.setattr(clock, "now", lambda: time.time_ns() // 10**6 + ahead)

    set_to(RECORDED["now"])
    return set_to


def copy_database(folder):
    with ZipFile(FOLDER / "backup.zip") as backup:
        backup.extract(DATABASE_FILE, folder)
    return Settings(data=folder)


@asynccontextmanager
async def upgraded(settings):
    """Yields the installation once today's workers have taken the messages that release 1 left unread."""
    # With the cache on, an answer could stay the same although the data had changed.
    only_sql = {"redis_url": None, "elasticsearch_url": None, "response_cache": "off"}
    settings = settings.model_copy(update=only_sql)
    async with opened(settings, upgrade=True):
        pass
    async with (
        installation(settings, ["gateway", "ingest"]) as site,
        running(site.connections, *every_consumer(site.connections)),
    ):
        await send(site, [])
        yield site


async def send(site, requests):
    """Returns once no message is left for any worker."""
    for one in requests:
        headers = {"Idempotency-Key": one["idempotencyKey"]} if one.get("idempotencyKey") else {}
        reply = await site.client.report(RECORDED["keys"][one["station"]], one["body"], **headers)
        assert reply.status == 202, (one, reply.sent_back)
    connections = site.connections

    async def is_idle():
        # A consumer may hand messages to one that has been looked at already.
        for consumer in every_consumer(connections) * 2:
            assert not (await connections.database.read(outbox.unsent)).messages
            assert not await connections.log.lag(consumer.name, consumer.topic), consumer
        return True

    await eventually(is_idle, 90)


async def assert_answers(site, expected):
    found = []
    for kind, answers in expected.items():
        for id, answer in answers.items():
            data = await site.client.query(RECORDED["queries"][kind], id=id, **RECORDED["variables"])
            found += _compare(f"{kind} {id}", answer, data[kind])
    assert not found, "\n".join(found[:40])


def _compare(path, old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old:
            yield from _compare(f"{path} {name}", old[name], new[name])
    elif isinstance(old, list) and isinstance(new, list):
        for one, other in zip_longest(old, new):
            if _label(one) != _label(other):
                yield f"{path}: release 1 has {_label(one)} where today has {_label(other)}"
                return
            yield from _compare(f"{path} {_label(one)}", one, other)
    elif old != new and not path.endswith(MAY_DIFFER):
        yield f"{path}: {old} became {new}"


def _label(entry):
    return entry and (entry.get("time") or entry.get("date") or entry["kind"])


async def test_a_backup_or_dump_and_its_unread_messages_give_the_same_answers(settings, set_clock):
    if settings.database_url:
        await asyncio.gather(
            disasters.restore(settings.database_url, FOLDER / "postgres.dump"),
            restore_topics(settings, FOLDER / "kafka.json.xz"),
        )
    else:
        restore_backup(FOLDER / "backup.zip", settings.data, clock.now())

    async with upgraded(settings) as site:
        await assert_answers(site, RECORDED["answers"])

        await send(site, RECORDED["repeats"])
        await assert_answers(site, RECORDED["answers"])

        later = RECORDED["later"]
        set_clock(later["now"])
        await send(site, later["requests"])
        await assert_answers(site, without_last_seen(later["answers"]))


def without_last_seen(answers):
    """That is when the test sent its last request, to the millisecond."""
    stations = {
        id: {name: value for name, value in answer.items() if name != "lastSeenAt"}
        for id, answer in answers["station"].items()
    }
    return answers | {"station": stations}


async def test_the_database_opens_where_it_lies_and_its_readings_are_kept_for_good(tmp_path):
    async with upgraded(copy_database(tmp_path)) as site:
        await trimming.trim(site.connections, clock.now() + 400 * clock.DAY)
        await assert_answers(site, RECORDED["answers"])


async def test_the_counts_before_a_run_of_raw_readings_stay_though_later_ones_were_trimmed_too(tmp_path):
    settings = copy_database(tmp_path)
    with closing(sqlite3.connect(tmp_path / DATABASE_FILE)) as old, old:
        [first] = old.execute("SELECT * FROM history_rain_counts ORDER BY time LIMIT 1")
        later = [(*first[:2], clock.now() - n * clock.HOUR - 1, 0) for n in range(8)]
        old.executemany("INSERT INTO history_rain_counts VALUES (?, ?, ?, ?)", later)

    async with opened(settings, upgrade=True) as connections:
        [kept] = (await connections.database.read(snapshots.get, [Origin(*first[:2])])).values()

    assert {first[2], *(row[2] for row in later)} <= set(kept.times.tolist())


class PowerCutError(Exception):
    pass


def changes_so_far(sql):
    return [sql.exec_driver_sql(one).scalar() for one in ("SELECT total_changes()", "PRAGMA schema_version")]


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
        # Small writes end in the middle of hours and days, as those of a large database do.
        patched.setattr(upgrading, "ROWS_AT_ONCE", 44)
        patched.setattr(upgrading, "LOCATIONS_AT_ONCE", 1)
        patched.setattr(SqliteDatabase, "write", lambda self, *given: write(self, fail_at_first_try, *given))
        while interruptions < 200:
            try:
                async with opened(settings):
                    break
            except PowerCutError:
                interruptions += 1

    assert 25 < interruptions < 200
    async with upgraded(settings) as site:
        await assert_answers(site, RECORDED["answers"])
        await send(site, RECORDED["repeats"])
        await assert_answers(site, RECORDED["answers"])
