"""The history and series of a Location and of a Station."""

from datetime import date
from enum import Enum
from functools import partial
from typing import Annotated

import strawberry

from core.clock import DAY, HOUR, MINUTE, Millis
from core.errors import BadInputError
from subgraphs.history.answers import daily_weather, raw_points
from subgraphs.history.loaders import MAX_DAYS, MAX_POINTS, Loaders, Question, Subject
from subgraphs.shared.days import Weather
from subgraphs.shared.hours import hourly_points
from subgraphs.shared.nodes import MAX_ID, checked_text, node_key
from subgraphs.shared.scalars import DateTime
from subgraphs.shared.sizes import about, by_range
from subgraphs.shared.weather import DataPoint, Units

Info = strawberry.Info[Loaders, None]

HISTORY = "One entry for each day with readings, both ends included, oldest first. At most 1,830 days."
SERIES = "`from` included, `to` not, oldest first. At most 10,000 points."
# A gateway that does not know `@rangeSize` assumes a month. Raw readings are often five minutes apart.
DAYS = [by_range(DAY, MAX_DAYS), about(31)]
POINTS = [by_range(5 * MINUTE, MAX_POINTS, when=("step", "RAW")), by_range(HOUR, MAX_POINTS), about(31 * 24)]


@strawberry.enum
class Step(Enum):
    RAW = "RAW"
    HOUR = "HOUR"


async def history(
    root: "Location | Station",
    info: Info,
    first: Annotated[date, strawberry.argument(name="from")],
    last: Annotated[date, strawberry.argument(name="to")],
    units: Units = Units.METRIC,
) -> list[Weather] | None:
    length = (last - first).days + 1
    if length < 1:
        raise BadInputError(f"`from` ({first}) is after `to` ({last}); swap them")
    if length > MAX_DAYS:
        raise BadInputError(f"{first} to {last} is {length:,} days; ask for at most {MAX_DAYS:,} at a time")
    found = await info.context.days.load(Question(root.subject, first.toordinal(), last.toordinal() + 1))
    if found is None:
        return None
    return await daily_weather(found, units, partial(_hours_of_day, info.context, root.subject, units))


async def series(
    root: "Location | Station",
    info: Info,
    start: Annotated[DateTime, strawberry.argument(name="from")],
    stop: Annotated[DateTime, strawberry.argument(name="to")],
    step: Step = Step.HOUR,
    units: Units = Units.METRIC,
) -> list[DataPoint] | None:
    if start > stop:
        raise BadInputError("`from` is after `to`; swap them")
    question = Question(root.subject, start, stop)
    points = await (_hourly if step is Step.HOUR else _raw)(info.context, question, units)
    if points and len(points) > MAX_POINTS:
        instead = "`history`" if step is Step.HOUR else "`step: HOUR`"
        raise BadInputError(f"the range holds more than {MAX_POINTS:,} points; shorten it or use {instead}")
    return points


async def _raw(loaders: Loaders, question: Question, units: Units) -> list[DataPoint] | None:
    if (found := await loaders.readings.load(question)) is None:
        return None
    return await raw_points(found, question.start, units)


async def _hourly(loaders: Loaders, question: Question, units: Units) -> list[DataPoint] | None:
    if (found := await loaders.hours.load(question)) is None:
        return None
    return await hourly_points(found, units)


async def _hours_of_day(
    loaders: Loaders, subject: Subject, units: Units, start: Millis, end: Millis
) -> list[DataPoint]:
    return await _hourly(loaders, Question(subject, start, end), units) or []


@strawberry.federation.type(keys=["id"])
class Location:
    id: strawberry.ID
    history = strawberry.field(history, description=HISTORY, directives=DAYS)
    series = strawberry.field(series, description=SERIES, directives=POINTS)

    @property
    def subject(self) -> Subject:
        return Subject(checked_text("id", self.id, MAX_ID))


@strawberry.federation.type(keys=["id"])
class Station:
    id: strawberry.ID
    history = strawberry.field(history, description=f"From this station alone. {HISTORY}", directives=DAYS)
    series = strawberry.field(series, description=f"From this station alone. {SERIES}", directives=POINTS)

    @property
    def subject(self) -> Subject:
        return Subject(node_key("station", self.id), is_station=True)
