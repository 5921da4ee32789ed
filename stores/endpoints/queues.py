"""The events that wait for each endpoint. Only its oldest is ever handed out, and to one holder at a time."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Integer, Table, bindparam, func, select

from core.clock import Millis
from core.database import rows
from core.database.base import metadata
from core.weather.alerts import AlertEvent
from stores import locations
from stores.alerts import events, subscriptions
from stores.endpoints import records
from stores.endpoints.records import Endpoint, endpoints, waiting

EVENTS_PER_BATCH = 50

# A single row: the position of the last alert event that has been copied into the queues.
progress = Table(
    "delivery_progress",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("position", BigInteger, nullable=False),
)

_QUEUED_UP_TO = select(progress.c.position)
_IN_LANE = (endpoints.c.failures > 0) == bindparam("failing")
_NEXT_DUE = select(func.min(endpoints.c.due_at)).where(endpoints.c.due_at.is_not(None), _IN_LANE)
_DUE = (
    select(endpoints)
    .where(endpoints.c.due_at <= bindparam("now"), _IN_LANE)
    .order_by(endpoints.c.due_at)
    .limit(bindparam("limit"))
)
_OLDEST = select(
    endpoints.c.id,
    select(func.min(waiting.c.position)).where(waiting.c.endpoint == endpoints.c.id).scalar_subquery(),
).where(endpoints.c.id.in_(bindparam("ids", expanding=True)))


class Delivery(NamedTuple):
    """An attempt to send one queued alert event to one endpoint."""

    endpoint: Endpoint
    position: int
    body: bytes
    fingerprint: str | None = None


class Outcome(NamedTuple):
    delivery: Delivery
    retry_at: Millis | None = None
    """When to try again. None if the attempt succeeded."""
    is_gone: bool = False
    """True if the endpoint must be deleted."""


def next_due(connection: Connection, lanes: Collection[bool]) -> Millis | None:
    """Returns when a delivery is next due, or 0 if new events are waiting to be queued.

    `lanes` selects the endpoints to consider: the failing ones (True), the healthy ones (False), or both.
    """
    if events.head(connection) > (connection.scalar(_QUEUED_UP_TO) or 0):
        return 0
    times = (connection.scalar(_NEXT_DUE, {"failing": failing}) for failing in lanes)
    return min((due for due in times if due is not None), default=None)


def fill(connection: Connection, encode: Callable[[AlertEvent, str | None], bytes], now: Millis) -> None:
    """Copies the next alert events into the queues of their subscribers' endpoints.

    `encode` builds the request body from an event and the name of its location.
    """
    records.lock(connection)
    after = connection.scalar(_QUEUED_UP_TO) or 0
    page = events.page(connection, after, EVENTS_PER_BATCH)
    if page.end == after:
        return
    at_location: dict[str, list[AlertEvent]] = {}
    for event in page.events:
        at_location.setdefault(event.alert.location, []).append(event)
    subscribed = subscriptions.at_locations(connection, at_location)
    endpoints_by_user = records.of_users(connection, [subscription.user for subscription in subscribed])
    pairs = [
        (endpoint, event)
        for subscription in subscribed
        for endpoint in endpoints_by_user.get(subscription.user, ())
        for event in at_location[subscription.location]
        if event.position > endpoint.since_position and subscription.matches(event)
    ]
    names = {id: location.name for id, location in locations.by_ids(connection, at_location).items()}
    bodies = {event.position: encode(event, names.get(event.alert.location)) for event in page.events}
    queued = {event.position: (bodies[event.position], event.fingerprint) for event in page.events}
    rows.put_new(
        connection,
        waiting,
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
    records.lock(connection)
    due = {
        row.id: Endpoint(*row)._replace(holder=holder, due_at=until)
        for failing, limit in capacity.items()
        for row in connection.execute(_DUE, {"now": now, "failing": failing, "limit": limit})
    }
    rows.put(connection, endpoints, due.values())
    queue_rows = rows.get(connection, waiting, _oldest_positions(connection, due).items())
    return [Delivery(due[id], *rest) for id, *rest in queue_rows]


def settle(connection: Connection, holder: str, outcomes: Collection[Outcome], now: Millis) -> None:
    """Dequeues the delivered events and schedules retries for the others.

    An outcome is ignored if `holder` no longer holds the claim on its endpoint.
    """
    records.lock(connection)
    by_id = {outcome.delivery.endpoint.id: outcome for outcome in outcomes}
    claimed = [
        (endpoint, by_id[id])
        for id, endpoint in records.by_ids(connection, by_id).items()
        if endpoint.holder == holder
    ]
    delivered = [
        (endpoint.id, outcome.delivery.position) for endpoint, outcome in claimed if outcome.retry_at is None
    ]
    rows.remove(connection, waiting, delivered)
    has_more = _oldest_positions(connection, by_id)
    changed = [
        endpoint._replace(
            holder=None, failures=0, failing_since=None, due_at=now if endpoint.id in has_more else None
        )
        if outcome.retry_at is None
        else endpoint._replace(
            holder=None,
            failures=endpoint.failures + 1,
            failing_since=endpoint.failing_since or now,
            due_at=outcome.retry_at if endpoint.id in has_more else None,
        )
        for endpoint, outcome in claimed
    ]
    rows.put(connection, endpoints, changed)
    records.remove(connection, [endpoint.id for endpoint, outcome in claimed if outcome.is_gone])


def release(connection: Connection, holder: str, now: Millis) -> None:
    """Gives up all claims of `holder`, so that another worker can take them at once."""
    records.lock(connection)
    claimed = endpoints.update().where(endpoints.c.due_at.is_not(None), endpoints.c.holder == holder)
    connection.execute(claimed.values(holder=None, due_at=now))


def _oldest_positions(connection: Connection, ids: Collection[str]) -> dict[str, int]:
    """Returns the position of the oldest queued event of each endpoint that has one."""
    queue_rows = connection.execute(_OLDEST, {"ids": list(ids)}) if ids else ()
    return {id: position for id, position in queue_rows if position is not None}
