"""Takes readings back out of history, a few hours at a time."""

import msgspec
from sqlalchemy import Connection

from core.clock import Millis
from core.weather.batches import unretracted
from core.weather.columns import unpack
from core.weather.events import Retraction
from core.weather.local_time import LocalDay, local_day, local_hour
from stores.history import summaries
from stores.history.spans import Limits, Origin, Span
from stores.history.summaries import Day, Hour
from stores.readings import chunks, snapshots
from workers.history import totals
from workers.history.totals import DayChange, Method, zones_of

# One write takes whole hours until it has this many readings.
READINGS_AT_ONCE = 2000


def retract_some(connection: Connection, retraction: Retraction) -> Retraction | None:
    """Returns what is left of the retraction to do."""
    origin = Origin(retraction.location, retraction.source)
    zones = zones_of(connection, {origin.location})
    zone = zones[origin.location]
    hours, stop = _first_hours(connection, retraction, zone)
    span, part = Span(*origin, retraction.start, stop), [msgspec.structs.replace(retraction, end=stop)]

    [found] = chunks.within(connection, [span])
    left = {one: unretracted(unpack(one.data), part) for one in found if one.last_time >= span.start}
    chunks.keep_only(connection, origin, left)
    for trimmed in snapshots.get(connection, [origin]).values():
        snapshots.replace(connection, origin, unretracted(trimmed, part))

    days: totals.DayChanges = {}
    replaced = {(*origin, hour.start) for hour in hours}
    totals.recompute(connection, totals.with_dependents(connection, [span]), zones, days, replaced)
    for day in _days(connection, span, zone):
        if day.trimmed:
            days[*origin, day.date.toordinal()] = DayChange(
                LocalDay(day.date, day.start, day.end), Method.REPLACE
            )
    totals.update_days(connection, days, zones)
    return msgspec.structs.replace(retraction, start=stop) if stop < retraction.end else None


def widened(connection: Connection, span: Span) -> Span:
    """The span, and the rest of any trimmed hour or day that it cuts: those can only go whole."""
    zone = zones_of(connection, {span.location})[span.location]
    edges = (span.start, span.stop - 1)
    hours = summaries.get_hours(connection, {(*span[:2], local_hour(edge, zone).start) for edge in edges})
    days = summaries.get_days(
        connection, {(*span[:2], local_day(edge, zone).date.toordinal()) for edge in edges}
    )
    cut: list[Hour | Day] = [*hours.values(), *days.values()]
    bounds = [span.start, span.stop, *(bound for one in cut if one.trimmed for bound in (one.start, one.end))]
    return span._replace(start=min(bounds), stop=max(bounds))


def _first_hours(connection: Connection, retraction: Retraction, zone: str) -> tuple[list[Hour], Millis]:
    """The hours to do now, and where they end."""
    span = Span(
        retraction.location, retraction.source, local_hour(retraction.start, zone).start, retraction.end
    )
    [hours] = summaries.hours_within(connection, [span], Limits(READINGS_AT_ONCE, READINGS_AT_ONCE))
    readings = 0
    for count, hour in enumerate(hours, 1):
        readings += hour.summary.readings
        if readings >= READINGS_AT_ONCE:
            return hours[:count], min(hour.end, retraction.end)
    return hours, retraction.end


def _days(connection: Connection, span: Span, zone: str) -> list[Day]:
    first, last = (local_day(edge, zone).date.toordinal() for edge in (span.start, span.stop - 1))
    return summaries.days_within(connection, [span._replace(start=first, stop=last + 1)])[0]
