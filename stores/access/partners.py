"""Stores the partners: API clients that exchange a name and a secret for access tokens."""

import re
import secrets
from collections.abc import Collection
from hashlib import sha256

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Table, Text, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.errors import BadInputError

# The number of active partners is limited because every gateway reads all of them once a second.
MAX_ACTIVE = 1000

partners = Table(
    "partners",
    metadata,
    Column("name", Key, primary_key=True),
    Column("secret_hash", Text, nullable=False),
    Column("added_at", BigInteger, nullable=False),
    Column("revoked_at", BigInteger),
)


class Partner(msgspec.Struct, frozen=True):
    name: str
    secret_hash: str
    added_at: Millis
    revoked_at: Millis | None

    @property
    def revoked(self) -> bool:
        return self.revoked_at is not None


def validate_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise BadInputError(
            f"{name[:80]!r} is not a valid partner name: use up to 64 letters, digits, dots, dashes and "
            "underscores, beginning with a letter or a digit"
        )
    return name


def add(connection: Connection, name: str, now: Millis) -> str:
    """Adds a partner and returns its secret. A revoked name may be added again, and gets a new secret."""
    # The empty key is one lock for all partners, so that concurrent additions cannot exceed the limit.
    rows.lock(connection, "partners", [""])
    active = secret_hashes(connection)
    if validate_name(name) in active:
        raise BadInputError(f"the partner {name} exists; for a new secret, revoke it and add it again")
    if len(active) >= MAX_ACTIVE:
        raise BadInputError(f"there are {MAX_ACTIVE:,} partners, which is the limit; revoke one first")
    # The secret is 256 random bits, so a slow password hash would add no security.
    secret = secrets.token_hex(32)
    rows.put(connection, partners, [(name, sha256(secret.encode()).hexdigest(), now, None)])
    return secret


def revoke(connection: Connection, name: str, now: Millis) -> None:
    if not by_names(connection, [validate_name(name)]):
        raise BadInputError(f"there is no partner {name}; `barograph client list` shows them")
    still_active = (partners.c.name == name) & partners.c.revoked_at.is_(None)
    connection.execute(partners.update().where(still_active).values(revoked_at=now))


def by_names(connection: Connection, names: Collection[str]) -> dict[str, Partner]:
    """Returns the named partners, including revoked ones."""
    return {row.name: Partner(*row) for row in rows.get(connection, partners, {(name,) for name in names})}


def list_all(connection: Connection) -> list[Partner]:
    return [Partner(*row) for row in connection.execute(select(partners).order_by(partners.c.name))]


def secret_hashes(connection: Connection) -> dict[str, str]:
    """Returns the SHA-256 of each active partner's secret, by name."""
    query = select(partners.c.name, partners.c.secret_hash).where(partners.c.revoked_at.is_(None))
    return {row.name: row.secret_hash for row in connection.execute(query)}
