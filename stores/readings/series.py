"""Reads a source's readings, wherever they are.

Recent readings are always read before chunks. One that is moved meanwhile is then found twice, which does no
harm, and never missed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from sqlalchemy import Connection

from core.clock import HOUR, Millis
from core.weather import rain
from core.weather.batches import unretracted
from core.weather.columns import EMPTY, Columns, concatenate
from core.weather.current import worth_keeping
from core.weather.derived import COUNTERS, INPUTS, LOOK_BACK, has_amounts, lacking_counts, with_amounts
from core.weather.local_time import local_day
from stores import retractions
from stores.history import summaries
from stores.history.spans import FOREVER, Limits, Origin, Span
from stores.readings import chunks, recent, snapshots

NEWEST_EVENTS = 500
# Marks the readings of a snapshot, which are there only for what is derived from them.
_TRIMMED_VERSION = -1


def arrivals(connection: Connection, wanted: Sequence[Span]) -> list[Columns]:
    """Each span's readings in order, with corrections apart from what they correct."""
    waiting, sealed = recent.overlapping(connection, wanted), chunks.within(connection, wanted)
    return [
        concatenate([chunks.readings_of([one for one in own if one.last_time >= span.start]), new])
        .in_order()
        .between(span.start, span.stop)
        for span, own, new in zip(wanted, sealed, waiting, strict=True)
    ]


def page(connection: Connection, span: Span, readings: int) -> tuple[Columns, Millis | None]:
    """About that many of the span's first readings, as corrected, and where to go on, if anywhere."""
    waiting = recent.time_reached(connection, span, readings)
    sealed = chunks.start_of_nth(connection, span, max(1, readings // chunks.READINGS))
    stop = min((time for time in (waiting, sealed) if time is not None), default=None)
    [found] = arrivals(connection, [span if stop is None else span._replace(stop=stop)])
    return found.merged(), stop


def counts(connection: Connection, wanted: Sequence[Span], limits: Limits) -> list[int]:
    """About how many readings each span has. It costs far less than reading them, and stops at the limits."""
    waiting, sealed = recent.counts(connection, wanted), chunks.counts(connection, wanted, limits)
    return [max(pair) for pair in zip(waiting, sealed, strict=True)]


def read(
    connection: Connection,
    wanted: Sequence[Span],
    zones: Mapping[str, str],
    names: Collection[str] | None = None,
    *,
    only_sealed: bool = False,
) -> list[Columns]:
    """One reading for each time in each span, with the rain and lightning that are derived.

    `zones` is by location. With `names`, other columns may be left out.
    """
    names = None if names is None else {*names, *INPUTS}
    widened = [span._replace(start=span.start - rain.RATE_WINDOW) for span in wanted]
    waiting = [EMPTY] * len(wanted)
    if not only_sealed:
        earlier = [span._replace(start=span.start - rain.LONGEST_GLITCH) for span in wanted]
        waiting = recent.overlapping(connection, earlier)
    sealed = chunks.within(connection, widened)
    found = [
        concatenate([chunks.readings_of(own, names), new]) for own, new in zip(sealed, waiting, strict=True)
    ]

    _add_context(connection, widened, sealed, found, names)
    trimmed = snapshots.get(connection, [Origin(*span[:2]) for span in wanted])
    return [
        _derived(connection, own, trimmed.get(Origin(*span[:2])), span, zones[span.location])
        for span, own in zip(wanted, found, strict=True)
    ]


def newest(connection: Connection, origin: Origin) -> Columns:
    """All that bear on the source's current conditions and on the latest value of each name."""
    own = retractions.by_origin(connection, [origin.location])[origin]
    parts = [
        recent.newest(connection, origin, NEWEST_EVENTS),
        chunks.readings_of(chunks.newest(connection, origin)),
    ]
    found = unretracted(concatenate([*parts, *snapshots.get(connection, [origin]).values()]), own).in_order()
    found = worth_keeping(found)

    # A sensor may have been silent for long. The days say when it last reported.
    present = found.measured_names()
    last_days = {
        name: Span(*origin, day.start, day.end)
        for day in summaries.days_within(connection, [Span(*origin, 0, FOREVER)])[0]
        if not any(each.start <= day.start and day.end <= each.end for each in own)
        for name in day.summary.stats.keys() - present
    }
    older = (unretracted(one, own) for one in arrivals(connection, sorted(set(last_days.values()))))
    return worth_keeping(concatenate([found, *older]).in_order())


def _add_context(
    connection: Connection,
    wanted: Sequence[Span],
    sealed: Sequence[Sequence[chunks.Chunk]],
    found: list[Columns],
    names: Collection[str] | None,
) -> None:
    """Adds to `found` the earlier chunks that its first amounts depend on."""
    lacking: defaultdict[str | None, dict[int, Span]] = defaultdict(dict)
    for number, (span, own, readings) in enumerate(zip(wanted, sealed, found, strict=True)):
        if own and has_amounts(readings):
            earlier = readings.take(readings.times < span.start)
            edge = span._replace(start=own[0].first_time, stop=own[0].first_time)
            for name in lacking_counts(earlier):
                lacking[name][number] = edge
            if len(earlier) and not earlier.have_fields().any():
                lacking[None][number] = edge
    for counter, edges in lacking.items():
        if counter is None:
            before = chunks.within(connection, list(edges.values()))
        else:
            before = chunks.with_counts(connection, counter, list(edges.values()), before=LOOK_BACK[counter])
        for number, own in zip(edges, before, strict=True):
            found[number] = concatenate([chunks.readings_of(own, names), found[number]])


def _derived(
    connection: Connection, readings: Columns, trimmed: Columns | None, span: Span, zone: str
) -> Columns:
    if trimmed is not None:
        trimmed = trimmed.take(~np.isin(trimmed.times, readings.times))
        trimmed.versions[:] = _TRIMMED_VERSION
        readings = concatenate([trimmed, readings])
    if not len(readings):
        return readings
    readings = readings.in_order().merged()
    if trimmed is None:
        return with_amounts(readings, zone).between(span.start, span.stop)
    cuts = sorted({0, len(readings), *_after_trimmed_amounts(connection, readings, span, zone)})
    runs = [with_amounts(readings.take(slice(*run)), zone) for run in pairwise(cuts)]
    readings = concatenate(runs).between(span.start, span.stop)
    return readings.take(readings.versions != _TRIMMED_VERSION)


def _after_trimmed_amounts(connection: Connection, readings: Columns, span: Span, zone: str) -> Iterator[int]:
    """The positions of counts that follow trimmed ones, whose rise is in an hour or a day already."""
    for counter, amount in COUNTERS.items():
        if (column := readings.get(counter)) is None:
            continue
        positions = np.flatnonzero(~np.isnan(column))
        times = readings.times[positions]
        steps = np.flatnonzero((np.diff(times) > HOUR) & (times[1:] >= span.start) & (times[1:] < span.stop))
        gaps = [span._replace(start=int(times[step]) + 1, stop=int(times[step + 1])) for step in steps]
        dates = [
            gap._replace(start=_ordinal(gap.start - 1, zone) + 1, stop=_ordinal(gap.stop, zone))
            for gap in gaps
        ]
        hours = summaries.hours_within(connection, gaps, names=(amount,))
        days = summaries.days_within(connection, dates, names=(amount,))
        for step, gap, own_hours, own_days in zip(steps, gaps, hours, days, strict=True):
            periods: list[summaries.Hour | summaries.Day] = [*own_hours, *own_days]
            if any(one.trimmed and one.summary.stats and one.end <= gap.stop for one in periods):
                yield int(positions[step + 1])


def _ordinal(time: Millis, zone: str) -> int:
    return local_day(time, zone).date.toordinal()
