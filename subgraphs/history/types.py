"""The history subgraph's GraphQL types: Series, and the history fields of Location and Station.

A subject is the location or station whose history is requested. The loaders return its data by source (a
station's code or a provider's name). `work.checkpoint` and `work.map_in_chunks` charge the request's CPU
budget, in units of about one microsecond, and let other requests run.
"""

from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import Annotated

import strawberry

from core import work
from core.clock import DAY, HOUR, MINUTE, Millis
from core.errors import BadInputError
from core.weather.columns import Columns
from core.weather.events import DATA_POINT_NAMES
from core.weather.measurements import MAX_MEASUREMENT_NAMES, checked_kind, kind_of
from stores.history.days import BASIC_MEASUREMENTS, EXTRA_MEASUREMENTS
from stores.history.summaries import Day, Hour
from subgraphs.history.converters import daily_weather, partly_backfilled, points_by_day, raw_points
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
from subgraphs.shared.arguments import MAX_ID_LENGTH, checked_text
from subgraphs.shared.nodes import node_key
from subgraphs.shared.schema import DateTime, assumed_size, sized_by_range
from subgraphs.shared.selection import may_select
from subgraphs.shared.summaries import summary_points
from subgraphs.shared.weather import DataPoint, Units, Weather

Info = strawberry.Info[Loaders, None]

POINT_WORK = 4
"""The CPU charge for building one point of a series."""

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


@strawberry.type
class SeriesPoint:
    time: DateTime = strawberry.field(
        description="The time of the reading, or the start of the hour, day, month or year."
    )
    value: float = strawberry.field(
        description="The mean of the readings in the step. For an amount such as rain it is their total, "
        "for a direction their vector mean, and for a counter its highest value."
    )
    min: float | None = strawberry.field(description="The lowest raw reading in the step, if known.")
    max: float | None = strawberry.field(description="The highest raw reading in the step, if known.")


@strawberry.type(description="The values of one measurement over time.")
class Series:
    name: str
    unit: str | None
    points: list[SeriesPoint] = strawberry.field(
        description="Oldest first. A step without a reading of this measurement has no point.",
        directives=[assumed_size(31 * 24)],
    )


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
    root: "Station",
    info: Info,
    names: list[str],
    start: Annotated[DateTime, strawberry.argument(name="from")],
    stop: Annotated[DateTime, strawberry.argument(name="to")],
    step: Step = Step.HOUR,
    units: Units = Units.METRIC,
) -> list[Series] | None:
    if len(names) > MAX_MEASUREMENT_NAMES:
        raise BadInputError(
            f"`names` has {len(names):,} names; ask for at most {MAX_MEASUREMENT_NAMES} at a time"
        )
    for name in names:
        checked_kind(name)
    query, distinct = RangeQuery(root.subject, start, stop), tuple(sorted(set(names)))
    if step is Step.RAW:
        readings = await load_readings(info.context, query, distinct)
        if readings is None:
            return None
        # A station is its own only source, so its data is under its code, `subject.key`.
        return [await series_from_readings(name, readings[root.subject.key], units) for name in names]
    if (periods := await load_summaries(info.context, query, step, distinct)) is None:
        return None
    return [await series_from_summaries(name, periods[root.subject.key], units) for name in names]


@strawberry.federation.type(keys=["id"])
class Location:
    id: strawberry.ID
    history = strawberry.field(history, description=HISTORY_DESCRIPTION, directives=DAYS_SIZE_DIRECTIVES)
    series = strawberry.field(series, description=SERIES_DESCRIPTION, directives=POINTS_SIZE_DIRECTIVES)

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

    @property
    def subject(self) -> Subject:
        return Subject(node_key("station", self.id), is_station=True)


async def series_from_readings(name: str, readings: Columns, units: Units) -> Series:
    kind, column = kind_of(name), readings.get(name)

    def point(time_and_value: tuple[int, float]) -> SeriesPoint:
        time, metric_value = time_and_value
        value = units.convert(kind.quantity, metric_value)
        return SeriesPoint(time=DateTime(time), value=value, min=value, max=value)

    await work.checkpoint(len(readings) // 10)
    pairs = [] if column is None else zip(readings.times.tolist(), column.tolist(), strict=True)
    # A missing value is stored as NaN, which is not equal to itself.
    measured = [(time, value) for time, value in pairs if value == value]
    points = await work.map_in_chunks(point, measured, POINT_WORK * len(measured))
    return Series(name=name, unit=units.symbol(kind), points=points)


async def series_from_summaries(name: str, periods: Sequence[Hour | Day], units: Units) -> Series:
    kind = kind_of(name)

    def point(period: Hour | Day) -> SeriesPoint | None:
        if (value := period.summary.value(name)) is None:
            return None
        stats = period.summary.stats[name]
        low, high = units.convert(kind.quantity, stats.low), units.convert(kind.quantity, stats.high)
        return SeriesPoint(
            time=DateTime(period.start), value=units.convert(kind.quantity, value), min=low, max=high
        )

    await work.checkpoint(len(periods) // 10)
    measured = [period for period in periods if name in period.summary.stats]
    points = await work.map_in_chunks(point, measured, POINT_WORK * len(measured))
    return Series(name=name, unit=units.symbol(kind), points=[item for item in points if item])


async def _summary_points(
    loaders: Loaders, query: RangeQuery, step: Step, units: Units
) -> list[DataPoint] | None:
    if (by_source := await load_summaries(loaders, query, step, DATA_POINT_NAMES)) is None:
        return None
    location = await loaders.location(query.subject) if step is Step.HOUR else None
    points = await summary_points(by_source, location, units)
    check_count(len(points), step)
    if step in (Step.MONTH, Step.YEAR) and (mixed := partly_backfilled(by_source)):
        spans = [period for periods in mixed.values() for _, period in periods]
        days_query = RangeQuery(
            query.subject, min(span.start for span in spans), max(span.end for span in spans)
        )
        days = await load_days(loaders, days_query, DATA_POINT_NAMES)
        merged = await points_by_day(mixed, days, units)
        return [merged.get(point.time, point) for point in points]
    return points


async def _hours_of_day(
    loaders: Loaders, subject: Subject, units: Units, start: Millis, end: Millis
) -> list[DataPoint]:
    return await _summary_points(loaders, RangeQuery(subject, start, end), Step.HOUR, units) or []
