"""The readings that have been accepted and are not yet in a chunk: a row for each event."""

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
from stores import retractions
from stores.history import spans
from stores.history.spans import Origin, Span

table = Table(
    "recent_readings",
    metadata,
    Column("location", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("first_time", BigInteger, nullable=False),
    Column("last_time", BigInteger, nullable=False),
    Column("received_at", BigInteger, nullable=False),
    Column("readings", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

_OVERLAPS = "t.last_time >= k.start AND t.first_time < k.stop"
_IN_VERSIONS = "t.version >= k.start AND t.version < k.stop"
_CONTENT = ("version", "first_time", "received_at", "data")
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[Any, ...] | ReadingBatch).decode


def add(connection: Connection, events: Iterable[Reading | ReadingBatch]) -> None:
    values = []
    for one in events:
        key = one.location, one.source, one.version
        if isinstance(one, Reading):
            values.append((*key, one.time, one.time, one.received_at, 1, _encode(row_of(one))))
        else:
            values.append((*key, one.time, one.last_time, one.received_at, one.count, _encode(one)))
    rows.put_new(connection, table, values)


def overlapping(connection: Connection, wanted: Sequence[Span]) -> list[Columns]:
    """For each span, all readings of the events that reach into it, in no order."""
    return [_columns(own) for own in spans.matching(connection, table, wanted, _OVERLAPS, _CONTENT)]


def counts(connection: Connection, wanted: Sequence[Span]) -> list[int]:
    """How many readings lie in each span, at least."""
    within = "t.first_time >= k.start AND t.last_time < k.stop"
    found = spans.matching(connection, table, wanted, within, ["readings"])
    return [sum(count for (count,) in own) for own in found]


def take(connection: Connection, versions: Sequence[Span]) -> list[Columns]:
    """Removes and returns the readings of the events whose versions lie in each span."""
    found = spans.matching(connection, table, versions, _IN_VERSIONS, _CONTENT)
    # A row that is added meanwhile has a higher version than any that was found.
    taken = [
        span._replace(stop=max(row[0] for row in own) + 1)
        for span, own in zip(versions, found, strict=True)
        if own
    ]
    spans.remove(connection, table, taken)
    return [_columns(own) for own in found]


def newest(connection: Connection, origin: Origin, events: int) -> Columns:
    """Those of the newest events that have not been retracted whole."""
    column = table.c
    query = select(*column[_CONTENT]).where(
        column.location == origin.location, column.source == origin.source
    )
    query = query.where(retractions.spares(origin, column.first_time, column.last_time, column.received_at))
    return _columns(connection.execute(query.order_by(column.last_time.desc()).limit(events)).all())


def time_reached(connection: Connection, span: Span, readings: int) -> Millis | None:
    """Where the span would have to stop to hold about that many readings. None if it holds no more."""
    begins_within = "t.first_time >= k.start AND t.first_time < k.stop"
    [found] = spans.matching(connection, table, [span], begins_within, ["first_time", "readings"])
    for time, count in sorted(map(tuple, found)):
        if readings <= 0 and time > span.start:
            return int(time)
        readings -= count
    return None


def versions_at(connection: Connection, location: str, limit: int) -> list[Span]:
    """A span of versions for each of some events that wait there."""
    query = select(table.c.source, table.c.version).where(table.c.location == location).limit(limit)
    return [Span(location, source, version, version + 1) for source, version in connection.execute(query)]


def _columns(found: Sequence[Sequence[Any]]) -> Columns:
    stamps, single, batches = [], [], []
    for version, time, received_at, data in found:
        if isinstance(content := _decode(data), tuple):
            stamps.append((time, received_at, version))
            single.append(content)
        else:
            batches.append(columns_of(content))
    return concatenate([Columns.of_rows(stamps, single), *batches] if single else batches)
