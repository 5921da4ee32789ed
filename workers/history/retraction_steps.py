"""Applies a retraction to history, a few hours at a time.

A retraction deletes the readings of one origin in a time range. An origin is a location and a source (a
station or a provider), and a span is a time range of one origin. The readings are removed from the chunks
(compressed rows) that store them, and the hourly and daily summaries are recomputed. A summary is *trimmed*
once retention has deleted some of the data that it was computed from.
"""

import msgspec
from sqlalchemy import Connection

from core.clock import Millis
from core.weather.batches import unretracted
from core.weather.columns import unpack
from core.weather.events import Retraction
from core.weather.local_time import LocalDay, local_day, local_hour
from stores.history import summaries
from stores.history.spans import Origin, RowLimits, Span
from stores.history.summaries import Day, Hour
from stores.readings import chunks, snapshots
from workers.history import rollups
from workers.history.rollups import DayChange, UpdateMethod, time_zones_of

# One transaction processes whole hours until it has covered this many readings.
READINGS_PER_WRITE = 2000


def apply_retraction_step(connection: Connection, retraction: Retraction) -> Retraction | None:
    """Applies the first hours of the retraction. Returns the remainder, or None if it is complete."""
    origin = Origin(retraction.location, retraction.source)
    zones = time_zones_of(connection, {origin.location})
    zone = zones[origin.location]
    hours, stop = _first_hours(connection, retraction, zone)
    span = Span(*origin, retraction.start, stop)
    this_step = [msgspec.structs.replace(retraction, end=stop)]

    [affected_chunks] = chunks.within(connection, [span])
    remaining = {
        chunk: unretracted(unpack(chunk.data), this_step)
        for chunk in affected_chunks
        if chunk.last_time >= span.start
    }
    chunks.keep_only(connection, origin, remaining)
    # When retention deletes old readings, it keeps a few in a snapshot, because current conditions and rain
    # amounts still depend on them. The retraction applies to those readings too.
    for snapshot in snapshots.get(connection, [origin]).values():
        snapshots.replace(connection, origin, unretracted(snapshot, this_step))

    # `with_dependents` adds the next few readings after the span, because their rain and lightning amounts
    # are derived from the deleted readings. `recompute_hours` normally keeps an hour's old summary if the new
    # one covers fewer readings, but overwrites the hours in `replaced` regardless. It records the affected
    # days in `days`.
    days: rollups.DayChanges = {}
    replaced = {(*origin, hour.start) for hour in hours}
    rollups.recompute_hours(connection, rollups.with_dependents(connection, [span]), zones, days, replaced)
    for day in _days_overlapping(connection, span, zone):
        # A trimmed day's summary is normally kept if the recomputed one covers less data. REPLACE overrides
        # that.
        if day.trimmed:
            days[*origin, day.date.toordinal()] = DayChange(
                LocalDay(day.date, day.start, day.end), UpdateMethod.REPLACE
            )
    rollups.update_days(connection, days, zones)
    return msgspec.structs.replace(retraction, start=stop) if stop < retraction.end else None


def widen_to_trimmed_periods(connection: Connection, span: Span) -> Span:
    """Extends the span to cover every trimmed hour or day that it partly overlaps.

    Retention has deleted the data behind a trimmed summary, so the summary can only be deleted as a whole.
    """
    zone = time_zones_of(connection, {span.location})[span.location]
    edges = (span.start, span.stop - 1)
    origin = span.location, span.source
    hours = summaries.get_hours(connection, {(*origin, local_hour(edge, zone).start) for edge in edges})
    days = summaries.get_days(
        connection, {(*origin, local_day(edge, zone).date.toordinal()) for edge in edges}
    )
    edge_periods: list[Hour | Day] = [*hours.values(), *days.values()]
    bounds = [
        span.start,
        span.stop,
        *(bound for period in edge_periods if period.trimmed for bound in (period.start, period.end)),
    ]
    return span._replace(start=min(bounds), stop=max(bounds))


def _first_hours(connection: Connection, retraction: Retraction, zone: str) -> tuple[list[Hour], Millis]:
    """Returns the hourly summaries to process in this transaction, and the time at which this step ends."""
    span = Span(
        retraction.location, retraction.source, local_hour(retraction.start, zone).start, retraction.end
    )
    # Each summary covers at least one reading, so no more than this many summaries are needed.
    [hours] = summaries.hours_within(connection, [span], RowLimits(READINGS_PER_WRITE, READINGS_PER_WRITE))
    readings = 0
    for count, hour in enumerate(hours, 1):
        readings += hour.summary.readings
        if readings >= READINGS_PER_WRITE:
            return hours[:count], min(hour.end, retraction.end)
    return hours, retraction.end


def _days_overlapping(connection: Connection, span: Span, zone: str) -> list[Day]:
    """Returns the daily summaries of the local days that the span overlaps."""
    first, last = (local_day(edge, zone).date.toordinal() for edge in (span.start, span.stop - 1))
    return summaries.days_within(connection, [span._replace(start=first, stop=last + 1)])[0]
