"""Reading alert events from a cursor, and dropping old ones so that a reader knows what it has lost."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Integer,
    Table,
    Text,
    and_,
    func,
    or_,
    select,
)

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.errors import BarographError
from core.weather.alerts import AlertKind, Interest, Severity
from stores.alerts import events, subscriptions

# The last position dropped, by all that a reader can ask for: only a cursor that missed something expires.
trimmed = Table(
    "alert_events_trimmed",
    metadata,
    Column("location", Key, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("reach", Integer, primary_key=True, autoincrement=False),
    Column("position", BigInteger, nullable=False, index=True),
)


class CursorExpiredError(BarographError):
    """An event that the reader has yet to hear of is no longer kept."""


class Reader(NamedTuple):
    interest: Interest
    user: str | None = None
    """With one, the locations are their subscriptions', which the interest only narrows."""


def page(connection: Connection, after: int, limit: int, reader: Reader) -> events.Page:
    # Read first, so that any subscription with an event up to here is among those read next.
    newest = events.head(connection)
    wanted = _wanted(connection, after, reader)
    if newest <= after or not wanted:
        return events.Page([], max(after, newest), has_more=False)
    found = events.page_where(connection, after, newest, limit, _matching(events.events, wanted))
    # Read last, so that a trim during the read is noticed.
    if connection.scalar(select(trimmed.c.position).where(_matching(trimmed, wanted)).limit(1)):
        raise CursorExpiredError
    return found


def is_trimmed_past(connection: Connection, position: int) -> bool:
    return (connection.scalar(select(func.max(trimmed.c.position))) or 0) > position


def trim(connection: Connection, before: Millis, at_once: int) -> bool:
    """Drops some of the events recorded before then, and says whether there were any."""
    rows.lock(connection, trimmed.name, [""])
    column = events.events.c
    oldest = select(column.location, column.kind, column.reach, column.position).order_by(column.recorded_at)
    old = connection.execute(oldest.where(column.recorded_at < before).limit(at_once)).all()
    earlier = rows.get(connection, trimmed, {row[:3] for row in old})
    last = {row[:3]: tuple(row) for row in sorted([*old, *earlier], key=lambda row: row[3])}
    rows.put(connection, trimmed, last.values())
    rows.remove(connection, events.events, [(row.position,) for row in old])
    return bool(old)


def _wanted(connection: Connection, after: int, reader: Reader) -> list[tuple[Interest, int]]:
    """Each interest with the position past which it holds."""
    interest = reader.interest
    if reader.user is None:
        return [(interest, after)]
    alike: defaultdict[tuple[frozenset[AlertKind], Severity, int], set[str]] = defaultdict(set)
    for one in subscriptions.of_users(connection, [reader.user]):
        severity = max(one.min_severity, interest.min_severity, key=lambda least: least.rank)
        alike[one.kinds & interest.kinds, severity, max(after, one.since_position)].add(one.location)
    return [(Interest(frozenset(ids), kinds, least), since) for (kinds, least, since), ids in alike.items()]


def _matching(table: Table, wanted: list[tuple[Interest, int]]) -> ColumnElement[bool]:
    return or_(
        *(
            and_(
                table.c.location.in_(list(interest.locations)),
                table.c.kind.in_([kind.value for kind in interest.kinds]),
                table.c.reach >= interest.min_severity.rank,
                table.c.position > since,
            )
            for interest, since in wanted
        )
    )
