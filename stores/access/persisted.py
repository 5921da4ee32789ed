"""Stores the persisted GraphQL operations that each partner (a registered API client) may run."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Table, Text, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.errors import BadInputError

# These limits apply to each partner. They exist because every gateway holds all operations in memory.
MAX_OPERATIONS = 5_000
MAX_BYTES = 16 * 2**20

operations = Table(
    "persisted_operations",
    metadata,
    Column("partner", Key, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("name", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("added_at", BigInteger, nullable=False),
)

# A revision number for each partner's set of operations. Gateways poll this small table to notice changes.
manifests = Table(
    "persisted_manifests",
    metadata,
    Column("partner", Key, primary_key=True),
    Column("revision", BigInteger, nullable=False),
)


class PersistedOperation(NamedTuple):
    partner: str
    id: str
    name: str
    text: str
    added_at: Millis


def add(connection: Connection, partner: str, submitted: Sequence[PersistedOperation]) -> int:
    """Adds all of the operations or none, and returns how many were new.

    Operations that were added earlier remain, because older clients may still use them.
    """
    _increment_revision(connection, partner)
    existing = texts_of(connection, partner)
    for operation in submitted:
        if existing.get(operation.id, operation.text) != operation.text:
            raise BadInputError(
                f"{partner} already has another operation with the id {operation.id}; "
                "give this one a new id, or revoke that one first"
            )
    new = [operation for operation in submitted if operation.id not in existing]
    texts = [*existing.values(), *(operation.text for operation in new)]
    if len(texts) > MAX_OPERATIONS or sum(len(text.encode()) for text in texts) > MAX_BYTES:
        raise BadInputError(
            f"{partner} would pass the limit of {MAX_OPERATIONS:,} operations or {MAX_BYTES // 2**20} MiB; "
            "revoke the operations that it no longer runs"
        )
    rows.put(connection, operations, new)
    return len(new)


def revoke(connection: Connection, partner: str, ids: Collection[str] | None) -> int:
    """Removes the operations with these ids, or all if `ids` is None, and returns how many it removed."""
    _increment_revision(connection, partner)
    existing = texts_of(connection, partner).keys()
    to_remove = set(existing if ids is None else ids)
    if unknown := to_remove - existing:
        raise BadInputError(
            f"{partner} has no operation with the id {min(unknown)!r}; see `barograph persisted list`"
        )
    rows.remove(connection, operations, [(partner, id) for id in to_remove])
    return len(to_remove)


def list_operations(connection: Connection, partner: str | None = None) -> list[PersistedOperation]:
    query = select(operations).order_by(operations.c.partner, operations.c.name, operations.c.id)
    if partner is not None:
        query = query.where(operations.c.partner == partner)
    return [PersistedOperation(*row) for row in connection.execute(query)]


def texts_of(connection: Connection, partner: str) -> dict[str, str]:
    """Returns the text of each of the partner's operations, by id."""
    return {operation.id: operation.text for operation in list_operations(connection, partner)}


def revisions(connection: Connection) -> dict[str, int]:
    return {row.partner: row.revision for row in connection.execute(select(manifests))}


def _increment_revision(connection: Connection, partner: str) -> None:
    """Call this before reading the partner's operations, because it also locks them until the commit."""
    rows.lock(connection, "persisted", [partner])
    previous = rows.get(connection, manifests, [(partner,)])
    rows.put(connection, manifests, [(partner, previous[0].revision + 1 if previous else 1)])
