"""Merges the daily summaries of a location's sources (stations and providers) into one per date.

A `summaries.Day` is one source's stored summary of a day, and a `Day` is the merged result.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import reduce

import msgspec
from sqlalchemy import Connection

from core.weather.forecasts import Day
from core.weather.outlook import fill_missing
from core.weather.providers import MODEL_PROVIDERS
from core.weather.summary import more_notable
from stores.history import spans, summaries
from stores.history.spans import Span

_LAST_ORDINAL = date.max.toordinal()


class ObservedDays(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A location's two newest observed days, and the sources that reported them.

    The reader decides which of the days is today, so this object stays valid until the next reading arrives.
    """

    days: tuple[Day, ...] = ()
    sources: tuple[str, ...] = ()


def merge_by_date(by_source: Mapping[str, Sequence[summaries.Day]]) -> dict[date, Day]:
    """Returns one merged day for each date, oldest first."""
    return {day: merge_day(sources) for day, sources in by_date(by_source)}


def by_date(by_source: Mapping[str, Sequence[summaries.Day]]) -> list[tuple[date, dict[str, summaries.Day]]]:
    """Groups the sources' daily summaries by date, oldest first."""
    grouped: defaultdict[date, dict[str, summaries.Day]] = defaultdict(dict)
    for source, source_days in by_source.items():
        for day in source_days:
            grouped[day.date][source] = day
    return sorted(grouped.items())


def merge_day(by_source: Mapping[str, summaries.Day]) -> Day:
    """Merges the sources' summaries of one day. A weather model fills in only unmeasured values."""
    measured = [day for source, day in by_source.items() if source not in MODEL_PROVIDERS]
    modelled = [by_source[source] for source in by_source if source in MODEL_PROVIDERS]
    return reduce(fill_missing, [_extremes(days) for days in (measured, modelled) if days])


def _extremes(days: Sequence[summaries.Day]) -> Day:
    """Returns the highest, lowest and most notable values among several sources' summaries of one day.

    This does the work of `outlook.combine_days`, but faster. Speed matters because a location may have years
    of days from dozens of sources.
    """
    day_summaries = [day.summary for day in days]
    rain = [amount for summary in day_summaries if (amount := summary.precipitation) is not None]
    temperatures = [stats for summary in day_summaries if (stats := summary.stats.get("temperature"))]
    return Day(
        days[0].start,
        days[0].end,
        max([high for stats in temperatures if (high := stats.high) is not None], default=None),
        min([low for stats in temperatures if (low := stats.low) is not None], default=None),
        max(rain, default=None),
        # An observed day has no probability of precipitation.
        None,
        reduce(more_notable, {summary.condition for summary in day_summaries}),
    )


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
    return {
        id: ObservedDays(tuple(merge_by_date(by_source).values())[-2:], tuple(sorted(by_source)))
        for id, by_source in grouped.items()
    }
