"""Reads alert events from a client's cursor, and deletes (trims) old events.

Events are numbered in one global order, and a cursor is the position of the last one that the client read.
Deletions are recorded, so that a client that has missed a deleted event gets an error instead of a silent
gap.
"""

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
from core.weather.alerts import AlertFilter, AlertKind, Severity
from stores.alerts import events, subscriptions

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


class EventSelection(NamedTuple):
    """Selects the alert events that a client receives."""

    alert_filter: AlertFilter
    """The locations, kinds and minimum severity that the client asked for."""
    user: str | None = None
    """If set, this user's subscriptions select the events, and the filter only narrows kinds and severity."""


def page(connection: Connection, after: int, limit: int, selection: EventSelection) -> events.Page:
    """Returns the selected events after the cursor, or raises CursorExpiredError."""
    # `newest` is read before the user's subscriptions. In the other order, a subscription created between the
    # two reads would be missed, and its events up to `newest` would be skipped.
    newest = events.head(connection)
    filters = _filters_for(connection, after, selection)
    if newest <= after or not filters:
        return events.Page([], max(after, newest), has_more=False)
    result = events.page_where(connection, after, newest, limit, _matching(events.events, filters))
    # This is checked last, so that a deletion during the read is noticed.
    if connection.scalar(select(trimmed.c.position).where(_matching(trimmed, filters)).limit(1)):
        raise CursorExpiredError
    return result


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


def _filters_for(
    connection: Connection, after: int, selection: EventSelection
) -> list[tuple[AlertFilter, int]]:
    """Returns the filters that make up the selection, each with the position after which it applies."""
    alert_filter = selection.alert_filter
    if selection.user is None:
        return [(alert_filter, after)]
    grouped: defaultdict[tuple[frozenset[AlertKind], Severity, int], set[str]] = defaultdict(set)
    for subscription in subscriptions.of_users(connection, [selection.user]):
        severity = max(subscription.min_severity, alert_filter.min_severity, key=lambda minimum: minimum.rank)
        # `since_position` is the newest position when the user subscribed. Only later events are selected.
        grouped[
            subscription.kinds & alert_filter.kinds, severity, max(after, subscription.since_position)
        ].add(subscription.location)
    return [
        (AlertFilter(frozenset(ids), kinds, minimum), since)
        for (kinds, minimum, since), ids in grouped.items()
    ]


def _matching(table: Table, filters: list[tuple[AlertFilter, int]]) -> ColumnElement[bool]:
    return or_(
        *(
            and_(
                table.c.location.in_(list(alert_filter.locations)),
                table.c.kind.in_([kind.value for kind in alert_filter.kinds]),
                table.c.reach >= alert_filter.min_severity.rank,
                table.c.position > since,
            )
            for alert_filter, since in filters
        )
    )
