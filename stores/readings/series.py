"""Reads a source's readings from both tables in which they can be stored.

New readings are in `recent`, until the history worker seals them (moves them) into compressed `chunks`.
`recent` is always read first, so a reading that is sealed between the two queries is found twice, which is
harmless, and is never missed.

A source is a station or a weather provider, an origin is a location and a source, and a span is a time range
of one origin. `Columns` holds readings as one array for each measurement. A correction is a later reading
with the same timestamp, and a retraction deletes a time range of readings. Amounts are the rain and lightning
that are derived from cumulative counters. A source's snapshot holds the few readings deleted by retention
that its amounts and current conditions still need.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from sqlalchemy import Connection

from core.clock import HOUR, Millis
from core.weather import rain
from core.weather.batches import unretracted
from core.weather.columns import NO_READINGS, Columns, concatenate
from core.weather.current import relevant_readings
from core.weather.derived import (
    COUNTER_LOOK_BACK,
    COUNTERS,
    DERIVATION_INPUTS,
    counters_lacking_history,
    has_amounts,
    with_amounts,
)
from core.weather.local_time import local_day
from stores.history import summaries
from stores.history.spans import UNBOUNDED, Origin, RowLimits, Span
from stores.readings import chunks, recent, retractions, snapshots

# The number of rows of `recent` that `newest` reads. Each is an event with one or many readings.
NEWEST_EVENTS = 500
# Readings from a snapshot get this in place of their version (sequence number). Retention has deleted
# (trimmed) those readings, so they are used only to derive amounts and are not returned.
_TRIMMED_VERSION = -1


def read_unmerged(connection: Connection, spans: Sequence[Span]) -> list[Columns]:
    """Returns each span's readings in time order. A correction stays separate from the reading
    it corrects.
    """
    unsealed, sealed = recent.overlapping(connection, spans), chunks.within(connection, spans)
    return [
        concatenate(
            [
                chunks.readings_of([chunk for chunk in span_chunks if chunk.last_time >= span.start]),
                recent_readings,
            ]
        )
        .in_order()
        .between(span.start, span.stop)
        for span, span_chunks, recent_readings in zip(spans, sealed, unsealed, strict=True)
    ]


def page(connection: Connection, span: Span, page_size: int) -> tuple[Columns, Millis | None]:
    """Returns about `page_size` readings from the start of the span, and the start time of the next page.

    Corrections are applied to the readings. The time is None on the last page.
    """
    unsealed_stop = recent.page_end(connection, span, page_size)
    sealed_stop = chunks.start_of_nth(connection, span, max(1, page_size // chunks.READINGS_PER_CHUNK))
    stop = min((time for time in (unsealed_stop, sealed_stop) if time is not None), default=None)
    [page_readings] = read_unmerged(connection, [span if stop is None else span._replace(stop=stop)])
    return page_readings.merged(), stop


def counts(connection: Connection, spans: Sequence[Span], limits: RowLimits) -> list[int]:
    """Returns a lower bound on the number of readings in each span, without loading the readings.

    `limits` bounds how many chunks are counted.
    """
    unsealed, sealed = recent.counts(connection, spans), chunks.counts(connection, spans, limits)
    return [max(pair) for pair in zip(unsealed, sealed, strict=True)]


def read(
    connection: Connection,
    spans: Sequence[Span],
    zones: Mapping[str, str],
    names: Collection[str] | None = None,
    *,
    only_sealed: bool = False,
) -> list[Columns]:
    """Returns each span's readings, one per timestamp, with the derived rain and lightning amounts.

    `zones` maps each location to its time zone. With `names`, other columns may be omitted.
    """
    names = None if names is None else {*names, *DERIVATION_INPUTS}
    # A rain rate depends on the readings just before the span.
    widened = [span._replace(start=span.start - rain.RATE_WINDOW) for span in spans]
    unsealed = [NO_READINGS] * len(spans)
    if not only_sealed:
        # Earlier values show whether a drop of the rain counter is a brief glitch or a real reset.
        earlier = [span._replace(start=span.start - rain.LONGEST_GLITCH) for span in spans]
        unsealed = recent.overlapping(connection, earlier)
    sealed = chunks.within(connection, widened)
    readings_by_span = [
        concatenate([chunks.readings_of(span_chunks, names), recent_readings])
        for span_chunks, recent_readings in zip(sealed, unsealed, strict=True)
    ]

    _prepend_earlier_chunks(connection, widened, sealed, readings_by_span, names)
    origins = [Origin(span.location, span.source) for span in spans]
    snapshot_by_origin = snapshots.get(connection, origins)
    return [
        _with_derived_amounts(
            connection, readings, snapshot_by_origin.get(origin), span, zones[span.location]
        )
        for span, origin, readings in zip(spans, origins, readings_by_span, strict=True)
    ]


def newest(connection: Connection, origin: Origin) -> Columns:
    """Returns the readings that determine the source's current conditions and latest values."""
    retracted = retractions.by_origin(connection, [origin.location])[origin]
    parts = [
        recent.newest(connection, origin, NEWEST_EVENTS),
        chunks.readings_of(chunks.newest(connection, origin)),
    ]
    readings = unretracted(
        concatenate([*parts, *snapshots.get(connection, [origin]).values()]), retracted
    ).in_order()
    readings = relevant_readings(readings)

    # A sensor may not have reported for a long time. The daily summaries show the last day on which it did.
    present = readings.measured_names()
    last_days = {
        name: Span(*origin, day.start, day.end)
        for day in summaries.days_within(connection, [Span(*origin, 0, UNBOUNDED)])[0]
        if not any(retraction.start <= day.start and day.end <= retraction.end for retraction in retracted)
        for name in day.summary.stats.keys() - present
    }
    older = (
        unretracted(day_readings, retracted)
        for day_readings in read_unmerged(connection, sorted(set(last_days.values())))
    )
    return relevant_readings(concatenate([readings, *older]).in_order())


def _prepend_earlier_chunks(
    connection: Connection,
    spans: Sequence[Span],
    sealed: Sequence[Sequence[chunks.Chunk]],
    readings_by_span: list[Columns],
    names: Collection[str] | None,
) -> None:
    """Prepends to `readings_by_span` the earlier chunks that each span's first amounts depend on."""
    # Keyed by what a span lacks before its start, and then by the span's index. The key is a counter's name
    # if the span lacks values of that counter. The key is None if it lacks an earlier reading with any
    # standard measurement (such as temperature): rain that a source sends as an amount, instead of as a
    # counter, covers the time since that reading.
    lacking: defaultdict[str | None, dict[int, Span]] = defaultdict(dict)
    for span_index, (span, span_chunks, readings) in enumerate(
        zip(spans, sealed, readings_by_span, strict=True)
    ):
        if span_chunks and has_amounts(readings):
            earlier = readings.take(readings.times < span.start)
            # An empty span at the first loaded chunk. Reading it returns the chunks before that one.
            edge = span._replace(start=span_chunks[0].first_time, stop=span_chunks[0].first_time)
            for name in counters_lacking_history(earlier):
                lacking[name][span_index] = edge
            if len(earlier) and not earlier.has_standard_fields().any():
                lacking[None][span_index] = edge
    for counter, edges in lacking.items():
        if counter is None:
            before = chunks.within(connection, list(edges.values()))
        else:
            before = chunks.with_counter_values(
                connection, counter, list(edges.values()), before=COUNTER_LOOK_BACK[counter]
            )
        for span_index, span_chunks in zip(edges, before, strict=True):
            readings_by_span[span_index] = concatenate(
                [chunks.readings_of(span_chunks, names), readings_by_span[span_index]]
            )


def _with_derived_amounts(
    connection: Connection, readings: Columns, snapshot: Columns | None, span: Span, zone: str
) -> Columns:
    """Merges corrections, derives the amounts and returns the readings in the span."""
    if snapshot is not None:
        snapshot = snapshot.take(~np.isin(snapshot.times, readings.times))
        snapshot.versions[:] = _TRIMMED_VERSION
        readings = concatenate([snapshot, readings])
    if not len(readings):
        return readings
    readings = readings.in_order().merged()
    if snapshot is None:
        return with_amounts(readings, zone).between(span.start, span.stop)
    cuts = sorted({0, len(readings), *_positions_after_trimmed_gaps(connection, readings, span, zone)})
    runs = [with_amounts(readings.take(slice(*run)), zone) for run in pairwise(cuts)]
    readings = concatenate(runs).between(span.start, span.stop)
    return readings.take(readings.versions != _TRIMMED_VERSION)


def _positions_after_trimmed_gaps(
    connection: Connection, readings: Columns, span: Span, zone: str
) -> Iterator[int]:
    """Yields the positions of counter values that follow a gap left by retention.

    The counter's increase over such a gap is already in an hourly or daily summary, and must not be counted
    again.
    """
    for counter, amount in COUNTERS.items():
        if (column := readings.get(counter)) is None:
            continue
        positions = np.flatnonzero(~np.isnan(column))
        times = readings.times[positions]
        gap_indexes = np.flatnonzero(
            (np.diff(times) > HOUR) & (times[1:] >= span.start) & (times[1:] < span.stop)
        )
        gaps = [
            span._replace(start=int(times[gap_index]) + 1, stop=int(times[gap_index + 1]))
            for gap_index in gap_indexes
        ]
        # The whole days within each gap, as date ordinals, by which the daily summaries are keyed.
        dates = [
            gap._replace(start=_date_ordinal(gap.start - 1, zone) + 1, stop=_date_ordinal(gap.stop, zone))
            for gap in gaps
        ]
        hours = summaries.hours_within(connection, gaps, names=(amount,))
        days = summaries.days_within(connection, dates, names=(amount,))
        for gap_index, gap, gap_hours, gap_days in zip(gap_indexes, gaps, hours, days, strict=True):
            periods: list[summaries.Hour | summaries.Day] = [*gap_hours, *gap_days]
            # A summary is `trimmed` if retention deleted some of the data behind it. It has `stats` only if
            # it holds this amount.
            if any(period.trimmed and period.summary.stats and period.end <= gap.stop for period in periods):
                yield int(positions[gap_index + 1])


def _date_ordinal(time: Millis, zone: str) -> int:
    return local_day(time, zone).date.toordinal()
