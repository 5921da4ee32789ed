"""A copy of what the pipeline has lately passed on to Kafka, from which a lost topic is replayed.

It is kept until the topic's watermark has passed it. A log in SQL needs none.
"""

from collections.abc import Sequence

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Integer, LargeBinary, Table, Text, select

from core.clock import MINUTE, Millis
from core.database import rows
from core.database.base import metadata
from core.log.base import Topic
from core.weather.topics import WeatherEvent

# An entry is stamped a little before the log has its events, and by another machine's clock.
MARGIN = MINUTE

table = Table(
    "log_journal",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("stored_at", BigInteger, nullable=False),
    Column("topic", Text, nullable=False),
    Column("events", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)


def add(
    connection: Connection, topic: Topic[WeatherEvent], events: Sequence[WeatherEvent], now: Millis
) -> None:
    """The caller holds the locations' locks, so each location's entries are numbered in order."""
    if events:
        rows.append(connection, table, [(now, topic.name, msgspec.json.encode(events))])


def first_after(
    connection: Connection, topic: Topic[WeatherEvent], since: Millis, after: int
) -> tuple[int, list[WeatherEvent]] | None:
    """The next entry that was stored from then on, with its number."""
    column = table.c
    query = select(column.id, column.events).where(column.topic == topic.name, column.stored_at >= since)
    found = connection.execute(query.where(column.id > after).order_by(column.id).limit(1)).first()
    return (found[0], topic.decoder.decode(found[1])) if found else None


def trim(connection: Connection, topic: str, before: Millis, limit: int) -> bool:
    """Drops some of the entries stored earlier. Returns whether there may be more."""
    old = select(table.c.id).where(table.c.topic == topic, table.c.stored_at < before).order_by(table.c.id)
    keys = [tuple(row) for row in connection.execute(old.limit(limit))]
    rows.remove(connection, table, keys)
    return len(keys) == limit
