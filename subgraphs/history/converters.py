"""Converts stored history to GraphQL values, combining all sources (stations and providers) at a location.

The `*_WORK` constants are each item's charge to the request's CPU budget, in units of about one microsecond.
`work.checkpoint` charges that budget, and may pause the request to let others run.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import date
from functools import partial

from core import work
from core.clock import HOUR, Millis
from core.weather.columns import Columns
from core.weather.derived import PERIOD_START
from core.weather.events import DATA_POINT_NAMES, Measurements
from core.weather.providers import OPEN_METEO_ARCHIVE
from stores.history.days import by_date, merge_day
from stores.history.summaries import Day
from stores.locations import Location
from subgraphs.shared.weather import DataPoint, Units, Weather, data_point, weather_of_day

LoadPoints = Callable[[Millis, Millis], Awaitable[list[DataPoint]]]
"""Loads the data points between a start time and an end time."""

DAY_WORK = 20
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
    return sorted(points, key=lambda point: (point.time, point.modelled, point.source))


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
