"""Each source's months and years.

A month that has ended is stored, so that decades are quick to read. Any other month is summed up from its
days when it is read, and a year from its months.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date, timedelta
from itertools import groupby

from sqlalchemy import Connection

from core.clock import Millis
from core.weather.local_time import midnight
from core.weather.summary import combine
from stores import locations
from stores.history import summaries
from stores.history.spans import Span
from stores.history.summaries import Day, DayKey, Names

Period = Day
"""Its `date` is its first day."""
Charge = Callable[[int], None]
"""Is given the number of months and days that were read, before any is summed up. It may raise."""


def month_of(day: date) -> tuple[date, date]:
    """Its first day, and that of the next."""
    first = day.replace(day=1)
    return first, (first + timedelta(31)).replace(day=1)


def year_of(day: date) -> tuple[date, date]:
    return date(day.year, 1, 1), date(day.year + 1, 1, 1)


def months_within(
    connection: Connection, wanted: Sequence[Span], names: Names | None = None, charge: Charge | None = None
) -> list[list[Period]]:
    """The spans are of date ordinals, and begin and end with a month."""
    stored = summaries.days_within(connection, wanted, None, names, summaries.months)
    gaps = [(number, gap) for number, span in enumerate(wanted) for gap in _gaps(span, stored[number])]
    found = summaries.days_within(connection, [gap for _, gap in gaps], names=names)
    if charge:
        charge(sum(map(len, [*stored, *found])))
    zones = locations.time_zones(connection, {span.location for span in wanted})
    for (number, gap), days in zip(gaps, found, strict=True):
        stored[number] += _summed_up(days, month_of, zones[gap.location]) if days else ()
    return [sorted(own, key=lambda month: month.start) for own in stored]


def years_within(
    connection: Connection, wanted: Sequence[Span], names: Names | None = None, charge: Charge | None = None
) -> list[list[Period]]:
    """The spans are of date ordinals, and begin and end with a year."""
    found = months_within(connection, wanted, names, charge)
    zones = locations.time_zones(connection, {span.location for span in wanted})
    return [
        _summed_up(own, year_of, zones[span.location]) if own else []
        for span, own in zip(wanted, found, strict=True)
    ]


def store_months(
    connection: Connection, days: Collection[DayKey], zones: Mapping[str, str], now: Millis
) -> None:
    """Sums up the months of these days again, if they have ended."""
    months = {(*key[:2], *month_of(date.fromordinal(key[2]))) for key in days}
    ended = [
        Span(location, source, first.toordinal(), following.toordinal())
        for location, source, first, following in months
        if midnight(following, zones[location]) <= now
    ]
    summed = {
        span[:3]: month
        for span, own in zip(ended, summaries.days_within(connection, ended), strict=True)
        for month in _summed_up(own, month_of, zones[span.location])
    }
    summaries.put_days(connection, summed, summaries.months)


def _gaps(span: Span, months: Sequence[Period]) -> list[Span]:
    starts = [span.start, *(month_of(month.date)[1].toordinal() for month in months)]
    stops = [*(month.date.toordinal() for month in months), span.stop]
    return [Span(*span[:2], start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]


def _summed_up(
    parts: Sequence[Period], period_of: Callable[[date], tuple[date, date]], zone: str
) -> list[Period]:
    return [
        Period(first, midnight(first, zone), midnight(following, zone), combine([one.summary for one in own]))
        for (first, following), own in groupby(parts, lambda part: period_of(part.date))
    ]
