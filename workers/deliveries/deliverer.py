"""The loop that delivers alert events to endpoints: webhooks, Web Push devices and channels.

It queues new events, claims the endpoints that are due and records the outcomes. Each attempt runs as its own
task. Every process of the worker runs the loop, and they share both the queueing and the sending.
"""

import asyncio
import secrets
import time
from contextlib import aclosing, suppress

from sqlalchemy import Connection

from core import clock
from core.clock import SECOND, Millis
from core.connections import Connections
from core.errors import UnavailableError
from core.runtime.tasks import keep_running, stop, with_timeout
from core.weather.alerts import ALERTS
from stores.deliveries import fanout, queue
from stores.deliveries.queue import Delivery, Outcome
from workers.deliveries import messages
from workers.deliveries.sender import Sender
from workers.runtime.failures import retry_during_outages

NAME = "deliveries"
# The alerts topic normally wakes the loop at once. This poll bounds the delay while Kafka is down.
POLL_SECONDS = 1.0
# The most concurrent attempts, keyed by whether the endpoint is failing (its last attempt failed). Failing
# endpoints have their own limit, so they cannot starve healthy ones.
MAX_IN_FLIGHT = {False: 5000, True: 500}
# The most failing endpoints, and the most healthy ones, that one transaction claims.
CLAIMS_PER_WRITE = 200
# A claim lasts this much longer than the request timeout. If a worker is killed, the endpoints that it had
# claimed receive nothing until their claims expire.
CLAIM_MARGIN = 5 * SECOND
# How long a shutdown may take to record the outcomes and release the claims.
SHUTDOWN_SECONDS = 1.0
# While many events wait to be queued, queueing has this long between two rounds of sending.
QUEUEING_SECONDS = 1.5
# SQLite has only one writer. While readings arrive, each step of queueing is followed by a pause that is long
# enough for a reading to pass through all its writes.
SQLITE_PAUSE_SECONDS = 0.012
# How long to wait while other processes finish the last pages of a batch.
BUSY_SECONDS = 0.02


class Deliverer:
    def __init__(self, connections: Connections) -> None:
        self._database = connections.database
        self._log = connections.log
        self._settings = connections.settings
        self._claimant_id = secrets.token_hex(8)  # Identifies this process's claims on endpoints.
        self._sender = Sender(connections)
        self._in_flight: dict[bool, set[asyncio.Task[None]]] = {failing: set() for failing in MAX_IN_FLIGHT}
        self._finished: list[Outcome] = []
        self._wake_up = asyncio.Event()

    async def run(self) -> None:
        listener = asyncio.create_task(keep_running(f"{NAME}' wake-up", self._listen))
        try:
            while True:
                await retry_during_outages(self._database, NAME, self._run_once)
        finally:
            # Stopping the listener disconnects from Kafka, which can take so long that this task is cancelled
            # a second time. `_shut_down` runs first, so that the second cancellation cannot skip it.
            try:
                await self._shut_down()
            finally:
                await stop(listener)

    async def _shut_down(self) -> None:
        await stop(*self._in_flight[False], *self._in_flight[True])
        await self._sender.close()
        with suppress(UnavailableError):
            await with_timeout(SHUTDOWN_SECONDS, NAME, self._database.write(self._record_and_release))

    async def _listen(self) -> None:
        async with aclosing(self._log.tail(ALERTS)) as batches:
            async for _ in batches:
                self._wake_up.set()

    async def _run_once(self) -> None:
        """Starts the deliveries that are due, or waits until there may be some."""
        self._wake_up.clear()
        free_slots = {
            failing: limit - len(self._in_flight[failing]) for failing, limit in MAX_IN_FLIGHT.items()
        }
        capacity = {
            failing: min(count, CLAIMS_PER_WRITE) for failing, count in free_slots.items() if count > 0
        }
        has_events, due_at = await self._database.read(_pending_work, capacity)
        if has_events:
            await self._queue_events()
        elif not self._finished:
            wait = POLL_SECONDS if due_at is None else min(POLL_SECONDS, (due_at - clock.now()) / SECOND)
            if wait > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait):
                        await self._wake_up.wait()
                return
        finished = self._finished.copy()
        claimed = await self._database.write(self._record_and_claim, finished, capacity)
        del self._finished[: len(finished)]
        for delivery in claimed:
            attempts = self._in_flight[delivery.endpoint.failures > 0]
            attempts.add(task := asyncio.create_task(self._attempt(delivery)))
            task.add_done_callback(attempts.discard)
            # Attempts that start together also finish together. A reading needs a dozen iterations of the
            # event loop, and would wait for all of them in each.
            await asyncio.sleep(0)

    async def _queue_events(self) -> None:
        until = time.monotonic() + QUEUEING_SECONDS
        while await self._database.write(fanout.step, messages.event_body, clock.now()):
            if time.monotonic() > until or not await self._database.read(fanout.has_work):
                return
            await asyncio.sleep(SQLITE_PAUSE_SECONDS if self._log.has_recent_appends() else 0)
        await asyncio.sleep(BUSY_SECONDS)

    def _record_and_claim(
        self, connection: Connection, finished: list[Outcome], capacity: dict[bool, int]
    ) -> list[Delivery]:
        now = clock.now()
        queue.record_outcomes(connection, self._claimant_id, finished, now)
        until = now + round(self._settings.delivery_timeout * SECOND) + CLAIM_MARGIN
        return queue.claim(connection, self._claimant_id, capacity, now, until)

    def _record_and_release(self, connection: Connection) -> None:
        queue.record_outcomes(connection, self._claimant_id, self._finished, clock.now())
        queue.release(connection, self._claimant_id, clock.now())

    async def _attempt(self, delivery: Delivery) -> None:
        self._finished.append(await self._sender.send(delivery))
        self._wake_up.set()


def _pending_work(connection: Connection, capacity: dict[bool, int]) -> tuple[bool, Millis | None]:
    """Returns whether events are waiting to be queued, and when a delivery is next due."""
    return fanout.has_work(connection), queue.next_due(connection, capacity)
