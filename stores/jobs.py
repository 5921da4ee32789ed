"""When each periodic job is next due, so that one process runs it however many could."""

from sqlalchemy import BigInteger, Column, Connection, Table, Text

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata

jobs = Table(
    "jobs",
    metadata,
    Column("name", Key, primary_key=True),
    Column("due_at", BigInteger, nullable=False),
    # While a run lasts, `due_at` is when its lease ends, and this names the run.
    Column("holder", Text),
)


def due_at(connection: Connection, name: str) -> Millis:
    return next((row.due_at for row in rows.get(connection, jobs, [(name,)])), 0)


def hasten(connection: Connection, name: str, now: Millis) -> None:
    """Makes it due, unless it is running."""
    connection.execute(jobs.update().where(jobs.c.name == name, jobs.c.holder.is_(None)).values(due_at=now))


def claim(connection: Connection, name: str, owner: str, now: Millis, until: Millis) -> bool:
    rows.lock(connection, "jobs", [name])
    if due_at(connection, name) > now:
        return False
    rows.put(connection, jobs, [(name, until, owner)])
    return True


def renew(connection: Connection, name: str, owner: str, until: Millis) -> bool:
    """False if the lease has passed to another."""
    return _update_own(connection, name, owner, due_at=until)


def release(connection: Connection, name: str, owner: str, next_due: Millis) -> None:
    _update_own(connection, name, owner, due_at=next_due, holder=None)


def _update_own(connection: Connection, name: str, owner: str, /, **values: object) -> bool:
    rows.lock(connection, "jobs", [name])
    own = jobs.update().where(jobs.c.name == name, jobs.c.holder == owner)
    return connection.execute(own.values(values)).rowcount > 0
