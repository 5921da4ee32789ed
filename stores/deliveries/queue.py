"""Stores the endpoints' queues of messages.

A worker claims an endpoint before sending to it, and gets only its oldest queued message. Each endpoint
therefore receives its messages in order, from one worker at a time. A message's position is the number of its
alert event in their global order.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Integer,
    LargeBinary,
    Table,
    Text,
    bindparam,
    func,
    select,
    text,
)

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.alerts import Alert, AlertChange
from stores.alerts import events
from stores.deliveries.endpoints import (
    IS_FAILING,
    Endpoint,
    EndpointKind,
    State,
    endpoints,
    lock_by_ids,
    lock_of_user,
)
from stores.users import profiles

queue = Table(
    "deliveries",
    metadata,
    Column("endpoint", Key, primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False, index=True),
)
# One copy of each queued event, however many endpoints wait for it. It outlasts the event itself, so an
# endpoint that lags behind loses nothing when old alert events are deleted.
messages = Table(
    "delivery_messages",
    metadata,
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    # The next four select the recipients: the owner of a private alert, or else the location's subscribers.
    # A message for a single endpoint has only `user`.
    Column("user", Key, index=True),
    Column("location", Key),
    Column("kind", Text),
    Column("reach", Integer),
    Column("fingerprint", Text),
    Column("body", LargeBinary, nullable=False),
    Column("notice", LargeBinary),
)

# For failing endpoints (True) and healthy ones (False). The conditions have no parameter, so that a database
# can tell that the first fits the index of failing endpoints.
_WITH_FAILING_STATE = {True: IS_FAILING, False: text("failures = 0")}
_NEXT_DUE = {
    failing: select(func.min(endpoints.c.due_at)).where(endpoints.c.due_at.is_not(None), condition)
    for failing, condition in _WITH_FAILING_STATE.items()
}
_DUE_ENDPOINTS = {
    failing: select(endpoints)
    .where(endpoints.c.due_at <= bindparam("now"), condition)
    .order_by(endpoints.c.due_at)
    .limit(bindparam("limit"))
    .with_for_update(skip_locked=True)
    for failing, condition in _WITH_FAILING_STATE.items()
}
_OLDEST_POSITIONS = select(
    endpoints.c.id,
    select(func.min(queue.c.position)).where(queue.c.endpoint == endpoints.c.id).scalar_subquery(),
).where(endpoints.c.id.in_(bindparam("ids", expanding=True)))


class Notice(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    """An alert event with what a message for people needs. It is stored as JSON."""

    change: AlertChange
    alert: Alert
    location_name: str | None = None
    time_zone: str | None = None


_decode_notice = msgspec.json.Decoder(Notice).decode


class Delivery(NamedTuple):
    """An attempt to send one queued message to one endpoint."""

    endpoint: Endpoint
    position: int
    body: bytes
    """An alert event as a webhook receives it, or the body that was given to `add_message`."""
    fingerprint: str | None = None
    """Identifies the event's content, so that a receiver can recognize an event that is raised again after a
    database restore.
    """
    notice: Notice | None = None
    """None for a message from `add_message`, and for an event that was queued before channels existed."""
    units: str | None = None
    """The system of units that the user of a channel or device prefers."""


class Outcome(NamedTuple):
    """The result of a delivery attempt."""

    delivery: Delivery
    retry_at: Millis | None = None
    """When to try again. None if the message leaves the queue: it was sent, or is given up with `error`."""
    is_gone: bool = False
    """True if the endpoint must be deleted."""
    error: str | None = None
    """Why the attempt failed, in words for the user."""
    disables: bool = False
    """True if the endpoint must lose its queue and get no more events, but stay listed."""
    is_postponed: bool = False
    """True if the sender was too busy to make the attempt, which is no failure of the endpoint."""


def add_message(connection: Connection, endpoint: Endpoint, body: bytes, now: Millis) -> int:
    """Queues a message that is not an alert event for a locked endpoint, and returns its position."""
    position = events.reserve_positions(connection, 1)
    rows.put_new(connection, messages, [(position, endpoint.user, None, None, None, None, body, None)])
    rows.put_new(connection, queue, [(endpoint.id, position)])
    if endpoint.due_at is None:
        rows.update(connection, endpoints, [(endpoint.id,)], "due_at", now)
    return position


def is_queued(connection: Connection, id: str, position: int) -> bool:
    return bool(rows.get(connection, queue, [(id, position)]))


def clear(connection: Connection, ids: Collection[str]) -> None:
    """Empties the queues of locked endpoints."""
    rows.remove(connection, queue, [(id,) for id in ids], by=("endpoint",))


def remove_endpoints(connection: Connection, ids: Collection[str]) -> None:
    """Deletes the endpoints with their queues."""
    locked = [endpoint.id for endpoint in lock_by_ids(connection, ids)]
    clear(connection, locked)
    rows.remove(connection, endpoints, [(id,) for id in locked])


def forget_user(connection: Connection, user: str) -> None:
    remove_endpoints(connection, [endpoint.id for endpoint in lock_of_user(connection, user)])
    # A locked message is already being deleted, with others and in another order, so waiting could deadlock.
    unlocked = select(messages.c.position).where(messages.c.user == user).with_for_update(skip_locked=True)
    connection.execute(messages.delete().where(messages.c.position.in_(unlocked)))


def next_due(connection: Connection, failing_states: Collection[bool]) -> Millis | None:
    """Returns when a delivery is next due.

    `failing_states` selects the endpoints to consider: failing ones (True), healthy ones (False), or both.
    """
    times = (connection.scalar(_NEXT_DUE[failing]) for failing in failing_states)
    return min((due for due in times if due is not None), default=None)


def claim(
    connection: Connection, holder: str, capacity: Mapping[bool, int], now: Millis, until: Millis
) -> list[Delivery]:
    """Claims due endpoints for `holder` until `until`, and returns the oldest queued message of each.

    `capacity` is how many failing (True) and healthy (False) endpoints to claim.
    """
    due = {
        row.id: Endpoint(*row)._replace(holder=holder, due_at=until)
        for failing, limit in capacity.items()
        for row in connection.execute(_DUE_ENDPOINTS[failing], {"now": now, "limit": limit})
    }
    rows.put(connection, endpoints, due.values())
    oldest = _oldest_positions(connection, due)
    contents = {
        row.position: (row.body, row.fingerprint, _decode_notice(row.notice) if row.notice else None)
        for row in rows.get(connection, messages, {(position,) for position in oldest.values()})
    }
    readers = {endpoint.user for endpoint in due.values() if endpoint.kind != EndpointKind.WEBHOOK}
    units = {user: profile.units for user, profile in profiles.by_keys(connection, readers).items()}
    return [
        Delivery(due[id], position, *contents[position], units.get(due[id].user))
        for id, position in oldest.items()
    ]


def record_outcomes(connection: Connection, holder: str, outcomes: Collection[Outcome], now: Millis) -> None:
    """Dequeues the delivered messages and schedules retries for the others.

    An outcome is ignored if its claim has ended, even if `holder` has claimed the endpoint again since.
    """
    # A claim is identified by its holder and the time at which it expires.
    by_claim = {(one.delivery.endpoint.id, one.delivery.endpoint.due_at): one for one in outcomes}
    claimed = [
        (endpoint, outcome)
        for endpoint in lock_by_ids(connection, {id for id, _ in by_claim})
        if endpoint.holder == holder and (outcome := by_claim.get((endpoint.id, endpoint.due_at)))
    ]
    finished = [
        (endpoint.id, outcome.delivery.position) for endpoint, outcome in claimed if outcome.retry_at is None
    ]
    rows.remove(connection, queue, finished)
    clear(connection, [endpoint.id for endpoint, outcome in claimed if outcome.disables])
    still_queued = _oldest_positions(connection, [endpoint.id for endpoint, _ in claimed])
    changed = [_after(endpoint, outcome, endpoint.id in still_queued, now) for endpoint, outcome in claimed]
    rows.put(connection, endpoints, changed)
    remove_endpoints(connection, [endpoint.id for endpoint, outcome in claimed if outcome.is_gone])


def _after(endpoint: Endpoint, outcome: Outcome, has_messages: bool, now: Millis) -> Endpoint:
    """Returns the endpoint as the outcome of an attempt leaves it."""
    endpoint = endpoint._replace(holder=None, due_at=(outcome.retry_at or now) if has_messages else None)
    if outcome.is_postponed:
        return endpoint
    if outcome.retry_at is None and outcome.error is None:
        # Only a test message is sent to a disabled endpoint, and its success enables the endpoint again.
        state = State.ACTIVE if endpoint.state == State.DISABLED else endpoint.state
        return endpoint._replace(failures=0, failing_since=None, last_error=None, state=state)
    return endpoint._replace(
        failures=endpoint.failures + 1,
        # Time in which nothing is attempted does not count towards giving up.
        failing_since=(endpoint.failing_since or now) if has_messages else None,
        last_error=outcome.error,
        state=State.DISABLED if outcome.disables and endpoint.state == State.ACTIVE else endpoint.state,
    )


def release(connection: Connection, holder: str, now: Millis) -> None:
    """Gives up the claims of `holder`, so that another worker can take them at once.

    The claim on an endpoint that another transaction has locked is left to expire. Waiting for it could
    deadlock, because this transaction may already hold other endpoints.
    """
    is_held = (endpoints.c.due_at.is_not(None), endpoints.c.holder == holder)
    held = select(endpoints.c.id).where(*is_held).with_for_update(skip_locked=True)
    connection.execute(endpoints.update().where(endpoints.c.id.in_(held)).values(holder=None, due_at=now))


def _oldest_positions(connection: Connection, ids: Collection[str]) -> dict[str, int]:
    """Returns the position of the oldest queued message of each endpoint that has one."""
    queue_rows = connection.execute(_OLDEST_POSITIONS, {"ids": list(ids)}) if ids else ()
    return {id: position for id, position in queue_rows if position is not None}
