"""Counts the confirmation and test messages that users cause, so that nobody can flood a recipient.

A count must outlast its channel and even its user's account, or removing and adding would reset it. So it is
stored under a hash, and deleted some time after it has expired.
"""

from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Integer, Table, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata

EXPIRED_PER_DELETE = 100

counts = Table(
    "message_quotas",
    metadata,
    Column("key", Key, primary_key=True),
    Column("used", Integer, nullable=False),
    Column("expires_at", BigInteger, nullable=False, index=True),
)


class Quota(NamedTuple):
    """Allows `limit` messages in a period that starts with the first of them."""

    name: str
    limit: int
    period: Millis


class Exhausted(NamedTuple):
    quota: Quota
    until: Millis


def take(connection: Connection, subjects: Mapping[Quota, str], now: Millis) -> Exhausted | None:
    """Counts one message against each quota's subject, such as a user. If one is used up, nothing counts."""
    keys = {
        quota: sha256(f"{quota.name} {subject}".encode()).hexdigest() for quota, subject in subjects.items()
    }
    rows.lock(connection, counts.name, keys.values())
    current = {
        key: (used, expires_at)
        for key, used, expires_at in rows.get(connection, counts, [(key,) for key in keys.values()])
        if expires_at > now
    }
    updated = []
    for quota, key in keys.items():
        used, expires_at = current.get(key, (0, now + quota.period))
        if used >= quota.limit:
            return Exhausted(quota, expires_at)
        updated.append((key, used + 1, expires_at))
    rows.put(connection, counts, updated)
    expired = select(counts.c.key).where(counts.c.expires_at <= now).limit(EXPIRED_PER_DELETE)
    expired_keys = connection.scalars(expired.with_for_update(skip_locked=True))
    rows.remove(connection, counts, [(key,) for key in expired_keys])
    return None
