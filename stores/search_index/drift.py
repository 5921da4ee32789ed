"""Stores how far the search index differed from SQL when the `reconciler` job last compared them."""

from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Integer, Table

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata

search_drift = Table(
    "search_drift",
    metadata,
    Column("name", Key, primary_key=True),
    Column("checked_at", BigInteger, nullable=False),
    Column("missing", Integer, nullable=False),
    Column("altered", Integer, nullable=False),
    Column("surplus", Integer, nullable=False),
)
_INDEX_NAME = "locations"
"""The name of the only search index, which is the key of the table's only row."""


class Drift(NamedTuple):
    """The numbers of documents that were missing, different or surplus. All of them have been repaired."""

    checked_at: Millis
    missing: int
    altered: int
    surplus: int


def record(connection: Connection, drift: Drift) -> None:
    rows.put(connection, search_drift, [(_INDEX_NAME, *drift)])


def latest(connection: Connection) -> Drift | None:
    return next((Drift(*row[1:]) for row in rows.get(connection, search_drift, [(_INDEX_NAME,)])), None)
