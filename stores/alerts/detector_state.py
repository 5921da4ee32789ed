"""Stores the storm detector's state for each source (a station or provider), so it survives a restart."""

from collections.abc import Collection

import msgspec
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.storms import DetectorState

states = Table(
    # The table's name uses "watch" for the state of one detector.
    "alert_watches",
    metadata,
    Column("location", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("state", LargeBinary, nullable=False),
    # When the source will count as silent if it sends nothing more. Every reading updates this, so an index
    # would cost more than the table scans that it saves.
    Column("silent_at", BigInteger),
)

_decode = msgspec.msgpack.Decoder(DetectorState).decode


def get(connection: Connection, keys: Collection[tuple[str, str]]) -> dict[tuple[str, str], DetectorState]:
    """Returns the state for each (location, source). A source that has never reported gets an empty state."""
    encoded = get_encoded(connection, keys)
    return {key: decode(encoded.get(key)) for key in keys}


def get_encoded(connection: Connection, keys: Collection[tuple[str, str]]) -> dict[tuple[str, str], bytes]:
    return {(location, source): state for location, source, state, _ in rows.get(connection, states, keys)}


def decode(state: bytes | None) -> DetectorState:
    return _decode(state) if state else DetectorState()


def put(connection: Connection, by_key: dict[tuple[str, str], DetectorState]) -> None:
    encode = msgspec.msgpack.encode
    rows.put(
        connection,
        states,
        [(*key, encode(state), state.arrivals.silent_at) for key, state in by_key.items()],
    )


def overdue(connection: Connection, now: Millis) -> list[tuple[str, str]]:
    """Returns each (location, source) whose silence timeout has passed."""
    query = select(states.c.location, states.c.source).where(states.c.silent_at <= now)
    return sorted((location, source) for location, source in connection.execute(query))
