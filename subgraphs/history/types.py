"""The history subgraph's GraphQL types: the history fields of Location and Station.

A subject is the location or station whose history is requested. The loaders return its data by source (a
station's code or a provider's name).
"""

from datetime import date
from functools import partial
from typing import Annotated

import strawberry

from core.clock import DAY, HOUR, MINUTE, Millis
from core.errors import BadInputError
from core.weather.events import DATA_POINT_NAMES
from core.weather.measurements import MAX_MEASUREMENT_NAMES, checked_kind
from stores.history.days import BASIC_MEASUREMENTS, EXTRA_MEASUREMENTS
from stores.history.spans import UNBOUNDED
from stores.history.summaries import Day, MeasurementNames
from subgraphs.history.converters import (
    PeriodsByStart,
    daily_weather,
    partly_backfilled,
    points_by_day,
    raw_points,
)
from subgraphs.history.extent import TimeRange, find_extent
from subgraphs.history.loaders import (
    DAYS,
    MAX_DAYS,
    MAX_POINTS,
    Loaders,
    RangeQuery,
    Step,
    Subject,
    check_count,
    load_days,
    load_readings,
    load_summaries,
)
from subgraphs.history.measurements import Series, series_from_readings, series_from_summaries
from subgraphs.shared.arguments import MAX_ID_LENGTH, checked_text
from subgraphs.shared.nodes import node_key
from subgraphs.shared.schema import DateTime, assumed_size, sized_by_range
from subgraphs.shared.selection import may_select
from subgraphs.shared.summaries import summary_points
from subgraphs.shared.weather import DataPoint, Units, Weather

Info = strawberry.Info[Loaders, None]

HISTORY_DESCRIPTION = (
    "Daily weather from `from` to `to`, both inclusive, oldest first. Days without readings are left out. "
    "The range can be at most 1,830 days."
)
SERIES_DESCRIPTION = (
    "Observed weather from `from` (inclusive) to `to` (exclusive), oldest first. At most 10,000 points."
)
MEASUREMENTS_DESCRIPTION = (
    "One series for each of `names`, such as `temperature` or `soilMoisture.2`, in the same order. "
    "`from` is inclusive and `to` is exclusive. At most 256 names, with at most 10,000 points each."
)
EXTENT_DESCRIPTION = (
    "From the start of the first hour with a reading to the end of the last, or null if there is none. "
    "`names` counts only these measurements, and `from` and `to` only the hours that overlap that range."
)
# These directives tell the gateway's cost estimate how long the lists are. The plain `@listSize` of one month
# is for gateways that do not support `@rangeSize`. Raw readings are assumed to be five minutes apart.
DAYS_SIZE_DIRECTIVES = [sized_by_range(DAY, MAX_DAYS), assumed_size(31)]
_STEP_LENGTHS = {"RAW": 5 * MINUTE, "DAY": DAY, "MONTH": 30 * DAY, "YEAR": 365 * DAY}
POINTS_SIZE_DIRECTIVES = [
    *(sized_by_range(length, MAX_POINTS, when=("step", step)) for step, length in _STEP_LENGTHS.items()),
    sized_by_range(HOUR, MAX_POINTS),
    assumed_size(31 * 24),
]
# The fields of a day that depend on `EXTRA_MEASUREMENTS`.
_EXTRA_FIELDS = frozenset(f"Weather.{name}" for name in (*EXTRA_MEASUREMENTS, "modelled"))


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
    query = RangeQuery(root.subject, first.toordinal(), last.toordinal() + 1)
    extra = EXTRA_MEASUREMENTS if may_select(info.context, _EXTRA_FIELDS) else ()
    by_source = await info.context.load(DAYS, query, BASIC_MEASUREMENTS + extra)
    if by_source is None:
        return None
    load_points = partial(_hours_of_day, info.context, root.subject, units)
    return await daily_weather(by_source, await info.context.location(root.subject), units, load_points)


async def series(
    root: "Location | Station",
    info: Info,
    start: Annotated[DateTime, strawberry.argument(name="from")],
    stop: Annotated[DateTime, strawberry.argument(name="to")],
    step: Step = Step.HOUR,
    units: Units = Units.METRIC,
) -> list[DataPoint] | None:
    query = RangeQuery(root.subject, start, stop)
    if step is not Step.RAW:
        return await _summary_points(info.context, query, step, units)
    by_source = await load_readings(info.context, query, DATA_POINT_NAMES)
    if by_source is None:
        return None
    return await raw_points(by_source, await info.context.location(root.subject), units)


async def measurements(
    root: "Location | Station",
    info: Info,
    names: list[str],
    start: Annotated[DateTime, strawberry.argument(name="from")],
    stop: Annotated[DateTime, strawberry.argument(name="to")],
    step: Step = Step.HOUR,
    units: Units = Units.METRIC,
) -> list[Series] | None:
    query, distinct = RangeQuery(root.subject, start, stop), _checked_names(names)
    if step is Step.RAW:
        if (readings := await load_readings(info.context, query, distinct)) is None:
            return None
        return [await series_from_readings(name, readings, units) for name in names]
    if (periods := await load_summaries(info.context, query, step, distinct)) is None:
        return None
    mixed = partly_backfilled(periods) if step in (Step.MONTH, Step.YEAR) else {}
    days = await _days_of(info.context, root.subject, mixed, distinct) if mixed else {}
    result = []
    for name in names:
        result.append(await series_from_summaries(name, periods, days, units))
        check_count(len(result[-1].points), step)
    return result


async def history_extent(
    root: "Location | Station",
    info: Info,
    names: list[str] | None = strawberry.UNSET,
    start: Annotated[DateTime | None, strawberry.argument(name="from")] = strawberry.UNSET,
    stop: Annotated[DateTime | None, strawberry.argument(name="to")] = strawberry.UNSET,
) -> TimeRange | None:
    query = RangeQuery(
        root.subject,
        start if isinstance(start, int) else -UNBOUNDED,
        stop if isinstance(stop, int) else UNBOUNDED,
    )
    return await find_extent(info.context, query, _checked_names(names or []))


@strawberry.federation.type(keys=["id"])
class Location:
    id: strawberry.ID
    history = strawberry.field(history, description=HISTORY_DESCRIPTION, directives=DAYS_SIZE_DIRECTIVES)
    series = strawberry.field(series, description=SERIES_DESCRIPTION, directives=POINTS_SIZE_DIRECTIVES)
    measurements = strawberry.field(
        measurements,
        description=f"{MEASUREMENTS_DESCRIPTION} A weather model supplies only what was not measured.",
        directives=[assumed_size(5)],
    )
    history_extent = strawberry.field(history_extent, description=EXTENT_DESCRIPTION)

    @property
    def subject(self) -> Subject:
        return Subject(checked_text("id", self.id, MAX_ID_LENGTH))


@strawberry.federation.type(keys=["id"])
class Station:
    id: strawberry.ID
    history = strawberry.field(
        history,
        description=f"{HISTORY_DESCRIPTION} Only this station's readings are used.",
        directives=DAYS_SIZE_DIRECTIVES,
    )
    series = strawberry.field(
        series,
        description=f"{SERIES_DESCRIPTION} Only this station's readings are used.",
        directives=POINTS_SIZE_DIRECTIVES,
    )
    measurements = strawberry.field(
        measurements, description=MEASUREMENTS_DESCRIPTION, directives=[assumed_size(5)]
    )
    history_extent = strawberry.field(history_extent, description=EXTENT_DESCRIPTION)

    @property
    def subject(self) -> Subject:
        return Subject(node_key("station", self.id), is_station=True)


def _checked_names(names: list[str]) -> MeasurementNames:
    """Validates measurement names, and returns the distinct ones in order."""
    if len(names) > MAX_MEASUREMENT_NAMES:
        raise BadInputError(
            f"`names` has {len(names):,} names; ask for at most {MAX_MEASUREMENT_NAMES} at a time"
        )
    for name in names:
        checked_kind(name)
    return tuple(sorted(set(names)))


async def _summary_points(
    loaders: Loaders, query: RangeQuery, step: Step, units: Units
) -> list[DataPoint] | None:
    if (by_source := await load_summaries(loaders, query, step, DATA_POINT_NAMES)) is None:
        return None
    location = await loaders.location(query.subject) if step is Step.HOUR else None
    points = await summary_points(by_source, location, units)
    check_count(len(points), step)
    if step in (Step.MONTH, Step.YEAR) and (mixed := partly_backfilled(by_source)):
        days = await _days_of(loaders, query.subject, mixed, DATA_POINT_NAMES)
        merged = await points_by_day(mixed, days, units)
        return [merged.get(point.time, point) for point in points]
    return points


async def _days_of(
    loaders: Loaders, subject: Subject, periods: PeriodsByStart, names: MeasurementNames
) -> dict[str, list[Day]]:
    """Loads the days from the first of these months or years to the last."""
    stop = max(period.end for entries in periods.values() for _, period in entries)
    return await load_days(loaders, RangeQuery(subject, min(periods), stop), names)


async def _hours_of_day(
    loaders: Loaders, subject: Subject, units: Units, start: Millis, end: Millis
) -> list[DataPoint]:
    return await _summary_points(loaders, RangeQuery(subject, start, end), Step.HOUR, units) or []
