"""Builds the time series of one measurement from stored readings or summaries.

A source is a station or a weather provider. A station is its own only source, while a location may have
several, which are merged here. The `*_WORK` constants are charges to the request's CPU budget, in units of
about one microsecond.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter, itemgetter
from statistics import fmean

import numpy as np
import strawberry

from core import work
from core.clock import HOUR, Millis
from core.weather.columns import Columns
from core.weather.measurements import Aggregation, kind_of, label_of
from core.weather.providers import MODEL_PROVIDERS, OPEN_METEO_ARCHIVE
from core.weather.summary import combine_stats
from core.weather.units import Quantity
from stores.history.summaries import Day, Hour
from subgraphs.shared.schema import DateTime, assumed_size
from subgraphs.shared.summaries import source_rank
from subgraphs.shared.weather import Units

SummariesBySource = Mapping[str, Sequence[Hour | Day]]
Candidates = list[tuple[str, Hour | Day]]
"""The sources that have a measurement in one step, each with its summary of that step."""

READING_WORK = 5
POINT_WORK = 3
CONVERSION_WORK = 2
CANDIDATE_WORK = 3
MERGED_DAY_WORK = 6

strawberry.enum(
    Aggregation,
    description="How the readings of a step become one value: their MEAN, their SUM, their mean vector for a "
    "DIRECTION, or the highest for a COUNTER.",
)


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
    modelled: bool = strawberry.field(description="Whether all or part of `value` is from a weather model.")


@strawberry.type(description="The values of one measurement over time.")
class Series:
    name: str
    label: str = strawberry.field(description="A name for display, such as `Soil moisture 2`.")
    unit: str | None
    aggregation: Aggregation
    points: list[SeriesPoint] = strawberry.field(
        description="Oldest first. A step without a reading of this measurement has no point.",
        directives=[assumed_size(31 * 24)],
    )


async def series_from_readings(name: str, by_source: Mapping[str, Columns], units: Units) -> Series:
    quantity = kind_of(name).quantity

    def point(reading: tuple[Millis, float, bool]) -> SeriesPoint:
        time, metric_value, modelled = reading
        value = units.convert(quantity, metric_value)
        return SeriesPoint(time=DateTime(time), value=value, min=value, max=value, modelled=modelled)

    await work.checkpoint(sum(map(len, by_source.values())) // 2)
    readings = _best_readings(name, by_source)
    return _series(name, await work.map_in_chunks(point, readings, READING_WORK * len(readings)), units)


def _best_readings(name: str, by_source: Mapping[str, Columns]) -> list[tuple[Millis, float, bool]]:
    """Returns times, values and whether they are modelled, using one source for each hour of UTC.

    Readings of two sources would zigzag between two thermometers, and count the same rain twice.
    """
    by_hour: defaultdict[int, defaultdict[str, list[tuple[Millis, float, bool]]]]
    by_hour = defaultdict(lambda: defaultdict(list))
    for source, readings in by_source.items():
        if (column := readings.get(name)) is not None:
            is_measured, modelled = ~np.isnan(column), source in MODEL_PROVIDERS
            times, values = readings.times[is_measured].tolist(), column[is_measured].tolist()
            for time, value in zip(times, values, strict=True):
                by_hour[time // HOUR][source].append((time, value, modelled))
    best = []
    for _, sources in sorted(by_hour.items(), key=itemgetter(0)):
        _, _, source = min((key in MODEL_PROVIDERS, -len(rows), key) for key, rows in sources.items())
        best += sources[source]
    return best


async def series_from_summaries(
    name: str, by_source: SummariesBySource, days: SummariesBySource, units: Units
) -> Series:
    """`days` has the daily summaries, in order, of the months or years that are partly backfilled."""
    steps = await _candidates_by_step(name, by_source)
    points = await work.map_in_chunks(partial(_point, name), steps, POINT_WORK * len(steps))
    for index, candidates in enumerate(steps if days else ()):
        if len(candidates) > 1 and OPEN_METEO_ARCHIVE in dict(candidates):
            # Retention may have deleted the days. The step then keeps the values of its own summaries.
            points[index] = await _point_from_days(name, candidates[0][1], days) or points[index]
    measured = [point for point in points if point]
    if units is not Units.METRIC:
        convert = partial(_converted, kind_of(name).quantity, units)
        measured = await work.map_in_chunks(convert, measured, CONVERSION_WORK * len(measured))
    return _series(name, measured, units)


async def _candidates_by_step(name: str, by_source: SummariesBySource) -> list[Candidates]:
    """Returns the steps in order, each with its preferred source first."""
    by_start: defaultdict[Millis, Candidates] = defaultdict(list)
    for source, periods in by_source.items():
        measured = [period for period in periods if name in period.summary.stats]
        await work.checkpoint(len(periods) // 10 + CANDIDATE_WORK * len(measured))
        if len(by_source) == 1:
            return [[(source, period)] for period in measured]
        for period in measured:
            by_start[period.start].append((source, period))
    return [sorted(by_start[start], key=source_rank) for start in sorted(by_start)]


def _point(name: str, candidates: Candidates) -> SeriesPoint | None:
    """Takes the value from the preferred source, and the extremes from all that measured it."""
    source, period = candidates[0]
    if (value := period.summary.value(name)) is None:
        return None
    modelled, extremes = source in MODEL_PROVIDERS, period.summary.stats[name]
    for other_source, other in candidates[1:]:
        if (other_source in MODEL_PROVIDERS) == modelled:
            extremes = combine_stats(extremes, other.summary.stats[name])
    return SeriesPoint(
        time=DateTime(period.start),
        value=value,
        min=extremes.low,
        max=extremes.high,
        modelled=modelled,
    )


async def _point_from_days(name: str, period: Hour | Day, days: SummariesBySource) -> SeriesPoint | None:
    """Chooses the source of each day separately, so that a station that ran for a day supplies only that."""
    start = attrgetter("start")
    within = {
        source: rows[bisect_left(rows, period.start, key=start) : bisect_left(rows, period.end, key=start)]
        for source, rows in days.items()
    }
    steps = await _candidates_by_step(name, within)
    await work.checkpoint(MERGED_DAY_WORK * len(steps))
    points = [point for candidates in steps if (point := _point(name, candidates))]
    if not points or (value := _value_of_days(name, [point.value for point in points])) is None:
        return None
    return SeriesPoint(
        time=DateTime(period.start),
        value=value,
        min=min((point.min for point in points if point.min is not None), default=None),
        max=max((point.max for point in points if point.max is not None), default=None),
        modelled=any(point.modelled for point in points),
    )


def _value_of_days(name: str, values: list[float]) -> float | None:
    """Days count equally, however often their source reported. The archive has no counter or custom name."""
    match kind_of(name).aggregation:
        case Aggregation.SUM:
            return round(sum(values), 3)
        case Aggregation.DIRECTION:
            vector = np.exp(1j * np.radians(values)).mean()
            return None if abs(vector) < 1e-6 else round(float(np.angle(vector, deg=True)), 1) % 360
        case _:
            return round(fmean(values), 3)


def _converted(quantity: Quantity | None, units: Units, point: SeriesPoint) -> SeriesPoint:
    point.value = units.convert(quantity, point.value)
    point.min, point.max = units.convert(quantity, point.min), units.convert(quantity, point.max)
    return point


def _series(name: str, points: list[SeriesPoint], units: Units) -> Series:
    kind = kind_of(name)
    return Series(
        name=name, label=label_of(name), unit=units.symbol(kind), aggregation=kind.aggregation, points=points
    )
