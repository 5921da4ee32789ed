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

EVENTS_AT_ONCE = 50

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
    endpoint: Endpoint
    position: int
    body: bytes
    fingerprint: str | None = None


class Outcome(NamedTuple):
    delivery: Delivery
    retry_at: Millis | None = None
    """Given if it failed."""
    is_gone: bool = False


def next_due(connection: Connection, lanes: Collection[bool]) -> Millis | None:
    """When there is next work, of the endpoints that are failing (True), the others (False) or both."""
    if events.head(connection) > (connection.scalar(_QUEUED_UP_TO) or 0):
        return 0
    times = (connection.scalar(_NEXT_DUE, {"failing": failing}) for failing in lanes)
    return min((due for due in times if due is not None), default=None)


def fill(connection: Connection, encode: Callable[[AlertEvent, str | None], bytes], now: Millis) -> None:
    """Queues the next events for their subscribers' endpoints. `encode` also gets the location's name."""
    records.lock(connection)
    after = connection.scalar(_QUEUED_UP_TO) or 0
    page = events.page(connection, after, EVENTS_AT_ONCE)
    if page.end == after:
        return
    at_location: dict[str, list[AlertEvent]] = {}
    for event in page.events:
        at_location.setdefault(event.alert.location, []).append(event)
    wanted = subscriptions.at_locations(connection, at_location)
    owned = records.of_users(connection, [one.user for one in wanted])
    pairs = [
        (endpoint, event)
        for one in wanted
        for endpoint in owned.get(one.user, ())
        for event in at_location[one.location]
        if event.position > endpoint.since_position and one.matches(event)
    ]
    names = {id: place.name for id, place in locations.by_ids(connection, at_location).items()}
    bodies = {event.position: encode(event, names.get(event.alert.location)) for event in page.events}
    queued = {event.position: (bodies[event.position], event.fingerprint) for event in page.events}
    rows.put_new(connection, waiting, [(to.id, one.position, *queued[one.position]) for to, one in pairs])
    rows.put(connection, endpoints, {to._replace(due_at=now) for to, _ in pairs if to.due_at is None})
    rows.put(connection, progress, [(1, page.end)])


def claim(
    connection: Connection, holder: str, room: Mapping[bool, int], now: Millis, until: Millis
) -> list[Delivery]:
    """`room` says how many to take of the endpoints that are failing, and of the others."""
    records.lock(connection)
    due = {
        row.id: Endpoint(*row)._replace(holder=holder, due_at=until)
        for failing, limit in room.items()
        for row in connection.execute(_DUE, {"now": now, "failing": failing, "limit": limit})
    }
    rows.put(connection, endpoints, due.values())
    found = rows.get(connection, waiting, _oldest(connection, due).items())
    return [Delivery(due[id], *rest) for id, *rest in found]


def settle(connection: Connection, holder: str, outcomes: Collection[Outcome], now: Millis) -> None:
    """An outcome counts only while its endpoint is still this holder's."""
    records.lock(connection)
    by_id = {outcome.delivery.endpoint.id: outcome for outcome in outcomes}
    held = [(one, by_id[id]) for id, one in records.by_ids(connection, by_id).items() if one.holder == holder]
    taken = [(one.id, outcome.delivery.position) for one, outcome in held if outcome.retry_at is None]
    rows.remove(connection, waiting, taken)
    has_more = _oldest(connection, by_id)
    changed = [
        one._replace(holder=None, failures=0, failing_since=None, due_at=now if one.id in has_more else None)
        if outcome.retry_at is None
        else one._replace(
            holder=None,
            failures=one.failures + 1,
            failing_since=one.failing_since or now,
            due_at=outcome.retry_at if one.id in has_more else None,
        )
        for one, outcome in held
    ]
    rows.put(connection, endpoints, changed)
    records.remove(connection, [one.id for one, outcome in held if outcome.is_gone])


def release(connection: Connection, holder: str, now: Millis) -> None:
    records.lock(connection)
    held = endpoints.update().where(endpoints.c.due_at.is_not(None), endpoints.c.holder == holder)
    connection.execute(held.values(holder=None, due_at=now))


def _oldest(connection: Connection, ids: Collection[str]) -> dict[str, int]:
    found = connection.execute(_OLDEST, {"ids": list(ids)}) if ids else ()
    return {id: position for id, position in found if position is not None}
