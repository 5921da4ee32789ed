"""Makes one answer of the rows of several sources."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import date
from functools import partial

from core import work
from core.clock import Millis
from core.weather.columns import Columns
from core.weather.derived import PERIOD_START
from core.weather.events import POINT_NAMES, Measurements
from stores.history.days import by_date, joined_day
from stores.history.summaries import Day
from subgraphs.shared.days import Weather, weather
from subgraphs.shared.weather import DataPoint, Units, data_point

LoadPoints = Callable[[Millis, Millis], Awaitable[list[DataPoint]]]

DAY_WORK = 20
SOURCE_DAY_WORK = 4
RAW_POINT_WORK = 10


async def daily_weather(
    found: Mapping[str, Sequence[Day]], units: Units, load_points: LoadPoints
) -> list[Weather]:
    def one(entry: tuple[date, dict[str, Day]]) -> Weather:
        day = joined_day(entry[1])
        return weather(entry[0], day, units, partial(load_points, day.start, day.end))

    await work.checkpoint(SOURCE_DAY_WORK * sum(map(len, found.values())))
    dates = by_date(found)
    return await work.mapped(one, dates, DAY_WORK * len(dates))


async def raw_points(found: Mapping[str, Columns], units: Units) -> list[DataPoint]:
    points = []
    for source, own in found.items():
        await work.checkpoint(len(own))
        shown = own.only((*POINT_NAMES, PERIOD_START))
        rows = list(zip(own.times.tolist(), shown.values.T.tolist(), strict=True))
        points += await work.mapped(
            partial(_raw_point, source, shown.names, units), rows, RAW_POINT_WORK * len(rows)
        )
    return sorted(points, key=lambda point: (point.time, point.source))


def _raw_point(source: str, names: Sequence[str], units: Units, row: tuple[Millis, list[float]]) -> DataPoint:
    time, values = row
    named = {name: value for name, value in zip(names, values, strict=True) if value == value}
    since = named.pop(PERIOD_START, None)
    period = (None if since is None else int(since), time if "precipitation" in named else None)
    return data_point(time, Measurements.from_names(named), source, units, period)
