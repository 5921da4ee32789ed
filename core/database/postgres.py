"""The Postgres database, accessed through SQLAlchemy and asyncpg.

It has separate connection pools for lookups, heavy queries on weather history, and writes. It converts driver
errors to Barograph's own, so that callers can distinguish an outage from an error that a retry cannot fix.
"""

import operator
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Concatenate

import asyncpg
from sqlalchemy import Connection, event, exc
from sqlalchemy.engine import ExceptionContext

from core.database.base import AFTER_COMMIT, P, T
from core.database.postgres_pool import Pool, Server
from core.database.watchdog import Watchdog
from core.errors import DiskFullError, QueryTimeoutError, ReadOnlyError, SqlError, UnavailableError

_EXTRA_STACK_FRAMES = 10

# SQLSTATE classes for errors that the data causes: an invalid value, a violated constraint, or a value over a
# limit. Any other error is a problem with the server, so a consumer must not dead-letter its event for it.
DATA_ERRORS = ("22", "23", "54")
# SQLSTATEs for a missing schema, table, column or privilege, an error raised by a trigger, or corrupt data.
STATEMENT_ERRORS = ("3F", "42", "P0", "XX001", "XX002")
# SQLSTATEs for the server's statement_timeout and lock_timeout.
TIMEOUT_ERRORS = ("57014", "55P03")
DISK_FULL = "53100"
READ_ONLY = "25006"
# When the disk is full, a new session fails with this message because it cannot write its catalog cache. That
# error has no SQLSTATE of its own.
INIT_FILE_MESSAGE = "could not write init file"


class PostgresDatabase:
    def __init__(self, url: str, history_url: str | None = None) -> None:
        """`history_url` is an optional read replica, which then serves `read_heavy`."""
        self._url, self._history_url = url, history_url or url
        self._servers = {server_url: Server(server_url) for server_url in {url, self._history_url}}
        primary, replica = self._servers[url], self._servers[self._history_url]
        self._reads = Pool(primary, size=8, timeout_seconds=5, isolation_level="AUTOCOMMIT")
        self._history = Pool(replica, size=4, timeout_seconds=20, isolation_level="AUTOCOMMIT")
        self._writes = Pool(primary, size=8, timeout_seconds=20)
        event.listen(self._writes.engine.sync_engine, "begin", primary.limit_idle_time)
        event.listen(self._writes.engine.sync_engine, "handle_error", _reconnect_if_read_only)
        self._ping_pools: list[Pool] = []
        self._watchdogs: dict[str, Watchdog] = {}

    def enable_watchdog(self, seconds: float) -> None:
        """Makes later calls fail once their server has sent no response, even to a ping, for `seconds`."""
        for url in self._servers.keys() - self._watchdogs.keys():
            # Pings have their own connection, because slow queries may be using all the others.
            pool = Pool(self._servers[url], size=1, timeout_seconds=5, isolation_level="AUTOCOMMIT")
            self._ping_pools.append(pool)
            self._watchdogs[url] = Watchdog("Postgres", partial(_read, pool, _ping), seconds)

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._call(self._url, lambda: _read(self._reads, query, *args, **kwargs))

    async def read_heavy(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._call(self._history_url, lambda: _read(self._history, query, *args, **kwargs))

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._call(self._url, lambda: _write(self._writes, change, *args, **kwargs))

    async def close(self) -> None:
        for watchdog in self._watchdogs.values():
            await watchdog.close()
        for pool in (self._reads, self._history, self._writes, *self._ping_pools):
            await pool.engine.dispose()

    def _call(self, url: str, work: Callable[[], Coroutine[Any, Any, T]]) -> Awaitable[T]:
        watchdog = self._watchdogs.get(url)
        return watchdog.run(work) if watchdog else work()


async def _read(
    pool: Pool, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    with _translate_errors():
        async with pool.connect() as connection:
            return await connection.run_sync(_on_deep_stack, _EXTRA_STACK_FRAMES, query, args, kwargs)


async def _write(
    pool: Pool, change: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    callbacks: list[Callable[[], None]] = []
    with _translate_errors():
        async with pool.connect() as connection, connection.begin():
            # `change` may add functions to this list, which are called once the transaction has committed.
            connection.info[AFTER_COMMIT] = callbacks
            result = await connection.run_sync(_on_deep_stack, _EXTRA_STACK_FRAMES, change, args, kwargs)
    for callback in callbacks:
        callback()
    return result


def _on_deep_stack(connection: Connection, frames: int, work: Callable[..., T], args: Any, kwargs: Any) -> T:
    """Calls `work` below `frames` extra C stack frames, which prevents a crash in NumPy.

    Before NumPy reuses a large temporary array, it inspects the ten C frames above it. SQLAlchemy runs `work`
    in a greenlet, and the frames above a greenlet's own have been overwritten by the time it resumes.
    """
    if not frames:
        return work(connection, *args, **kwargs)
    # `operator.call` is written in C, so each call through it adds C frames. A direct call would not.
    deeper: Callable[..., T] = _on_deep_stack
    return operator.call(deeper, connection, frames - 1, work, args, kwargs)


def _ping(connection: Connection) -> None:
    connection.exec_driver_sql("SELECT 1")


def _reconnect_if_read_only(context: ExceptionContext) -> None:
    """Discards the connection after a read-only error.

    A session that started read-only stays read-only, even after a failover or after the database is made
    writable.
    """
    if getattr(context.original_exception, "sqlstate", None) == READ_ONLY:
        context.is_disconnect = True


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Converts driver errors to UnavailableError or a subclass, except those that the data causes."""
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
        # SQLAlchemy prefixes the message with the class of asyncpg's error, which is removed here.
        reason = str(cause).rpartition("'>: ")[2] or "no response in time"
        if sqlstate.startswith(STATEMENT_ERRORS):
            raise SqlError(f"Postgres cannot run a statement: {reason}") from error
        if sqlstate in TIMEOUT_ERRORS or isinstance(cause, TimeoutError):
            raise QueryTimeoutError(f"cannot use Postgres: {reason}") from error
        if sqlstate == READ_ONLY:
            raise ReadOnlyError(f"cannot use Postgres: it is read-only ({reason})") from error
        is_disk_full = sqlstate == DISK_FULL or INIT_FILE_MESSAGE in reason
        error_class = DiskFullError if is_disk_full else UnavailableError
        raise error_class(f"cannot use Postgres: {reason}") from error
