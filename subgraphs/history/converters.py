"""Converts stored history to GraphQL values, combining all sources (stations and providers) at a location.

The `*_WORK` constants are each item's charge to the request's CPU budget, in units of about one microsecond.
`work.checkpoint` charges that budget, and may pause the request to let others run.
"""

from bisect import bisect_left
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import date
from functools import partial
from operator import attrgetter

from core import work
from core.clock import HOUR, Millis
from core.weather.columns import Columns
from core.weather.derived import PERIOD_START
from core.weather.events import DATA_POINT_NAMES, Measurements
from core.weather.providers import OPEN_METEO_ARCHIVE
from stores.history.days import by_date, merge_day
from stores.history.summaries import Day, Hour
from stores.locations import Location
from subgraphs.shared.summaries import point_from_days
from subgraphs.shared.weather import DataPoint, Units, Weather, data_point, weather_of_day

LoadPoints = Callable[[Millis, Millis], Awaitable[list[DataPoint]]]
"""Loads the data points between a start time and an end time."""
PeriodsByStart = dict[Millis, list[tuple[str, Hour | Day]]]
"""The sources and their summaries of a month or a year, by its start."""

DAY_WORK = 20
MERGED_PERIOD_WORK, MERGED_DAY_WORK = 300, 15
SOURCE_DAY_WORK = 4
RAW_POINT_WORK = 10


async def daily_weather(
    by_source: Mapping[str, Sequence[Day]], location: Location | None, units: Units, load_points: LoadPoints
) -> list[Weather]:
    def to_weather(entry: tuple[date, dict[str, Day]]) -> Weather:
        local_date, day_by_source = entry
        day, modelled = merge_day(day_by_source)
        return weather_of_day(
            local_date, day, location, units, partial(load_points, day.start, day.end), modelled=modelled
        )

    await work.checkpoint(SOURCE_DAY_WORK * sum(map(len, by_source.values())))
    dates = by_date(by_source)
    return await work.map_in_chunks(to_weather, dates, DAY_WORK * len(dates))


def partly_backfilled(by_source: Mapping[str, Sequence[Hour | Day]]) -> PeriodsByStart:
    """Returns the months or years that have both backfilled weather and readings from another source."""
    by_start: PeriodsByStart = {period.start: [] for period in by_source.get(OPEN_METEO_ARCHIVE, ())}
    for source, periods in by_source.items():
        for period in periods:
            if period.start in by_start:
                by_start[period.start].append((source, period))
    return {start: periods for start, periods in by_start.items() if len(periods) > 1}


async def points_by_day(
    by_start: PeriodsByStart, days: Mapping[str, Sequence[Day]], units: Units
) -> dict[Millis, DataPoint]:
    """Builds each month or year from its days, which must be in order. The result is keyed by start."""
    points, day_start = {}, attrgetter("start")
    for start, periods in by_start.items():
        end = periods[0][1].end
        within = {
            source: rows[bisect_left(rows, start, key=day_start) : bisect_left(rows, end, key=day_start)]
            for source, rows in days.items()
        }
        # Retention may have deleted the days. The period then keeps the values of its own summaries.
        if count := sum(map(len, within.values())):
            await work.checkpoint(MERGED_PERIOD_WORK + MERGED_DAY_WORK * count)
            points[start] = point_from_days(periods, within, units)
    return points


async def raw_points(
    by_source: Mapping[str, Columns], location: Location | None, units: Units
) -> list[DataPoint]:
    """Returns one data point for each reading. `Columns` holds readings as one array for each measurement."""
    points = []
    for source, readings in by_source.items():
        await work.checkpoint(len(readings))
        columns = readings.only((*DATA_POINT_NAMES, PERIOD_START))
        rows = list(zip(readings.times.tolist(), columns.values.T.tolist(), strict=True))
        points += await work.map_in_chunks(
            partial(_raw_point, source, columns.names, location, units), rows, RAW_POINT_WORK * len(rows)
        )
    return sorted(points, key=lambda point: (point.time, point.source))


def _raw_point(
    source: str,
    names: Sequence[str],
    location: Location | None,
    units: Units,
    row: tuple[Millis, list[float]],
) -> DataPoint:
    time, values = row
    # A missing value is stored as NaN, which is not equal to itself.
    by_name = {name: value for name, value in zip(names, values, strict=True) if value == value}
    # The period is the time range in which the reading's precipitation fell.
    period_start = by_name.pop(PERIOD_START, None)
    period_end = time if "precipitation" in by_name else None
    if source == OPEN_METEO_ARCHIVE and period_end is not None:
        # A backfilled reading has the precipitation of the hour that starts at its time.
        period_start, period_end = time, time + HOUR
    period = None if period_start is None else int(period_start), period_end
    return data_point(time, Measurements.from_names(by_name), source, location, units, period)
