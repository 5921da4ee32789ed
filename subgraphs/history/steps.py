"""Loads a range of time at each step: raw readings, hours, or local days, months and years."""

from collections.abc import Sequence
from enum import Enum

import strawberry

from core.clock import DAY, Millis, to_datetime
from core.errors import BadInputError
from core.weather.columns import Columns
from core.weather.validation import EARLIEST
from stores.history import periods
from stores.history.summaries import Day, Hour, Names
from subgraphs.history.loaders import (
    DAYS,
    HOURS,
    MAX_POINTS,
    MONTHS,
    READINGS,
    YEARS,
    Loaders,
    Question,
    Subject,
)


@strawberry.enum(
    description="The interval between points. RAW returns each reading. Days, months and years follow the "
    "location's time zone."
)
class Step(Enum):
    RAW = "RAW"
    HOUR = "HOUR"
    DAY = "DAY"
    MONTH = "MONTH"
    YEAR = "YEAR"


async def load_readings(loaders: Loaders, query: Question, names: Names) -> dict[str, Columns] | None:
    _check_order(query)
    by_source = await loaders.load(READINGS, query, names)
    if by_source is not None:
        check_count(
            sum(MAX_POINTS + 1 if rows is None else len(rows) for rows in by_source.values()), Step.RAW
        )
    return by_source


async def load_summaries(
    loaders: Loaders, query: Question, step: Step, names: Names
) -> dict[str, Sequence[Hour | Day]] | None:
    """Returns, by source, the hours, days, months or years that start in the range. Returns None for an
    unknown station.
    """
    _check_order(query)
    reader = {Step.HOUR: HOURS, Step.DAY: DAYS, Step.MONTH: MONTHS, Step.YEAR: YEARS}[step]
    subject, start, stop = query
    # The end is clamped because no reading is more than two days in the future, and because a client can
    # request a time beyond the last date that Python supports.
    widened = (
        _covering_dates(subject, start, min(stop, loaders.now + 2 * DAY), step) if reader.by_date else query
    )
    if (by_source := await loaders.load(reader, widened, names)) is None:
        return None
    check_count(max(map(len, by_source.values()), default=0), step)
    if not reader.by_date:
        return by_source
    return {source: [row for row in rows if start <= row.start < stop] for source, rows in by_source.items()}


def check_count(points: int, step: Step) -> None:
    if points > MAX_POINTS:
        alternative = {Step.RAW: "`step: HOUR`", Step.HOUR: "`history` or `step: DAY`"}.get(
            step, "`step: MONTH`"
        )
        raise BadInputError(f"the range has more than {MAX_POINTS:,} points; shorten it or use {alternative}")


def _check_order(query: Question) -> None:
    if query.start > query.stop:
        raise BadInputError("`from` is after `to`; swap them")


def _covering_dates(subject: Subject, start: Millis, stop: Millis, step: Step) -> Question:
    """Widens a time range to whole days, months or years that cover it in every time zone, as
    date ordinals.
    """
    stop = max(stop, EARLIEST)
    first, last = to_datetime(min(max(start, EARLIEST), stop) - DAY).date(), to_datetime(stop + DAY).date()
    if step is Step.DAY:
        return Question(subject, first.toordinal(), last.toordinal() + 1)
    period_of = periods.month_of if step is Step.MONTH else periods.year_of
    return Question(subject, period_of(first)[0].toordinal(), period_of(last)[1].toordinal())
