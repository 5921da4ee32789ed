"""Sums up a source's history again, as far as its readings reach. No hour or day is ever dropped."""

from sqlalchemy import Connection

from core.clock import Millis
from core.weather.local_time import local_day
from stores.history import summaries
from stores.history.spans import FOREVER, Limits, Span
from stores.readings import chunks, recent
from workers.history import sealing, totals
from workers.history.totals import DayChange, Method

EVENTS_AT_ONCE = 20
CHUNKS_AT_ONCE = 20
HOURS_AT_ONCE = 500


def seal_some(connection: Connection, location: str) -> int:
    """Seals readings whose messages the worker has missed, or has yet to take. Returns how many events."""
    waiting = recent.versions_at(connection, location, EVENTS_AT_ONCE)
    sealing.seal(connection, waiting)
    return len(waiting)


def sum_up_hours(connection: Connection, location: str, source: str, start: Millis) -> Millis | None:
    """Recomputes the hours of a few chunks, and their days. Returns where to go on, if anywhere."""
    rest = Span(location, source, start, FOREVER)
    stop = chunks.start_of_nth(connection, rest, CHUNKS_AT_ONCE)
    [found] = chunks.within(connection, [rest._replace(stop=stop or FOREVER)])
    if own := [
        Span(location, source, one.first_time, one.last_time + 1) for one in found if one.first_time >= start
    ]:
        zones = totals.zones_of(connection, {location})
        days: totals.DayChanges = {}
        totals.recompute(connection, own, zones, days)
        totals.update_days(connection, days, zones)
    return stop


def sum_up_days(connection: Connection, location: str, source: str, start: Millis) -> Millis | None:
    """Recomputes a few days from their hours. Returns where to go on, if anywhere."""
    limits = Limits(HOURS_AT_ONCE, HOURS_AT_ONCE)
    [hours] = summaries.hours_within(connection, [Span(location, source, start, FOREVER)], limits)
    if not hours:
        return None
    zones = totals.zones_of(connection, {location})
    days = {local_day(hour.start, zones[location]) for hour in hours}
    changes = {(location, source, day.date.toordinal()): DayChange(day, Method.RECOMPUTE) for day in days}
    totals.update_days(connection, changes, zones)
    return max(day.end for day in days)
