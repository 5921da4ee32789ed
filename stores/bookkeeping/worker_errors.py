"""Stores the errors that are blocking workers, so that `barograph status` can show them from any machine."""

from sqlalchemy import BigInteger, Column, Connection, Table, Text, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata

worker_errors = Table(
    "worker_errors",
    metadata,
    Column("task", Key, primary_key=True),
    Column("error", Text, nullable=False),
    # A task that keeps failing extends this time. Rows expire because a process that has exited cannot delete
    # them.
    Column("expires_at", BigInteger, nullable=False),
)


def put(connection: Connection, task: str, error: str, expires_at: Millis) -> None:
    rows.put(connection, worker_errors, [(task, error.replace("\0", "\\0"), expires_at)])


def remove(connection: Connection, task: str) -> None:
    rows.remove(connection, worker_errors, [(task,)])


def active(connection: Connection, now: Millis) -> dict[str, str]:
    unexpired = connection.execute(select(worker_errors).where(worker_errors.c.expires_at > now))
    return {row.task: row.error for row in unexpired}
