"""Tells an outage of Postgres from an error that trying again cannot fix."""

from collections.abc import Iterator
from contextlib import contextmanager

import asyncpg
from sqlalchemy import exc
from sqlalchemy.engine import ExceptionContext

from core.errors import DiskFullError, QueryTimeoutError, ReadOnlyError, SqlError, UnavailableError

# SQLSTATE classes that blame the data: a bad value, a broken constraint, a value past a limit.
# Any other error is the server's condition, and must not send an event to the dead letters.
DATA_ERRORS = ("22", "23", "54")
# A missing schema, table, column or privilege, an error raised by a trigger, or corrupt data.
STATEMENT_ERRORS = ("3F", "42", "P0", "XX001", "XX002")
# The server's statement_timeout and lock_timeout.
TIMEOUTS = ("57014", "55P03")
DISK_FULL = "53100"
READ_ONLY = "25006"
# A new session that cannot write its cache of the catalog ends with this, and with no code of its own.
NO_INIT_FILE = "could not write init file"


def reconnect_if_read_only(context: ExceptionContext) -> None:
    """A session that began read-only stays so after the database is made writable, or after a failover."""
    if getattr(context.original_exception, "sqlstate", None) == READ_ONLY:
        context.is_disconnect = True


@contextmanager
def outages() -> Iterator[None]:
    try:
        yield
    except (
        exc.DBAPIError,
        exc.TimeoutError,
        OSError,
        asyncpg.PostgresError,
        asyncpg.InterfaceError,
    ) as error:
        cause = getattr(error, "orig", error)
        state = getattr(cause, "sqlstate", None) or ""
        if state.startswith(DATA_ERRORS):
            raise
        # SQLAlchemy's wrapper puts the class of asyncpg's error before its text.
        reason = str(cause).rpartition("'>: ")[2] or "no answer in time"
        if state.startswith(STATEMENT_ERRORS):
            raise SqlError(f"Postgres cannot run a statement: {reason}") from error
        if state in TIMEOUTS or isinstance(cause, TimeoutError):
            raise QueryTimeoutError(f"cannot use Postgres: {reason}") from error
        if state == READ_ONLY:
            raise ReadOnlyError(f"cannot use Postgres: it is read-only ({reason})") from error
        kind = DiskFullError if state == DISK_FULL or NO_INIT_FILE in reason else UnavailableError
        raise kind(f"cannot use Postgres: {reason}") from error
