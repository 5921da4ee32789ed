"""Stores users' notification endpoints (webhooks and Web Push devices) and their queues of alert events.

A worker claims an endpoint before sending to it, and gets only its oldest queued event. Each endpoint
therefore receives its events in order, from one worker at a time. An event's position is its number in the
global order of alert events. The server's Web Push key is stored here too.
"""

from collections.abc import Callable, Collection, Mapping
from operator import attrgetter
from typing import NamedTuple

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
)

from core.clock import Millis
from core.database import rows
from core.database.base import Database, Key, metadata
from core.weather.alerts import AlertEvent
from stores import locations
from stores.alerts import events, subscriptions

EVENTS_PER_BATCH = 50

endpoints = Table(
    "endpoints",
    metadata,
    Column("id", Key, primary_key=True),
    Column("user", Key, nullable=False, index=True),
    Column("url", Text, nullable=False),
    Column("secret", LargeBinary, nullable=False),
    Column("push_key", LargeBinary),
    Column("added_at", BigInteger, nullable=False),
    Column("since_position", BigInteger, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("failing_since", BigInteger),
    Column("due_at", BigInteger, index=True),
    Column("holder", Text),
)
# The endpoints' queues. Each row has its own copy of the event, so an endpoint that lags behind loses nothing
# when old alert events are deleted.
queue = Table(
    "deliveries",
    metadata,
    Column("endpoint", Key, primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("body", LargeBinary, nullable=False),
    Column("fingerprint", Text),
)

# A single row: the position of the last alert event that has been copied into the queues.
progress = Table(
    "delivery_progress",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("position", BigInteger, nullable=False),
)

push_keys = Table(
    "push_keys",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("pem", Text, nullable=False),
)

_QUEUED_UP_TO = select(progress.c.position)
_FAILING_FILTER = (endpoints.c.failures > 0) == bindparam("failing")
_NEXT_DUE = select(func.min(endpoints.c.due_at)).where(endpoints.c.due_at.is_not(None), _FAILING_FILTER)
_DUE_ENDPOINTS = (
    select(endpoints)
    .where(endpoints.c.due_at <= bindparam("now"), _FAILING_FILTER)
    .order_by(endpoints.c.due_at)
    .limit(bindparam("limit"))
)
_OLDEST_POSITIONS = select(
    endpoints.c.id,
    select(func.min(queue.c.position)).where(queue.c.endpoint == endpoints.c.id).scalar_subquery(),
).where(endpoints.c.id.in_(bindparam("ids", expanding=True)))


class Endpoint(NamedTuple):
    """A URL that receives one user's alert events: a webhook, or a device's Web Push subscription."""

    id: str
    user: str
    url: str
    secret: bytes
    """A webhook's signing key, or a device's Web Push `auth` secret."""
    push_key: bytes | None
    """A device's public key (`p256dh`). None for a webhook."""
    added_at: Millis
    since_position: int
    """The endpoint receives only alert events after this position."""
    failures: int = 0
    """The number of consecutive failed attempts."""
    failing_since: Millis | None = None
    due_at: Millis | None = None
    """When the next attempt is due, or when the current claim expires. None while the queue is empty."""
    holder: str | None = None
    """The id of the worker that has claimed the endpoint and is sending to it."""

    @property
    def is_device(self) -> bool:
        return self.push_key is not None


class Delivery(NamedTuple):
    """An attempt to send one queued alert event to one endpoint."""

    endpoint: Endpoint
    position: int
    body: bytes
    fingerprint: str | None = None
    """Identifies the event's content, so that a receiver can recognize an event that is raised again after a
    database restore.
    """


class Outcome(NamedTuple):
    """The result of a delivery attempt."""

    delivery: Delivery
    retry_at: Millis | None = None
    """When to try again. None if the attempt succeeded."""
    is_gone: bool = False
    """True if the endpoint must be deleted."""


def lock_endpoints(connection: Connection) -> None:
    """Takes the lock for any change to an endpoint or its queue.

    A transaction that also locks a user with `profiles.lock` must take that lock first.
    """
    # There is one lock for all endpoints, so its key is empty.
    rows.lock(connection, "endpoints", [""])


def add_endpoint(connection: Connection, endpoint_to_add: Endpoint, limit: int) -> Endpoint | None:
    """Adds the endpoint, or returns None if the user already has `limit` endpoints of its type.

    Adding a device that the user already has only updates its keys.
    """
    lock_endpoints(connection)
    same_type = [
        endpoint
        for endpoint in endpoints_of_users(connection, [endpoint_to_add.user]).get(endpoint_to_add.user, ())
        if endpoint.is_device == endpoint_to_add.is_device
    ]
    if existing := next(
        (endpoint for endpoint in same_type if endpoint.is_device and endpoint.url == endpoint_to_add.url),
        None,
    ):
        endpoint_to_add = existing._replace(secret=endpoint_to_add.secret, push_key=endpoint_to_add.push_key)
    elif len(same_type) >= limit:
        return None
    rows.put(connection, endpoints, [endpoint_to_add])
    return endpoint_to_add


def endpoints_by_ids(connection: Connection, ids: Collection[str]) -> dict[str, Endpoint]:
    return {row.id: Endpoint(*row) for row in rows.get(connection, endpoints, {(id,) for id in ids})}


def endpoints_of_users(connection: Connection, users: Collection[str]) -> dict[str, list[Endpoint]]:
    """Returns each user's endpoints, oldest first."""
    endpoint_rows = rows.get(connection, endpoints, {(user,) for user in users}, by=("user",))
    grouped: dict[str, list[Endpoint]] = {}
    for row in sorted(endpoint_rows, key=attrgetter("added_at", "id")):
        grouped.setdefault(row.user, []).append(Endpoint(*row))
    return grouped


def remove_endpoints(connection: Connection, ids: Collection[str]) -> None:
    if keys := [(id,) for id in ids]:
        lock_endpoints(connection)
        rows.remove(connection, queue, keys, by=("endpoint",))
        rows.remove(connection, endpoints, keys)


def remove_user_endpoints(connection: Connection, user: str) -> None:
    remove_endpoints(
        connection, [endpoint.id for endpoint in endpoints_of_users(connection, [user]).get(user, ())]
    )


def next_due(connection: Connection, failing_states: Collection[bool]) -> Millis | None:
    """Returns when a delivery is next due, or 0 if new events are waiting to be queued.

    `failing_states` selects the endpoints to consider: failing ones (True), healthy ones (False), or both.
    """
    # `head` is the position of the newest alert event.
    if events.head(connection) > (connection.scalar(_QUEUED_UP_TO) or 0):
        return 0
    times = (connection.scalar(_NEXT_DUE, {"failing": failing}) for failing in failing_states)
    return min((due for due in times if due is not None), default=None)


def enqueue_events(
    connection: Connection, encode: Callable[[AlertEvent, str | None], bytes], now: Millis
) -> None:
    """Copies the next alert events into the queues of their subscribers' endpoints.

    `encode` builds the request body from an event and the name of its location.
    """
    lock_endpoints(connection)
    after = connection.scalar(_QUEUED_UP_TO) or 0
    page = events.page(connection, after, EVENTS_PER_BATCH)
    if page.end == after:
        return
    events_by_location: dict[str, list[AlertEvent]] = {}
    for event in page.events:
        events_by_location.setdefault(event.alert.location, []).append(event)
    subscribed = subscriptions.at_locations(connection, events_by_location)
    endpoints_by_user = endpoints_of_users(connection, [subscription.user for subscription in subscribed])
    pairs = [
        (endpoint, event)
        for subscription in subscribed
        for endpoint in endpoints_by_user.get(subscription.user, ())
        for event in events_by_location[subscription.location]
        if event.position > endpoint.since_position and subscription.matches(event)
    ]
    names = {id: location.name for id, location in locations.by_ids(connection, events_by_location).items()}
    bodies = {event.position: encode(event, names.get(event.alert.location)) for event in page.events}
    queued = {event.position: (bodies[event.position], event.fingerprint) for event in page.events}
    rows.put_new(
        connection,
        queue,
        [(endpoint.id, event.position, *queued[event.position]) for endpoint, event in pairs],
    )
    rows.put(
        connection,
        endpoints,
        {endpoint._replace(due_at=now) for endpoint, _ in pairs if endpoint.due_at is None},
    )
    rows.put(connection, progress, [(1, page.end)])


def claim(
    connection: Connection, holder: str, capacity: Mapping[bool, int], now: Millis, until: Millis
) -> list[Delivery]:
    """Claims due endpoints for `holder` until `until`, and returns the oldest queued event of each.

    `capacity` is how many failing (True) and healthy (False) endpoints to claim.
    """
    lock_endpoints(connection)
    due = {
        row.id: Endpoint(*row)._replace(holder=holder, due_at=until)
        for failing, limit in capacity.items()
        for row in connection.execute(_DUE_ENDPOINTS, {"now": now, "failing": failing, "limit": limit})
    }
    rows.put(connection, endpoints, due.values())
    queue_rows = rows.get(connection, queue, _oldest_positions(connection, due).items())
    return [Delivery(due[id], *rest) for id, *rest in queue_rows]


def record_outcomes(connection: Connection, holder: str, outcomes: Collection[Outcome], now: Millis) -> None:
    """Dequeues the delivered events and schedules retries for the others.

    An outcome is ignored if `holder` no longer holds the claim on its endpoint.
    """
    lock_endpoints(connection)
    by_id = {outcome.delivery.endpoint.id: outcome for outcome in outcomes}
    claimed = [
        (endpoint, by_id[id])
        for id, endpoint in endpoints_by_ids(connection, by_id).items()
        if endpoint.holder == holder
    ]
    delivered = [
        (endpoint.id, outcome.delivery.position) for endpoint, outcome in claimed if outcome.retry_at is None
    ]
    rows.remove(connection, queue, delivered)
    still_queued = _oldest_positions(connection, by_id)
    changed = [
        endpoint._replace(
            holder=None, failures=0, failing_since=None, due_at=now if endpoint.id in still_queued else None
        )
        if outcome.retry_at is None
        else endpoint._replace(
            holder=None,
            failures=endpoint.failures + 1,
            failing_since=endpoint.failing_since or now,
            due_at=outcome.retry_at if endpoint.id in still_queued else None,
        )
        for endpoint, outcome in claimed
    ]
    rows.put(connection, endpoints, changed)
    remove_endpoints(connection, [endpoint.id for endpoint, outcome in claimed if outcome.is_gone])


def release(connection: Connection, holder: str, now: Millis) -> None:
    """Gives up all claims of `holder`, so that another worker can take them at once."""
    lock_endpoints(connection)
    claimed = endpoints.update().where(endpoints.c.due_at.is_not(None), endpoints.c.holder == holder)
    connection.execute(claimed.values(holder=None, due_at=now))


async def get_push_key(database: Database, generate: Callable[[], str]) -> str:
    """Returns the server's VAPID key for Web Push as PEM, and creates it with `generate` on first use.

    Every browser's push subscription is bound to this key, so it must never change.
    """
    return await database.read(_read_push_key) or await database.write(_store_push_key_if_absent, generate())


def _oldest_positions(connection: Connection, ids: Collection[str]) -> dict[str, int]:
    """Returns the position of the oldest queued event of each endpoint that has one."""
    queue_rows = connection.execute(_OLDEST_POSITIONS, {"ids": list(ids)}) if ids else ()
    return {id: position for id, position in queue_rows if position is not None}


def _read_push_key(connection: Connection) -> str:
    return connection.scalar(select(push_keys.c.pem)) or ""


def _store_push_key_if_absent(connection: Connection, pem: str) -> str:
    rows.put_new(connection, push_keys, [(1, pem)])
    return _read_push_key(connection)
