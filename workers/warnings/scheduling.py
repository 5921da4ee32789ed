"""Settles the episodes that are due in turn, but lets none with a very large area hold up the rest."""

import asyncio
import logging

from core import clock
from core.clock import Millis
from core.connections import Connections
from core.errors import UnavailableError
from stores import warnings, worker_errors
from workers.failures import SLOW_SHOWN_FOR, describe
from workers.warnings.settling import settle

# An episode that takes longer goes on in the background. An ordinary one takes a few milliseconds.
TURN_SECONDS = 0.2
# Each may occupy one of asyncio's threads, of which name lookups need one too.
MAX_AT_ONCE = 4

logger = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._running: dict[str, asyncio.Task[None]] = {}
        self._due_again: dict[str, Millis] = {}
        """The running episodes that were found due meanwhile, and when."""
        self._failing: set[str] = set()

    async def settle_due(self, now: Millis) -> None:
        """Returns once every episode that it started has finished."""
        await asyncio.gather(*await self.start_due(now))

    async def start_due(self, now: Millis) -> list[asyncio.Task[None]]:
        """Returns those that go on in the background. They are cancelled if the calling task ends first."""
        database = self._connections.database
        if not (due := await database.read(warnings.due, now)):
            return []
        among = await database.read(warnings.count_locations)
        slow = []
        for id in due:
            while len(self._running) >= MAX_AT_ONCE and id not in self._running:
                await asyncio.wait(self._running.values(), return_when=asyncio.FIRST_COMPLETED)
            if id in self._running:
                self._due_again[id] = now
                continue
            task = self._start(id, among, now)
            await asyncio.wait([task], timeout=TURN_SECONDS)
            if task.done():
                task.result()
            else:
                slow.append(task)
        return slow

    def _start(self, id: str, among: int, now: Millis) -> asyncio.Task[None]:
        caller = asyncio.current_task()
        assert caller is not None
        task = self._running[id] = asyncio.create_task(self._settle(id, among, now))

        def cancel(_: object) -> None:
            task.cancel()

        def forget(_: object) -> None:
            caller.remove_done_callback(cancel)
            del self._running[id]
            self._due_again.pop(id, None)
            if not task.cancelled():
                task.exception()  # After an outage the episode is still due, so nobody needs to be told.

        caller.add_done_callback(cancel)
        task.add_done_callback(forget)
        return task

    async def _settle(self, id: str, among: int, now: Millis) -> None:
        database, task = self._connections.database, f"warning {id}"
        try:
            while not await settle(self._connections, id, among, now) and id in self._due_again:
                now = self._due_again.pop(id)
        except UnavailableError:
            raise
        except Exception as error:
            logger.exception("the warning %s could not be matched, and will be tried again", id)
            # Raising would fail the whole job, and the other warnings would wait for its lease to end.
            self._failing.add(id)
            text = f"cannot be matched: {describe(error)}"
            await database.write(worker_errors.put, task, text, clock.now() + SLOW_SHOWN_FOR)
        else:
            if id in self._failing:
                self._failing.remove(id)
                await database.write(worker_errors.remove, task)
