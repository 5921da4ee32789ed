"""Stores alert events: every change of every alert, with the alert's state at that time.

Each event has a position in one global order, which clients use as a cursor. The head is the newest position.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Index,
    Integer,
    LargeBinary,
    Row,
    Table,
    Text,
    bindparam,
    select,
    text,
)

from core import clock
from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.events.changes import change_messages, tag
from core.log.base import Message
from core.weather.alerts import ALERTS, Alert, AlertChange, AlertEvent, Change
from stores.alerts import latest
from stores.alerts.latest import Progress, decode_alert

# A new event's position is higher than the current Unix time in milliseconds multiplied by this number. The
# number is high enough that no burst of events takes the head far ahead of the clock, and low enough that a
# position fits in a JavaScript number.
POSITIONS_PER_MILLISECOND = 1000

events = Table(
    "alert_events",
    metadata,
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("recorded_at", BigInteger, nullable=False, index=True),
    # The alert's audience: the id of its location or, if it is private, of its owner.
    Column("location", Key, nullable=False),
    Column("kind", Text, nullable=False),
    # The highest severity rank that the alert had reached. Severity filters compare with this column. UNKNOWN
    # counts as the highest rank (see `filter_rank`), so it passes every filter.
    Column("reach", Integer, nullable=False),
    Column("change", Text, nullable=False),
    Column("body", LargeBinary, nullable=False),
    # The number of events that the alert had had, including this one.
    Column("revision", Integer, nullable=False, server_default="0"),
    Index(None, "location", "position"),
)
# This table's single row holds the head. The row stays locked until the writer commits, so positions become
# visible in order. With an SQL sequence, a reader could skip a position whose transaction commits late.
counter = Table(
    "alert_counter",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("head", BigInteger, nullable=False),
    # The newest private position, and the newest public one before it. Clients never see `head` itself.
    Column("private_head", BigInteger, nullable=False, server_default="0"),
    Column("public_before", BigInteger, nullable=False, server_default="0"),
)

# The head raised by `count`, and to at least `least`.
_NEW_HEAD = (
    "CASE WHEN alert_counter.head + :count > excluded.head THEN alert_counter.head + :count"
    " ELSE excluded.head END"
)
_PUBLIC_HEAD = (
    "CASE WHEN alert_counter.head > alert_counter.private_head THEN alert_counter.head"
    " ELSE alert_counter.public_before END"
)
_RESERVE_PUBLIC = text(
    "INSERT INTO alert_counter (id, head) VALUES (1, :least)"
    f" ON CONFLICT (id) DO UPDATE SET head = {_NEW_HEAD} RETURNING head"
)
_RESERVE_PRIVATE = text(
    "INSERT INTO alert_counter (id, head, private_head) VALUES (1, :least, :least) ON CONFLICT (id) DO UPDATE"
    f" SET head = {_NEW_HEAD}, private_head = {_NEW_HEAD}, public_before = {_PUBLIC_HEAD} RETURNING head"
)
_SELECT_PUBLIC_HEAD = text(f"SELECT {_PUBLIC_HEAD} FROM alert_counter")
_SELECT_HEAD = select(counter.c.head)
_column = events.c
_RECORDED_SINCE = select(_column.position).where(_column.recorded_at >= bindparam("since"))
_SELECT_PAGE = (
    select(_column.position, _column.change, _column.body, _column.reach, _column.revision)
    .where(_column.position > bindparam("after"), _column.position <= bindparam("head"))
    .order_by(_column.position)
    .limit(bindparam("limit"))
)


class Page(NamedTuple):
    events: list[AlertEvent]
    end: int
    """The position to continue from. It is past the last returned event if later ones were filtered out."""
    has_more: bool


def record(connection: Connection, changes: Sequence[Change], now: Millis) -> list[Message]:
    """Stores alert changes and their events. Alerts of every kind are written through this function.

    Returns the messages that the caller must add to the transaction's outbox: one with the new head, and
    others that evict cached responses. Call it last in a transaction, because it locks the position counter,
    which blocks all other writers of alerts until the commit.
    """
    if not changes:
        return []
    progress_by_id = latest.progress(connection, (alert.id for _, alert in changes))
    with_progress = []
    for change in changes:
        alert = change.alert
        reach, revision = progress_by_id.get(alert.id, latest.Progress())
        progress_by_id[alert.id] = latest.Progress(max(reach, alert.severity.filter_rank), revision + 1)
        with_progress.append((change, progress_by_id[alert.id]))
    latest.put(connection, ((change.alert, progress) for change, progress in with_progress))
    last_position = append(connection, with_progress, now)
    wake_up = ALERTS.messages(changes[0].alert.audience, [last_position])
    return [*wake_up, *_evictions(alert for _, alert in changes)]


def revise(connection: Connection, revised: Sequence[Alert]) -> list[Message]:
    """Stores new states of active alerts without an event, for changes too small to notify anyone of.

    Returns the messages that evict cached responses.
    """
    progress_by_id = latest.progress(connection, (alert.id for alert in revised))
    latest.put(connection, ((alert, progress_by_id[alert.id]) for alert in revised))
    return _evictions(revised)


def _evictions(changed: Iterable[Alert]) -> list[Message]:
    # Private alerts are never cached.
    public = (alert for alert in changed if not alert.owner)
    return change_messages(
        name for alert in public for name in (tag("alerts", alert.location), tag("alert", alert.id))
    )


def append(connection: Connection, changes: Sequence[tuple[Change, Progress]], now: Millis) -> int:
    """Assigns positions to the changes and stores them. Returns the last position."""
    last, encode = 0, msgspec.json.encode
    # Public events come first, so that their positions do not show how many private ones there were.
    for is_public in (True, False):
        if group := [entry for entry in changes if (entry[0].alert.owner is None) == is_public]:
            last = reserve_positions(connection, len(group), is_public)
            numbered = [
                (
                    position,
                    now,
                    alert.audience,
                    alert.kind.value,
                    reach,
                    change.value,
                    encode(alert),
                    revision,
                )
                for position, ((change, alert), (reach, revision)) in enumerate(group, last - len(group) + 1)
            ]
            rows.put_new(connection, events, numbered)
    return last


def reserve_positions(connection: Connection, count: int, is_public: bool = False) -> int:
    """Advances the head by at least `count` and returns it. The counter stays locked until the commit."""
    statement = _RESERVE_PUBLIC if is_public else _RESERVE_PRIVATE
    last: int = connection.execute(
        statement, {"count": count, "least": clock_position() + count}
    ).scalar_one()
    return last


def clock_position() -> int:
    """Returns the position that corresponds to the current time.

    New events always get a higher one, so they come after clients' cursors even if a database restore has set
    the counter back.
    """
    return clock.now() * POSITIONS_PER_MILLISECOND


def head(connection: Connection) -> int:
    """Returns the newest event's position, or 0 if there are no events."""
    return connection.execute(_SELECT_HEAD).scalar() or 0


def public_head(connection: Connection) -> int:
    return connection.execute(_SELECT_PUBLIC_HEAD).scalar() or 0


def head_at(connection: Connection, timestamp: Millis) -> int:
    """Returns a position that precedes every event recorded since `timestamp`.

    It reads all of those events' positions, so `timestamp` should be recent.
    """
    newest = head(connection)
    since = connection.execute(_RECORDED_SINCE, {"since": timestamp}).scalars()
    return min([newest, *(position - 1 for position in since)])


def page(connection: Connection, after: int, limit: int) -> Page:
    """Returns the next events of all alerts, including private ones."""
    # The head is read first, because every event up to it is known to be committed.
    newest = head(connection)
    if newest <= after:
        return Page([], after, has_more=False)
    bounds = {"after": after, "head": newest, "limit": limit + 1}
    return _page_of(connection.execute(_SELECT_PAGE, bounds).all(), limit, newest)


def page_where(
    connection: Connection, after: int, newest: int, limit: int, where: ColumnElement[bool]
) -> Page:
    """Returns a page of the events that match a SQL condition, up to the position `newest`.

    `newest` must be the position of an event that was read earlier, so that every event up to it is known
    to be committed.
    """
    bounds = {"after": after, "head": newest, "limit": limit + 1}
    return _page_of(connection.execute(_SELECT_PAGE.where(where), bounds).all(), limit, newest)


def _page_of(event_rows: Sequence[Row[*tuple[Any, ...]]], limit: int, newest: int) -> Page:
    page_events = [
        AlertEvent(position, AlertChange(change), decode_alert(body), reach, revision)
        for position, change, body, reach, revision in event_rows[:limit]
    ]
    has_more = len(event_rows) > limit
    return Page(page_events, page_events[-1].position if has_more else newest, has_more)
