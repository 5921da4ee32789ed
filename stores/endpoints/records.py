"""Webhooks and devices. Both are endpoints: URLs that get one user's alert events."""

from collections.abc import Collection
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Integer, LargeBinary, Table, Text

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata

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
waiting = Table(
    "deliveries",
    metadata,
    Column("endpoint", Key, primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("body", LargeBinary, nullable=False),
    Column("fingerprint", Text),
)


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


def lock(connection: Connection) -> None:
    """Takes the lock for any change to an endpoint or its queue. Take a user's lock before this one."""
    rows.lock(connection, "endpoints", [""])


def add(connection: Connection, new: Endpoint, limit: int) -> Endpoint | None:
    """Adds the endpoint, or returns None if the user already has `limit` endpoints of its type.

    Adding a device that the user already has only updates its keys.
    """
    lock(connection)
    same_type = [
        endpoint
        for endpoint in of_users(connection, [new.user]).get(new.user, ())
        if endpoint.is_device == new.is_device
    ]
    if existing := next(
        (endpoint for endpoint in same_type if endpoint.is_device and endpoint.url == new.url), None
    ):
        new = existing._replace(secret=new.secret, push_key=new.push_key)
    elif len(same_type) >= limit:
        return None
    rows.put(connection, endpoints, [new])
    return new


def by_ids(connection: Connection, ids: Collection[str]) -> dict[str, Endpoint]:
    return {row.id: Endpoint(*row) for row in rows.get(connection, endpoints, {(id,) for id in ids})}


def of_users(connection: Connection, keys: Collection[str]) -> dict[str, list[Endpoint]]:
    """Returns each user's endpoints, oldest first."""
    endpoint_rows = rows.get(connection, endpoints, {(key,) for key in keys}, by=("user",))
    grouped: dict[str, list[Endpoint]] = {}
    for row in sorted(endpoint_rows, key=attrgetter("added_at", "id")):
        grouped.setdefault(row.user, []).append(Endpoint(*row))
    return grouped


def remove(connection: Connection, ids: Collection[str]) -> None:
    if keys := [(id,) for id in ids]:
        lock(connection)
        rows.remove(connection, waiting, keys, by=("endpoint",))
        rows.remove(connection, endpoints, keys)


def forget_user(connection: Connection, key: str) -> None:
    remove(connection, [endpoint.id for endpoint in of_users(connection, [key]).get(key, ())])
