"""Sums up a source's history again, as far as its readings reach. No hour or day is ever dropped."""

from sqlalchemy import Connection

from core.clock import Millis
from core.weather.local_time import local_day
from stores.history import summaries
from stores.history.spans import FOREVER, Limits, Span
from stores.readings import chunks, recent
from workers.history import sealing, totals
from workers.history.totals import DayChange, Method

EVENTS_PER_WRITE = 20
CHUNKS_AT_ONCE = 20
HOURS_AT_ONCE = 500


def seal_some(connection: Connection, location: str) -> int:
    """Seals a batch of recent readings into chunks, and returns the number of events that it sealed.

    These are readings whose messages the history worker has missed or has not consumed yet.
    """
    unsealed = recent.versions_at(connection, location, EVENTS_PER_WRITE)
    sealing.seal(connection, unsealed)
    return len(unsealed)


def sum_up_hours(connection: Connection, location: str, source: str, start: Millis) -> Millis | None:
    """Recomputes the hours and days of a few chunks. Returns the next `start`, or None at the end."""
    remaining = Span(location, source, start, FOREVER)
    stop = chunks.start_of_nth(connection, remaining, CHUNKS_AT_ONCE)
    [batch] = chunks.within(connection, [remaining._replace(stop=stop or FOREVER)])
    if chunk_spans := [
        Span(location, source, chunk.first_time, chunk.last_time + 1)
        for chunk in batch
        if chunk.first_time >= start
    ]:
        zones = totals.zones_of(connection, {location})
        days: totals.DayChanges = {}
        totals.recompute(connection, chunk_spans, zones, days)
        totals.update_days(connection, days, zones)
    return stop


def sum_up_days(connection: Connection, location: str, source: str, start: Millis) -> Millis | None:
    """Recomputes a few daily summaries from their hours. Returns the next `start`, or None at the end."""
    limits = Limits(HOURS_AT_ONCE, HOURS_AT_ONCE)
    [hours] = summaries.hours_within(connection, [Span(location, source, start, FOREVER)], limits)
    if not hours:
        return None
    zones = totals.zones_of(connection, {location})
    days = {local_day(hour.start, zones[location]) for hour in hours}
    changes = {(location, source, day.date.toordinal()): DayChange(day, Method.RECOMPUTE) for day in days}
    totals.update_days(connection, changes, zones)
    return max(day.end for day in days)
