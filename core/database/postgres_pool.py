"""Opens connections to Postgres, directly or through a pooler, and shares them between callers."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import asyncpg
from sqlalchemy import Connection, event, exc
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from core.database.postgres_url import CONNECT_SECONDS, parse_url
from core.errors import UnavailableError

# Postgres ends a transaction that has been idle for this long. If a writer's machine disappears, its socket
# is never closed, and other writers would otherwise wait for its locks for hours.
ABANDONED_SECONDS = 20
_IDLE_TIMEOUT_SETTING = "idle_in_transaction_session_timeout"
_ARRAY_TYPES = ("bool", "bytea", "float4", "float8", "int2", "int4", "int8", "text", "varchar")

logger = logging.getLogger(__name__)


class Server:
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


class Pool:
    """A pool of `size` connections, which callers get in the order that they asked.

    The timeout applies to each statement and to waiting for a connection.
    """

    def __init__(self, server: Server, size: int, timeout_seconds: float, **options: Any) -> None:
        self._size, self._timeout_seconds = size, timeout_seconds
        # SQLAlchemy's own queue lets a new caller take a connection that was just returned, and then sends
        # the caller that had waited longest to the back. In a burst, that one may time out while all the
        # others are served. A semaphore keeps the order.
        self._free = asyncio.Semaphore(size)
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=partial(server.connect, timeout_seconds),
            pool_size=size,
            max_overflow=0,
            pool_timeout=timeout_seconds,
            hide_parameters=True,
            **options,
        )
        # This must run after SQLAlchemy's own connection setup, which clears asyncpg's cache of types.
        event.listen(self.engine.sync_engine, "connect", server.load_types)
        event.listen(self.engine.sync_engine, "checkout", _discard_if_closed)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[AsyncConnection]:
        try:
            async with asyncio.timeout(self._timeout_seconds):
                await self._free.acquire()
        except TimeoutError:
            raise UnavailableError(
                f"cannot use Postgres: all {self._size} connections were busy for {self._timeout_seconds:g} s"
            ) from None
        try:
            async with self.engine.connect() as connection:
                yield connection
        finally:
            self._free.release()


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


def _discard_if_closed(connection: Any, *_: object) -> None:
    """Makes the pool replace a connection that the server closed while it was idle.

    This check is local, whereas a ping would cost a round trip.
    """
    if connection.driver_connection.is_closed():
        raise exc.DisconnectionError
