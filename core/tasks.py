"""Background tasks that outlive outages and stop cleanly."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from core.errors import SqlError, UnavailableError

T = TypeVar("T")

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 2.0
# Longer than any task's tidying up.
CANCEL_AGAIN_AFTER = 3.0

logger = logging.getLogger(__name__)


def silence_unretrieved(future: asyncio.Future[Any]) -> None:
    """Keeps asyncio from logging its exception if nobody is left to await it."""
    future.add_done_callback(lambda done: done.cancelled() or done.exception())


async def stop(*tasks: asyncio.Task[Any] | None) -> None:
    running = [task for task in tasks if task]
    ended = asyncio.gather(*running, return_exceptions=True)
    # We may be cancelled ourselves, and then nobody is left to ask.
    silence_unretrieved(ended)
    # A library can swallow a cancellation, as aiokafka does while it closes a connection.
    while not ended.done():
        ended.cancel()
        try:
            await asyncio.wait([ended], timeout=CANCEL_AGAIN_AFTER)
        except asyncio.CancelledError:
            ended.cancel()
            raise


async def until_available(name: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Tries for as long as an outage lasts, and logs its start and its end. A SqlError is no outage."""
    pause = FIRST_PAUSE
    while True:
        try:
            result = await attempt()
        except SqlError:
            raise
        except UnavailableError as error:
            if pause == FIRST_PAUSE:
                logger.warning("%s is waiting: %s", name, error)
            await asyncio.sleep(pause)
            pause = min(pause * 2, LONGEST_PAUSE)
        else:
            if pause > FIRST_PAUSE:
                logger.info("%s has resumed", name)
            return result


async def keep_running(name: str, run: Callable[[], Awaitable[object]]) -> None:
    """Starts `run` again whenever it ends, so that no fault stops a background job for good."""
    while True:
        try:
            await until_available(name, run)
        except (Exception, asyncio.CancelledError) as error:
            # A library can let the cancellation of a future of its own escape.
            if isinstance(error, asyncio.CancelledError) and _is_being_cancelled():
                raise
            logger.exception("%s failed and will start again", name)
            await asyncio.sleep(LONGEST_PAUSE)


def _is_being_cancelled() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


async def within(seconds: float, name: str, work: Awaitable[T]) -> T:
    """Gives up at the deadline without waiting for the work to end.

    Cancelling would not be as quick: asyncpg then waits to tell the server, which may be frozen.
    """
    task = asyncio.ensure_future(work)
    loop = task.get_loop()
    over = loop.create_future()

    def wake(_: object = None) -> None:
        if task.done() and not task.cancelled():
            task.exception()  # Nobody may be left to ask for it.
        if not over.done():
            over.set_result(None)

    # asyncio.wait would do, but costs more, and every reading passes here.
    task.add_done_callback(wake)
    deadline = loop.call_later(seconds, wake)
    try:
        await over
    finally:
        deadline.cancel()
    if not task.done():
        raise UnavailableError(f"{name} did not answer within {seconds:g} s")
    return task.result()


def answer_all(waiting: Iterable[asyncio.Future[T]], result: T) -> None:
    """Passes over those who have left."""
    for one in waiting:
        if not one.done():
            one.set_result(result)


def fail_all(waiting: Iterable[asyncio.Future[T]], error: Exception) -> None:
    for one in waiting:
        if not one.done():
            one.set_exception(error)
