"""Tells an outage of Postgres from an error that trying again cannot fix."""

from collections.abc import Iterator
from contextlib import contextmanager

import asyncpg
from sqlalchemy import exc
from sqlalchemy.engine import ExceptionContext

from core.errors import DiskFullError, QueryTimeoutError, ReadOnlyError, SqlError, UnavailableError

# SQLSTATE classes for errors that the data causes: an invalid value, a violated constraint, or a value over a
# limit. Any other error is a problem with the server, and must not send an event to the dead letters.
DATA_ERRORS = ("22", "23", "54")
# SQLSTATEs for a missing schema, table, column or privilege, an error raised by a trigger, or corrupt data.
STATEMENT_ERRORS = ("3F", "42", "P0", "XX001", "XX002")
# SQLSTATEs for the server's statement_timeout and lock_timeout.
TIMEOUTS = ("57014", "55P03")
DISK_FULL = "53100"
READ_ONLY = "25006"
# When the disk is full, a new session fails with this message because it cannot write its catalog cache. That
# error has no SQLSTATE of its own.
NO_INIT_FILE = "could not write init file"


def reconnect_if_read_only(context: ExceptionContext) -> None:
    """Discards the connection after a read-only error.

    A session that started read-only stays read-only, even after a failover or after the database is made
    writable.
    """
    if getattr(context.original_exception, "sqlstate", None) == READ_ONLY:
        context.is_disconnect = True


@contextmanager
def outages() -> Iterator[None]:
    """Converts driver errors to UnavailableError or a subclass.

    Errors that the data causes are left unchanged.
    """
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
        sqlstate = getattr(cause, "sqlstate", None) or ""
        if sqlstate.startswith(DATA_ERRORS):
            raise
        # SQLAlchemy's wrapper puts the class of asyncpg's error before the message, so that prefix is
        # removed.
        reason = str(cause).rpartition("'>: ")[2] or "no answer in time"
        if sqlstate.startswith(STATEMENT_ERRORS):
            raise SqlError(f"Postgres cannot run a statement: {reason}") from error
        if sqlstate in TIMEOUTS or isinstance(cause, TimeoutError):
            raise QueryTimeoutError(f"cannot use Postgres: {reason}") from error
        if sqlstate == READ_ONLY:
            raise ReadOnlyError(f"cannot use Postgres: it is read-only ({reason})") from error
        error_class = DiskFullError if sqlstate == DISK_FULL or NO_INIT_FILE in reason else UnavailableError
        raise error_class(f"cannot use Postgres: {reason}") from error
