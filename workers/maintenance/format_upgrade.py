"""Converts readings from the old storage formats 1 and 2 into chunks, the compressed rows of the current one.

This completes migration 0003 (`migrations/versions/0003_reading_store.py`), whose docstring calls this module
`workers.upgrading`. That migration only creates the new tables and renames the old ones to `old_*`.

Each transaction converts a few rows and deletes them from their old table, so the conversion can be
interrupted at any time and resumes with the remaining rows. An origin is a location together with a source (a
station or a provider). A snapshot holds the few readings or forecasts that are past their retention period
but are still needed, for example to compute a location's current conditions. A rain count is a value of a
station's cumulative rain counter. A summary is `trimmed` once retention has deleted some of the data that it
was computed from.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import Any

from sqlalchemy import Connection, Table

from core import clock
from core.clock import Millis
from core.database import migrate, rows
from core.database.base import Database
from core.weather.batches import unretracted
from core.weather.columns import NO_READINGS, Columns, concatenate
from core.weather.events import Measurements, Reading, content_id
from core.weather.forecasts import Forecast
from core.weather.local_time import local_day
from stores import forecasts as forecast_store
from stores import locations
from stores.history import periods, summaries
from stores.history.spans import UNBOUNDED, Origin
from stores.history.summaries import Day, Hour
from stores.readings import recent, retractions, snapshots, streams
from workers import current
from workers.history import rollups, sealing
from workers.maintenance import old_format

MoveRows = Callable[[Connection, Sequence[Any]], None]
"""Writes a batch of an old table's rows to the new tables."""

ROWS_PER_WRITE = 2000
LOCATIONS_PER_WRITE = 50
PROGRESS_LOG_SECONDS = 5

logger = logging.getLogger(__name__)


async def convert(database: Database) -> None:
    logger.warning("converting the stored readings to the new format; this can be interrupted and resumed")
    # Snapshots and rain counter values come first, because the rain of the first raw readings is derived from
    # them. The old hourly and daily summaries come after the raw readings, and are retained only where the
    # raw readings no longer cover them.
    steps: list[tuple[Table, MoveRows, int]] = [
        (old_format.snapshots, _move_snapshots, LOCATIONS_PER_WRITE),
        (old_format.rain_counts, _move_rain_counts, ROWS_PER_WRITE),
        (old_format.readings, _move_readings, ROWS_PER_WRITE),
        (old_format.events, _move_events, ROWS_PER_WRITE // 4),
        (old_format.hours, _move_hours, ROWS_PER_WRITE),
        (old_format.days, _move_days, ROWS_PER_WRITE),
        (old_format.current, _move_current, LOCATIONS_PER_WRITE),
    ]
    reported_at = time.monotonic()
    for table, move, limit in steps:
        after: rows.Values | None = ()
        moved = 0
        while after is not None:
            after = await database.write(_move_batch, table, move, after, limit)
            moved += limit
            if time.monotonic() - reported_at > PROGRESS_LOG_SECONDS:
                reported_at = time.monotonic()
                logger.warning("converting: about %s rows of %s are done", f"{moved:,}", table.name)
    await database.write(_finish)


def _move_batch(
    connection: Connection, table: Table, move: MoveRows, after: rows.Values, limit: int
) -> rows.Values | None:
    """Converts one batch of rows. Returns the key to continue after, or None once the table is empty."""
    # Another process may be converting too, and may have finished.
    rows.lock(connection, "migrate", ["schema"])
    if not migrate.has_old_readings(connection):
        return None
    old_rows, last_key = old_format.pop_rows(connection, table, after, limit)
    if not old_rows:
        return None
    move(connection, old_rows)
    return last_key


def _finish(connection: Connection) -> None:
    rows.lock(connection, "migrate", ["schema"])
    old_format.drop_tables(connection)


def _move_snapshots(connection: Connection, old_rows: Sequence[Any]) -> None:
    for location, stored in old_rows:
        events = old_format.decode_events(stored)
        if forecasts := [event for event in events if isinstance(event, Forecast)]:
            forecast_store.add_to_snapshot(connection, location, forecasts)
        readings = [event for event in events if isinstance(event, Reading)]
        for origin, origin_readings in _prepare_for_snapshots(connection, readings).items():
            snapshots.add(connection, origin, origin_readings)


def _move_rain_counts(connection: Connection, old_rows: Sequence[Any]) -> None:
    """Converts only the rain counter values whose raw readings were deleted. The others are not needed."""
    # The primary key of both old tables is (location, source, time).
    keys = [(location, source, timestamp) for location, source, timestamp, _ in old_rows]
    with_reading = {
        (row.location, row.source, row.time) for row in rows.get(connection, old_format.readings, keys)
    }
    counts = [
        Reading("", source, location, timestamp, timestamp, Measurements(precipitation_total=total))
        for location, source, timestamp, total in old_rows
        if (location, source, timestamp) not in with_reading
    ]
    by_origin = _prepare_for_snapshots(connection, counts)
    stored = snapshots.get(connection, by_origin.keys())
    for origin, origin_readings in by_origin.items():
        # Every value is retained, because the rain of each unbroken series of raw readings is derived from
        # the few counter values before that series.
        snapshots.replace(
            connection, origin, concatenate([stored.get(origin, NO_READINGS), origin_readings]).in_order()
        )


def _move_readings(connection: Connection, old_rows: Sequence[Any]) -> None:
    readings = [reading for row in old_rows for reading in old_format.decode_readings(row.events)]
    # The old events table holds these readings too. They are deleted there so that they are converted only
    # once.
    rows.remove(connection, old_format.events, [(reading.id,) for reading in readings], by=("id",))
    _add_readings(connection, readings)


def _move_events(connection: Connection, old_rows: Sequence[Any]) -> None:
    """Converts the forecasts, and the readings that are only in the old events table."""
    events = [old_format.decode_event(row.event) for row in old_rows]
    forecast_store.put_events(connection, [event for event in events if isinstance(event, Forecast)])
    _add_readings(connection, [event for event in events if isinstance(event, Reading)])


def _move_hours(connection: Connection, old_rows: Sequence[Any]) -> None:
    old = {
        (location, source, start): Hour(start, end, old_format.decode_summary(summary), bool(trimmed))
        for location, source, start, end, summary, trimmed in old_rows
    }
    new = summaries.get_hours(connection, old.keys())
    retained = {
        key: hour
        for key, hour in old.items()
        if key not in new or rollups.would_lose_data(hour, new[key].summary)
    }
    summaries.put_hours(connection, retained)
    _update_streams(
        connection, {Origin(location, source): hour.start for (location, source, _), hour in retained.items()}
    )
    zones = rollups.time_zones_of(connection, {location for location, _, _ in retained})
    days = {}
    for location, source, start in retained:
        day = local_day(start, zones[location])
        days[location, source, day.date.toordinal()] = rollups.DayChange(day, rollups.UpdateMethod.RECOMPUTE)
    rollups.update_days(connection, days, zones)


def _move_days(connection: Connection, old_rows: Sequence[Any]) -> None:
    old = {
        (location, source, ordinal): Day(
            date.fromordinal(ordinal), start, end, old_format.decode_summary(summary), bool(trimmed)
        )
        for location, source, ordinal, start, end, summary, trimmed in old_rows
    }
    new = summaries.get_days(connection, old.keys())
    retained = {
        key: day
        for key, day in old.items()
        if key not in new or rollups.would_lose_data(day, new[key].summary)
    }
    summaries.put_days(connection, retained)
    _update_streams(
        connection, {Origin(location, source): day.start for (location, source, _), day in retained.items()}
    )
    zones = rollups.time_zones_of(connection, {location for location, _, _ in retained})
    periods.store_months(connection, retained, zones, clock.now())


def _move_current(connection: Connection, old_rows: Sequence[Any]) -> None:
    """Recomputes these locations' current conditions from the converted data, instead of copying the old
    rows.
    """
    for location in {row.location for row in old_rows}:
        current.rebuild(connection, location)


def _add_readings(connection: Connection, readings: Sequence[Reading]) -> None:
    # An id that is not the hash of the reading's content came from the sender's idempotency key. The key is
    # kept only if the reading was timestamped on arrival. A retry of that reading would get a different time,
    # so only the key can identify the retry as a duplicate.
    idempotency_keys = {
        (reading.location, streams.key_hash(reading.id), reading.received_at)
        for reading in readings
        if reading.time == reading.received_at and reading.id != content_id(reading)
    }
    rows.put_new(connection, streams.idempotency_keys, idempotency_keys)
    by_origin = _group_by_origin(readings)
    _update_streams(
        connection,
        {origin: int(origin_readings.times.max()) for origin, origin_readings in by_origin.items()},
    )
    known_locations = locations.by_ids(connection, {origin.location for origin in by_origin})
    # Sealing stores readings in chunks, and adds them to the summaries.
    sealing.add_readings(
        connection,
        {
            origin: origin_readings
            for origin, origin_readings in by_origin.items()
            if origin.location in known_locations
        },
    )
    # The history worker stored the readings of unknown locations as dead letters. When those are replayed, it
    # moves the readings from the `recent_readings` table into chunks.
    recent.add(connection, [reading for reading in readings if reading.location not in known_locations])


def _prepare_for_snapshots(connection: Connection, readings: Sequence[Reading]) -> dict[Origin, Columns]:
    """Registers the origins of these expired readings, and returns the readings that no user has deleted."""
    by_origin = _group_by_origin(readings)
    _update_streams(
        connection,
        {origin: int(origin_readings.times.max()) for origin, origin_readings in by_origin.items()},
    )
    retracted = retractions.by_origin(connection, {origin.location for origin in by_origin})
    return {
        origin: unretracted(origin_readings, retracted[origin])
        for origin, origin_readings in by_origin.items()
    }


def _group_by_origin(readings: Iterable[Reading]) -> dict[Origin, Columns]:
    grouped = defaultdict(list)
    for reading in readings:
        grouped[Origin(reading.location, reading.source)].append(reading)
    return {origin: Columns.from_readings(origin_readings) for origin, origin_readings in grouped.items()}


def _update_streams(connection: Connection, newest: dict[Origin, Millis]) -> None:
    """Creates or updates each origin's row in `stream_heads`: its last version and its newest time.

    A version is an event's sequence number. The old formats numbered events per location, so each source
    continues from its location's last version.
    """
    # In the old formats, the forecast store's `streams` table held the last version of each location.
    versions = dict(rows.get(connection, forecast_store.streams, {(origin.location,) for origin in newest}))
    stored_newest = {
        (row.location, row.source): row.newest_time
        for row in rows.get(connection, streams.stream_heads, newest.keys())
    }
    values = [
        (*origin, versions.get(origin.location, 0), max(timestamp, stored_newest.get(origin, -UNBOUNDED)))
        for origin, timestamp in newest.items()
    ]
    rows.put(connection, streams.stream_heads, values)
