"""Distinguishes a worker's errors from outages, and records the errors.

An outage is retried until it ends. An error needs the operator, so it is reported by the readiness probe and
by `barograph status`.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from core import clock
from core.clock import SECOND, Millis
from core.database.base import Database
from core.errors import BarographError, QueryTimeoutError, SqlError, UnavailableError
from core.tasks import until_available, within
from stores import worker_errors
from workers.kinds import Part, PeriodicJob

T = TypeVar("T")

# An error stays visible until the next retry must have ended, so a task that keeps failing never looks
# healthy between retries.
ERROR_TTL = 10 * SECOND
# Some retries take longer: a job first waits for its lease to expire, and a statement may take 20 s to time
# out.
SLOW_SHOWN_FOR = 45 * SECOND
DATABASE_TIMEOUT_SECONDS = 2.0
MAX_ERROR_LENGTH = 300


class SlowSqlError(SqlError):
    """A statement timed out although the database responds to other statements."""


@asynccontextmanager
async def timeouts_explained(database: Database) -> AsyncIterator[None]:
    """Converts a query timeout into SlowSqlError, unless the whole database is unresponsive."""
    try:
        yield
    except QueryTimeoutError as error:
        await within(
            DATABASE_TIMEOUT_SECONDS, "the database", database.read(worker_errors.current, clock.now())
        )
        raise SlowSqlError(f"a statement timed out, though the database is responding ({error})") from error


async def through_outages(database: Database, name: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Retries `attempt` during an outage. A failure or timeout on a working database is raised."""

    async def classified_attempt() -> T:
        async with timeouts_explained(database):
            return await attempt()

    return await until_available(name, classified_attempt)


def task_name(part: Part) -> str:
    return f"job {part.name}" if isinstance(part, PeriodicJob) else f"{part.name} on {part.topic.name}"


def describe(error: Exception) -> str:
    # Another library's error message may contain a secret or user data. It appears only in the log, redacted.
    if isinstance(error, BarographError):
        return str(error).partition("\n")[0][:MAX_ERROR_LENGTH]
    return f"{type(error).__name__}; see the worker's log"


class Failures:
    """The latest error of each task: in memory for the readiness probe, and in SQL for `barograph status`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._errors: dict[Part, tuple[str, Millis]] = {}

    def of(self, part: Part) -> str | None:
        text, expires_at = self._errors.get(part, ("", 0))
        return text if clock.now() < expires_at else None

    async def note(self, part: Part, error: Exception) -> None:
        is_slow = isinstance(part, PeriodicJob) or isinstance(error, SlowSqlError)
        entry = self._errors[part] = (
            describe(error),
            clock.now() + (SLOW_SHOWN_FOR if is_slow else ERROR_TTL),
        )
        await self._save(self._database.write(worker_errors.put, task_name(part), *entry))

    async def clear(self, part: Part) -> None:
        if self._errors.pop(part, None):
            await self._save(self._database.write(worker_errors.remove, task_name(part)))

    async def _save(self, write: Awaitable[None]) -> None:
        # If this write fails too, `barograph status` still reports the database outage or the growing lag.
        with suppress(UnavailableError):
            await within(DATABASE_TIMEOUT_SECONDS, "the database", write)
