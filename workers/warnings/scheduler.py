"""Runs the reconciliation of each warning episode that is due.

An episode is one official warning with its updates, and reconciling it brings its alerts up to date. Episodes
run one after another, but a slow one, such as one with a very large area, continues in the background so that
it does not delay the rest.
"""

import asyncio
import logging

from core import clock
from core.clock import Millis
from core.connections import Connections
from core.errors import UnavailableError
from stores.alerts import warnings
from stores.bookkeeping import worker_errors
from workers.runtime.failures import SLOW_ERROR_TTL, describe_error
from workers.warnings.rechecks import recheck_queued
from workers.warnings.reconciliation import reconcile

# An episode that takes longer than this continues in the background. A typical one takes a few milliseconds.
FOREGROUND_SECONDS = 0.2
# Each running episode may occupy a thread of asyncio's default pool, which DNS lookups need too.
MAX_CONCURRENT = 4
# Each run also does this many rechecks (matches of a single location). More would delay the next run.
FALLBACK_RECHECKS = 20

logger = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._running: dict[str, asyncio.Task[None]] = {}
        self._due_again: dict[str, Millis] = {}
        """The episodes that were found to be due again while they were running, and when."""
        self._failing: set[str] = set()

    async def reconcile_due(self, now: Millis) -> None:
        """Reconciles the due episodes, and returns when all those that it started have finished."""
        await asyncio.gather(*await self.start_due(now))
        # Rechecks have a job of their own, but this one covers for it while a dead process holds its lease.
        await recheck_queued(self._connections, now, FALLBACK_RECHECKS)

    async def start_due(self, now: Millis) -> list[asyncio.Task[None]]:
        """Starts the due episodes, and returns the tasks that continue in the background.

        Those tasks are cancelled if the calling task ends before them.
        """
        database = self._connections.database
        if not (due := await database.read(warnings.due, now)):
            return []
        # The number of locations is stored with a reconciled episode, so that the episode becomes due again
        # when locations are added.
        location_count = await database.read(warnings.count_locations)
        slow = []
        for episode_id in due:
            while len(self._running) >= MAX_CONCURRENT and episode_id not in self._running:
                await asyncio.wait(self._running.values(), return_when=asyncio.FIRST_COMPLETED)
            if episode_id in self._running:
                self._due_again[episode_id] = now
                continue
            task = self._start(episode_id, location_count, now)
            await asyncio.wait([task], timeout=FOREGROUND_SECONDS)
            if task.done():
                task.result()
            else:
                slow.append(task)
        return slow

    def _start(self, episode_id: str, location_count: int, now: Millis) -> asyncio.Task[None]:
        caller = asyncio.current_task()
        assert caller is not None
        task = self._running[episode_id] = asyncio.create_task(
            self._reconcile(episode_id, location_count, now)
        )

        def cancel(_: object) -> None:
            task.cancel()

        def clean_up(_: object) -> None:
            caller.remove_done_callback(cancel)
            del self._running[episode_id]
            self._due_again.pop(episode_id, None)
            if not task.cancelled():
                # Stops asyncio from logging the exception as never retrieved. If the task failed because a
                # server such as the database is down, the episode stays due and is retried.
                task.exception()

        caller.add_done_callback(cancel)
        task.add_done_callback(clean_up)
        return task

    async def _reconcile(self, episode_id: str, location_count: int, now: Millis) -> None:
        database, task_name = self._connections.database, f"warning {episode_id}"
        try:
            # `reconcile` returns False if the episode changed while it ran.
            while (
                not await reconcile(self._connections, episode_id, location_count, now)
                and episode_id in self._due_again
            ):
                now = self._due_again.pop(episode_id)
        except UnavailableError:
            raise
        except Exception as error:
            logger.exception(
                "the warning %s could not be matched to locations, and will be retried", episode_id
            )
            # Re-raising would fail the periodic job that runs this scheduler. The other warnings would then
            # have to wait until that job's lock in SQL expires.
            self._failing.add(episode_id)
            text = f"cannot be matched: {describe_error(error)}"
            # The error must stay visible until the retry. SLOW_ERROR_TTL is for tasks with slow retries.
            await database.write(worker_errors.put, task_name, text, clock.now() + SLOW_ERROR_TTL)
        else:
            if episode_id in self._failing:
                self._failing.remove(episode_id)
                await database.write(worker_errors.remove, task_name)
