"""Reads alert events from a client's cursor, and deletes (trims) old events.

Events are numbered in one global order, and a cursor is the position of the last one that the client read.
Deletions are recorded, so that a client that has missed a deleted event gets an error instead of a silent
gap.
"""

from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Integer, Table, Text, func, or_, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.errors import BarographError
from core.weather.alerts import AlertFilter, user_audience
from stores.alerts import events
from stores.alerts.selection import Selection, matching, public_filters

# The last deleted position for each combination that a client can filter on: location, kind and `reach` (the
# highest severity rank that the alert had reached). A cursor therefore expires only if it missed an event
# that matches its filter.
trimmed = Table(
    "alert_events_trimmed",
    metadata,
    Column("location", Key, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("reach", Integer, primary_key=True, autoincrement=False),
    Column("position", BigInteger, nullable=False, index=True),
)


class CursorExpiredError(BarographError):
    """An event that the client has not received yet has been deleted."""


def visible_head(connection: Connection, user: str | None) -> int:
    """Returns the position of the newest event that is public or belongs to this user.

    Clients get this instead of the head, which would tell them when someone else's rule raised an alert.
    """
    newest = events.public_head(connection)
    if user is None:
        return newest
    own = (
        connection.scalar(select(func.max(table.c.position)).where(table.c.location == user_audience(user)))
        for table in (events.events, trimmed)
    )
    return max(newest, *(position or 0 for position in own))


def page(connection: Connection, after: int, limit: int, selection: Selection) -> events.Page:
    """Returns the selected events after the cursor, or raises CursorExpiredError."""
    # `newest` is read before the user's subscriptions. In the other order, a subscription created between the
    # two reads would be missed, and its events up to `newest` would be skipped.
    newest = visible_head(connection, selection.user)
    filters = public_filters(connection, selection)
    if private_filter := selection.private_filter:
        filters.append((private_filter, 0))
    if newest <= after or not filters:
        return events.Page([], max(after, newest), has_more=False)
    result = events.page_where(connection, after, newest, limit, _matching(events.events, filters, after))
    # This is checked last, so that a deletion during the read is noticed.
    if connection.scalar(select(trimmed.c.position).where(_matching(trimmed, filters, after)).limit(1)):
        raise CursorExpiredError
    return result._replace(events=list(filter(selection.accepts, result.events)))


def is_trimmed_past(connection: Connection, position: int) -> bool:
    """Returns whether any event after this position has been deleted."""
    return (connection.scalar(select(func.max(trimmed.c.position))) or 0) > position


def trim(connection: Connection, before: Millis, limit: int) -> bool:
    """Deletes up to `limit` events recorded before `before`, and returns whether there were any."""
    rows.lock(connection, trimmed.name, [""])
    column = events.events.c
    oldest = select(column.location, column.kind, column.reach, column.position).order_by(column.recorded_at)
    expired = connection.execute(oldest.where(column.recorded_at < before).limit(limit)).all()
    # Both lists have the columns of `trimmed`. Each (location, kind, reach) keeps its highest position.
    recorded = rows.get(connection, trimmed, {row[:3] for row in expired})
    by_position = sorted([*expired, *recorded], key=lambda row: row.position)
    last_deleted = {row[:3]: tuple(row) for row in by_position}
    rows.put(connection, trimmed, last_deleted.values())
    rows.remove(connection, events.events, [(row.position,) for row in expired])
    return bool(expired)


def _matching(table: Table, filters: list[tuple[AlertFilter, int]], after: int) -> ColumnElement[bool]:
    return or_(
        *(
            matching(table, alert_filter) & (table.c.position > max(after, since))
            for alert_filter, since in filters
        )
    )
