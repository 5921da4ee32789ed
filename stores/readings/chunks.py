"""Long-term storage of readings. A chunk is one row of consecutive readings, stored by column and compressed.

A chunk belongs to one origin: a location and a source (a station or a weather provider). A span is a time
range of one origin. An origin's chunks never overlap in time. Readings with the same timestamp, such as a
reading and its correction, are stored separately for as long as each has a value that is not superseded.
`Columns` holds readings as NumPy arrays.

The `history` worker writes chunks, as does the upgrade from older storage formats. The `trimming` worker
removes expired readings from them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Integer, LargeBinary, Table, select

from core.clock import HOUR, Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.columns import Columns, concatenate, pack, unpack
from core.weather.derived import LIGHTNING_COUNTER, RAIN_COUNTER
from core.weather.rain import LOOK_BACK
from stores.history import spans
from stores.history.spans import Origin, RowLimits, Span
from stores.readings import fingerprints, retractions

# The number of readings in a full chunk. With seven fields a chunk then takes under 1 kB, so little of a 4 kB
# database page is wasted and a late reading causes only a small rewrite.
READINGS_PER_CHUNK = 128
# Late readings that are further apart than this are looked up separately, to skip the chunks between them.
MAX_CLUSTER_GAP = 3 * HOUR

table = Table(
    "reading_chunks",
    metadata,
    Column("location", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("first_time", BigInteger, primary_key=True),
    Column("last_time", BigInteger, nullable=False),
    Column("first_received", BigInteger, nullable=False),
    Column("last_received", BigInteger, nullable=False),
    Column("readings", Integer, nullable=False),
    Column("rain_counts", Integer, nullable=False),
    Column("lightning_counts", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
)
# For each cumulative counter, the column that says how many of a chunk's readings have a value for it.
_COUNT_COLUMNS = {RAIN_COUNTER: "rain_counts", LIGHTNING_COUNTER: "lightning_counts"}


class Chunk(NamedTuple):
    """A row of `table` without its location and source. `readings` counts its distinct timestamps."""

    first_time: Millis
    last_time: Millis
    first_received: Millis
    last_received: Millis
    readings: int
    rain_counts: int
    lightning_counts: int
    data: bytes

    def counts_of(self, counter: str) -> int:
        """Returns how many of the chunk's readings have a value for that cumulative counter."""
        return self.rain_counts if counter == RAIN_COUNTER else self.lightning_counts


class AddedSpan(NamedTuple):
    """A time span in which readings were added."""

    span: Span
    tail: Columns | None
    """The new readings, preceded by the older readings of the chunk that they were appended to.

    It is None for late readings, which were not after the origin's last stored reading.
    """


def within(connection: Connection, ranges: Sequence[Span], after: int = 0) -> list[list[Chunk]]:
    """Returns the chunks that start in each span, plus the preceding chunk and `after` following ones.

    The preceding chunk is included because it may reach into the span.
    """
    return [
        [Chunk(*row) for row in span_rows]
        for span_rows in spans.read(connection, table, ranges, before=1, after=after)
    ]


def with_counter_values(
    connection: Connection, counter: str, ranges: Sequence[Span], before: int = 0, after: int = 0
) -> list[list[Chunk]]:
    """Returns each span's chunks that have values for `counter`, plus `before` earlier and `after` later."""
    rows_by_span = spans.read(
        connection, table, ranges, before, after, where=f"t.{_COUNT_COLUMNS[counter]} > 0"
    )
    return [[Chunk(*row) for row in span_rows] for span_rows in rows_by_span]


def counts(connection: Connection, ranges: Sequence[Span], limits: RowLimits) -> list[int]:
    """Returns a lower bound on the number of readings in each span.

    `limits` caps how many chunks are read, for each span and in total.
    """
    rows_by_span = spans.read(connection, table, ranges, limits=limits, columns=("last_time", "readings"))
    # Of a chunk that reaches beyond the span, only the first reading is known to be inside.
    return [
        sum(count if last < span.stop else 1 for _, last, count in span_rows)
        for span, span_rows in zip(ranges, rows_by_span, strict=True)
    ]


def start_of_nth(connection: Connection, span: Span, number: int) -> Millis | None:
    """Returns the start time of the nth chunk that starts in the span, counting from 0, if there is one."""
    time = table.c.first_time
    query = select(time).where(*_origin_filter(span), time >= span.start, time < span.stop).order_by(time)
    start: Millis | None = connection.scalar(query.offset(number).limit(1))
    return start


def newest(connection: Connection, origin: Origin) -> list[Chunk]:
    """Returns the last few chunks, and the last few with a rain counter value.

    It skips chunks whose readings have all been retracted (deleted).
    """
    column = table.c
    not_retracted = retractions.not_fully_retracted(
        origin, column.first_time, column.last_time, column.last_received
    )
    query = select(*column[Chunk._fields]).where(*_origin_filter(origin), not_retracted)
    # A rain amount is derived from its counter value and up to LOOK_BACK earlier ones.
    query = query.order_by(column.first_time.desc()).limit(LOOK_BACK + 1)
    chunk_rows = [*connection.execute(query), *connection.execute(query.where(column.rain_counts > 0))]
    return sorted({Chunk(*row) for row in chunk_rows})


def received_before(
    connection: Connection, location: str, before: Millis, limit: int
) -> dict[Origin, list[Chunk]]:
    """Returns up to `limit` chunks that hold a reading received before that time."""
    by_origin = defaultdict(list)
    query = select(table).where(table.c.location == location, table.c.first_received < before)
    for _, source, *chunk in connection.execute(query.limit(limit)):
        by_origin[Origin(location, source)].append(Chunk(*chunk))
    return by_origin


def readings_of(chunks: Sequence[Chunk], names: Collection[str] | None = None) -> Columns:
    """Unpacks the chunks' readings, with only the measurements in `names` if that is given."""
    unpacked = (unpack(chunk.data) for chunk in chunks)
    return concatenate([readings if names is None else readings.only(names) for readings in unpacked])


def add(connection: Connection, new: Mapping[Origin, Columns]) -> list[AddedSpan]:
    """Merges new readings into the chunks, and returns the time spans that they cover.

    Each origin must have at least one reading, and its readings must be in time order.
    """
    empty_spans_at_first_reading = [
        Span(*origin, int(readings.times[0]), int(readings.times[0])) for origin, readings in new.items()
    ]
    nearby_chunks = dict(zip(new, within(connection, empty_spans_at_first_reading, after=1), strict=True))
    appended, late = set(), []
    for origin, readings in new.items():
        if not nearby_chunks[origin] or nearby_chunks[origin][-1].last_time < readings.times[0]:
            appended.add(origin)
        else:
            late += _cluster_spans(origin, readings)
    for span, span_chunks in zip(late, within(connection, late), strict=True):
        nearby_chunks[Origin(span.location, span.source)] += span_chunks
    added = [AddedSpan(span, None) for span in late]

    replaced, written, superseded = [], [], {}
    for origin, readings in new.items():
        superseded_readings = []
        for chunk, arrivals in _assign_to_chunks(sorted(set(nearby_chunks[origin])), readings):
            is_after = chunk is None or chunk.last_time < arrivals.times[0]
            # The new readings are merged with the chunk, unless they all come after it and it is full.
            if chunk and not (is_after and chunk.readings >= READINGS_PER_CHUNK):
                replaced.append((*origin, chunk.first_time))
                arrivals = concatenate([unpack(chunk.data), arrivals]).in_order()
            # Only readings that share a timestamp can supersede each other.
            if not arrivals.has_rising_times():
                is_superseded = arrivals.superseded()
                superseded_readings.append(arrivals.take(is_superseded))
                arrivals = arrivals.take(~is_superseded)
            if origin in appended:
                added.append(
                    AddedSpan(Span(*origin, int(readings.times[0]), int(readings.times[-1]) + 1), arrivals)
                )
            written += [_to_row(origin, piece) for piece in _split_into_chunks(arrivals, evenly=not is_after)]
        if superseded_readings:
            superseded[origin] = concatenate(superseded_readings)
    _replace(connection, replaced, written)
    # A hash of each superseded reading is stored, so that it is still recognised as a duplicate if it is sent
    # again.
    fingerprints.add_readings(connection, superseded)
    return added


def keep_only(connection: Connection, origin: Origin, kept: Mapping[Chunk, Columns]) -> None:
    """Replaces each chunk with the given subset of its readings, or deletes it if the subset is empty."""
    replaced = [(*origin, chunk.first_time) for chunk in kept]
    _replace(connection, replaced, [_to_row(origin, readings) for readings in kept.values() if len(readings)])


def _replace(connection: Connection, old_keys: Collection[rows.Values], new: Collection[rows.Values]) -> None:
    new_keys = {row[:3] for row in new}
    rows.remove(connection, table, set(old_keys) - new_keys)
    rows.put(connection, table, new)


def _origin_filter(origin: Origin | Span) -> tuple[ColumnElement[bool], ...]:
    return table.c.location == origin.location, table.c.source == origin.source


def _cluster_spans(origin: Origin, readings: Columns) -> list[Span]:
    """Returns one span for each group of readings that are close together in time."""
    parts = np.split(readings.times, np.flatnonzero(np.diff(readings.times) > MAX_CLUSTER_GAP) + 1)
    return [Span(*origin, int(times[0]), int(times[-1]) + 1) for times in parts]


def _assign_to_chunks(chunks: Sequence[Chunk], readings: Columns) -> Iterator[tuple[Chunk | None, Columns]]:
    """Assigns each reading to the last chunk that starts at or before its time, or else to the first."""
    if len(chunks) <= 1:
        yield next(iter(chunks), None), readings
        return
    cuts = readings.times.searchsorted([chunk.first_time for chunk in chunks])[1:].tolist()
    for chunk, (start, stop) in zip(chunks, pairwise([0, *cuts, len(readings)]), strict=True):
        if start < stop:
            yield chunk, readings.take(slice(start, stop))


def _split_into_chunks(readings: Columns, evenly: bool) -> list[Columns]:
    """Splits readings into chunk-sized pieces.

    `evenly`, which is used after a late reading, makes the pieces of equal size. Otherwise each of a series
    of late readings would split off a tiny chunk.
    """
    count = len(readings)
    if count <= READINGS_PER_CHUNK:
        return [readings]
    size = ceil(count / ceil(count / READINGS_PER_CHUNK)) if evenly else READINGS_PER_CHUNK
    # Readings with the same timestamp must be in the same chunk.
    starts = np.unique(readings.times.searchsorted(readings.times[::size])).tolist()
    return [readings.take(slice(start, stop)) for start, stop in pairwise([*starts, count])]


def _to_row(origin: Origin, readings: Columns) -> rows.Values:
    # `merged` combines the readings that share a timestamp, so that each timestamp is counted once.
    merged = readings.merged()
    # A missing value is stored as NaN, which is not equal to itself.
    counts = [
        0 if column is None else int(np.count_nonzero(column == column))
        for column in map(merged.get, _COUNT_COLUMNS)
    ]
    times, received = merged.times, merged.received_at
    bounds = int(times[0]), int(times[-1]), int(received.min()), int(received.max())
    return *origin, *bounds, len(merged), *counts, pack(readings)
