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
# Each has its own copy of the event, so that trimming the events takes nothing from an endpoint that lags.
waiting = Table(
    "deliveries",
    metadata,
    Column("endpoint", Key, primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("body", LargeBinary, nullable=False),
    Column("fingerprint", Text),
)


class Endpoint(NamedTuple):
    id: str
    user: str
    url: str
    secret: bytes
    """A webhook's signing key, or a device's `auth`."""
    push_key: bytes | None
    """Only a device has one."""
    added_at: Millis
    since_position: int
    failures: int = 0
    """In a row."""
    failing_since: Millis | None = None
    due_at: Millis | None = None
    """When it is next tried, or its holder's claim runs out. None while nothing waits."""
    holder: str | None = None
    """The deliverer that is sending to it."""

    @property
    def is_device(self) -> bool:
        return self.push_key is not None


def lock(connection: Connection) -> None:
    """Every change of an endpoint or its queue holds this. A user's own lock is taken before it."""
    rows.lock(connection, "endpoints", [""])


def add(connection: Connection, new: Endpoint, limit: int) -> Endpoint | None:
    """None if the user has `limit` of its kind. A device that they have already only gets the new keys."""
    lock(connection)
    alike = [
        one for one in of_users(connection, [new.user]).get(new.user, ()) if one.is_device == new.is_device
    ]
    if known := next((one for one in alike if one.is_device and one.url == new.url), None):
        new = known._replace(secret=new.secret, push_key=new.push_key)
    elif len(alike) >= limit:
        return None
    rows.put(connection, endpoints, [new])
    return new


def by_ids(connection: Connection, ids: Collection[str]) -> dict[str, Endpoint]:
    return {row.id: Endpoint(*row) for row in rows.get(connection, endpoints, {(id,) for id in ids})}


def of_users(connection: Connection, keys: Collection[str]) -> dict[str, list[Endpoint]]:
    """Each user's, oldest first."""
    found = rows.get(connection, endpoints, {(key,) for key in keys}, by=("user",))
    grouped: dict[str, list[Endpoint]] = {}
    for row in sorted(found, key=attrgetter("added_at", "id")):
        grouped.setdefault(row.user, []).append(Endpoint(*row))
    return grouped


def remove(connection: Connection, ids: Collection[str]) -> None:
    if keys := [(id,) for id in ids]:
        lock(connection)
        rows.remove(connection, waiting, keys, by=("endpoint",))
        rows.remove(connection, endpoints, keys)


def forget_user(connection: Connection, key: str) -> None:
    remove(connection, [one.id for one in of_users(connection, [key]).get(key, ())])
