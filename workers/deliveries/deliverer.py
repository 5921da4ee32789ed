"""One loop queues events, claims endpoints and records outcomes. Each attempt is a task of its own."""

import asyncio
import logging
import secrets
from contextlib import aclosing, suppress
from functools import partial

from sqlalchemy import Connection

from core import clock, web_push
from core.clock import SECOND
from core.connections import Connections
from core.destinations import parse_networks
from core.errors import UnavailableError
from core.tasks import keep_running, stop, until_available, within
from core.weather.alerts import ALERTS
from stores.endpoints import queues, sender_key
from stores.endpoints.queues import Delivery, Outcome
from workers.deliveries import messages, retries
from workers.deliveries.client import Client, Reply
from workers.failures import through_outages

NAME = "deliveries"
# The alerts topic normally wakes the loop at once. This poll bounds the delay while Kafka is down.
POLL_SECONDS = 1.0
# The most concurrent attempts, keyed by whether the endpoint is failing. Failing endpoints have their own
# limit, so they cannot starve healthy ones.
MAX_IN_FLIGHT = {False: 5000, True: 500}
CLAIMS_PER_WRITE = 200
# A claim lasts this much longer than the request timeout. If a worker is killed, the endpoints that it had
# claimed receive nothing until their claims expire.
CLAIM_MARGIN = 5 * SECOND
SHUTDOWN_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Deliverer:
    def __init__(self, connections: Connections) -> None:
        self._database, self._log, self._settings = (
            connections.database,
            connections.log,
            connections.settings,
        )
        self._holder = secrets.token_hex(8)
        allowed = parse_networks(self._settings.delivery_allowed_networks)
        self._clients = {
            failing: Client(allowed, self._settings.delivery_timeout) for failing in MAX_IN_FLIGHT
        }
        self._in_flight: dict[bool, set[asyncio.Task[None]]] = {failing: set() for failing in MAX_IN_FLIGHT}
        self._finished: list[Outcome] = []
        self._woken = asyncio.Event()
        self._push_key: web_push.SenderKey | None = None

    async def run(self) -> None:
        listener = asyncio.create_task(keep_running(f"{NAME}' wake-up", self._listen))
        try:
            while True:
                await through_outages(self._database, NAME, self._run_once)
        finally:
            # The listener is stopped last, because disconnecting from Kafka can take so long that this task
            # is cancelled a second time.
            try:
                await self._shut_down()
            finally:
                await stop(listener)

    async def _shut_down(self) -> None:
        await stop(*self._in_flight[False], *self._in_flight[True])
        for client in self._clients.values():
            await client.close()
        with suppress(UnavailableError):
            await within(SHUTDOWN_SECONDS, NAME, self._database.write(self._record_and_release))

    async def _listen(self) -> None:
        async with aclosing(self._log.tail(ALERTS)) as batches:
            async for _ in batches:
                self._woken.set()

    async def _run_once(self) -> None:
        """Starts the deliveries that are due, or waits until there may be some."""
        self._woken.clear()
        free = {failing: limit - len(self._in_flight[failing]) for failing, limit in MAX_IN_FLIGHT.items()}
        capacity = {failing: min(count, CLAIMS_PER_WRITE) for failing, count in free.items() if count > 0}
        due = 0 if self._finished else await self._database.read(queues.next_due, capacity)
        wait = POLL_SECONDS if due is None else min(POLL_SECONDS, (due - clock.now()) / SECOND)
        if wait > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._woken.wait()
            return
        finished = self._finished.copy()
        claimed = await self._database.write(self._record_and_claim, finished, capacity)
        del self._finished[: len(finished)]
        for delivery in claimed:
            lane = self._in_flight[delivery.endpoint.failures > 0]
            lane.add(task := asyncio.create_task(self._attempt(delivery)))
            task.add_done_callback(lane.discard)

    def _record_and_claim(
        self, connection: Connection, finished: list[Outcome], capacity: dict[bool, int]
    ) -> list[Delivery]:
        now = clock.now()
        queues.settle(connection, self._holder, finished, now)
        queues.fill(connection, messages.event_body, now)
        until = now + round(self._settings.delivery_timeout * SECOND) + CLAIM_MARGIN
        return queues.claim(connection, self._holder, capacity, now, until)

    def _record_and_release(self, connection: Connection) -> None:
        queues.settle(connection, self._holder, self._finished, clock.now())
        queues.release(connection, self._holder, clock.now())

    async def _attempt(self, delivery: Delivery) -> None:
        endpoint = delivery.endpoint
        try:
            request = await self._request(delivery)
            result = await self._clients[endpoint.failures > 0].post(endpoint.url, *request)
        except Exception:
            logger.exception("could not send to endpoint %s", endpoint.id)
            result = Reply(None, "an internal error")
        outcome = retries.judge(delivery, result, self._settings, clock.now())
        # The URL is not logged, because it often contains a secret.
        if outcome.is_gone:
            logger.warning("removing endpoint %s of user:%s: %s", endpoint.id, endpoint.user, result.summary)
        elif outcome.retry_at and not endpoint.failures:
            logger.info("endpoint %s of user:%s is failing: %s", endpoint.id, endpoint.user, result.summary)
        self._finished.append(outcome)
        self._woken.set()

    async def _request(self, delivery: Delivery) -> messages.Request:
        if not delivery.endpoint.is_device:
            return messages.webhook(delivery, clock.now())
        if self._push_key is None:
            read = partial(sender_key.get, self._database, web_push.new_sender_key)
            self._push_key = web_push.load_sender_key(await until_available(NAME, read))
        contact = self._settings.push_contact or self._settings.public_url
        return messages.push(delivery, self._push_key, contact, clock.now())
