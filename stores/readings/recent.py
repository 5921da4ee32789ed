"""Stores readings that have been accepted but not yet moved into compressed chunks by the history worker.

Each row is one event, which is a single reading or a batch of readings. An origin is a location and a source
(a station or a weather provider). A version is a reading's sequence number within its origin. A batch is
stored under the version of its first reading. A span is a range of one origin's times or versions. `Columns`
holds readings as NumPy arrays.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Integer, LargeBinary, Table, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.batches import columns_of
from core.weather.columns import Columns, concatenate, row_of
from core.weather.events import Reading, ReadingBatch
from stores.history import spans
from stores.history.spans import Origin, Span
from stores.readings import retractions

table = Table(
    "recent_readings",
    metadata,
    Column("location", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("first_time", BigInteger, nullable=False),
    Column("last_time", BigInteger, nullable=False),
    Column("received_at", BigInteger, nullable=False),
    Column("readings", Integer, nullable=False),  # The number of readings in the event.
    Column("data", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

# Conditions for `spans.matching`, in which `t` is this table and `k` is the span.
_OVERLAPS = "t.last_time >= k.start AND t.first_time < k.stop"
_IN_VERSIONS = "t.version >= k.start AND t.version < k.stop"
_CONTENT_COLUMNS = ("version", "first_time", "received_at", "data")
_encode = msgspec.msgpack.Encoder().encode
# `data` holds a tuple of values for a single reading, or a whole `ReadingBatch`.
_decode = msgspec.msgpack.Decoder(tuple[Any, ...] | ReadingBatch).decode


def add(connection: Connection, events: Iterable[Reading | ReadingBatch]) -> None:
    values = []
    for event in events:
        key = event.location, event.source, event.version
        if isinstance(event, Reading):
            values.append((*key, event.time, event.time, event.received_at, 1, _encode(row_of(event))))
        else:
            values.append((*key, event.time, event.last_time, event.received_at, event.count, _encode(event)))
    rows.put_new(connection, table, values)


def overlapping(connection: Connection, ranges: Sequence[Span]) -> list[Columns]:
    """Returns, for each span, all readings of the events that overlap it, unsorted."""
    return [
        _to_columns(span_rows)
        for span_rows in spans.matching(connection, table, ranges, _OVERLAPS, _CONTENT_COLUMNS)
    ]


def counts(connection: Connection, ranges: Sequence[Span]) -> list[int]:
    """Returns a lower bound on the number of readings in each span."""
    within = "t.first_time >= k.start AND t.last_time < k.stop"
    rows_by_span = spans.matching(connection, table, ranges, within, ["readings"])
    return [sum(count for (count,) in span_rows) for span_rows in rows_by_span]


def pop(connection: Connection, versions: Sequence[Span]) -> list[Columns]:
    """Deletes and returns the readings of the events whose versions are in each span."""
    rows_by_span = spans.matching(connection, table, versions, _IN_VERSIONS, _CONTENT_COLUMNS)
    # A row that is inserted concurrently has a higher version than any that was read, so it is not deleted.
    to_delete = [
        span._replace(stop=max(row[0] for row in span_rows) + 1)
        for span, span_rows in zip(versions, rows_by_span, strict=True)
        if span_rows
    ]
    spans.remove(connection, table, to_delete)
    return [_to_columns(span_rows) for span_rows in rows_by_span]


def newest(connection: Connection, origin: Origin, limit: int) -> Columns:
    """Returns the readings of the origin's newest `limit` events, skipping those that are entirely retracted.

    A retraction is a request to delete the readings in a time range.
    """
    column = table.c
    query = select(*column[_CONTENT_COLUMNS]).where(
        column.location == origin.location, column.source == origin.source
    )
    query = query.where(
        retractions.not_fully_retracted(origin, column.first_time, column.last_time, column.received_at)
    )
    return _to_columns(connection.execute(query.order_by(column.last_time.desc()).limit(limit)).all())


def page_end(connection: Connection, span: Span, wanted: int) -> Millis | None:
    """Returns the time at which to cut the span so that it holds about `wanted` readings.

    Returns None if the span has no events beyond those.
    """
    begins_within = "t.first_time >= k.start AND t.first_time < k.stop"
    [event_rows] = spans.matching(connection, table, [span], begins_within, ["first_time", "readings"])
    for time, count in sorted(map(tuple, event_rows)):
        if wanted <= 0 and time > span.start:
            return int(time)
        wanted -= count
    return None


def versions_at(connection: Connection, location: str, limit: int) -> list[Span]:
    """Returns a span of one version for each of up to `limit` events stored for the location."""
    query = select(table.c.source, table.c.version).where(table.c.location == location).limit(limit)
    return [Span(location, source, version, version + 1) for source, version in connection.execute(query)]


def _to_columns(event_rows: Sequence[Sequence[Any]]) -> Columns:
    times_and_versions, single_readings, batches = [], [], []
    for version, time, received_at, data in event_rows:
        if isinstance(content := _decode(data), tuple):
            times_and_versions.append((time, received_at, version))
            single_readings.append(content)
        else:
            batches.append(columns_of(content))
    return concatenate(
        [Columns.from_rows(times_and_versions, single_readings), *batches] if single_readings else batches
    )
