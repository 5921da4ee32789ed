"""Every retraction, for good: a reading that one covers may turn up at any time."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from sqlalchemy import BigInteger, Column, Connection, Table, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.events import Reading, Retraction

table = Table(
    "retractions",
    metadata,
    Column("location", Key, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("source", Key, nullable=False),
    Column("starts_at", BigInteger, nullable=False),
    Column("ends_at", BigInteger, nullable=False),
    Column("received_at", BigInteger, nullable=False),
)


def add(connection: Connection, new: Iterable[Retraction]) -> None:
    rows.put_new(
        connection, table, {(r.location, r.id, r.source, r.start, r.end, r.received_at) for r in new}
    )


def at(connection: Connection, locations: Collection[str]) -> defaultdict[str, list[Retraction]]:
    found: defaultdict[str, list[Retraction]] = defaultdict(list)
    for location, id, source, *times in rows.get(
        connection, table, {(id,) for id in locations}, ("location",)
    ):
        found[location].append(Retraction(id, source, location, *times))
    return found


def received_since(connection: Connection, since: Millis) -> list[Retraction]:
    found = connection.execute(select(table).where(table.c.received_at >= since))
    return [Retraction(id, source, location, *times) for location, id, source, *times in found]


def standing(connection: Connection, events: Iterable[object]) -> list[Reading]:
    """The readings among the events, less those that have been taken back."""
    readings = [event for event in events if isinstance(event, Reading)]
    known = at(connection, {reading.location for reading in readings})
    if not known:
        return readings
    return [one for one in readings if not any(each.covers(one) for each in known[one.location])]
