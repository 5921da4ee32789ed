"""Tests the request archive, on disk and on a real S3 server, and rebuilding the trending counts from it."""

import asyncio
import gzip
import json
import os
import random
import secrets
import subprocess
import sys
from collections import Counter

import pytest
from sqlalchemy import delete, select, update

from core import clock
from core.clock import DAY, HOUR, MINUTE
from core.connections import Connections
from core.errors import BadInputError, BarographError, UnavailableError
from core.events.traffic import CapturedRequest, Totals, TrendKind
from core.settings import Settings, load_settings
from stores import trending
from stores.archive import as_counted, staging
from stores.archive.files import Archive
from stores.trending import GRANULARITIES
from tests.support.fixtures import embedded_only, eventually, running, seeded_embedded_settings
from workers import archive
from workers.maintenance import view_rebuilds

NOW = 1772366850000  # 2026-03-01T12:07:30Z
LATER = NOW + MINUTE


@pytest.fixture(params=["disk", "s3"])
async def archive_connections(request, connections):
    """Connections whose archive is in a local folder or in S3."""
    overrides = {}
    if request.param == "s3":
        overrides = dict(request.getfixturevalue("s3_settings"))
        overrides["archive_s3_url"] += f"/{secrets.token_hex(4)}"
    opened = with_settings(connections, **overrides)
    # The test server creates its bucket on the first upload.
    await Archive(opened.settings).put("requests/notes.txt", b"not the archive's own")
    return opened


def with_settings(connections, **overrides):
    """Returns connections to the same database with some settings overridden."""
    opened = Connections(Settings(**connections.settings.model_dump() | overrides))
    opened.database = connections.database
    return opened


async def count(archive_connections, *events, cap=1000, now=NOW):
    await archive_connections.database.write(trending.add, events, now, cap)


async def counts(archive_connections):
    def read(connection):
        return {
            (grain.bucket_size, *row[:3]): row.total
            for grain in GRANULARITIES
            for row in connection.execute(select(grain.table))
        }

    return await archive_connections.database.read(read)


async def corrupt_counts(archive_connections):
    await archive_connections.database.write(lambda c: c.execute(delete(trending.HOURS.table)))
    await archive_connections.database.write(
        lambda c: c.execute(update(trending.DAYS.table).values(total=999))
    )


async def archived_ids(archive_connections, *days):
    files = Archive(archive_connections.settings)
    lines = [await files.lines(file) for day in days for file in await files.files_of(day)]
    return sorted(json.loads(line)["id"] for line in b"".join(lines).splitlines())


async def crash_before_marking_stored(archive_connections, now):
    """Writes the archive files, but stops before SQL records that they were stored."""
    for file, lines in (await archive_connections.database.write(staging.seal, now, 500)).items():
        await Archive(archive_connections.settings).put(file, lines)


def files_on_disk(archive_connections):
    return sorted((archive_connections.settings.data / "archive").rglob("*.gz"))


@embedded_only
async def test_a_completed_minute_is_written_in_the_documented_format(connections):
    totals = Totals("t", NOW - MINUTE, TrendKind.TAG, {"雹": 2})
    await count(connections, totals, CapturedRequest("r", NOW - MINUTE, "a\nb", 200, "shop"))
    await count(connections, CapturedRequest("in the current minute", NOW, "a"))
    await archive.store(connections, NOW)

    [file] = files_on_disk(connections)
    assert file.match("archive/requests/2026-03-01/12/06/*.v1.jsonl.gz")
    assert [json.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()] == [
        {"type": "totals", "id": "t", "time": NOW - MINUTE, "kind": "tag", "counts": {"雹": 2}},
        {
            "type": "request",
            "id": "r",
            "time": NOW - MINUTE,
            "operation": "a\nb",
            "status": 200,
            "caller": "shop",
        },
    ]


@embedded_only
async def test_late_records_and_a_crash_after_upload_cause_no_loss_or_duplicate(
    archive_connections, monkeypatch
):
    monkeypatch.setattr(archive, "BATCHES_PER_WRITE", 1)
    await count(archive_connections, CapturedRequest("1", NOW, "a"))
    await crash_before_marking_stored(archive_connections, LATER)
    await count(
        archive_connections,
        *(CapturedRequest(id, NOW, "a") for id in "12"),
        CapturedRequest("3", NOW - 30 * DAY, "a"),
    )
    await archive.store(archive_connections, NOW + 5 * HOUR)

    assert await archived_ids(archive_connections, NOW, NOW - 30 * DAY) == ["1", "2", "3"]
    assert not await archive_connections.database.read(lambda c: c.execute(select(staging.batches)).all())


async def test_a_rebuild_equals_a_brute_force_count_wherever_the_records_are(archive_connections):
    rng, sent = random.Random(8), {}
    for step in (
        archive.store,
        crash_before_marking_stored,
        archive.store,
        crash_before_marking_stored,
        None,
    ):
        for _ in range(8):
            id, time = str(rng.randrange(30)), NOW - rng.randrange(rng.choice([HOUR, DAY, 30 * DAY]))
            await count(
                archive_connections, sent.setdefault(id, CapturedRequest(id, time, rng.choice("abc")))
            )
        if step:
            await step(archive_connections, LATER)
    await corrupt_counts(archive_connections)
    await view_rebuilds.rebuild_trending(archive_connections, NOW)

    assert await counts(archive_connections) == Counter(
        (span, "operation", record.time // span * span, record.operation)
        for record in sent.values()
        for span, keep in ((MINUTE, 61 * MINUTE), (HOUR, 25 * HOUR), (DAY, 31 * DAY))
        if record.time // span * span >= NOW - keep
    )


async def test_what_is_counted_and_archived_during_a_rebuild_counts_once(connections, monkeypatch):
    list_files = Archive.files_of

    async def list_and_then_fall_behind(self, day):
        files = await list_files(self, day)
        if day <= NOW < day + DAY:
            await count(connections, CapturedRequest("archived", NOW, "a"))
            await archive.store(connections, LATER)
            await count(connections, CapturedRequest("waiting", NOW, "a"))
        return files

    async def serve():
        for number in range(20):
            await count(connections, CapturedRequest(str(number), NOW, "a"))
            await archive.store(connections, LATER)

    monkeypatch.setattr(Archive, "files_of", list_and_then_fall_behind)
    await asyncio.gather(serve(), view_rebuilds.rebuild_trending(connections, NOW))

    assert list((await counts(connections)).values()) == [22, 22, 22]


@embedded_only
async def test_a_rebuild_rejects_the_same_names_as_the_cap_did(connections):
    await count(connections, Totals("1", NOW, TrendKind.TAG, {"first": 1}), cap=1)
    await count(connections, Totals("2", NOW - MINUTE, TrendKind.TAG, {"first": 1, "second": 9}), cap=1)
    before = await counts(connections)
    await archive.store(connections, LATER)
    await corrupt_counts(connections)
    await view_rebuilds.rebuild_trending(connections, NOW)

    assert await counts(connections) == before
    assert {name for *_, name in before} == {"first"}


def test_a_location_is_archived_under_the_id_that_was_counted():
    typed = Totals("1", 0, TrendKind.LOCATION, {"eddm": 1, "EDDM": 2, "nowhere": 4})

    assert [record.counts for record in as_counted([typed], {(TrendKind.LOCATION, 0, "EDDM")})] == [
        {"EDDM": 3}
    ]


@embedded_only
async def test_files_are_deleted_once_their_whole_day_is_a_year_old(archive_connections):
    await count(archive_connections, CapturedRequest("old", NOW - DAY, "a"), CapturedRequest("new", NOW, "a"))
    await archive.store(archive_connections, LATER)
    await archive.expire(archive_connections, NOW + 364 * DAY)
    assert await archived_ids(archive_connections, NOW - DAY, NOW) == ["new", "old"]

    await archive.expire(archive_connections, NOW + 365 * DAY)
    assert await archived_ids(archive_connections, NOW - DAY, NOW) == ["new"]


@embedded_only
async def test_counting_continues_while_the_archive_is_unavailable_and_nothing_is_lost(
    archive_connections, tmp_path
):
    (tmp_path / "a file").touch()
    broken_settings = (
        {"archive_s3_secret_key": "wrong"}
        if archive_connections.settings.archive_s3_url
        else {"archive_folder": tmp_path / "a file"}
    )
    for id in "12":
        await count(archive_connections, CapturedRequest(id, NOW, "a"))
        with pytest.raises(UnavailableError, match="cannot use the archive in"):
            await archive.store(with_settings(archive_connections, **broken_settings), LATER)
    assert list((await counts(archive_connections)).values()) == [2, 2, 2]

    await archive.store(archive_connections, LATER)
    assert await archived_ids(archive_connections, NOW) == ["1", "2"]


async def test_staged_records_expire_with_the_archives_retention_while_it_is_unavailable(
    connections, tmp_path, monkeypatch
):
    monkeypatch.setattr(archive, "BATCHES_PER_WRITE", 1)
    (tmp_path / "a file").touch()
    unavailable = with_settings(connections, archive_folder=tmp_path / "a file", keep_archive_days=31)
    times = {"older": NOW - 2 * DAY, "old": NOW - DAY, "new": NOW - HOUR}
    await count(unavailable, *(CapturedRequest(id, time, "a") for id, time in times.items()))
    for job, now in ((archive.store, LATER), (archive.expire, NOW + 31 * DAY)):
        with pytest.raises(UnavailableError):
            await job(unavailable, now)

    await archive.store(connections, LATER)
    assert await archived_ids(connections, *times.values()) == ["new"]


@embedded_only
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.unlink(), "is missing"),
        (lambda file: file.write_bytes(b""), "is damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:-9]), "is damaged"),
        (lambda file: file.write_bytes(gzip.compress(b"{}")), "is damaged"),
        (lambda file: file.with_name("ab.v2.jsonl.gz").touch(), "is in a newer format"),
    ],
    ids=["missing", "empty", "cut", "no records", "newer"],
)
async def test_a_bad_file_is_named_and_changes_no_count(connections, damage, message):
    await count(connections, CapturedRequest("1", NOW, "a"))
    await archive.store(connections, LATER)
    damage(*files_on_disk(connections))

    with pytest.raises(BarographError, match=rf"2026-03-01/12/07/\S+ {message}"):
        await view_rebuilds.rebuild_trending(connections, NOW)
    assert list((await counts(connections)).values()) == [1, 1, 1]


@embedded_only
async def test_the_command_fills_a_new_database_from_the_workers_files(connections, tmp_path):
    now = clock.now()
    await count(connections, CapturedRequest("1", now - 2 * DAY, "a"), now=now)
    async with running(connections, archive):
        await eventually(lambda: files_on_disk(connections))
    (tmp_path / "new").mkdir()
    new = Connections(seeded_embedded_settings(tmp_path / "new"))
    folders = {"BAROGRAPH_DATA": str(tmp_path / "new"), "BAROGRAPH_ARCHIVE_FOLDER": str(tmp_path / "archive")}
    command = [sys.executable, "-m", "barograph", "rebuild", "trending"]
    done = await asyncio.to_thread(
        subprocess.run, command, env=os.environ | folders, capture_output=True, timeout=100
    )

    assert done.stdout == b"rebuilt trending\n", done.stderr
    assert list((await counts(new)).values()) == [1]
    await new.close()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"URL": "s3://bucket"}, "needs either"),
        ({"URL": "s3://bucket", "ACCESS_KEY": "key"}, "needs either"),
        ({"URL": "s3://bucket", "SECRET_KEY": "key", "USE_ROLE": "on"}, "needs either"),
        ({"ACCESS_KEY": "key", "SECRET_KEY": "key"}, "name no bucket"),
        ({"URL": "bucket"}, "BAROGRAPH_ARCHIVE_S3_URL: "),
    ],
)
def test_incomplete_s3_settings_are_rejected(monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(f"BAROGRAPH_ARCHIVE_S3_{name}", value)

    with pytest.raises(BadInputError, match=message):
        load_settings()
