"""Readings for good, by column and compressed. A chunk holds consecutive readings of one source.

One source's chunks never overlap in time. Readings of one time, such as a reading and its correction, stay
apart for as long as each has a value that survives. Only the history worker writes chunks.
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
from stores import fingerprints, retractions
from stores.history import spans
from stores.history.spans import Limits, Origin, Span

# Seven fields then take under 1 kB, so that a 4 kB page wastes little and a late reading rewrites little.
READINGS = 128
# New readings that lie further apart are placed one by one, so that the chunks between them stay unread.
GAP = 3 * HOUR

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
_COUNTS = {RAIN_COUNTER: "rain_counts", LIGHTNING_COUNTER: "lightning_counts"}


class Chunk(NamedTuple):
    first_time: Millis
    last_time: Millis
    first_received: Millis
    last_received: Millis
    readings: int
    rain_counts: int
    lightning_counts: int
    data: bytes

    def counts_of(self, counter: str) -> int:
        """How many of its readings have a value of that counter."""
        return self.rain_counts if counter == RAIN_COUNTER else self.lightning_counts


class Added(NamedTuple):
    span: Span
    tail: Columns | None
    """If no chunk had a reading from the span's start on: the new ones, after any that share their chunk."""


def within(connection: Connection, wanted: Sequence[Span], after: int = 0) -> list[list[Chunk]]:
    """Those that begin in each span, and the one before, which may reach into it."""
    return [[Chunk(*row) for row in own] for own in spans.read(connection, table, wanted, 1, after)]


def with_counts(
    connection: Connection, counter: str, wanted: Sequence[Span], before: int = 0, after: int = 0
) -> list[list[Chunk]]:
    found = spans.read(connection, table, wanted, before, after, where=f"t.{_COUNTS[counter]} > 0")
    return [[Chunk(*row) for row in own] for own in found]


def counts(connection: Connection, wanted: Sequence[Span], limits: Limits) -> list[int]:
    """How many readings lie in each span, at least. The limits are on chunks."""
    found = spans.read(connection, table, wanted, limits=limits, columns=("last_time", "readings"))
    return [
        sum(count if last < span.stop else 1 for _, last, count in own)
        for span, own in zip(wanted, found, strict=True)
    ]


def start_of_nth(connection: Connection, span: Span, number: int) -> Millis | None:
    """Counted from 0, among those that begin in the span."""
    time = table.c.first_time
    query = select(time).where(*_of(span), time >= span.start, time < span.stop).order_by(time)
    found: Millis | None = connection.scalar(query.offset(number).limit(1))
    return found


def newest(connection: Connection, origin: Origin) -> list[Chunk]:
    """The last few that have not been retracted whole, and the last few such with a rain counter."""
    column = table.c
    spared = retractions.spares(origin, column.first_time, column.last_time, column.last_received)
    query = select(*list(column)[2:]).where(*_of(origin), spared)
    query = query.order_by(column.first_time.desc()).limit(LOOK_BACK + 1)
    found = [*connection.execute(query), *connection.execute(query.where(column.rain_counts > 0))]
    return sorted({Chunk(*row) for row in found})


def received_before(
    connection: Connection, location: str, before: Millis, limit: int
) -> dict[Origin, list[Chunk]]:
    """Some of the chunks that hold a reading which arrived earlier."""
    found = defaultdict(list)
    query = select(table).where(table.c.location == location, table.c.first_received < before)
    for _, source, *chunk in connection.execute(query.limit(limit)):
        found[Origin(location, source)].append(Chunk(*chunk))
    return found


def readings_of(chunks: Sequence[Chunk], names: Collection[str] | None = None) -> Columns:
    unpacked = (unpack(chunk.data) for chunk in chunks)
    return concatenate([own if names is None else own.only(names) for own in unpacked])


def add(connection: Connection, new: Mapping[Origin, Columns]) -> list[Added]:
    """Takes readings in order, at least one of each source. Returns the spans in which they lie."""
    whole = [Span(*origin, int(own.times[0]), int(own.times[0])) for origin, own in new.items()]
    near = dict(zip(new, within(connection, whole, after=1), strict=True))
    appended, late = set(), []
    for origin, own in new.items():
        if not near[origin] or near[origin][-1].last_time < own.times[0]:
            appended.add(origin)
        else:
            late += _clusters(origin, own)
    for span, found in zip(late, within(connection, late), strict=True):
        near[Origin(*span[:2])] += found
    added = [Added(span, None) for span in late]

    replaced, written, superseded = [], [], {}
    for origin, own in new.items():
        lost = []
        for chunk, arrivals in _by_chunk(sorted(set(near[origin])), own):
            is_after = chunk is None or chunk.last_time < arrivals.times[0]
            if chunk and not (is_after and chunk.readings >= READINGS):
                replaced.append((*origin, chunk.first_time))
                arrivals = concatenate([unpack(chunk.data), arrivals]).in_order()
            if not arrivals.has_rising_times():
                is_superseded = arrivals.superseded()
                lost.append(arrivals.take(is_superseded))
                arrivals = arrivals.take(~is_superseded)
            if origin in appended:
                added.append(Added(Span(*origin, int(own.times[0]), int(own.times[-1]) + 1), arrivals))
            written += [_row(origin, piece) for piece in _pieces(arrivals, evenly=not is_after)]
        if lost:
            superseded[origin] = concatenate(lost)
    _replace(connection, replaced, written)
    fingerprints.add_readings(connection, superseded)
    return added


def keep_only(connection: Connection, origin: Origin, kept: Mapping[Chunk, Columns]) -> None:
    """Replaces each chunk by some of its readings, or by nothing."""
    replaced = [(*origin, chunk.first_time) for chunk in kept]
    _replace(connection, replaced, [_row(origin, own) for own in kept.values() if len(own)])


def _replace(connection: Connection, old_keys: Collection[rows.Values], new: Collection[rows.Values]) -> None:
    rows.remove(connection, table, set(old_keys) - {row[:3] for row in new})
    rows.put(connection, table, new)


def _of(origin: Origin | Span) -> tuple[ColumnElement[bool], ...]:
    return table.c.location == origin.location, table.c.source == origin.source


def _clusters(origin: Origin, readings: Columns) -> list[Span]:
    parts = np.split(readings.times, np.flatnonzero(np.diff(readings.times) > GAP) + 1)
    return [Span(*origin, int(times[0]), int(times[-1]) + 1) for times in parts]


def _by_chunk(chunks: Sequence[Chunk], readings: Columns) -> Iterator[tuple[Chunk | None, Columns]]:
    """A reading goes to the last chunk that begins by its time, or else to the first."""
    if len(chunks) <= 1:
        yield next(iter(chunks), None), readings
        return
    cuts = readings.times.searchsorted([chunk.first_time for chunk in chunks])[1:].tolist()
    for chunk, (start, stop) in zip(chunks, pairwise([0, *cuts, len(readings)]), strict=True):
        if start < stop:
            yield chunk, readings.take(slice(start, stop))


def _pieces(readings: Columns, evenly: bool) -> list[Columns]:
    """After a late reading the pieces are even, or a run of late ones would leave a chunk for each."""
    count = len(readings)
    if count <= READINGS:
        return [readings]
    size = ceil(count / ceil(count / READINGS)) if evenly else READINGS
    # Readings of one time stay together.
    starts = np.unique(readings.times.searchsorted(readings.times[::size])).tolist()
    return [readings.take(slice(start, stop)) for start, stop in pairwise([*starts, count])]


def _row(origin: Origin, readings: Columns) -> rows.Values:
    merged = readings.merged()
    counts = [0 if own is None else int(np.count_nonzero(own == own)) for own in map(merged.get, _COUNTS)]
    times, received = merged.times, merged.received_at
    bounds = int(times[0]), int(times[-1]), int(received.min()), int(received.max())
    return *origin, *bounds, len(merged), *counts, pack(readings)
