"""Stores when each periodic job is next due, and the lease that lets only one process run it at a time."""

from sqlalchemy import BigInteger, Column, Connection, Table, Text

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata

jobs = Table(
    "jobs",
    metadata,
    Column("name", Key, primary_key=True),
    Column("due_at", BigInteger, nullable=False),
    # While the job is running, `holder` identifies the run and `due_at` is when its lease expires.
    Column("holder", Text),
)


def due_at(connection: Connection, name: str) -> Millis:
    return next((row.due_at for row in rows.get(connection, jobs, [(name,)])), 0)


def make_due(connection: Connection, name: str, now: Millis) -> None:
    """Makes the job due now, unless it is running."""
    connection.execute(jobs.update().where(jobs.c.name == name, jobs.c.holder.is_(None)).values(due_at=now))


def claim(connection: Connection, name: str, holder: str, now: Millis, until: Millis) -> bool:
    """Acquires the job's lease if the job is due, and returns whether it did."""
    rows.lock(connection, "jobs", [name])
    if due_at(connection, name) > now:
        return False
    rows.put(connection, jobs, [(name, until, holder)])
    return True


def renew(connection: Connection, name: str, holder: str, until: Millis) -> bool:
    """Extends the lease. Returns False if `holder` has lost it."""
    return _update_if_holder(connection, name, holder, due_at=until)


def release(connection: Connection, name: str, holder: str, next_due: Millis) -> None:
    _update_if_holder(connection, name, holder, due_at=next_due, holder=None)


def _update_if_holder(connection: Connection, name: str, holder: str, /, **values: object) -> bool:
    rows.lock(connection, "jobs", [name])
    statement = jobs.update().where(jobs.c.name == name, jobs.c.holder == holder)
    return connection.execute(statement.values(values)).rowcount > 0
