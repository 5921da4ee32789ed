"""Every change of every alert, in one order, each with the alert as it was then."""

from collections.abc import Sequence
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
from core.weather.alerts import AlertChange, AlertEvent, Change, Interest
from stores.alerts.latest import Progress, decode_alert

events = Table(
    "alert_events",
    metadata,
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("recorded_at", BigInteger, nullable=False, index=True),
    Column("location", Key, nullable=False),
    Column("kind", Text, nullable=False),
    Column("reach", Integer, nullable=False),
    Column("change", Text, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("revision", Integer, nullable=False, server_default="0"),
    Index(None, "location", "position"),
)
# Its one row stays locked until the writer commits, so positions become visible in order.
# A sequence would let a reader pass a position whose transaction commits late.
counter = Table(
    "alert_counter",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("head", BigInteger, nullable=False),
)

# So many that no storm takes the head far past the clock, and few enough for a JavaScript number.
POSITIONS_PER_MILLISECOND = 1000

_ADVANCE = text(
    "INSERT INTO alert_counter (id, head) VALUES (1, :least) ON CONFLICT (id) DO UPDATE SET head = CASE"
    " WHEN alert_counter.head + :count > excluded.head THEN alert_counter.head + :count"
    " ELSE excluded.head END RETURNING head"
)
_HEAD = select(counter.c.head)
_column = events.c
_RECORDED_SINCE = select(_column.position).where(_column.recorded_at >= bindparam("since"))
_ALL = (
    select(_column.position, _column.change, _column.body, _column.reach, _column.revision)
    .where(_column.position > bindparam("after"), _column.position <= bindparam("head"))
    .order_by(_column.position)
    .limit(bindparam("limit"))
)
_MATCHING = _ALL.where(
    _column.location.in_(bindparam("locations", expanding=True)),
    _column.kind.in_(bindparam("kinds", expanding=True)),
    _column.reach >= bindparam("rank"),
)


class Page(NamedTuple):
    events: list[AlertEvent]
    end: int
    """Where to go on from. It may lie past the last event, since those of no interest are passed over."""
    has_more: bool


def append(connection: Connection, changes: Sequence[tuple[Change, Progress]], now: Millis) -> int:
    """Returns the last one's position."""
    advance = {"count": len(changes), "least": clock_position() + len(changes)}
    last: int = connection.execute(_ADVANCE, advance).scalar_one()
    encode = msgspec.json.encode
    numbered = [
        (position, now, alert.location, alert.kind.value, reach, change.value, encode(alert), revision)
        for position, ((change, alert), (reach, revision)) in enumerate(changes, last - len(changes) + 1)
    ]
    rows.put_new(connection, events, numbered)
    return last


def clock_position() -> int:
    """New events come after this, so they pass readers' cursors even if a restore took the counter back."""
    return clock.now() * POSITIONS_PER_MILLISECOND


def head(connection: Connection) -> int:
    """The newest event's position, or 0."""
    return connection.execute(_HEAD).scalar() or 0


def head_at(connection: Connection, moment: Millis) -> int:
    """A position before all that has been recorded since a recent moment."""
    newest = head(connection)
    since = connection.execute(_RECORDED_SINCE, {"since": moment}).scalars()
    return min([newest, *(position - 1 for position in since)])


def page(connection: Connection, after: int, limit: int, interest: Interest | None = None) -> Page:
    # The head is read first: all that lies before it has been committed.
    newest = head(connection)
    if newest <= after:
        return Page([], after, has_more=False)
    span = {"after": after, "head": newest, "limit": limit + 1}
    if interest is None:
        found = connection.execute(_ALL, span).all()
    else:
        wanted = {
            "locations": list(interest.locations),
            "kinds": [kind.value for kind in interest.kinds],
            "rank": interest.min_severity.rank,
        }
        found = connection.execute(_MATCHING, span | wanted).all()
    return _page_of(found, limit, newest)


def page_where(
    connection: Connection, after: int, newest: int, limit: int, where: ColumnElement[bool]
) -> Page:
    """`newest` is a head that was read before."""
    span = {"after": after, "head": newest, "limit": limit + 1}
    return _page_of(connection.execute(_ALL.where(where), span).all(), limit, newest)


def _page_of(found: Sequence[Row[*tuple[Any, ...]]], limit: int, newest: int) -> Page:
    taken = [
        AlertEvent(position, AlertChange(change), decode_alert(body), reach, revision)
        for position, change, body, reach, revision in found[:limit]
    ]
    has_more = len(found) > limit
    return Page(taken, taken[-1].position if has_more else newest, has_more)
