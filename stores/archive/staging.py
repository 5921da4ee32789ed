"""Stages records of API requests in SQL until they are written to the archive's files.

A batch of records is staged in the transaction that adds it to the trending counts, which say how often each
operation, location and hashtag is used. It is later sealed, which means assigned to a named file, and is
deleted from SQL only once that file is stored. A sealed file's content never changes, so writing it again
after a crash creates no duplicates.
"""

import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Iterator

import msgspec
from msgspec.structs import replace
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table, delete, func, select

from core.clock import DAY, MINUTE, Millis
from core.database import rows
from core.database.base import Key, metadata
from core.events.traffic import Totals, TrafficEvent, TrendKind
from stores.archive import layout

# A batch is normally archived within two minutes.
OVERDUE_AFTER = 15 * MINUTE

batches = Table(
    "archive_batches",
    metadata,
    Column("minute", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Key, primary_key=True),
    Column("file", Key, index=True),
    Column("lines", LargeBinary, nullable=False),
    # A late record belongs to an old minute, so `minute` does not show how long a batch has been waiting.
    Column("staged_at", BigInteger, nullable=False, index=True),
)
# The files that have been written. A rebuild of the trending counts uses this list to detect a file that was
# added while it was reading, or that has gone missing.
archived_files = Table("archive_files", metadata, Column("file", Key, primary_key=True))


def as_counted(
    events: Iterable[TrafficEvent], counted: Container[tuple[TrendKind, Millis, str]]
) -> Iterator[TrafficEvent]:
    """Removes from the events whatever was not counted. `counted` holds each counted (kind, minute, name).

    A name is an operation's name, a location id or a hashtag. Only so many distinct names are counted, and
    which ones are left out depends on the order of arrival. The archive's files do not preserve that order,
    so they hold only what was counted, and a rebuild just adds it up.
    """
    for event in events:
        minute = event.time - event.time % MINUTE
        # `Totals` holds one minute's counts by name. Any other event is a single request.
        if isinstance(event, Totals):
            counts: Counter[str] = Counter()
            for name, count in event.counts.items():
                if (event.kind, minute, name) in counted:
                    counts[name] += count
                # An airport's ICAO code is counted in upper case, however the client typed it.
                elif event.kind is TrendKind.LOCATION and (event.kind, minute, name.upper()) in counted:
                    counts[name.upper()] += count
            if counts:
                yield replace(event, counts=dict(counts))
        elif (TrendKind.OPERATION, minute, event.operation) in counted:
            yield event


def stage(connection: Connection, records: Iterable[TrafficEvent], now: Millis) -> None:
    """Stages the result of `as_counted`. Call it in the transaction that counts those records."""
    by_minute = defaultdict(list)
    for record in records:
        by_minute[record.time - record.time % MINUTE].append(record)
    batch_id, encode = secrets.token_hex(12), msgspec.json.Encoder().encode_lines
    rows.put(
        connection,
        batches,
        [
            (minute, batch_id, None, encode(minute_records), now)
            for minute, minute_records in by_minute.items()
        ],
    )


def seal(connection: Connection, now: Millis, limit: int) -> dict[str, bytes]:
    """Assigns batches to files, and returns the lines of each file to write next.

    Files left over from an earlier attempt come first. If there are none, it seals up to `limit` batches of
    completed minutes.
    """
    rows.lock(connection, "archive", ["sealing"])
    in_order = select(batches).order_by(batches.c.minute, batches.c.id)
    sealed = [tuple(row) for row in connection.execute(in_order.where(batches.c.file.is_not(None)))]
    if not sealed:
        ended = connection.execute(in_order.where(batches.c.minute <= now - MINUTE).limit(limit))
        file_id = secrets.token_hex(12)
        sealed = [
            (minute, batch_id, layout.path(minute, file_id), lines, staged_at)
            for minute, batch_id, _, lines, staged_at in ended
        ]
        rows.put(connection, batches, sealed)
    files = defaultdict(list)
    for _, _, file, lines, _ in sealed:
        files[file].append(lines)
    return {file: b"".join(contents) for file, contents in files.items()}


def mark_stored(connection: Connection, files: Collection[str]) -> None:
    """Records that the files are in the archive, and deletes their batches from SQL."""
    rows.lock(connection, "archive", ["sealing"])
    keys = [(file,) for file in files]
    rows.put_new(connection, archived_files, keys)
    rows.remove(connection, batches, keys, by=("file",))


def staged_batches(connection: Connection, day: Millis) -> list[tuple[str | None, bytes]]:
    """Returns a day's batches as (file name if sealed, lines). That file may be in the archive already."""
    query = select(batches.c.file, batches.c.lines).where(batches.c.minute.between(day, day + DAY - 1))
    return [(file, lines) for file, lines in connection.execute(query)]


def oldest_staged_at(connection: Connection) -> Millis | None:
    oldest: Millis | None = connection.scalar(select(func.min(batches.c.staged_at)))
    return oldest


def delete_expired(connection: Connection, before: Millis, limit: int) -> bool:
    """Deletes up to `limit` batches of the days that ended by `before`. Returns whether there were any."""
    rows.lock(connection, "archive", ["sealing"])
    expired = select(batches.c.minute, batches.c.id).where(batches.c.minute < before - before % DAY)
    keys = [tuple(key) for key in connection.execute(expired.limit(limit))]
    rows.remove(connection, batches, keys)
    return bool(keys)


def stored_files(connection: Connection, day: Millis) -> set[str]:
    """Returns the paths of the day's archived files. A path starts with its day's folder, so paths sort by
    day.
    """
    within = (archived_files.c.file > layout.day_folder(day)) & (
        archived_files.c.file < layout.day_folder(day + DAY)
    )
    return set(connection.scalars(select(archived_files.c.file).where(within)))


def delete_file_entries(connection: Connection, before: Millis) -> None:
    """Removes from `archived_files` the files of the days that ended by `before`."""
    connection.execute(delete(archived_files).where(archived_files.c.file < layout.day_folder(before)))
