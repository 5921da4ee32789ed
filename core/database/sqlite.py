"""The embedded database.

Statements run on the event loop, and only the commit, which waits for the disk, goes to a thread.
sqlite3 gives up the GIL for every row, so a thread beside a busy loop would wait its turn for each one.
"""

import asyncio
import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Concatenate, NamedTuple

from sqlalchemy import URL, Connection, create_engine
from sqlalchemy.exc import OperationalError

from core.database.base import AFTER_COMMIT, P, T
from core.database.file_lock import FairFileLock
from core.errors import DiskFullError, QueryTimeoutError, SqlError, UnavailableError

HISTORY_THREADS = 2
# A longer group would save few syncs, and would hold up the loop and the first writer in it.
GROUP_SECONDS = 0.01
# A storm touches a page or two for each station every second. These keep such pages in memory, and copy each
# from the write-ahead log to the database once for several changes.
_WRITER_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "journal_size_limit=67108864",
    "cache_size=-16000",
    "wal_autocheckpoint=4000",
)
_ERRORS: dict[int, type[UnavailableError]] = {
    sqlite3.SQLITE_ERROR: SqlError,
    sqlite3.SQLITE_FULL: DiskFullError,
    sqlite3.SQLITE_BUSY: QueryTimeoutError,
}

logger = logging.getLogger(__name__)


class _Job(NamedTuple):
    change: Callable[[Connection], Any]
    done: asyncio.Future[Any]


class SqliteDatabase:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # It holds the signing keys. Opening and closing a file that is in use would drop SQLite's locks.
        if not path.exists():
            path.touch(mode=0o600)
        self._path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            connect_args={"check_same_thread": False, "timeout": 2},
        )
        self._lock = FairFileLock(path)
        self._jobs: deque[_Job] = deque()
        self._writing: asyncio.Task[None] | None = None
        self._commit_thread = ThreadPoolExecutor(1, "commit")
        self._history_threads = ThreadPoolExecutor(HISTORY_THREADS, "history")

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        with self._outages():
            return query(self._reader, *args, **kwargs)

    async def read_history(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def run() -> T:
            with self._outages(), self._engine.connect() as connection:
                return query(connection, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._history_threads, run)

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.append(_Job(lambda connection: change(connection, *args, **kwargs), done))
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_groups())
        with self._outages():
            return await done

    async def shrink(self) -> None:
        """Gives the file's free pages back to the disk, if that has room for a copy of what is in use."""
        driver: Any = self._writer.connection.driver_connection
        async with self._lock.held():
            try:
                driver.execute("VACUUM")
                driver.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.OperationalError as error:
                logger.warning("%s keeps its size, and reuses its free pages: %s", self._path, error)

    async def close(self) -> None:
        if self._writing:
            await self._writing
        for name in ("_reader", "_writer"):
            if connection := self.__dict__.pop(name, None):
                connection.close()
        self._commit_thread.shutdown()
        self._history_threads.shutdown(wait=False, cancel_futures=True)
        self._engine.dispose()
        self._lock.close()

    @cached_property
    def _reader(self) -> Connection:
        return self._engine.connect()

    @cached_property
    def _writer(self) -> Connection:
        connection = self._engine.connect()
        for pragma in _WRITER_PRAGMAS:
            connection.exec_driver_sql(f"PRAGMA {pragma}").close()
        return connection

    async def _write_groups(self) -> None:
        while self._jobs:
            group: list[_Job] = []
            try:
                async with self._lock.held():
                    outcomes = await self._commit_group(group)
            except Exception as error:
                # With no group taken, not even a transaction could begin: that fails all who wait.
                for job in group or [self._jobs.popleft() for _ in range(len(self._jobs))]:
                    _settle(job.done, job.done.set_exception, error)
            else:
                for announce in outcomes:
                    announce()

    async def _commit_group(self, group: list[_Job]) -> list[Callable[[], None]]:
        driver: Any = self._writer.connection.driver_connection
        outcomes: list[Callable[[], None]] = []
        driver.execute("BEGIN IMMEDIATE")
        try:
            deadline = time.monotonic() + GROUP_SECONDS
            while self._jobs and time.monotonic() < deadline:
                group.append(self._jobs.popleft())
                if not group[-1].done.cancelled():
                    outcomes += self._attempt(driver, group[-1])
            await asyncio.get_running_loop().run_in_executor(self._commit_thread, driver.commit)
        except Exception:
            driver.rollback()
            raise
        return outcomes

    def _attempt(self, driver: sqlite3.Connection, job: _Job) -> list[Callable[[], None]]:
        callbacks = self._writer.info[AFTER_COMMIT] = list[Callable[[], None]]()
        driver.execute("SAVEPOINT job")
        try:
            result = job.change(self._writer)
        except Exception as error:
            if not driver.in_transaction:
                raise  # A full disk takes the whole transaction with it.
            driver.execute("ROLLBACK TO job")
            callbacks = [partial(_settle, job.done, job.done.set_exception, error)]
        else:
            callbacks.append(partial(_settle, job.done, job.done.set_result, result))
        driver.execute("RELEASE job")
        return callbacks

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except (OperationalError, sqlite3.OperationalError) as error:
            cause = getattr(error, "orig", error)
            kind = _ERRORS.get(getattr(cause, "sqlite_errorcode", 0), UnavailableError)
            raise kind(f"cannot use {self._path}: {cause}") from error


def _settle(future: asyncio.Future[Any], setter: Callable[[Any], None], outcome: object) -> None:
    if not future.done():
        setter(outcome)
