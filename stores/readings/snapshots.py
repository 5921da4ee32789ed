"""Stores snapshots: the few readings that are still needed after the retention policy has deleted them.

There is one snapshot for each `Origin`: a location paired with a source (a station or a weather service). Its
readings are needed to compute the source's current conditions. They are also needed to compute the rain of
later readings, because some stations report only a running total, which must be compared with earlier totals.

`Columns` holds readings column by column.
"""

from collections.abc import Collection

from sqlalchemy import Column, Connection, LargeBinary, Table

from core.database import rows
from core.database.base import Key, metadata
from core.weather.columns import NO_READINGS, Columns, concatenate, pack, unpack
from core.weather.current import relevant_readings
from stores.history.spans import Origin

table = Table(
    "reading_snapshots",
    metadata,
    Column("location", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)


def get(connection: Connection, origins: Collection[Origin]) -> dict[Origin, Columns]:
    return {Origin(*key): unpack(data) for *key, data in rows.get(connection, table, set(origins))}


def add(connection: Connection, origin: Origin, deleted: Columns) -> None:
    """Merges newly deleted readings into the snapshot, and keeps only those that are still needed."""
    stored = get(connection, [origin]).get(origin, NO_READINGS)
    replace(connection, origin, relevant_readings(concatenate([stored, deleted]).in_order()))


def replace(connection: Connection, origin: Origin, readings: Columns) -> None:
    if len(readings):
        rows.put(connection, table, [(*origin, pack(readings))])
    else:
        rows.remove(connection, table, [origin])
