"""The Postgres database, accessed through SQLAlchemy and asyncpg.

It has separate connection pools for lookups, heavy queries on weather history, and writes. It converts driver
errors to Barograph's own, so that callers can distinguish an outage from an error that a retry cannot fix.
"""

import logging
import operator
import socket
import ssl
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Concatenate

import asyncpg
from sqlalchemy import Connection, event, exc
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from core.database.base import AFTER_COMMIT, P, T
from core.database.postgres_url import CONNECT_SECONDS, parse_url
from core.database.watchdog import Watchdog
from core.errors import DiskFullError, QueryTimeoutError, ReadOnlyError, SqlError, UnavailableError

# Postgres ends a transaction that has been idle for this long. If a writer's machine disappears, its socket
# is never closed, and other writers would otherwise wait for its locks for hours.
ABANDONED_SECONDS = 20
_IDLE_TIMEOUT_SETTING = "idle_in_transaction_session_timeout"
_EXTRA_STACK_FRAMES = 10
_ARRAY_TYPES = ("bool", "bytea", "float4", "float8", "int2", "int4", "int8", "text", "varchar")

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

logger = logging.getLogger(__name__)


class PostgresDatabase:
    def __init__(self, url: str, history_url: str | None = None) -> None:
        """`history_url` is an optional read replica, which then serves `read_heavy`."""
        self._url, self._history_url = url, history_url or url
        self._servers = {server_url: _Server(server_url) for server_url in {url, self._history_url}}
        primary, replica = self._servers[url], self._servers[self._history_url]
        self._reads = _engine(primary, size=8, timeout_seconds=5, isolation_level="AUTOCOMMIT")
        self._history = _engine(replica, size=4, timeout_seconds=20, isolation_level="AUTOCOMMIT")
        self._writes = _engine(primary, size=8, timeout_seconds=20)
        event.listen(self._writes.sync_engine, "begin", primary.limit_idle_time)
        event.listen(self._writes.sync_engine, "handle_error", _reconnect_if_read_only)
        self._ping_engines: list[AsyncEngine] = []
        self._watchdogs: dict[str, Watchdog] = {}

    def enable_watchdog(self, seconds: float) -> None:
        """Makes later calls fail once their server has sent no response, even to a ping, for `seconds`."""
        for url in self._servers.keys() - self._watchdogs.keys():
            # Pings have their own connection, because slow queries may be using all the others.
            engine = _engine(self._servers[url], size=1, timeout_seconds=5, isolation_level="AUTOCOMMIT")
            self._ping_engines.append(engine)
            self._watchdogs[url] = Watchdog("Postgres", partial(_read, engine, _ping), seconds)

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
        for engine in (self._reads, self._history, self._writes, *self._ping_engines):
            await engine.dispose()

    def _call(self, url: str, work: Callable[[], Coroutine[Any, Any, T]]) -> Awaitable[T]:
        watchdog = self._watchdogs.get(url)
        return watchdog.run(work) if watchdog else work()


class _Server:
    """Opens connections to one URL, and detects whether a connection pooler such as PgBouncer is behind it.

    A pooler in transaction mode may run each transaction in a different server session. Behind one, Barograph
    therefore uses no session state: no named prepared statements and no session settings.
    """

    def __init__(self, url: str) -> None:
        self._url = parse_url(url)
        self._is_pooled = False
        for warning in self._url.warnings:
            logger.warning("%s (an option in the Postgres URL)", warning)

    async def connect(self, command_seconds: float) -> Any:
        if self._is_pooled:
            # Without a statement cache, asyncpg sends each statement's text with its values, still in one
            # round trip.
            return await self._open(command_timeout=command_seconds, statement_cache_size=0)
        connection = await self._open(command_timeout=command_seconds)
        try:
            if await _set_session_idle_timeout(connection):
                return connection
        except BaseException:
            connection.terminate()
            raise
        connection.terminate()
        self._is_pooled = True
        return await self.connect(command_seconds)

    def load_types(self, connection: Any, _: object) -> None:
        if self._is_pooled:
            connection.run_async(_look_up_array_types)

    def limit_idle_time(self, transaction: Connection) -> None:
        """Sets the idle timeout for one transaction, because behind a pooler the session cannot hold it."""
        if self._is_pooled:
            transaction.exec_driver_sql(f"SET LOCAL {_IDLE_TIMEOUT_SETTING} = '{ABANDONED_SECONDS}s'")

    async def _open(self, **options: Any) -> Any:
        try:
            connection = await asyncpg.connect(self._url.dsn, timeout=self._url.connect_seconds, **options)
        except ssl.SSLCertVerificationError as error:
            raise UnavailableError(
                f"cannot use Postgres: its certificate is not trusted ({error.verify_message}); give its CA "
                "certificate with sslrootcert=FILE in the URL, and use the host name in the certificate"
            ) from None
        # asyncpg has no public API for its socket.
        if (stream := connection._transport.get_extra_info("socket")).family != socket.AF_UNIX:
            for option in self._url.socket_options:
                stream.setsockopt(*option)
        return connection


async def _set_session_idle_timeout(connection: Any) -> bool:
    """Sets the idle transaction timeout for the session, or sets nothing and returns False behind a pooler.

    A pooler is detected by the process id that it reports to its client, which is not the real backend's.
    """
    status: str = await connection.execute(
        f"SELECT set_config('{_IDLE_TIMEOUT_SETTING}', '{ABANDONED_SECONDS}s', false)"
        f" WHERE pg_backend_pid() = {connection.get_server_pid()}",
        timeout=CONNECT_SECONDS,
    )
    return status == "SELECT 1"


async def _look_up_array_types(connection: Any) -> None:
    """Makes asyncpg look up the array types in advance, inside a transaction.

    asyncpg turns off JIT compilation for the session during a type lookup, which would otherwise take
    seconds. Behind a pooler that setting only holds within a transaction, and reads do not use one.
    """
    async with connection.transaction():
        await connection.fetch(f"SELECT {', '.join(f'NULL::{name}[]' for name in _ARRAY_TYPES)}")


def _engine(server: _Server, size: int, timeout_seconds: float, **options: Any) -> AsyncEngine:
    """Creates a pool of `size` connections. The timeout applies to each statement and to waiting for a
    connection.
    """
    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=partial(server.connect, timeout_seconds),
        pool_size=size,
        max_overflow=0,
        pool_timeout=timeout_seconds,
        hide_parameters=True,
        **options,
    )
    # This must run after SQLAlchemy's own connection setup, which clears asyncpg's cache of types.
    event.listen(engine.sync_engine, "connect", server.load_types)
    event.listen(engine.sync_engine, "checkout", _discard_if_closed)
    return engine


def _discard_if_closed(connection: Any, *_: object) -> None:
    """Makes the pool replace a connection that the server closed while it was idle.

    This check is local, whereas a ping would cost a round trip.
    """
    if connection.driver_connection.is_closed():
        raise exc.DisconnectionError


async def _read(
    engine: AsyncEngine, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    with _translate_errors():
        async with engine.connect() as connection:
            return await connection.run_sync(_on_deep_stack, _EXTRA_STACK_FRAMES, query, args, kwargs)


async def _write(
    engine: AsyncEngine, change: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    callbacks: list[Callable[[], None]] = []
    with _translate_errors():
        async with engine.begin() as connection:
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
