"""Restores trending's counts from the archive and the records that wait for it, a day in each write."""

from collections import Counter
from collections.abc import Iterable

import msgspec
from sqlalchemy import Connection

from core.clock import DAY, Millis
from core.connections import Connections
from core.traffic import Kind, Totals, TrafficEvent
from stores.archive import staging
from stores.archive.files import Archive
from stores.trending.counting import lock_counts, replace_day
from stores.trending.names import Counts
from stores.trending.tables import DAYS, GRAINS

_RECORD_DECODER: msgspec.json.Decoder[TrafficEvent] = msgspec.json.Decoder(TrafficEvent)


async def rebuild(connections: Connections, now: Millis) -> None:
    """Rebuilds the trending counts from the archive and from the records that are staged in SQL for it.

    Each day's counts are replaced in one transaction.
    """
    archive = Archive(connections.settings)
    # The newest day comes first, because its counts are queried most. The range starts at tomorrow, because a
    # sender's clock may be ahead.
    for day in range(DAYS.bucket_of(now) + DAY, now - DAYS.keep - 1, -DAY):
        await _rebuild_trending_day(connections, archive, day, now)


async def _rebuild_trending_day(connections: Connections, archive: Archive, day: Millis, now: Millis) -> None:
    counts: Counts = Counter()
    read_files: set[str] = set()
    unread_files = await archive.files_of(day)
    while True:
        for file in sorted(unread_files):
            try:
                _count_records(counts, _RECORD_DECODER.decode_lines(await archive.lines(file)), now)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise archive.fault(file, f"is damaged ({error}); restore it from a backup") from None
        read_files |= unread_files
        unread_files = await connections.database.write(_replace_day_counts, day, counts, read_files, now)
        if not unread_files:
            return


def _replace_day_counts(
    connection: Connection, day: Millis, archived: Counts, read_files: set[str], now: Millis
) -> set[str]:
    """Replaces the day's counts, unless some archived files have not been read yet. Returns those files."""
    lock_counts(connection)
    # Staged batches are read before the list of files, so a batch that is archived meanwhile is seen at least
    # once.
    staged = staging.waiting(connection, day)
    if unread_files := staging.stored_files(connection, day) - read_files:
        return unread_files
    counts = archived.copy()
    for file, lines in staged:
        if file not in read_files:
            _count_records(counts, _RECORD_DECODER.decode_lines(lines), now)
    replace_day(connection, day, counts, now)
    return set()


def _count_records(counts: Counts, records: Iterable[TrafficEvent], now: Millis) -> None:
    for record in records:
        # Counts are grouped by the finest time bucket that is still retained, so an old day needs little
        # memory.
        retained = (grain for grain in GRAINS if grain.bucket_of(record.time) >= now - grain.keep)
        start = next(retained, DAYS).bucket_of(record.time)
        if isinstance(record, Totals):
            counts.update({(record.kind, start, name): count for name, count in record.counts.items()})
        else:
            counts[Kind.OPERATION, start, record.operation] += 1
