"""Every retraction, for good: a reading that one covers may turn up at any time."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Table, exists, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.events import Reading, Retraction
from core.weather.topics import WeatherEvent
from stores.history.spans import Origin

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


def by_origin(connection: Connection, locations: Collection[str]) -> defaultdict[Origin, list[Retraction]]:
    found: defaultdict[Origin, list[Retraction]] = defaultdict(list)
    keys = {(id,) for id in locations}
    for location, id, source, *times in rows.get(connection, table, keys, ("location",)):
        found[Origin(location, source)].append(Retraction(id, source, location, *times))
    return found


def received_since(connection: Connection, since: Millis) -> list[Retraction]:
    found = connection.execute(select(table).where(table.c.received_at >= since))
    return [Retraction(id, source, location, *times) for location, id, source, *times in found]


def without_covered(
    events: list[WeatherEvent], known: defaultdict[Origin, list[Retraction]]
) -> list[WeatherEvent]:
    """Leaves out the single readings that have been taken back."""
    if not known:
        return events
    return [
        one
        for one in events
        if not isinstance(one, Reading)
        or not any(each.covers(one) for each in known[Origin(one.location, one.source)])
    ]


def spares(
    origin: Origin, first: ColumnElement[int], last: ColumnElement[int], received_at: ColumnElement[int]
) -> ColumnElement[bool]:
    """No one retraction covers all of the readings from the first time to the last."""
    column = table.c
    own = column.location == origin.location, column.source == origin.source
    return ~exists().where(
        *own, column.starts_at <= first, column.ends_at > last, column.received_at >= received_at
    )
