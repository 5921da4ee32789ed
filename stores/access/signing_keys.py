"""Stores the keys that sign access tokens. They are in SQL because some processes share no other storage."""

import secrets
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Table, Text, select

from core.clock import DAY, Millis
from core.database import rows
from core.database.base import Key, metadata

LONGEST_TOKEN_LIFE = 366 * DAY

signing_keys = Table(
    "signing_keys",
    metadata,
    Column("id", Key, primary_key=True),
    Column("secret", Text, nullable=False),
    Column("made_at", BigInteger, nullable=False),
    Column("retired_at", BigInteger),
)


class SigningKey(NamedTuple):
    id: str
    secret: str
    made_at: Millis
    retired_at: Millis | None


def list_all(connection: Connection) -> list[SigningKey]:
    """Returns all keys, with the active signing key first."""
    query = select(signing_keys).order_by(signing_keys.c.retired_at.desc().nulls_first(), signing_keys.c.id)
    return [SigningKey(*row) for row in connection.execute(query)]


def ensure_exists(connection: Connection, now: Millis) -> None:
    """Creates a signing key if there is none yet."""
    # The empty string selects a single lock for the whole table.
    rows.lock(connection, "signing keys", [""])
    if not list_all(connection):
        rotate(connection, now)


def rotate(connection: Connection, now: Millis, *, revoke_old: bool = False) -> str:
    """Creates a new signing key and returns its id.

    Retired keys are retained for as long as their tokens can be valid, unless `revoke_old` is set.
    """
    rows.lock(connection, "signing keys", [""])
    retired_at = signing_keys.c.retired_at
    delete = signing_keys.delete()
    connection.execute(delete if revoke_old else delete.where(retired_at < now - LONGEST_TOKEN_LIFE))
    connection.execute(signing_keys.update().where(retired_at.is_(None)).values(retired_at=now))
    key = SigningKey(secrets.token_hex(8), secrets.token_urlsafe(32), now, None)
    rows.put_new(connection, signing_keys, [key])
    return key.id
