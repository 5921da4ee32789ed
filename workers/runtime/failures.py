"""Distinguishes a worker's errors from outages, and records the errors.

An outage (a server is down) is retried until it ends. An error needs an administrator, so it is reported by
the readiness probe and by `barograph status`.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from core import clock
from core.clock import SECOND, Millis
from core.database.base import Database
from core.errors import BarographError, QueryTimeoutError, SqlError, UnavailableError
from core.runtime.tasks import retry_until_available, with_timeout
from stores.bookkeeping import worker_errors
from workers.runtime.task_types import PeriodicJob, WorkerTask

T = TypeVar("T")

# A recorded error stays visible this long, which outlasts the next retry. A task that keeps failing therefore
# never looks healthy between retries.
ERROR_TTL = 10 * SECOND
# Some retries take longer: a periodic job first waits for its lease (its lock in SQL) to expire, and a
# statement may take 20 s to time out.
SLOW_ERROR_TTL = 45 * SECOND
DATABASE_TIMEOUT_SECONDS = 2.0
MAX_ERROR_LENGTH = 300


class SlowSqlError(SqlError):
    """A statement timed out although the database responds to other statements."""


@asynccontextmanager
async def classify_timeouts(database: Database) -> AsyncIterator[None]:
    """Converts a query timeout into SlowSqlError, unless the whole database is unresponsive."""
    try:
        yield
    except QueryTimeoutError as error:
        # This small query only probes the database. If it fails too, its error is raised as an outage.
        await with_timeout(
            DATABASE_TIMEOUT_SECONDS, "the database", database.read(worker_errors.active, clock.now())
        )
        raise SlowSqlError(f"a statement timed out, though the database is responding ({error})") from error


async def retry_during_outages(database: Database, name: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Retries `attempt` during an outage. A failure or timeout on a working database is raised."""

    async def classified_attempt() -> T:
        async with classify_timeouts(database):
            return await attempt()

    return await retry_until_available(name, classified_attempt)


def task_name(task: WorkerTask) -> str:
    return f"job {task.name}" if isinstance(task, PeriodicJob) else f"{task.name} on {task.topic.name}"


def describe_error(error: Exception) -> str:
    # Another library's error message may contain a secret or user data. It appears only in the log, redacted.
    if isinstance(error, BarographError):
        return str(error).partition("\n")[0][:MAX_ERROR_LENGTH]
    return f"{type(error).__name__}; see the worker's log"


class TaskErrors:
    """The latest error of each task: in memory for the readiness probe, and in SQL for `barograph status`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # Each task's error message, and the time at which it expires.
        self._errors: dict[WorkerTask, tuple[str, Millis]] = {}

    def current_error(self, task: WorkerTask) -> str | None:
        text, expires_at = self._errors.get(task, ("", 0))
        return text if clock.now() < expires_at else None

    async def record(self, task: WorkerTask, error: Exception) -> None:
        is_slow = isinstance(task, PeriodicJob) or isinstance(error, SlowSqlError)
        entry = self._errors[task] = (
            describe_error(error),
            clock.now() + (SLOW_ERROR_TTL if is_slow else ERROR_TTL),
        )
        await self._save(self._database.write(worker_errors.put, task_name(task), *entry))

    async def clear(self, task: WorkerTask) -> None:
        if self._errors.pop(task, None):
            await self._save(self._database.write(worker_errors.remove, task_name(task)))

    async def _save(self, write: Awaitable[None]) -> None:
        # If this write fails too, `barograph status` still reports the database outage or the growing lag.
        with suppress(UnavailableError):
            await with_timeout(DATABASE_TIMEOUT_SECONDS, "the database", write)
