"""The cluster's database, through SQLAlchemy and asyncpg."""

import logging
import operator
import socket
import ssl
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, Concatenate

import asyncpg
from sqlalchemy import Connection, event, exc
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from core.database.base import AFTER_COMMIT, P, T
from core.database.postgres_errors import outages, reconnect_if_read_only
from core.database.postgres_url import CONNECT_SECONDS, parse_url
from core.database.silence import SilenceWatch
from core.errors import UnavailableError

# A writer whose machine has gone never closes its socket, and others would wait for its locks for hours.
ABANDONED_SECONDS = 20
_IDLE_LIMIT = "idle_in_transaction_session_timeout"
_STACK_FRAMES = 10
_ARRAY_TYPES = ("bool", "bytea", "float4", "float8", "int2", "int4", "int8", "text", "varchar")

logger = logging.getLogger(__name__)


class PostgresDatabase:
    def __init__(self, url: str, history_url: str | None = None) -> None:
        self._url, self._history_url = url, history_url or url
        self._servers = {one: _Server(one) for one in {url, self._history_url}}
        primary, replica = self._servers[url], self._servers[self._history_url]
        self._reads = _engine(primary, size=8, seconds=5, isolation_level="AUTOCOMMIT")
        self._history = _engine(replica, size=4, seconds=20, isolation_level="AUTOCOMMIT")
        self._writes = _engine(primary, size=8, seconds=20)
        event.listen(self._writes.sync_engine, "begin", primary.limit_idle_time)
        event.listen(self._writes.sync_engine, "handle_error", reconnect_if_read_only)
        self._pings: list[AsyncEngine] = []
        self._watches: dict[str, SilenceWatch] = {}

    def give_up_on_silence(self, seconds: float) -> None:
        """From now on, calls fail once their server has answered nothing at all for this long."""
        for url in self._servers.keys() - self._watches.keys():
            # Its own connection, since slow queries may hold all the others.
            engine = _engine(self._servers[url], size=1, seconds=5, isolation_level="AUTOCOMMIT")
            self._pings.append(engine)
            self._watches[url] = SilenceWatch("Postgres", partial(_read, engine, _ping), seconds)

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._call(self._url, lambda: _read(self._reads, query, *args, **kwargs))

    async def read_history(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._call(self._history_url, lambda: _read(self._history, query, *args, **kwargs))

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._call(self._url, lambda: _write(self._writes, change, *args, **kwargs))

    async def close(self) -> None:
        for watch in self._watches.values():
            await watch.close()
        for engine in (self._reads, self._history, self._writes, *self._pings):
            await engine.dispose()

    def _call(self, url: str, work: Callable[[], Coroutine[Any, Any, T]]) -> Awaitable[T]:
        watch = self._watches.get(url)
        return watch.over(work) if watch else work()


class _Server:
    """Opens connections to one URL, and finds out whether a pooler such as PgBouncer answers there.

    In transaction mode a pooler runs each transaction in any of its sessions, so nothing may be left in a
    session: neither a named prepared statement nor a setting.
    """

    def __init__(self, url: str) -> None:
        self._url = parse_url(url)
        self._is_pooled = False
        for warning in self._url.warnings:
            logger.warning("%s (an option in the Postgres URL)", warning)

    async def connect(self, command_seconds: float) -> Any:
        if self._is_pooled:
            # asyncpg then sends each statement's text with its values, still in one round trip.
            return await self._open(command_timeout=command_seconds, statement_cache_size=0)
        connection = await self._open(command_timeout=command_seconds)
        try:
            if await _limit_idle_time_of_own_session(connection):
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
        if self._is_pooled:
            transaction.exec_driver_sql(f"SET LOCAL {_IDLE_LIMIT} = '{ABANDONED_SECONDS}s'")

    async def _open(self, **options: Any) -> Any:
        try:
            connection = await asyncpg.connect(self._url.dsn, timeout=self._url.connect_seconds, **options)
        except ssl.SSLCertVerificationError as error:
            raise UnavailableError(
                f"cannot use Postgres: its certificate is not trusted ({error.verify_message}); name its "
                "authority with sslrootcert=FILE in the URL, and use the host name that it was issued for"
            ) from None
        # asyncpg has no public way to its socket.
        if (stream := connection._transport.get_extra_info("socket")).family != socket.AF_UNIX:
            for option in self._url.socket_options:
                stream.setsockopt(*option)
        return connection


async def _limit_idle_time_of_own_session(connection: Any) -> bool:
    """False behind a pooler, which makes up the process id that it tells a client. Nothing is set then."""
    status: str = await connection.execute(
        f"SELECT set_config('{_IDLE_LIMIT}', '{ABANDONED_SECONDS}s', false)"
        f" WHERE pg_backend_pid() = {connection.get_server_pid()}",
        timeout=CONNECT_SECONDS,
    )
    return status == "SELECT 1"


async def _look_up_array_types(connection: Any) -> None:
    """asyncpg turns JIT off for its session to look a type up, which otherwise takes seconds.

    Behind a pooler that works only within a transaction, and reads have none, so it is done beforehand.
    """
    async with connection.transaction():
        await connection.fetch(f"SELECT {', '.join(f'NULL::{name}[]' for name in _ARRAY_TYPES)}")


def _engine(server: _Server, size: int, seconds: float, **options: Any) -> AsyncEngine:
    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=partial(server.connect, seconds),
        pool_size=size,
        max_overflow=0,
        pool_timeout=seconds,
        hide_parameters=True,
        **options,
    )
    # After SQLAlchemy's own setup, which makes asyncpg forget the types that it knows.
    event.listen(engine.sync_engine, "connect", server.load_types)
    event.listen(engine.sync_engine, "checkout", _refuse_closed)
    return engine


def _refuse_closed(connection: Any, *_: object) -> None:
    """Has the pool replace one that the server closed while it lay idle. A ping would cost a round trip."""
    if connection.driver_connection.is_closed():
        raise exc.DisconnectionError


async def _read(
    engine: AsyncEngine, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    with outages():
        async with engine.connect() as connection:
            return await connection.run_sync(_on_deep_stack, _STACK_FRAMES, query, args, kwargs)


async def _write(
    engine: AsyncEngine, change: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    callbacks: list[Callable[[], None]] = []
    with outages():
        async with engine.begin() as connection:
            connection.info[AFTER_COMMIT] = callbacks
            result = await connection.run_sync(_on_deep_stack, _STACK_FRAMES, change, args, kwargs)
    for callback in callbacks:
        callback()
    return result


def _on_deep_stack(connection: Connection, frames: int, work: Callable[..., T], args: Any, kwargs: Any) -> T:
    """Calls `work` beneath that many C stack frames, or NumPy may crash the process.

    Before it reuses a large temporary array, NumPy walks up ten frames. SQLAlchemy runs `work` in a greenlet,
    and the frames above a greenlet's own have been overwritten by the time it resumes.
    """
    if not frames:
        return work(connection, *args, **kwargs)
    deeper: Callable[..., T] = _on_deep_stack
    return operator.call(deeper, connection, frames - 1, work, args, kwargs)


def _ping(connection: Connection) -> None:
    connection.exec_driver_sql("SELECT 1")
