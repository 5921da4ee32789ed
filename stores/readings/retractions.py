"""Stores retractions, each of which deletes one origin's readings in a time range.

An origin is a location and a source (a station or a weather provider). A retraction covers only the readings
that were received no later than it was. Retractions are retained forever, because such a reading may still
arrive from the event log at any time.
"""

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


def add(connection: Connection, retractions: Iterable[Retraction]) -> None:
    rows.put_new(
        connection,
        table,
        {
            (
                retraction.location,
                retraction.id,
                retraction.source,
                retraction.start,
                retraction.end,
                retraction.received_at,
            )
            for retraction in retractions
        },
    )


def by_origin(connection: Connection, locations: Collection[str]) -> defaultdict[Origin, list[Retraction]]:
    grouped: defaultdict[Origin, list[Retraction]] = defaultdict(list)
    keys = {(id,) for id in locations}
    for location, id, source, *times in rows.get(connection, table, keys, ("location",)):
        grouped[Origin(location, source)].append(Retraction(id, source, location, *times))
    return grouped


def received_since(connection: Connection, since: Millis) -> list[Retraction]:
    result = connection.execute(select(table).where(table.c.received_at >= since))
    return [Retraction(id, source, location, *times) for location, id, source, *times in result]


def without_retracted(
    events: list[WeatherEvent], retracted: defaultdict[Origin, list[Retraction]]
) -> list[WeatherEvent]:
    """Removes the single `Reading` events that have been retracted.

    All other events are kept. That includes a `ReadingBatch` (many readings packed into one event), which the
    caller filters after unpacking it.
    """
    if not retracted:
        return events
    return [
        event
        for event in events
        if not isinstance(event, Reading)
        or not any(retraction.covers(event) for retraction in retracted[Origin(event.location, event.source)])
    ]


def not_fully_retracted(
    origin: Origin, first: ColumnElement[int], last: ColumnElement[int], received_at: ColumnElement[int]
) -> ColumnElement[bool]:
    """Returns the SQL condition that no single retraction covers all the readings in a table row.

    `first` and `last` are the times of the row's first and last readings, and `received_at` is the latest
    time that one of them was received.
    """
    column = table.c
    same_origin = column.location == origin.location, column.source == origin.source
    return ~exists().where(
        *same_origin, column.starts_at <= first, column.ends_at > last, column.received_at >= received_at
    )
