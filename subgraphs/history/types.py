"""The history and series of a Location and of a Station."""

from datetime import date
from functools import partial
from typing import Annotated

import strawberry

from core.clock import DAY, HOUR, MINUTE, Millis
from core.errors import BadInputError
from core.weather.events import POINT_NAMES
from core.weather.measurements import MAX_NAMES, checked_kind
from subgraphs.history import series as by_name
from subgraphs.history.answers import daily_weather, raw_points
from subgraphs.history.loaders import DAYS, MAX_DAYS, MAX_POINTS, Loaders, Question, Subject
from subgraphs.history.series import Series
from subgraphs.history.steps import Step, check_count, load_readings, load_summaries
from subgraphs.shared.days import Weather
from subgraphs.shared.hours import summary_points
from subgraphs.shared.nodes import MAX_ID, checked_text, node_key
from subgraphs.shared.scalars import DateTime
from subgraphs.shared.sizes import about, by_range
from subgraphs.shared.weather import DataPoint, Units

Info = strawberry.Info[Loaders, None]

HISTORY = "One entry for each day with readings, both ends included, oldest first. At most 1,830 days."
SERIES = "`from` included, `to` not, oldest first. At most 10,000 points."
MEASUREMENTS = (
    "A series for each name, such as `temperature` or `soilMoisture.2`, in the order of the names. "
    "`from` is included and `to` is not. At most 256 names, with 10,000 points each."
)
# A gateway that does not know `@rangeSize` assumes a month. Raw readings are often five minutes apart.
DAYS_SIZE = [by_range(DAY, MAX_DAYS), about(31)]
_STEP_LENGTHS = {"RAW": 5 * MINUTE, "DAY": DAY, "MONTH": 30 * DAY, "YEAR": 365 * DAY}
POINTS_SIZE = [
    *(by_range(length, MAX_POINTS, when=("step", step)) for step, length in _STEP_LENGTHS.items()),
    by_range(HOUR, MAX_POINTS),
    about(31 * 24),
]
_OF_A_DAY = ("temperature", "precipitation")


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
    question = Question(root.subject, first.toordinal(), last.toordinal() + 1)
    found = await info.context.load(DAYS, question, _OF_A_DAY)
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
    question = Question(root.subject, start, stop)
    if step is not Step.RAW:
        return await _summary_points(info.context, question, step, units)
    found = await load_readings(info.context, question, POINT_NAMES)
    return None if found is None else await raw_points(found, units)


async def measurements(
    root: "Station",
    info: Info,
    names: list[str],
    start: Annotated[DateTime, strawberry.argument(name="from")],
    stop: Annotated[DateTime, strawberry.argument(name="to")],
    step: Step = Step.HOUR,
    units: Units = Units.METRIC,
) -> list[Series] | None:
    if len(names) > MAX_NAMES:
        raise BadInputError(f"`names` has {len(names):,} names; ask for at most {MAX_NAMES} at a time")
    for name in names:
        checked_kind(name)
    question, distinct = Question(root.subject, start, stop), tuple(sorted(set(names)))
    if step is Step.RAW:
        readings = await load_readings(info.context, question, distinct)
        if readings is None:
            return None
        return [await by_name.of_readings(name, readings[root.subject.key], units) for name in names]
    if (steps := await load_summaries(info.context, question, step, distinct)) is None:
        return None
    return [await by_name.of_summaries(name, steps[root.subject.key], units) for name in names]


async def _summary_points(
    loaders: Loaders, question: Question, step: Step, units: Units
) -> list[DataPoint] | None:
    if (found := await load_summaries(loaders, question, step, POINT_NAMES)) is None:
        return None
    points = await summary_points(found, units)
    check_count(len(points), step)
    return points


async def _hours_of_day(
    loaders: Loaders, subject: Subject, units: Units, start: Millis, end: Millis
) -> list[DataPoint]:
    return await _summary_points(loaders, Question(subject, start, end), Step.HOUR, units) or []


@strawberry.federation.type(keys=["id"])
class Location:
    id: strawberry.ID
    history = strawberry.field(history, description=HISTORY, directives=DAYS_SIZE)
    series = strawberry.field(series, description=SERIES, directives=POINTS_SIZE)

    @property
    def subject(self) -> Subject:
        return Subject(checked_text("id", self.id, MAX_ID))


@strawberry.federation.type(keys=["id"])
class Station:
    id: strawberry.ID
    history = strawberry.field(
        history, description=f"From this station alone. {HISTORY}", directives=DAYS_SIZE
    )
    series = strawberry.field(
        series, description=f"From this station alone. {SERIES}", directives=POINTS_SIZE
    )
    measurements = strawberry.field(measurements, description=MEASUREMENTS, directives=[about(5)])

    @property
    def subject(self) -> Subject:
        return Subject(node_key("station", self.id), is_station=True)
