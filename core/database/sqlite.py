"""The SQLite database of a single-server installation. Concurrent writes share one commit (group commit).

Statements run on the event loop. Only the commit, which waits for the disk, and heavy queries on weather
history run in threads. sqlite3 releases the GIL for every row, so a thread next to a busy event loop would
have to wait for the GIL again for each row.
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
# The longest time that one group of writes may run before it is committed. A longer group would save few disk
# syncs, and would delay both the event loop and the first write in the group.
MAX_GROUP_SECONDS = 0.01
# During a storm, each weather station's readings change one or two pages every second. The large cache keeps
# those pages in memory. With infrequent WAL checkpoints, a page is copied to the database file once for
# several changes.
_WRITER_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    # 64 MiB
    "journal_size_limit=67108864",
    # A negative size is in KiB.
    "cache_size=-16000",
    # In pages.
    "wal_autocheckpoint=4000",
)
_ERRORS: dict[int, type[UnavailableError]] = {
    sqlite3.SQLITE_ERROR: SqlError,
    sqlite3.SQLITE_FULL: DiskFullError,
    sqlite3.SQLITE_BUSY: QueryTimeoutError,
}

logger = logging.getLogger(__name__)


class _Job(NamedTuple):
    """A queued write: the function that makes it, and the future for its result."""

    change: Callable[[Connection], Any]
    done: asyncio.Future[Any]


class SqliteDatabase:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The file is private because it holds the signing keys. An existing file is not touched, because
        # opening and closing a file that is in use would release SQLite's locks on it.
        if not path.exists():
            path.touch(mode=0o600)
        self._path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            connect_args={"check_same_thread": False, "timeout": 2},
        )
        # This lock makes the processes that share the file take turns at writing.
        self._lock = FairFileLock(path)
        self._jobs: deque[_Job] = deque()
        self._writer_task: asyncio.Task[None] | None = None
        self._commit_thread = ThreadPoolExecutor(1, "commit")
        self._history_threads = ThreadPoolExecutor(HISTORY_THREADS, "history")

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        with self._translate_errors():
            return query(self._reader, *args, **kwargs)

    async def read_heavy(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `read`, but runs in a thread on its own connection, for heavy queries."""

        def run() -> T:
            with self._translate_errors(), self._engine.connect() as connection:
                return query(connection, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._history_threads, run)

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.append(_Job(lambda connection: change(connection, *args, **kwargs), done))
        if self._writer_task is None or self._writer_task.done():
            self._writer_task = asyncio.create_task(self._write_groups())
        with self._translate_errors():
            return await done

    async def shrink(self) -> None:
        """Returns the file's free pages to the file system.

        This needs enough free space for a copy of the data.
        """
        driver: Any = self._writer.connection.driver_connection
        async with self._lock.acquired():
            try:
                driver.execute("VACUUM")
                driver.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.OperationalError as error:
                logger.warning("could not shrink %s; its free pages will be reused: %s", self._path, error)

    async def close(self) -> None:
        if self._writer_task:
            await self._writer_task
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
                async with self._lock.acquired():
                    callbacks = await self._commit_group(group)
            except Exception as error:
                # An empty group means that the transaction could not begin, so all waiting writes fail.
                for job in group or [self._jobs.popleft() for _ in range(len(self._jobs))]:
                    _resolve_if_pending(job.done, job.done.set_exception, error)
            else:
                for callback in callbacks:
                    callback()

    async def _commit_group(self, group: list[_Job]) -> list[Callable[[], None]]:
        """Moves waiting writes into `group`, commits them together, and returns their callbacks."""
        driver: Any = self._writer.connection.driver_connection
        callbacks: list[Callable[[], None]] = []
        driver.execute("BEGIN IMMEDIATE")
        try:
            deadline = time.monotonic() + MAX_GROUP_SECONDS
            while self._jobs and time.monotonic() < deadline:
                group.append(self._jobs.popleft())
                if not group[-1].done.cancelled():
                    callbacks += self._run_job(driver, group[-1])
            await asyncio.get_running_loop().run_in_executor(self._commit_thread, driver.commit)
        except Exception:
            driver.rollback()
            raise
        return callbacks

    def _run_job(self, driver: sqlite3.Connection, job: _Job) -> list[Callable[[], None]]:
        """Runs one write in a savepoint, so that its failure does not affect the rest of its group.

        Returns the callbacks to run after the commit: those that the write registered, and one that resolves
        its future.
        """
        callbacks = self._writer.info[AFTER_COMMIT] = list[Callable[[], None]]()
        driver.execute("SAVEPOINT job")
        try:
            result = job.change(self._writer)
        except Exception as error:
            if not driver.in_transaction:
                raise  # SQLite rolls back the whole transaction when the disk is full.
            driver.execute("ROLLBACK TO job")
            callbacks = [partial(_resolve_if_pending, job.done, job.done.set_exception, error)]
        else:
            callbacks.append(partial(_resolve_if_pending, job.done, job.done.set_result, result))
        driver.execute("RELEASE job")
        return callbacks

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (OperationalError, sqlite3.OperationalError) as error:
            cause = getattr(error, "orig", error)
            error_class = _ERRORS.get(getattr(cause, "sqlite_errorcode", 0), UnavailableError)
            raise error_class(f"cannot use {self._path}: {cause}") from error


def _resolve_if_pending(future: asyncio.Future[Any], setter: Callable[[Any], None], outcome: object) -> None:
    if not future.done():
        setter(outcome)
