"""Stores the endpoints that receive users' alerts: webhooks, Web Push devices and channels.

A transaction that changes an endpoint or its queue first locks the endpoint's row, with `lock_by_ids` or
`lock_of_user`.
"""

from collections.abc import Collection
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    select,
    text,
)

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata

IS_FAILING = text("failures > 0")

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
    Column("channel", Text),
    Column("state", Text, nullable=False, server_default="ACTIVE"),
    Column("last_error", Text),
    # Without this, a search for failing endpoints would scan every healthy one that has a message waiting.
    Index("endpoints_failing", "due_at", sqlite_where=IS_FAILING, postgresql_where=IS_FAILING),
)


class State(StrEnum):
    """Alert events are queued only for an active endpoint."""

    ACTIVE = "ACTIVE"
    UNCONFIRMED = "UNCONFIRMED"
    DISABLED = "DISABLED"


class EndpointKind(StrEnum):
    WEBHOOK = "webhook"
    DEVICE = "device"
    CHANNEL = "channel"


class Endpoint(NamedTuple):
    """A URL that receives one user's alert events: a webhook, a Web Push subscription or a channel."""

    id: str
    user: str
    url: str
    secret: bytes
    """A device's Web Push `auth` secret, or the key that signs a webhook's requests or an e-mail's links."""
    push_key: bytes | None
    """A device's public key (`p256dh`). None for a webhook or a channel."""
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
    channel: str | None = None
    """A channel's service, such as `ntfy`. None for a webhook or a device."""
    state: str = State.ACTIVE
    last_error: str | None = None
    """Why the last attempt failed, in words for the user. It never contains a secret."""

    @property
    def kind(self) -> EndpointKind:
        if self.channel:
            return EndpointKind.CHANNEL
        return EndpointKind.DEVICE if self.is_device else EndpointKind.WEBHOOK

    @property
    def is_device(self) -> bool:
        return self.push_key is not None


def add_endpoint(connection: Connection, endpoint_to_add: Endpoint, limit: int) -> Endpoint | None:
    """Adds the endpoint, or returns None if the user already has `limit` endpoints of its type.

    Adding a device that the user already has only updates its keys. The transaction must hold the user's
    lock, which `profiles.ensure` takes.
    """
    same_type = [
        endpoint
        for endpoint in lock_of_user(connection, endpoint_to_add.user)
        if endpoint.kind == endpoint_to_add.kind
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


def lock_by_ids(connection: Connection, ids: Collection[str]) -> list[Endpoint]:
    return _lock(connection, endpoints.c.id.in_(list(ids))) if ids else []


def lock_of_user(connection: Connection, user: str) -> list[Endpoint]:
    return _lock(connection, endpoints.c.user == user)


def _lock(connection: Connection, where: ColumnElement[bool]) -> list[Endpoint]:
    # Every transaction locks its endpoints in one statement and in the same order, so none can deadlock.
    query = select(endpoints).where(where).order_by(endpoints.c.id).with_for_update()
    return [Endpoint(*row) for row in connection.execute(query)]
