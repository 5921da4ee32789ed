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


@strawberry.enum(description="Days, months and years are those of the location's time zone.")
class Step(Enum):
    RAW = "RAW"
    HOUR = "HOUR"
    DAY = "DAY"
    MONTH = "MONTH"
    YEAR = "YEAR"


async def load_readings(loaders: Loaders, question: Question, names: Names) -> dict[str, Columns] | None:
    _check_order(question)
    found = await loaders.load(READINGS, question, names)
    if found is not None:
        check_count(sum(MAX_POINTS + 1 if own is None else len(own) for own in found.values()), Step.RAW)
    return found


async def load_summaries(
    loaders: Loaders, question: Question, step: Step, names: Names
) -> dict[str, Sequence[Hour | Day]] | None:
    """Those that start in the range, by source."""
    _check_order(question)
    reader = {Step.HOUR: HOURS, Step.DAY: DAYS, Step.MONTH: MONTHS, Step.YEAR: YEARS}[step]
    subject, start, stop = question
    # No reading is from later than this, and the calendar ends before the latest time that can be asked for.
    asked = _dates(subject, start, min(stop, loaders.now + 2 * DAY), step) if reader.by_date else question
    if (found := await loaders.load(reader, asked, names)) is None:
        return None
    check_count(max(map(len, found.values()), default=0), step)
    if not reader.by_date:
        return found
    return {source: [one for one in own if start <= one.start < stop] for source, own in found.items()}


def check_count(points: int, step: Step) -> None:
    if points > MAX_POINTS:
        instead = {Step.RAW: "`step: HOUR`", Step.HOUR: "`history` or `step: DAY`"}.get(step, "`step: MONTH`")
        raise BadInputError(f"the range holds more than {MAX_POINTS:,} points; shorten it or use {instead}")


def _check_order(question: Question) -> None:
    if question.start > question.stop:
        raise BadInputError("`from` is after `to`; swap them")


def _dates(subject: Subject, start: Millis, stop: Millis, step: Step) -> Question:
    """Whole steps that hold the range in any time zone, as date ordinals."""
    stop = max(stop, EARLIEST)
    first, last = to_datetime(min(max(start, EARLIEST), stop) - DAY).date(), to_datetime(stop + DAY).date()
    if step is Step.DAY:
        return Question(subject, first.toordinal(), last.toordinal() + 1)
    period_of = periods.month_of if step is Step.MONTH else periods.year_of
    return Question(subject, period_of(first)[0].toordinal(), period_of(last)[1].toordinal())
