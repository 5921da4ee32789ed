"""Converts the readings of formats 1 and 2 into the reading store.

Each write moves a few rows and removes them from their old table. So the conversion can be interrupted at any
time, and goes on with what is left.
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
from core.weather.columns import EMPTY, Columns, concatenate
from core.weather.events import Measurements, Reading, content_id
from core.weather.forecasts import Forecast
from core.weather.local_time import local_day
from stores import forecast_events, locations, retractions
from stores.history import periods, summaries
from stores.history.spans import FOREVER, Origin
from stores.history.summaries import Day, Hour
from stores.readings import appending, recent, snapshots
from workers import current
from workers.history import sealing, totals
from workers.upgrading import old_format

Move = Callable[[Connection, Sequence[Any]], None]

ROWS_AT_ONCE = 2000
LOCATIONS_AT_ONCE = 50
REPORT_SECONDS = 5

logger = logging.getLogger(__name__)


async def convert(database: Database) -> None:
    logger.warning("converting the stored readings to the new format; this can be interrupted and resumed")
    # The snapshots and counts come first, since the rain of the first raw readings depends on them. The old
    # hours and days come after the raw readings, and stay only where those no longer cover them.
    steps: list[tuple[Table, Move, int]] = [
        (old_format.snapshots, _move_snapshots, LOCATIONS_AT_ONCE),
        (old_format.rain_counts, _move_rain_counts, ROWS_AT_ONCE),
        (old_format.readings, _move_readings, ROWS_AT_ONCE),
        (old_format.events, _move_events, ROWS_AT_ONCE // 4),
        (old_format.hours, _move_hours, ROWS_AT_ONCE),
        (old_format.days, _move_days, ROWS_AT_ONCE),
        (old_format.current, _move_current, LOCATIONS_AT_ONCE),
    ]
    reported_at = time.monotonic()
    for table, move, limit in steps:
        after: rows.Values | None = ()
        moved = 0
        while after is not None:
            after = await database.write(_move_some, table, move, after, limit)
            moved += limit
            if time.monotonic() - reported_at > REPORT_SECONDS:
                reported_at = time.monotonic()
                logger.warning("converting: about %s rows of %s are done", f"{moved:,}", table.name)
    await database.write(_finish)


def _move_some(
    connection: Connection, table: Table, move: Move, after: rows.Values, limit: int
) -> rows.Values | None:
    """Returns where to go on, or None once the table is empty."""
    # Another process may be converting too, and may have finished.
    rows.lock(connection, "migrate", ["schema"])
    if not migrate.has_old_readings(connection):
        return None
    found, last = old_format.take(connection, table, after, limit)
    if not found:
        return None
    move(connection, found)
    return last


def _finish(connection: Connection) -> None:
    rows.lock(connection, "migrate", ["schema"])
    old_format.drop(connection)


def _move_snapshots(connection: Connection, found: Sequence[Any]) -> None:
    for location, stored in found:
        events = old_format.decode_events(stored)
        if forecasts := [event for event in events if isinstance(event, Forecast)]:
            forecast_events.add_to_snapshot(connection, location, forecasts)
        readings = [event for event in events if isinstance(event, Reading)]
        for origin, own in _for_snapshots(connection, readings).items():
            snapshots.add(connection, origin, own)


def _move_rain_counts(connection: Connection, found: Sequence[Any]) -> None:
    """Only those that have outlived their readings are needed."""
    with_reading = {row[:3] for row in rows.get(connection, old_format.readings, [row[:3] for row in found])}
    counts = [
        Reading("", source, location, at, at, Measurements(precipitation_total=total))
        for location, source, at, total in found
        if (location, source, at) not in with_reading
    ]
    by_origin = _for_snapshots(connection, counts)
    known = snapshots.get(connection, by_origin.keys())
    for origin, own in by_origin.items():
        # All of them stay, since each run of raw readings has its own few before it.
        snapshots.replace(connection, origin, concatenate([known.get(origin, EMPTY), own]).in_order())


def _move_readings(connection: Connection, found: Sequence[Any]) -> None:
    readings = [reading for row in found for reading in old_format.decode_readings(row.events)]
    rows.remove(connection, old_format.events, [(one.id,) for one in readings], by=("id",))
    _add_readings(connection, readings)


def _move_events(connection: Connection, found: Sequence[Any]) -> None:
    """The readings that are left were superseded, or had not reached history yet."""
    events = [old_format.decode_event(row.event) for row in found]
    forecast_events.put(connection, [event for event in events if isinstance(event, Forecast)])
    _add_readings(connection, [event for event in events if isinstance(event, Reading)])


def _move_hours(connection: Connection, found: Sequence[Any]) -> None:
    old = {
        (location, source, start): Hour(start, end, old_format.decode_summary(summary), bool(trimmed))
        for location, source, start, end, summary, trimmed in found
    }
    new = summaries.get_hours(connection, old.keys())
    kept = {
        key: hour for key, hour in old.items() if key not in new or totals.would_lose(hour, new[key].summary)
    }
    summaries.put_hours(connection, kept)
    _open_streams(connection, {Origin(*key[:2]): hour.start for key, hour in kept.items()})
    zones = totals.zones_of(connection, {key[0] for key in kept})
    days = {}
    for location, source, start in kept:
        day = local_day(start, zones[location])
        days[location, source, day.date.toordinal()] = totals.DayChange(day, totals.Method.RECOMPUTE)
    totals.update_days(connection, days, zones)


def _move_days(connection: Connection, found: Sequence[Any]) -> None:
    old = {
        (location, source, ordinal): Day(
            date.fromordinal(ordinal), start, end, old_format.decode_summary(summary), bool(trimmed)
        )
        for location, source, ordinal, start, end, summary, trimmed in found
    }
    new = summaries.get_days(connection, old.keys())
    kept = {
        key: day for key, day in old.items() if key not in new or totals.would_lose(day, new[key].summary)
    }
    summaries.put_days(connection, kept)
    _open_streams(connection, {Origin(*key[:2]): day.start for key, day in kept.items()})
    periods.store_months(connection, kept, totals.zones_of(connection, {key[0] for key in kept}), clock.now())


def _move_current(connection: Connection, found: Sequence[Any]) -> None:
    for location in {row.location for row in found}:
        current.rebuild(connection, location)


def _add_readings(connection: Connection, readings: Sequence[Reading]) -> None:
    keyed = {
        (one.location, appending.key_number(one.id), one.received_at)
        for one in readings
        if one.time == one.received_at and one.id != content_id(one)
    }
    rows.put_new(connection, appending.keys, keyed)
    by_origin = _by_origin(readings)
    _open_streams(connection, {origin: int(own.times.max()) for origin, own in by_origin.items()})
    known = locations.by_ids(connection, {origin.location for origin in by_origin})
    sealing.add_readings(
        connection, {origin: own for origin, own in by_origin.items() if origin.location in known}
    )
    # The history worker has set these aside as dead letters, and seals them when those are replayed.
    recent.add(connection, [one for one in readings if one.location not in known])


def _for_snapshots(connection: Connection, readings: Sequence[Reading]) -> dict[Origin, Columns]:
    """Opens the streams of trimmed readings, and returns those that have not been retracted."""
    by_origin = _by_origin(readings)
    _open_streams(connection, {origin: int(own.times.max()) for origin, own in by_origin.items()})
    retracted = retractions.by_origin(connection, {origin.location for origin in by_origin})
    return {origin: unretracted(own, retracted[origin]) for origin, own in by_origin.items()}


def _by_origin(readings: Iterable[Reading]) -> dict[Origin, Columns]:
    grouped = defaultdict(list)
    for reading in readings:
        grouped[Origin(reading.location, reading.source)].append(reading)
    return {origin: Columns.of(own) for origin, own in grouped.items()}


def _open_streams(connection: Connection, newest: dict[Origin, Millis]) -> None:
    """Versions used to rise within a location, so each of its sources goes on from the location's last."""
    versions = dict(rows.get(connection, forecast_events.streams, {origin[:1] for origin in newest}))
    known = {row[:2]: row.newest_time for row in rows.get(connection, appending.streams, newest.keys())}
    values = [
        (*origin, versions.get(origin.location, 0), max(at, known.get(origin, -FOREVER)))
        for origin, at in newest.items()
    ]
    rows.put(connection, appending.streams, values)
