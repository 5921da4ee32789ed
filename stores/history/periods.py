"""Monthly and yearly weather summaries for each location and source (a station or a weather provider).

A month that has ended is stored, so that decades are fast to read. Any other month is computed from its days
when it is read, and a year is always computed from its months. A span is a range of dates of one source.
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
from stores.history.summaries import Day, DayKey, MeasurementNames

Period = Day
"""The summary of a month or a year. Its `date` is the period's first day."""
RowCountCallback = Callable[[int], None]
"""Is called with the number of rows that were read, before they are combined. It may raise to abort."""


def month_of(day: date) -> tuple[date, date]:
    """Returns the first day of the date's month, and the first day of the next month."""
    first = day.replace(day=1)
    return first, (first + timedelta(31)).replace(day=1)


def year_of(day: date) -> tuple[date, date]:
    return date(day.year, 1, 1), date(day.year + 1, 1, 1)


def months_within(
    connection: Connection,
    spans: Sequence[Span],
    names: MeasurementNames | None = None,
    on_rows_read: RowCountCallback | None = None,
) -> list[list[Period]]:
    """Returns each span's months. The spans are in date ordinals, and must be aligned to month boundaries."""
    # Months are stored like days, in a table of their own. `names` limits the measurements that are decoded.
    stored = summaries.days_within(connection, spans, None, names, summaries.months)
    gaps = [
        (span_index, gap) for span_index, span in enumerate(spans) for gap in _gaps(span, stored[span_index])
    ]
    gap_days = summaries.days_within(connection, [gap for _, gap in gaps], names=names)
    if on_rows_read:
        on_rows_read(sum(map(len, [*stored, *gap_days])))
    zones = locations.time_zones(connection, {span.location for span in spans})
    for (span_index, gap), days in zip(gaps, gap_days, strict=True):
        stored[span_index] += _roll_up(days, month_of, zones[gap.location]) if days else ()
    return [sorted(months, key=lambda month: month.start) for months in stored]


def years_within(
    connection: Connection,
    spans: Sequence[Span],
    names: MeasurementNames | None = None,
    on_rows_read: RowCountCallback | None = None,
) -> list[list[Period]]:
    """Returns each span's years. The spans are in date ordinals, and must be aligned to year boundaries."""
    months_by_span = months_within(connection, spans, names, on_rows_read)
    zones = locations.time_zones(connection, {span.location for span in spans})
    return [
        _roll_up(months, year_of, zones[span.location]) if months else []
        for span, months in zip(spans, months_by_span, strict=True)
    ]


def store_months(
    connection: Connection, days: Collection[DayKey], zones: Mapping[str, str], now: Millis
) -> None:
    """Recomputes and stores the months that contain these days, if those months have ended."""
    months = {(location, source, *month_of(date.fromordinal(ordinal))) for location, source, ordinal in days}
    ended = [
        Span(location, source, first.toordinal(), next_first.toordinal())
        for location, source, first, next_first in months
        if midnight(next_first, zones[location]) <= now
    ]
    recomputed = {
        (span.location, span.source, span.start): month
        for span, month_days in zip(ended, summaries.days_within(connection, ended), strict=True)
        for month in _roll_up(month_days, month_of, zones[span.location])
    }
    summaries.put_days(connection, recomputed, summaries.months)


def _gaps(span: Span, months: Sequence[Period]) -> list[Span]:
    """Returns the parts of the span that the stored months do not cover."""
    starts = [span.start, *(month_of(month.date)[1].toordinal() for month in months)]
    stops = [*(month.date.toordinal() for month in months), span.stop]
    return [
        Span(span.location, span.source, start, stop)
        for start, stop in zip(starts, stops, strict=True)
        if start < stop
    ]


def _roll_up(
    parts: Sequence[Period], period_of: Callable[[date], tuple[date, date]], zone: str
) -> list[Period]:
    """Combines consecutive days into months, or months into years."""
    return [
        Period(
            first,
            midnight(first, zone),
            midnight(next_first, zone),
            combine([member.summary for member in group]),
        )
        for (first, next_first), group in groupby(parts, lambda part: period_of(part.date))
    ]
