"""The journal: a copy in SQL of the weather events that the pipeline worker recently published to Kafka.

If Kafka loses a topic, its events are replayed from here. An entry is retained until the topic's watermark
has passed it, which means that all of the topic's consumers have processed it. When the event log is itself
in SQL, no journal is needed.
"""

from collections.abc import Sequence

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Integer, LargeBinary, Table, Text, func, select

from core.clock import MINUTE, Millis
from core.database import rows
from core.database.base import metadata
from core.log.base import Topic, last_that_fits
from core.weather.topics import WeatherEvent

# The safety margin for comparing an entry's timestamp with the log's times. An entry is timestamped shortly
# before its events reach the log, and by another machine's clock.
CLOCK_MARGIN = MINUTE
# Entries are replayed in pages. On a quiet server each entry is one reading, and a transaction for each would
# be slow.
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
    """Adds one entry. The caller must hold the locations' locks, so that their entries get ids in order."""
    if events:
        rows.append(connection, table, [(now, topic.name, msgspec.json.encode(events))])


def page_after(
    connection: Connection, topic: Topic[WeatherEvent], since: Millis, after: int
) -> tuple[int, list[WeatherEvent]] | None:
    """Returns (last id, events) for the next page of entries stored since `since`, or None at the end."""
    column = table.c
    conditions = column.topic == topic.name, column.stored_at >= since, column.id > after
    sizes = (
        select(column.id, func.length(column.events))
        .where(*conditions)
        .order_by(column.id)
        .limit(PAGE_ENTRIES)
    )
    if (last_id := last_that_fits(connection.execute(sizes).all(), PAGE_BYTES)) is None:
        return None
    entries = connection.scalars(
        select(column.events).where(*conditions, column.id <= last_id).order_by(column.id)
    )
    return last_id, [event for entry in entries for event in topic.decoder.decode(entry)]


def trim(connection: Connection, topic: str, before: Millis, limit: int) -> bool:
    """Deletes up to `limit` entries stored before that time. Returns whether there may be more."""
    old = select(table.c.id).where(table.c.topic == topic, table.c.stored_at < before).order_by(table.c.id)
    keys = [tuple(row) for row in connection.execute(old.limit(limit))]
    rows.remove(connection, table, keys)
    return len(keys) == limit
