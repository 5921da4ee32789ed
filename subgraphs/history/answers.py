"""Makes one answer of the rows of several sources."""

from collections.abc import Awaitable, Callable
from datetime import date
from functools import partial

from core import work
from core.clock import Millis
from stores.history.days import by_date, joined_day
from stores.history.raw import RawReading
from stores.history.summaries import Day
from subgraphs.history.loaders import BySource
from subgraphs.shared.days import Weather, weather
from subgraphs.shared.weather import DataPoint, Units, data_point

LoadPoints = Callable[[Millis, Millis], Awaitable[list[DataPoint]]]

DAY_WORK = 20
SOURCE_DAY_WORK = 4
RAW_POINT_WORK = 8


async def daily_weather(found: BySource[Day], units: Units, load_points: LoadPoints) -> list[Weather]:
    def one(entry: tuple[date, dict[str, Day]]) -> Weather:
        day = joined_day(entry[1])
        return weather(entry[0], day, units, partial(load_points, day.start, day.end))

    await work.checkpoint(SOURCE_DAY_WORK * sum(map(len, found.values())))
    dates = by_date(found)
    return await work.mapped(one, dates, DAY_WORK * len(dates))


async def raw_points(found: BySource[RawReading], start: Millis, units: Units) -> list[DataPoint]:
    def one(entry: tuple[str, RawReading, Millis | None]) -> DataPoint:
        source, reading, previous = entry
        return data_point(reading.time, reading.values, source, units, _rain_period(reading, previous))

    await work.checkpoint(sum(map(len, found.values())))
    entries = [
        (source, reading, own[index - 1].time if index else None)
        for source, own in found.items()
        for index, reading in enumerate(own)
        if reading.time >= start
    ]
    points = await work.mapped(one, entries, RAW_POINT_WORK * len(entries))
    return sorted(points, key=lambda point: (point.time, point.source))


def _rain_period(reading: RawReading, previous: Millis | None) -> tuple[Millis | None, Millis | None]:
    if reading.reported.precipitation is not None:
        return previous, reading.time
    return (None, None) if reading.counted_rain is None else (reading.counted_since, reading.time)
