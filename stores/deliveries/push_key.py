"""Stores the server's key for Web Push."""

from collections.abc import Callable

from sqlalchemy import Column, Connection, Integer, Table, Text, select

from core.database import rows
from core.database.base import Database, metadata

push_keys = Table(
    "push_keys",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("pem", Text, nullable=False),
)


async def get_push_key(database: Database, generate: Callable[[], str]) -> str:
    """Returns the server's VAPID key for Web Push as PEM, and creates it with `generate` on first use.

    Every browser's push subscription is bound to this key, so it must never change.
    """
    return await database.read(_read_push_key) or await database.write(_store_push_key_if_absent, generate())


def _read_push_key(connection: Connection) -> str:
    return connection.scalar(select(push_keys.c.pem)) or ""


def _store_push_key_if_absent(connection: Connection, pem: str) -> str:
    rows.put_new(connection, push_keys, [(1, pem)])
    return _read_push_key(connection)
