"""Tells a worker's errors from outages, and keeps them where the probe and `status` find them."""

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

# An error counts until the next try must have ended, so that a task that keeps failing never looks well.
SHOWN_FOR = 10 * SECOND
# A job's next try waits for its lease to end, and a statement may take 20 s to time out.
SLOW_SHOWN_FOR = 45 * SECOND
ANSWER_SECONDS = 2.0
MAX_TEXT = 300


class SlowSqlError(SqlError):
    """A statement timed out, though the database answers others."""


@asynccontextmanager
async def timeouts_explained(database: Database) -> AsyncIterator[None]:
    """Turns a timeout into a SlowSqlError, unless the whole database is silent."""
    try:
        yield
    except QueryTimeoutError as error:
        await within(ANSWER_SECONDS, "the database", database.read(worker_errors.current, clock.now()))
        raise SlowSqlError(f"a statement timed out, though the database answers others ({error})") from error


async def through_outages(database: Database, name: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Waits out an outage, but not a statement that fails or times out on a working database."""

    async def explained() -> T:
        async with timeouts_explained(database):
            return await attempt()

    return await until_available(name, explained)


def task_name(part: Part) -> str:
    return f"job {part.name}" if isinstance(part, PeriodicJob) else f"{part.name} on {part.topic.name}"


def describe(error: Exception) -> str:
    # Another library's text may quote a secret or a user's data. The log has it, redacted.
    if isinstance(error, BarographError):
        return str(error).partition("\n")[0][:MAX_TEXT]
    return f"{type(error).__name__}; see the worker's log"


class Failures:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._errors: dict[Part, tuple[str, Millis]] = {}

    def of(self, part: Part) -> str | None:
        text, expires_at = self._errors.get(part, ("", 0))
        return text if clock.now() < expires_at else None

    async def note(self, part: Part, error: Exception) -> None:
        is_slow = isinstance(part, PeriodicJob) or isinstance(error, SlowSqlError)
        noted = self._errors[part] = describe(error), clock.now() + (SLOW_SHOWN_FOR if is_slow else SHOWN_FOR)
        await self._save(self._database.write(worker_errors.put, task_name(part), *noted))

    async def clear(self, part: Part) -> None:
        if self._errors.pop(part, None):
            await self._save(self._database.write(worker_errors.remove, task_name(part)))

    async def _save(self, write: Awaitable[None]) -> None:
        # If this fails too, `status` reports the database itself or the growing lag.
        with suppress(UnavailableError):
            await within(ANSWER_SECONDS, "the database", write)
