"""Deletes raw readings and hourly and daily summaries whose retention period has ended, a few rows at a time.

Each public function returns whether it deleted anything, and the caller repeats it until it returns False. An
origin is a location and one of its sources (a station or a weather provider). A chunk is a compressed row of
one origin's readings.
"""

from collections.abc import Collection

import numpy as np
from sqlalchemy import Connection, Table, exists, func, select

from core.clock import Millis
from core.database import rows
from core.weather.columns import concatenate, unpack
from core.weather.local_time import local_hour
from stores import locations
from stores.history import summaries
from stores.history.spans import Span
from stores.readings import chunks, fingerprints, snapshots

_chunk, _hour, _day = chunks.table.c, summaries.hours.c, summaries.days.c


def trim_readings(connection: Connection, location: str, before: Millis, limit: int) -> bool:
    """Deletes the readings received before `before` from up to `limit` chunks.

    A corrected reading's age is counted from when its correction was received.
    """
    old_chunks = chunks.received_before(connection, location, before, limit)
    for origin, origin_chunks in old_chunks.items():
        retained, expired = {}, []
        for chunk in origin_chunks:
            readings = unpack(chunk.data)
            # A correction has the same time as its reading. `merged` combines them, with the later arrival
            # time.
            merged = readings.merged()
            is_old = np.isin(readings.times, merged.times[merged.received_at < before])
            retained[chunk] = readings.take(~is_old)
            expired.append(readings.take(is_old))
        trimmed = concatenate(expired).in_order()
        chunks.keep_only(connection, origin, retained)
        # A few expired readings are still needed to compute current conditions and rain amounts. `snapshots`
        # picks those out and stores them in a separate table.
        snapshots.add(connection, origin, trimmed)
        # A hash of each corrected reading is stored, so that importing the original file again cannot undo
        # the correction.
        times, counts = np.unique(trimmed.times, return_counts=True)
        fingerprints.add_readings(
            connection, {origin: trimmed.take(np.isin(trimmed.times, times[counts > 1]))}
        )
        zone = locations.time_zones(connection, [location])[location]
        _mark_trimmed(
            connection, summaries.hours, {(*origin, local_hour(t, zone).start) for t in times.tolist()}
        )
    return bool(old_chunks)


def trim_hours(connection: Connection, location: str, before: Millis, limit: int) -> bool:
    """Deletes the hourly summaries of days that ended by `before` and have no raw readings left."""
    days = _old_days(connection, location, before, limit, only_with_hours=True)
    _remove_hours(connection, days.values())
    _mark_trimmed(connection, summaries.days, days)
    return bool(days)


def trim_days(connection: Connection, location: str, before: Millis, limit: int) -> bool:
    """Deletes the days that ended by `before` and have no raw readings left, and their hourly summaries."""
    days = _old_days(connection, location, before, limit, only_with_hours=False)
    _remove_hours(connection, days.values())
    summaries.remove_days(connection, days)
    return bool(days)


def _old_days(
    connection: Connection, location: str, before: Millis, limit: int, only_with_hours: bool
) -> dict[summaries.DayKey, Span]:
    """Returns the time ranges of up to `limit` days that ended by `before` and have no raw readings left."""
    # This finds the last chunk that starts before the day ends. The day has no readings left if there is no
    # such chunk, or if that chunk ends before the day starts.
    same_origin = _chunk.location == location, _chunk.source == _day.source
    last_chunk = select(_chunk.last_time).where(*same_origin, _chunk.first_time < _day.ends_at)
    last_time = last_chunk.order_by(_chunk.first_time.desc()).limit(1).scalar_subquery()
    old = select(_day.source, _day.ordinal, _day.starts_at, _day.ends_at).where(
        _day.location == location, _day.ends_at <= before, func.coalesce(last_time < _day.starts_at, True)
    )
    if only_with_hours:
        within = _hour.starts_at >= _day.starts_at, _hour.starts_at < _day.ends_at
        old = old.where(exists().where(_hour.location == location, _hour.source == _day.source, *within))
    return {
        (location, source, ordinal): Span(location, source, start, end)
        for source, ordinal, start, end in connection.execute(old.limit(limit))
    }


def _remove_hours(connection: Connection, days: Collection[Span]) -> None:
    hours_by_day = zip(days, summaries.hours_within(connection, list(days)), strict=True)
    summaries.remove_hours(
        connection, [(day.location, day.source, hour.start) for day, hours in hours_by_day for hour in hours]
    )


def _mark_trimmed(connection: Connection, table: Table, keys: Collection[rows.Values]) -> None:
    """Sets `trimmed`, the last column of these summaries, to record that their finer data was deleted."""
    rows.put(connection, table, [(*row[:-1], True) for row in rows.get(connection, table, keys)])
