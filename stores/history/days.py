"""Merges the daily summaries of a location's sources (stations and providers) into one per date.

A `summaries.Day` is one source's stored summary of a day, and a `Day` is the merged result.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import reduce
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from core.clock import Millis
from core.weather.forecasts import Day
from core.weather.outlook import fill_missing
from core.weather.providers import MODEL_PROVIDERS
from core.weather.summary import SCALE, Summary, more_notable
from stores.history import spans, summaries
from stores.history.spans import Span

BASIC_MEASUREMENTS = ("temperature", "precipitation")
EXTRA_MEASUREMENTS = ("windSpeed", "windGust", "uvIndex", "snowfall")
"""A merged day is made from these two groups. Most queries need only the first, which is faster to read."""

_LAST_ORDINAL = date.max.toordinal()


class ObservedDays(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A location's two newest observed days, and the sources that reported them.

    The reader decides which of the days is today, so this object stays valid until the next reading arrives.
    """

    days: tuple[Day, ...] = ()
    sources: tuple[str, ...] = ()
    modelled: tuple[Millis, ...] = ()
    """The starts of the days that have a value from a weather model."""


class MergedDay(NamedTuple):
    day: Day
    modelled: bool
    """Whether any of the day's values comes from a weather model."""


def by_date(by_source: Mapping[str, Sequence[summaries.Day]]) -> list[tuple[date, dict[str, summaries.Day]]]:
    """Groups the sources' daily summaries by date, oldest first."""
    grouped: defaultdict[date, dict[str, summaries.Day]] = defaultdict(dict)
    for source, source_days in by_source.items():
        for day in source_days:
            grouped[day.date][source] = day
    return sorted(grouped.items())


def merge_day(by_source: Mapping[str, summaries.Day]) -> MergedDay:
    """Merges the sources' summaries of one day. A weather model fills in only unmeasured values."""
    measured = [day for source, day in by_source.items() if source not in MODEL_PROVIDERS]
    modelled = [by_source[source] for source in by_source if source in MODEL_PROVIDERS]
    if not (measured and modelled):
        return MergedDay(_extremes(measured or modelled), modelled=not measured)
    measured_day = _extremes(measured)
    filled = fill_missing(measured_day, _extremes(modelled))
    return MergedDay(filled, modelled=filled != measured_day)


def _extremes(days: Sequence[summaries.Day]) -> Day:
    """Returns the highest, lowest and most notable values among several sources' summaries of one day.

    This does the work of `outlook.combine_days`, but faster. Speed matters because a location may have years
    of days from dozens of sources.
    """
    day_summaries = [day.summary for day in days]
    rain = [amount for summary in day_summaries if (amount := summary.precipitation) is not None]
    temperatures = [stats for summary in day_summaries if (stats := summary.stats.get("temperature"))]
    day = Day(
        days[0].start,
        days[0].end,
        max([high for stats in temperatures if (high := stats.high) is not None], default=None),
        min([low for stats in temperatures if (low := stats.low) is not None], default=None),
        max(rain, default=None),
        # An observed day has no probability of precipitation.
        None,
        reduce(more_notable, {summary.condition for summary in day_summaries}),
    )
    if all(summary.stats.keys().isdisjoint(EXTRA_MEASUREMENTS) for summary in day_summaries):
        return day
    snow = [stats.total / SCALE for summary in day_summaries if (stats := summary.stats.get("snowfall"))]
    return msgspec.structs.replace(
        day,
        wind_speed=_highest(day_summaries, "windSpeed"),
        wind_gust=_highest(day_summaries, "windGust"),
        uv_index=_highest(day_summaries, "uvIndex"),
        snowfall=max(snow, default=None),
    )


def _highest(day_summaries: Sequence[Summary], name: str) -> float | None:
    highs = [stats.high for summary in day_summaries if (stats := summary.stats.get(name))]
    return max([high for high in highs if high is not None], default=None)


def latest(connection: Connection, ids: Collection[str]) -> dict[str, ObservedDays]:
    """Returns each location's two newest days. A station with a fast clock may already report tomorrow."""
    # An origin is a (location id, source) pair.
    origins = [origin for group in summaries.origins_of(connection, ids).values() for origin in group]
    # Each span is an empty range after every possible date, so the two rows before it are the newest.
    ends = [Span(*origin, _LAST_ORDINAL, _LAST_ORDINAL) for origin in origins]
    newest_rows = spans.read(connection, summaries.days, ends, before=2)
    # `row[0]` is the ordinal of the row's date.
    keys = [(*origin, row[0]) for origin, rows in zip(origins, newest_rows, strict=True) for row in rows]
    grouped: defaultdict[str, dict[str, list[summaries.Day]]] = defaultdict(dict)
    for (id, source, _), day in summaries.get_days(connection, keys).items():
        grouped[id].setdefault(source, []).append(day)
    return {id: _newest_two(by_source) for id, by_source in grouped.items()}


def _newest_two(by_source: Mapping[str, Sequence[summaries.Day]]) -> ObservedDays:
    newest = [merge_day(sources) for _, sources in by_date(by_source)[-2:]]
    return ObservedDays(
        tuple(day for day, _ in newest),
        tuple(sorted(by_source)),
        tuple(day.start for day, modelled in newest if modelled),
    )
