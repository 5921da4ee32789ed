"""The journal: a copy in SQL of the weather events that the pipeline worker recently published to Kafka.

If Kafka loses a topic, its events are replayed from here. An entry is retained until all of the topic's
consumers have processed it. An installation that keeps its topics in SQL instead of Kafka needs no journal.
"""

from collections.abc import Sequence

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Integer, LargeBinary, Table, Text, func, select

from core.clock import MINUTE, Millis
from core.database import rows
from core.database.base import metadata
from core.log.base import Topic, id_at_size_limit
from core.weather.topics import WeatherEvent

# The safety margin for comparing an entry's timestamp with Kafka's timestamps. An entry is timestamped
# shortly before its events reach Kafka, and by another machine's clock.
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
    """Adds one entry for all the events.

    The caller must hold the locks on the events' locations, so that each location's entries get ids in order.
    """
    if events:
        rows.append(connection, table, [(now, topic.name, msgspec.json.encode(events))])


def page_after(
    connection: Connection, topic: Topic[WeatherEvent], since: Millis, after: int
) -> tuple[int, list[WeatherEvent]] | None:
    """Returns (last id, events) for the next page of entries, or None at the end.

    The page has entries with an id above `after` that were stored at or after `since`. It ends with the entry
    that brings it to `PAGE_BYTES`.
    """
    column = table.c
    conditions = column.topic == topic.name, column.stored_at >= since, column.id > after
    sizes = (
        select(column.id, func.length(column.events))
        .where(*conditions)
        .order_by(column.id)
        .limit(PAGE_ENTRIES)
    )
    if (last_id := id_at_size_limit(connection.execute(sizes).all(), PAGE_BYTES)) is None:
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
