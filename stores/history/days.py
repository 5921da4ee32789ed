"""A location's observed days, with its sources joined."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import reduce

import msgspec
from sqlalchemy import Connection

from core.weather.days import filled
from core.weather.forecasts import Day
from core.weather.providers import MODELS
from core.weather.summary import more_notable
from stores.history import spans, summaries
from stores.history.spans import Span

_LAST_ORDINAL = date.max.toordinal()


class Observed(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """All that can be a location's day so far until the next reading comes, whatever the clock says."""

    days: tuple[Day, ...] = ()
    sources: tuple[str, ...] = ()


def joined(by_source: Mapping[str, Sequence[summaries.Day]]) -> dict[date, Day]:
    """Oldest first."""
    return {each: joined_day(sources) for each, sources in by_date(by_source)}


def by_date(by_source: Mapping[str, Sequence[summaries.Day]]) -> list[tuple[date, dict[str, summaries.Day]]]:
    """Oldest first, each with its sources' days."""
    found: defaultdict[date, dict[str, summaries.Day]] = defaultdict(dict)
    for source, own in by_source.items():
        for day in own:
            found[day.date][source] = day
    return sorted(found.items())


def joined_day(by_source: Mapping[str, summaries.Day]) -> Day:
    """A model gives only what nobody measured on that day."""
    measured = [day for source, day in by_source.items() if source not in MODELS]
    modelled = [by_source[source] for source in by_source if source in MODELS]
    return reduce(filled, [_extremes(days) for days in (measured, modelled) if days])


def _extremes(days: Sequence[summaries.Day]) -> Day:
    """Like `core.weather.days.extremes`, but quicker, since a place may have years of dozens of sources."""
    seen = [day.summary for day in days]
    rain = [amount for each in seen if (amount := each.precipitation) is not None]
    temperatures = [stats for each in seen if (stats := each.stats.get("temperature"))]
    return Day(
        days[0].start,
        days[0].end,
        max([high for each in temperatures if (high := each.high) is not None], default=None),
        min([low for each in temperatures if (low := each.low) is not None], default=None),
        max(rain, default=None),
        None,
        reduce(more_notable, {each.condition for each in seen}),
    )


def latest(connection: Connection, ids: Collection[str]) -> dict[str, Observed]:
    """Two days, because a clock that runs a few minutes ahead may have begun tomorrow."""
    origins = [origin for own in summaries.origins_of(connection, ids).values() for origin in own]
    ends = [Span(*origin, _LAST_ORDINAL, _LAST_ORDINAL) for origin in origins]
    last = spans.read(connection, summaries.days, ends, before=2)
    keys = [(*origin, row[0]) for origin, own in zip(origins, last, strict=True) for row in own]
    found: defaultdict[str, dict[str, list[summaries.Day]]] = defaultdict(dict)
    for (id, source, _), day in summaries.get_days(connection, keys).items():
        found[id].setdefault(source, []).append(day)
    return {id: Observed(tuple(joined(own).values())[-2:], tuple(sorted(own))) for id, own in found.items()}
