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

_PAGE_READINGS = 5000
_PAGE_OF_HOURS = 20 * DAY


class Step(StrEnum):
    RAW = "raw"
    HOUR = "hour"
    DAY = "day"
    MONTH = "month"
    YEAR = "year"


class Extent(NamedTuple):
    start: Millis
    end: Millis

    def share_before(self, time: Millis) -> float:
        return min(1.0, max(0.0, (time - self.start) / (self.end - self.start)))


_BY_DATE: dict[Step, Callable[[Connection, Sequence[Span]], list[list[Day]]]] = {
    Step.DAY: summaries.days_within,
    Step.MONTH: periods.months_within,
    Step.YEAR: periods.years_within,
}


async def pages(
    database: Database, span: Span, zone: str, step: Step
) -> AsyncIterator[tuple[Columns, float]]:
    """In order of time, each with the share that is done. Summaries that overlap the span come whole."""
    # A month or year may overlap the span although none of its readings do.
    margin = 366 * DAY if step in (Step.MONTH, Step.YEAR) else 0
    around = span._replace(start=span.start - margin, stop=span.stop + margin)
    stored = await database.read_history(_extent, summaries.days, around, only_trimmed=False)
    if step is Step.RAW:
        start: Millis | None = span.start
        while start is not None:
            readings, start = await database.read_history(
                series.page, span._replace(start=start), _PAGE_READINGS
            )
            yield readings, stored.share_before(start) if stored and start is not None else 1.0
    elif stored and step is Step.HOUR:
        for first in range(max(stored.start, span.start - HOUR), min(stored.end, span.stop), _PAGE_OF_HOURS):
            window = span._replace(start=first, stop=first + _PAGE_OF_HOURS)
            [hours] = await database.read_history(summaries.hours_within, [window])
            yield _as_columns(hours, span), stored.share_before(window.stop)
    elif stored:
        years = range(local_day(stored.start, zone).date.year, local_day(stored.end - 1, zone).date.year + 1)
        for done, year in enumerate(years, 1):
            window = span._replace(start=date(year, 1, 1).toordinal(), stop=date(year + 1, 1, 1).toordinal())
            [found] = await database.read_history(_BY_DATE[step], [window])
            yield _as_columns(found, span), done / len(years)


def trimming_notices(connection: Connection, span: Span, step: Step) -> list[str]:
    """Says where only coarser summaries are left than were asked for."""
    notices = []
    if step is Step.RAW and (hours := _extent(connection, summaries.hours, span, only_trimmed=True)):
        notices.append(_notice(span, hours, "raw readings", Step.HOUR))
    if step in (Step.RAW, Step.HOUR) and (
        days := _extent(connection, summaries.days, span, only_trimmed=True)
    ):
        notices.append(_notice(span, days, "raw readings and hours", Step.DAY))
    return notices


def _notice(span: Span, extent: Extent, missing: str, left: Step) -> str:
    return (
        f"Between {rfc3339(extent.start)} and {rfc3339(extent.end)}, {missing} of {span.source} "
        f"were trimmed. Export what is left of them with --step {left}."
    )


def _extent(connection: Connection, table: Table, span: Span, only_trimmed: bool) -> Extent | None:
    """Of the hours or days that overlap the span."""
    column = table.c
    query = select(func.min(column.starts_at), func.max(column.ends_at)).where(
        column.location == span.location,
        column.source == span.source,
        column.starts_at < span.stop,
        column.ends_at > span.start,
    )
    start, end = connection.execute(query.where(column.trimmed) if only_trimmed else query).one()
    return None if start is None else Extent(start, end)


def _as_columns(found: Sequence[Hour] | Sequence[Day], span: Span) -> Columns:
    kept = [each for each in found if each.start < span.stop and each.end > span.start]
    names = {name for each in kept for name in each.summary.stats}
    values = {name: [each.summary.value(name) for each in kept] for name in names}
    conditions = [each.summary.condition for each in kept]
    values[CONDITION] = [CONDITION_CODES[each] if each else None for each in conditions]
    stamps = np.zeros((3, len(kept)), np.int64)
    stamps[0] = [each.start for each in kept]
    return Columns.from_mapping(stamps, {name: np.array(own, np.float64) for name, own in values.items()})
