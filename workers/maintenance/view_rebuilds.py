"""Rebuilds a view (data derived from events) while it keeps serving queries, for `barograph rebuild`.

Each transaction takes the same lock as the view's worker, and replaces a few rows with their final values.
Readers therefore never see missing data, and no live event is lost. The weather views have one lock for each
location.

History is recomputed for each source (a station or a provider) from its chunks, the compressed rows of
readings. It is recomputed only as far back as the chunks reach, and no hourly or daily summary is ever
deleted.
"""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial

import msgspec
from sqlalchemy import Connection, select

from core import clock
from core.clock import DAY, Millis
from core.connections import Connections
from core.database import rows
from core.database.base import Database
from core.events.changes import change_messages, tag
from core.events.traffic import Totals, TrafficEvent, TrendKind
from core.weather.local_time import local_day
from core.weather.validation import EARLIEST_TIME
from stores import cache_tags
from stores import forecasts as forecast_store
from stores.archive import staging
from stores.archive.files import Archive
from stores.feed import posts
from stores.history import summaries
from stores.history.spans import UNBOUNDED, RowLimits, Span
from stores.readings import chunks, recent, streams
from stores.trending import DAYS, GRANULARITIES, Counts, lock_counts, replace_day
from workers import current, forecasts, history, reconciler
from workers.history import rollups, sealing
from workers.history.rollups import DayChange, UpdateMethod

EVENTS_PER_WRITE = 20
CHUNKS_PER_WRITE = 20
HOURS_PER_WRITE = 500
LOCATIONS_PER_READ = 1000
POSTS_PER_WRITE = 200

_TRAFFIC_RECORD_DECODER: msgspec.json.Decoder[TrafficEvent] = msgspec.json.Decoder(TrafficEvent)


async def every_location(database: Database) -> AsyncIterator[str]:
    """Yields the id of every location that has ever had a reading or a forecast."""
    after = ""
    while ids := await database.read(_locations_after, after):
        for after in ids:
            yield after


def _locations_after(connection: Connection, after: str) -> list[str]:
    ids: set[str] = set()
    # Every location that has had a reading or a forecast has a row in one of these tables.
    for column in (streams.stream_heads.c.location, forecast_store.streams.c.location):
        ids.update(
            connection.scalars(
                select(column).distinct().where(column > after).order_by(column).limit(LOCATIONS_PER_READ)
            )
        )
    return sorted(ids)[:LOCATIONS_PER_READ]


async def _rebuild_each_location(
    worker: str, change: Callable[[Connection, str], Iterable[str]], connections: Connections
) -> None:
    """Runs `change` for each location under the worker's lock. `change` returns the cache tags to evict."""

    def locked(connection: Connection, location: str) -> None:
        rows.lock(connection, worker, [location])
        connections.log.stage(connection, change_messages(change(connection, location)))

    async for location in every_location(connections.database):
        await connections.database.write(locked, location)


def _replace_forecasts(connection: Connection, location: str) -> list[str]:
    """Rebuilds the location's outlook, the merge of its stored forecasts."""
    forecast_store.delete_outlooks(connection, [location])
    forecast_store.update_outlooks(connection, forecast_store.events_at(connection, location))
    return [tag("forecast", location)]


async def _rebuild_history(connections: Connections) -> None:
    def locked(
        connection: Connection, location: str, rebuild_batch: Callable[[Connection, str], int | None]
    ) -> int | None:
        rows.lock(connection, history.NAME, [location])
        progress = rebuild_batch(connection, location)
        connections.log.stage(connection, change_messages(cache_tags.all_history(location)))
        return progress

    async for location in every_location(connections.database):
        while await connections.database.write(locked, location, seal_recent_readings):
            pass
        for _, source in await connections.database.read(streams.origins_at, location):
            for step in (rebuild_hours, rebuild_days):
                start: Millis | None = EARLIEST_TIME - DAY
                while start is not None:
                    rebuild_batch = partial(step, source=source, start=start)
                    start = await connections.database.write(locked, location, rebuild_batch)


def seal_recent_readings(connection: Connection, location: str) -> int:
    """Seals a batch of recent readings, which moves them into chunks, and returns the number of events that
    it moved.

    These are readings whose messages the history worker has missed or has not consumed yet.
    """
    # Each stored event (one reading or several) is identified by its version, a sequence number.
    unsealed = recent.versions_at(connection, location, EVENTS_PER_WRITE)
    sealing.seal(connection, unsealed)
    return len(unsealed)


def rebuild_hours(connection: Connection, location: str, source: str, start: Millis) -> Millis | None:
    """Recomputes the hours and days of a few chunks. Returns the next `start`, or None at the end."""
    remaining = Span(location, source, start, UNBOUNDED)
    stop = chunks.start_of_nth(connection, remaining, CHUNKS_PER_WRITE)
    [batch] = chunks.within(connection, [remaining._replace(stop=stop or UNBOUNDED)])
    if chunk_spans := [
        Span(location, source, chunk.first_time, chunk.last_time + 1)
        for chunk in batch
        if chunk.first_time >= start
    ]:
        zones = rollups.time_zones_of(connection, {location})
        # `recompute_hours` fills this with the days that need updating.
        days: rollups.DayChanges = {}
        rollups.recompute_hours(connection, chunk_spans, zones, days)
        rollups.update_days(connection, days, zones)
    return stop


def rebuild_days(connection: Connection, location: str, source: str, start: Millis) -> Millis | None:
    """Recomputes a few daily summaries from their hours. Returns the next `start`, or None at the end."""
    limits = RowLimits(HOURS_PER_WRITE, HOURS_PER_WRITE)
    [hours] = summaries.hours_within(connection, [Span(location, source, start, UNBOUNDED)], limits)
    if not hours:
        return None
    zones = rollups.time_zones_of(connection, {location})
    days = {local_day(hour.start, zones[location]) for hour in hours}
    changes = {
        (location, source, day.date.toordinal()): DayChange(day, UpdateMethod.RECOMPUTE) for day in days
    }
    rollups.update_days(connection, changes, zones)
    return max(day.end for day in days)


async def rebuild_trending(connections: Connections, now: Millis) -> None:
    """Rebuilds the counts that show which GraphQL operations, locations and hashtags are trending.

    The counts come from records of their use, which are in the archive's files, or staged in SQL until they
    are archived. Each day's counts are replaced in one transaction.
    """
    archive = Archive(connections.settings)
    # The newest day comes first, because its counts are queried most. The range starts at tomorrow, because a
    # sender's clock may be ahead.
    for day in range(DAYS.bucket_of(now) + DAY, now - DAYS.retention - 1, -DAY):
        await _rebuild_trending_day(connections, archive, day, now)


async def _rebuild_trending_day(connections: Connections, archive: Archive, day: Millis, now: Millis) -> None:
    counts: Counts = Counter()
    read_files: set[str] = set()
    unread_files = await archive.files_of(day)
    while True:
        for file in sorted(unread_files):
            try:
                _count_records(counts, _TRAFFIC_RECORD_DECODER.decode_lines(await archive.lines(file)), now)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise archive.file_error(file, f"is damaged ({error}); restore it from a backup") from None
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
    staged = staging.staged_batches(connection, day)
    if unread_files := staging.stored_files(connection, day) - read_files:
        return unread_files
    counts = archived.copy()
    for file, lines in staged:
        if file not in read_files:
            _count_records(counts, _TRAFFIC_RECORD_DECODER.decode_lines(lines), now)
    replace_day(connection, day, counts, now)
    return set()


def _count_records(counts: Counts, records: Iterable[TrafficEvent], now: Millis) -> None:
    for record in records:
        # Counts are grouped by the finest time bucket that is still retained, so an old day needs little
        # memory.
        retained = (
            granularity
            for granularity in GRANULARITIES
            if granularity.bucket_of(record.time) >= now - granularity.retention
        )
        start = next(retained, DAYS).bucket_of(record.time)
        # A `Totals` record has one minute's count for each operation name, location id or hashtag. Any other
        # record is a single request.
        if isinstance(record, Totals):
            counts.update({(record.kind, start, name): count for name, count in record.counts.items()})
        else:
            counts[TrendKind.OPERATION, start, record.operation] += 1


async def _rebuild_tags(connections: Connections) -> None:
    ids = range(1, await connections.database.read(posts.highest_id) + 1)
    for start in range(0, len(ids), POSTS_PER_WRITE):
        await connections.database.write(posts.reindex_hashtags, ids[start : start + POSTS_PER_WRITE])


VIEWS: dict[str, Callable[[Connections], Awaitable[object]]] = {
    "current": partial(_rebuild_each_location, current.NAME, current.rebuild),
    "forecasts": partial(_rebuild_each_location, forecasts.NAME, _replace_forecasts),
    "history": _rebuild_history,
    "search": reconciler.rebuild,
    "tags": _rebuild_tags,
    "trending": lambda connections: rebuild_trending(connections, clock.now()),
}
