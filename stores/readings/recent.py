"""The readings that have been accepted and are not yet in a chunk: a row for each event."""

from collections.abc import Iterable, Sequence

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Integer, LargeBinary, Table, select

from core.database import rows
from core.database.base import Key, metadata
from core.weather.batches import all_columns
from core.weather.columns import Columns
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
    Column("event", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

_OVERLAPS = "t.last_time >= k.start AND t.first_time < k.stop"
_IN_VERSIONS = "t.version >= k.start AND t.version < k.stop"
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Reading | ReadingBatch).decode


def add(connection: Connection, events: Iterable[Reading | ReadingBatch]) -> None:
    values = [
        (one.location, one.source, one.version, one.time, one.time, one.received_at, 1, _encode(one))
        if isinstance(one, Reading)
        else (
            one.location,
            one.source,
            one.version,
            one.time,
            one.last_time,
            one.received_at,
            one.count,
            _encode(one),
        )
        for one in events
    ]
    rows.put_new(connection, table, values)


def overlapping(connection: Connection, wanted: Sequence[Span]) -> list[Columns]:
    """For each span, all readings of the events that reach into it, in no order."""
    return [_columns(own) for own in spans.matching(connection, table, wanted, _OVERLAPS, ["event"])]


def counts(connection: Connection, wanted: Sequence[Span]) -> list[int]:
    """How many readings lie in each span, at least."""
    within = "t.first_time >= k.start AND t.last_time < k.stop"
    found = spans.matching(connection, table, wanted, within, ["readings"])
    return [sum(count for (count,) in own) for own in found]


def take(connection: Connection, versions: Sequence[Span]) -> list[Columns]:
    """Removes and returns the readings of the events whose versions lie in each span."""
    found = spans.matching(connection, table, versions, _IN_VERSIONS, ["version", "event"])
    keys = [(*span[:2], row[0]) for span, own in zip(versions, found, strict=True) for row in own]
    rows.remove(connection, table, keys)
    return [_columns(own) for own in found]


def newest(connection: Connection, origin: Origin, events: int) -> Columns:
    """Those of the newest events that have not been retracted whole."""
    column = table.c
    query = select(column.event).where(column.location == origin.location, column.source == origin.source)
    query = query.where(retractions.spares(origin, column.first_time, column.last_time, column.received_at))
    return _columns(connection.execute(query.order_by(column.last_time.desc()).limit(events)).all())


def versions_at(connection: Connection, location: str, limit: int) -> list[Span]:
    """A span of versions for each of some events that wait there."""
    query = select(table.c.source, table.c.version).where(table.c.location == location).limit(limit)
    return [Span(location, source, version, version + 1) for source, version in connection.execute(query)]


def _columns(found: Iterable[Sequence[bytes]]) -> Columns:
    return all_columns([_decode(row[-1]) for row in found])
