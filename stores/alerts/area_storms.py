"""Stores the storms that watched areas are matched against, and each area's active alert for a kind of storm.

A storm is the alert at the location of the station that measured it, and not one of its copies at nearby
locations. The storms follow the alert events up to a stored position. One that has changed is pending until
every area around it is up to date, and no further event is taken before that.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Integer,
    LargeBinary,
    Table,
    Text,
    bindparam,
    exists,
    select,
)

from core.database import rows
from core.database.base import Key, metadata
from core.weather.alerts import PRIVATE_ID_PREFIX, Alert, AlertEvent, Change
from core.weather.storms.detector import STORM_KINDS
from core.weather.warnings.shapes import Point
from stores.alerts import events, latest, warnings

# The most events of any kind that one read passes over, and the most storm events that it returns.
SCANNED_EVENTS = 2000
EVENTS_PER_READ = 100

storms = Table(
    "area_storms",
    metadata,
    Column("episode", Key, primary_key=True),
    Column("latitude", Double, nullable=False),
    Column("longitude", Double, nullable=False),
    Column("is_pending", Boolean, nullable=False, index=True),
    Column("body", LargeBinary, nullable=False),
)
# At most one row. Without it, the storms must be loaded from the active alerts.
progress = Table(
    "area_storm_progress",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("position", BigInteger, nullable=False),
    # An optimistic lock, which changes whenever the storms do.
    Column("version", BigInteger, nullable=False),
)
area_alerts = Table(
    "area_storm_alerts",
    metadata,
    Column("area", Key, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("alert", Key, nullable=False),
)

_KINDS = sorted(kind.value for kind in STORM_KINDS)
_PROGRESS = select(progress.c.position, progress.c.version, exists().where(storms.c.is_pending))
_END_OF_SCAN = (
    select(events.events.c.position)
    .where(events.events.c.position > bindparam("after"))
    .order_by(events.events.c.position)
    .offset(SCANNED_EVENTS)
    .limit(1)
)


class Storm(NamedTuple):
    alert: Alert
    position: Point
    is_pending: bool = True


class Progress(NamedTuple):
    position: int
    """The position of the last alert event that the storms reflect."""
    version: int
    has_pending: bool


def get_progress(connection: Connection) -> Progress | None:
    row = connection.execute(_PROGRESS).first()
    return Progress(row[0], row[1], bool(row[2])) if row else None


def is_unchanged(connection: Connection, expected: Progress | None) -> bool:
    """Takes the lock for changes to storms and areas, and returns whether the progress is as it was read."""
    warnings.lock(connection)
    return get_progress(connection) == expected


def restart(connection: Connection) -> None:
    """Forgets the storms. Events are not followed while there is no area, so these are outdated."""
    connection.execute(progress.delete())
    connection.execute(storms.delete())


def put(connection: Connection, changed: Collection[Storm], position: int, version: int) -> None:
    rows.put(
        connection,
        storms,
        [
            (alert.episode_id, *point, is_pending, msgspec.json.encode(alert))
            for alert, point, is_pending in changed
        ],
    )
    rows.put(connection, progress, [(1, position, version)])


def finish_pending(connection: Connection, ended: Collection[str]) -> None:
    rows.remove(connection, storms, [(id,) for id in ended])
    connection.execute(storms.update().where(storms.c.is_pending).values(is_pending=False))


def page(connection: Connection, after: str, limit: int) -> list[Storm]:
    """Returns storms in the order of their episode ids."""
    query = storms.select().where(storms.c.episode > after).order_by(storms.c.episode).limit(limit)
    return [
        Storm(latest.decode_alert(row.body), (row.latitude, row.longitude), bool(row.is_pending))
        for row in connection.execute(query)
    ]


def events_after(connection: Connection, after: int) -> tuple[list[AlertEvent], int]:
    """Returns the next events of public storm alerts, and the position to continue from."""
    if (head := events.head(connection)) <= after:
        return [], after
    end = min(head, connection.scalar(_END_OF_SCAN, {"after": after}) or head)
    found = events.page_where(connection, after, end, EVENTS_PER_READ, events.events.c.kind.in_(_KINDS))
    return [event for event in found.events if not event.alert.owner], found.end


def active_public_alerts(connection: Connection) -> tuple[list[Alert], int]:
    """Returns all active storm alerts, and a position that they are at least as new as. It scans a table."""
    head, column = events.head(connection), latest.alerts.c
    query = select(column.body).where(
        ~column.ended, column.kind.in_(_KINDS), ~column.id.startswith(PRIVATE_ID_PREFIX)
    )
    return [latest.decode_alert(body) for body in connection.scalars(query)], head


def alerts_of(connection: Connection, ids: Iterable[str]) -> dict[tuple[str, str], Alert]:
    """Returns the areas' active storm alerts, by area and kind."""
    found = rows.get(connection, area_alerts, {(id,) for id in ids}, by=("area",))
    by_id = latest.by_ids(connection, [row.alert for row in found])
    return {(row.area, row.kind): by_id[row.alert] for row in found}


def update_alerts(connection: Connection, changes: Iterable[Change]) -> None:
    active, ended = [], []
    for _, alert in changes:
        assert alert.owner
        if alert.end_reason:
            ended.append((alert.owner.origin_id, alert.kind.value))
        else:
            active.append((alert.owner.origin_id, alert.kind.value, alert.id))
    rows.remove(connection, area_alerts, ended)
    rows.put(connection, area_alerts, active)
