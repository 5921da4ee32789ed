"""Adds new alert events to their recipients' queues, in small steps that any number of workers can share.

Events are taken in batches. A page is the work of queueing one batch for the users in a range of keys. A
batch starts as one page, and a page with too many subscriptions is split. The next batch starts only
when every page is done, which keeps each endpoint's events in order.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Integer,
    Select,
    Table,
    func,
    select,
    union_all,
)

from core.clock import Millis
from core.database import rows
from core.database.base import Key, is_postgres, metadata
from core.weather.alerts import AlertEvent
from stores import locations
from stores.alerts import events, subscriptions
from stores.deliveries import queue
from stores.deliveries.endpoints import State, endpoints, endpoints_of_users
from stores.deliveries.queue import Notice, messages

EVENTS_PER_BATCH = 200
# Together, these two bound the rows that one transaction writes. A page must hold more than twice the
# subscriptions that one user may have, so that it can always be split.
EVENTS_PER_AUDIENCE = 4
SUBSCRIPTIONS_PER_PAGE = 1000
PARTS_PER_SPLIT = 12

# A single row: the position of the last alert event that has been taken into a batch.
progress = Table(
    "delivery_progress",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("position", BigInteger, nullable=False),
)
pages = Table(
    "delivery_pages",
    metadata,
    Column("first_key", Key, primary_key=True),
    Column("end_key", Key),
    Column("after_position", BigInteger, nullable=False),
    Column("last_position", BigInteger, nullable=False),
)

_TAKEN_UP_TO = select(progress.c.position)
_ANY_PAGE = select(pages).limit(1)
_FREE_PAGE = _ANY_PAGE.with_for_update(skip_locked=True)

Encode = Callable[[AlertEvent, str | None], bytes]
"""Builds a webhook's body from an event and the name of its location."""


class Page(NamedTuple):
    first_key: str
    end_key: str | None
    """The first user key after the page's range, or None if the range has no end."""
    after_position: int
    last_position: int

    def includes(self, user: ColumnElement[str]) -> ColumnElement[bool]:
        from_first = user >= self.first_key
        return from_first if self.end_key is None else from_first & (user < self.end_key)


def has_work(connection: Connection) -> bool:
    return events.head(connection) > (connection.scalar(_TAKEN_UP_TO) or 0) or _has_pages(connection)


def step(connection: Connection, encode: Encode, now: Millis) -> bool:
    """Queues or splits one page. Returns False if there was none, or other workers have them all."""
    if row := connection.execute(_FREE_PAGE).first():
        rows.remove(connection, pages, [(row.first_key,)])
        _queue_or_split(connection, Page(*row), now)
        return True
    if page := _start_batch(connection, encode):
        _queue_or_split(connection, page, now)
    return page is not None


def delete_sent_messages(connection: Connection, limit: int) -> bool:
    """Deletes up to `limit` messages that no endpoint waits for, and returns whether there were any."""
    _lock_batches(connection)
    is_queued = select(queue.queue).where(queue.queue.c.position == messages.c.position).exists()
    sent = select(messages.c.position).where(~is_queued).limit(limit)
    if (batch_start := connection.scalar(select(func.min(pages.c.after_position)))) is not None:
        sent = sent.where(messages.c.position <= batch_start)
    keys = [(position,) for position in connection.scalars(sent)]
    rows.remove(connection, messages, keys)
    return bool(keys)


def _lock_batches(connection: Connection) -> None:
    rows.lock(connection, progress.name, [""])


def _has_pages(connection: Connection) -> bool:
    return connection.execute(_ANY_PAGE).first() is not None


def _start_batch(connection: Connection, encode: Encode) -> Page | None:
    """Stores the messages of the next events that have recipients, and returns the page for all users."""
    _lock_batches(connection)
    if _has_pages(connection):
        return None
    after = connection.scalar(_TAKEN_UP_TO) or 0
    batch, last = _next_events(connection, after)
    if last == after:
        return None
    subscribed = subscriptions.subscribed_among(connection, {event.alert.location for event in batch})
    reachable = endpoints_of_users(
        connection, {owner.user for event in batch if (owner := event.alert.owner)}
    )
    wanted = [
        event
        for event in batch
        if (owner.user in reachable if (owner := event.alert.owner) else event.alert.location in subscribed)
    ]
    rows.put_new(connection, messages, list(_message_rows(connection, wanted, encode)))
    rows.put(connection, progress, [(1, last)])
    return Page("", None, after, last)


def _next_events(connection: Connection, after: int) -> tuple[list[AlertEvent], int]:
    """Returns the events of the next batch, and the position at which it ends."""
    found = events.page(connection, after, EVENTS_PER_BATCH)
    counts = Counter[str]()
    for index, event in enumerate(found.events):
        counts[event.alert.audience] += 1
        if counts[event.alert.audience] > EVENTS_PER_AUDIENCE:
            return found.events[:index], event.position - 1
    return found.events, found.end


def _message_rows(connection: Connection, batch: list[AlertEvent], encode: Encode) -> Iterable[rows.Values]:
    places = locations.by_ids(connection, {event.alert.location for event in batch})
    for event in batch:
        alert, owner = event.alert, event.alert.owner
        place = places.get(alert.location)
        name, zone = (place.name, place.time_zone) if place else (None, owner.time_zone if owner else None)
        recipients = (owner.user, None) if owner else (None, alert.location)
        notice = msgspec.json.encode(Notice(event.change, alert, name, zone))
        body = encode(event, name)
        yield (
            event.position,
            *recipients,
            alert.kind.value,
            event.filter_rank,
            event.fingerprint,
            body,
            notice,
        )


def _queue_or_split(connection: Connection, page: Page, now: Millis) -> None:
    message, subscription, endpoint = messages.c, subscriptions.subscriptions.c, endpoints.c
    in_batch = message.position.between(page.after_position + 1, page.last_position) & message.kind.is_not(
        None
    )
    subscribers = select(subscription.user).where(
        subscription.location.in_(select(message.location).where(in_batch)), page.includes(subscription.user)
    )
    count = select(func.count()).select_from(subscribers.limit(SUBSCRIPTIONS_PER_PAGE + 1).subquery())
    if connection.execute(count).scalar_one() > SUBSCRIPTIONS_PER_PAGE:
        _split(connection, page, subscribers)
        return

    of_subscribers = select(subscription.user, message.position).where(
        in_batch,
        subscription.location == message.location,
        page.includes(subscription.user),
        subscriptions.wanting(message.position, message.kind, message.reach),
    )
    of_owners = select(message.user, message.position).where(in_batch, page.includes(message.user))
    # Postgres checks a row again after waiting for its lock, and that can lose rows of an inlined UNION.
    wanted = union_all(of_subscribers, of_owners).cte().prefix_with("MATERIALIZED")
    entries = select(endpoint.id, wanted.c.position, endpoint.due_at, endpoint.state).where(
        endpoint.user == wanted.c.user, wanted.c.position > endpoint.since_position
    )
    if is_postgres(connection):
        # Every transaction locks its endpoints in this order, so that none can deadlock.
        entries = entries.order_by(endpoint.id).with_for_update(of=endpoints)
    # Without statistics, Postgres would take a condition on `state` as selective, and scan every endpoint.
    found = [entry for *entry, state in connection.execute(entries).all() if state == State.ACTIVE]
    rows.put_new(connection, queue.queue, [(id, position) for id, position, _ in found])
    rows.update(connection, endpoints, [(id,) for id, _, due_at in found if due_at is None], "due_at", now)


def _split(connection: Connection, page: Page, subscribers: Select[str]) -> None:
    """Cuts the page at evenly spaced users of a sample. A part that is still too large is split again."""
    # A part is left some room, because all of one user's subscriptions go into the same one.
    size = SUBSCRIPTIONS_PER_PAGE * 4 // 5
    cuts = sorted(connection.scalars(subscribers.limit(size * PARTS_PER_SPLIT)))[size::size]
    ranges = zip([page.first_key, *cuts], [*cuts, page.end_key], strict=True)
    rows.put(connection, pages, [page._replace(first_key=first, end_key=end) for first, end in ranges])
