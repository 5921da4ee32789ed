"""A copy of what the pipeline has lately passed on to Kafka, from which a lost topic is replayed.

It is kept until the topic's watermark has passed it. A log in SQL needs none.
"""

from collections.abc import Sequence

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Integer, LargeBinary, Table, Text, func, select

from core.clock import MINUTE, Millis
from core.database import rows
from core.database.base import metadata
from core.log.base import Topic, last_within
from core.weather.topics import WeatherEvent

# An entry is stamped a little before the log has its events, and by another machine's clock.
MARGIN = MINUTE
# On a quiet server each entry is one reading, and a write for each would make a replay slow.
PAGE_ENTRIES = 200
PAGE_BYTES = 50_000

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


def page_after(
    connection: Connection, topic: Topic[WeatherEvent], since: Millis, after: int
) -> tuple[int, list[WeatherEvent]] | None:
    """The events of the next few entries that were stored from then on, with the last one's number."""
    column = table.c
    wanted = column.topic == topic.name, column.stored_at >= since, column.id > after
    sizes = (
        select(column.id, func.length(column.events)).where(*wanted).order_by(column.id).limit(PAGE_ENTRIES)
    )
    if (last := last_within(connection.execute(sizes).all(), PAGE_BYTES)) is None:
        return None
    found = connection.scalars(select(column.events).where(*wanted, column.id <= last).order_by(column.id))
    return last, [event for entry in found for event in topic.decoder.decode(entry)]


def trim(connection: Connection, topic: str, before: Millis, limit: int) -> bool:
    """Drops some of the entries stored earlier. Returns whether there may be more."""
    old = select(table.c.id).where(table.c.topic == topic, table.c.stored_at < before).order_by(table.c.id)
    keys = [tuple(row) for row in connection.execute(old.limit(limit))]
    rows.remove(connection, table, keys)
    return len(keys) == limit
