"""Helpers for asyncio tasks: retrying during outages, restarting after errors, deadlines and cancellation."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from core.errors import SqlError, UnavailableError

T = TypeVar("T")

# The bounds of the exponential backoff between retries, in seconds.
MIN_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 2.0
# Seconds before `stop` cancels a task again. This is longer than any task needs for its cleanup.
CANCEL_AGAIN_AFTER = 3.0

logger = logging.getLogger(__name__)


def silence_unretrieved(future: asyncio.Future[Any]) -> None:
    """Stops asyncio from logging "exception was never retrieved" if nothing awaits the future."""
    future.add_done_callback(lambda done: done.cancelled() or done.exception())


async def stop(*tasks: asyncio.Task[Any] | None) -> None:
    """Cancels the tasks and waits for them to end, ignoring their exceptions."""
    running = [task for task in tasks if task]
    all_ended = asyncio.gather(*running, return_exceptions=True)
    # If this coroutine is itself cancelled, nothing will retrieve the result.
    silence_unretrieved(all_ended)
    # Cancel repeatedly, because a library can swallow a cancellation, as aiokafka does while it closes a
    # connection.
    while not all_ended.done():
        all_ended.cancel()
        try:
            await asyncio.wait([all_ended], timeout=CANCEL_AGAIN_AFTER)
        except asyncio.CancelledError:
            all_ended.cancel()
            raise


async def retry_until_available(name: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Retries `attempt` for as long as it raises UnavailableError, and logs when the outage starts and ends.

    SqlError, a subclass of UnavailableError, is raised at once, because retrying cannot fix it.
    """
    pause = MIN_BACKOFF_SECONDS
    while True:
        try:
            result = await attempt()
        except SqlError:
            raise
        except UnavailableError as error:
            if pause == MIN_BACKOFF_SECONDS:
                logger.warning("%s is waiting: %s", name, error)
            await asyncio.sleep(pause)
            pause = min(pause * 2, MAX_BACKOFF_SECONDS)
        else:
            if pause > MIN_BACKOFF_SECONDS:
                logger.info("%s has resumed", name)
            return result


async def keep_running(name: str, run: Callable[[], Awaitable[object]]) -> None:
    """Restarts `run` whenever it returns or fails, so that no error stops a background job permanently."""
    while True:
        try:
            await retry_until_available(name, run)
        except (Exception, asyncio.CancelledError) as error:
            # A library can leak a CancelledError from its own futures, so stop only if this task was
            # cancelled.
            if isinstance(error, asyncio.CancelledError) and _is_being_cancelled():
                raise
            logger.exception("%s failed and will start again", name)
            await asyncio.sleep(MAX_BACKOFF_SECONDS)


def _is_being_cancelled() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


async def with_timeout(seconds: float, name: str, work: Awaitable[T]) -> T:
    """Awaits `work` for at most `seconds`, and then raises UnavailableError while the work keeps running.

    Cancelling the work instead would delay the error: on cancellation, the Postgres driver (asyncpg) waits to
    notify its server, which may have hung.
    """
    task = asyncio.ensure_future(work)
    loop = task.get_loop()
    finished_or_timed_out = loop.create_future()

    def wake(_: object = None) -> None:
        if task.done() and not task.cancelled():
            task.exception()  # Marks it as retrieved, since the caller may have timed out.
        if not finished_or_timed_out.done():
            finished_or_timed_out.set_result(None)

    # asyncio.wait would also work, but it is slower, and this runs for every weather reading that arrives.
    task.add_done_callback(wake)
    deadline = loop.call_later(seconds, wake)
    try:
        await finished_or_timed_out
    finally:
        deadline.cancel()
    if not task.done():
        raise UnavailableError(f"{name} did not answer within {seconds:g} s")
    return task.result()


def resolve_all(futures: Iterable[asyncio.Future[T]], result: T) -> None:
    """Sets the result of each future, skipping those that were already cancelled or resolved."""
    for future in futures:
        if not future.done():
            future.set_result(result)


def fail_all(futures: Iterable[asyncio.Future[T]], error: Exception) -> None:
    for future in futures:
        if not future.done():
            future.set_exception(error)
