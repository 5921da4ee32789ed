"""Reads one station's readings or summaries from the store, a page at a time."""

from collections.abc import AsyncIterator, Callable, Sequence
from datetime import date
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, Table, func, select

from core.clock import DAY, HOUR, Millis, rfc3339
from core.database.base import Database
from core.weather.columns import Columns
from core.weather.events import CONDITION, CONDITION_CODES
from core.weather.local_time import local_day
from stores.history import periods, summaries
from stores.history.spans import Span
from stores.history.summaries import Day, Hour
from stores.readings import series

_RAW_PAGE_ROWS = 5000
_HOURLY_PAGE_SPAN = 20 * DAY


class Step(StrEnum):
    """The resolution of an export: raw readings, or one summary for each period."""

    RAW = "raw"
    HOUR = "hour"
    DAY = "day"
    MONTH = "month"
    YEAR = "year"


class Extent(NamedTuple):
    """The time range for which a station has stored data."""

    start: Millis
    end: Millis

    def fraction_before(self, time: Millis) -> float:
        return min(1.0, max(0.0, (time - self.start) / (self.end - self.start)))


_CALENDAR_READERS: dict[Step, Callable[[Connection, Sequence[Span]], list[list[Day]]]] = {
    Step.DAY: summaries.days_within,
    Step.MONTH: periods.months_within,
    Step.YEAR: periods.years_within,
}


async def pages(
    database: Database, span: Span, zone: str, step: Step
) -> AsyncIterator[tuple[Columns, float]]:
    """Yields one station's rows in time order, a page at a time, each with the fraction that is done.

    A summary whose period only partly overlaps the span is included whole.
    """
    # A month or year may overlap the span even though none of its readings lie in the span.
    margin = 366 * DAY if step in (Step.MONTH, Step.YEAR) else 0
    search_span = span._replace(start=span.start - margin, stop=span.stop + margin)
    extent = await database.read_history(_read_extent, summaries.days, search_span, only_trimmed=False)
    if step is Step.RAW:
        start: Millis | None = span.start
        while start is not None:
            readings, start = await database.read_history(
                series.page, span._replace(start=start), _RAW_PAGE_ROWS
            )
            yield readings, extent.fraction_before(start) if extent and start is not None else 1.0
    elif extent and step is Step.HOUR:
        for first in range(
            max(extent.start, span.start - HOUR), min(extent.end, span.stop), _HOURLY_PAGE_SPAN
        ):
            window = span._replace(start=first, stop=first + _HOURLY_PAGE_SPAN)
            [hours] = await database.read_history(summaries.hours_within, [window])
            yield _as_columns(hours, span), extent.fraction_before(window.stop)
    elif extent:
        years = range(local_day(extent.start, zone).date.year, local_day(extent.end - 1, zone).date.year + 1)
        for done, year in enumerate(years, 1):
            window = span._replace(start=date(year, 1, 1).toordinal(), stop=date(year + 1, 1, 1).toordinal())
            [rows] = await database.read_history(_CALENDAR_READERS[step], [window])
            yield _as_columns(rows, span), done / len(years)


def trimming_notices(connection: Connection, span: Span, step: Step) -> list[str]:
    """Returns notices about the periods where retention has left only summaries coarser than `step`."""
    notices = []
    if step is Step.RAW and (hours := _read_extent(connection, summaries.hours, span, only_trimmed=True)):
        notices.append(_trimming_notice(span, hours, "raw readings", Step.HOUR))
    if step in (Step.RAW, Step.HOUR) and (
        days := _read_extent(connection, summaries.days, span, only_trimmed=True)
    ):
        notices.append(_trimming_notice(span, days, "raw readings and hours", Step.DAY))
    return notices


def _trimming_notice(span: Span, extent: Extent, missing: str, remaining_step: Step) -> str:
    return (
        f"Between {rfc3339(extent.start)} and {rfc3339(extent.end)}, {missing} of {span.source} "
        f"were trimmed. Export what is left of them with --step {remaining_step}."
    )


def _read_extent(connection: Connection, table: Table, span: Span, only_trimmed: bool) -> Extent | None:
    """The time range covered by the rows of `table` (hourly or daily summaries) that overlap the span."""
    column = table.c
    query = select(func.min(column.starts_at), func.max(column.ends_at)).where(
        column.location == span.location,
        column.source == span.source,
        column.starts_at < span.stop,
        column.ends_at > span.start,
    )
    start, end = connection.execute(query.where(column.trimmed) if only_trimmed else query).one()
    return None if start is None else Extent(start, end)


def _as_columns(rows: Sequence[Hour] | Sequence[Day], span: Span) -> Columns:
    """Converts the summaries that overlap the span to the columnar form of readings, one row per period."""
    overlapping = [period for period in rows if period.start < span.stop and period.end > span.start]
    names = {name for period in overlapping for name in period.summary.stats}
    values = {name: [period.summary.value(name) for period in overlapping] for name in names}
    conditions = [period.summary.condition for period in overlapping]
    values[CONDITION] = [CONDITION_CODES[condition] if condition else None for condition in conditions]
    stamps = np.zeros((3, len(overlapping)), np.int64)
    stamps[0] = [period.start for period in overlapping]
    return Columns.from_mapping(
        stamps, {name: np.array(column_values, np.float64) for name, column_values in values.items()}
    )
