"""The events, and each location's last version."""

from enum import IntEnum

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Table, func

from core.database.base import Key, metadata
from core.weather.events import Reading, Retraction
from core.weather.topics import WeatherEvent

events = Table(
    "events",
    metadata,
    Column("location", Key, primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("id", Key, nullable=False, index=True, unique=True),
    Column("kind", Integer, nullable=False),
    Column("source", Key, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("received_at", BigInteger, nullable=False),
    Column("event", LargeBinary, nullable=False),
    # Both are null in the rows that release 1 wrote.
    Column("stored_at", BigInteger),
    Column("backfill", Boolean),
    Index(None, "location", "kind", "source", "time"),
)
# An import or a replayed dead letter is stored long after it was received.
STORED_AT = func.coalesce(events.c.stored_at, events.c.received_at)
Index("events_stored_at", STORED_AT)
# Kept apart from the events, so that versions go on rising after those are trimmed.
streams = Table(
    "streams",
    metadata,
    Column("location", Key, primary_key=True),
    Column("version", BigInteger, nullable=False),
)

decode = msgspec.json.Decoder(WeatherEvent).decode


class Kind(IntEnum):
    READING = 0
    COUNT = 1
    """A reading with a rain counter. They are apart so that the last few are found without a scan."""
    FORECAST = 2
    RETRACTION = 3


def kind_of(event: WeatherEvent) -> Kind:
    if isinstance(event, Reading):
        return Kind.READING if event.values.precipitation_total is None else Kind.COUNT
    return Kind.RETRACTION if isinstance(event, Retraction) else Kind.FORECAST
