"""The loop that delivers alert events to endpoints (webhooks and Web Push devices), and its retry policy.

One loop queues new events, claims the endpoints that are due and records the outcomes. Each attempt runs as
its own task.
"""

import asyncio
import logging
import secrets
from contextlib import aclosing, suppress
from functools import partial
from zlib import crc32

from sqlalchemy import Connection

from core import clock
from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.connections import Connections
from core.errors import UnavailableError
from core.runtime.tasks import keep_running, retry_until_available, stop, with_timeout
from core.security import web_push
from core.security.destinations import parse_networks
from core.settings import Settings
from core.weather.alerts import ALERTS
from stores import deliveries
from stores.deliveries import Delivery, Outcome
from workers.deliveries import messages
from workers.deliveries.client import Client, PostResult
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

# Alerts are urgent, so an endpoint that has recovered must not wait hours for the next attempt.
MAX_BACKOFF = 10 * MINUTE
MAX_RETRY_AFTER = HOUR
# A push service responds with one of these when the device is no longer subscribed.
UNSUBSCRIBED_STATUSES = (404, 410)

logger = logging.getLogger(__name__)


class Deliverer:
    def __init__(self, connections: Connections) -> None:
        self._database = connections.database
        self._log = connections.log
        self._settings = connections.settings
        self._claimant_id = secrets.token_hex(8)  # Identifies this process's claims on endpoints.
        allowed = parse_networks(self._settings.delivery_allowed_networks)
        self._clients = {
            failing: Client(allowed, self._settings.delivery_timeout) for failing in MAX_IN_FLIGHT
        }
        self._in_flight: dict[bool, set[asyncio.Task[None]]] = {failing: set() for failing in MAX_IN_FLIGHT}
        self._finished: list[Outcome] = []
        self._wake_up = asyncio.Event()
        self._push_key: web_push.SenderKey | None = None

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
        for client in self._clients.values():
            await client.close()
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
        # If there are outcomes to record, the loop does not wait for the next delivery to become due.
        due_at = 0 if self._finished else await self._database.read(deliveries.next_due, capacity)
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

    def _record_and_claim(
        self, connection: Connection, finished: list[Outcome], capacity: dict[bool, int]
    ) -> list[Delivery]:
        now = clock.now()
        deliveries.record_outcomes(connection, self._claimant_id, finished, now)
        deliveries.enqueue_events(connection, messages.event_body, now)
        until = now + round(self._settings.delivery_timeout * SECOND) + CLAIM_MARGIN
        return deliveries.claim(connection, self._claimant_id, capacity, now, until)

    def _record_and_release(self, connection: Connection) -> None:
        deliveries.record_outcomes(connection, self._claimant_id, self._finished, clock.now())
        deliveries.release(connection, self._claimant_id, clock.now())

    async def _attempt(self, delivery: Delivery) -> None:
        endpoint = delivery.endpoint
        try:
            request = await self._request(delivery)
            result = await self._clients[endpoint.failures > 0].post(endpoint.url, *request)
        except Exception:
            logger.exception("could not send to endpoint %s", endpoint.id)
            result = PostResult(None, "an internal error")
        outcome = decide_outcome(delivery, result, self._settings, clock.now())
        # The URL is not logged, because it often contains a secret.
        if outcome.is_gone:
            logger.warning("removing endpoint %s of user:%s: %s", endpoint.id, endpoint.user, result.summary)
        elif outcome.retry_at and not endpoint.failures:
            logger.info("endpoint %s of user:%s is failing: %s", endpoint.id, endpoint.user, result.summary)
        self._finished.append(outcome)
        self._wake_up.set()

    async def _request(self, delivery: Delivery) -> messages.Request:
        if not delivery.endpoint.is_device:
            return messages.webhook(delivery, clock.now())
        if self._push_key is None:
            read = partial(deliveries.get_push_key, self._database, web_push.new_sender_key)
            self._push_key = web_push.load_sender_key(await retry_until_available(NAME, read))
        contact = self._settings.push_contact or self._settings.public_url
        return messages.push(delivery, self._push_key, contact, clock.now())


def decide_outcome(delivery: Delivery, result: PostResult, settings: Settings, now: Millis) -> Outcome:
    """Decides whether the delivery succeeded and, if not, when to retry or whether to delete the endpoint.

    `endpoint.failures` counts the endpoint's consecutive failed attempts.
    """
    if result.status and 200 <= result.status < 300:
        return Outcome(delivery)
    endpoint = delivery.endpoint
    backoff = min(
        settings.delivery_first_retry_seconds * SECOND * 2 ** min(endpoint.failures, 30), MAX_BACKOFF
    )
    # Jitter of up to 20%, so that endpoints that failed together are not all retried together.
    backoff *= 1 - crc32(endpoint.id.encode()) % 200 / 1000
    retry_after = min(result.retry_after * SECOND, MAX_RETRY_AFTER)
    is_dead = now - (endpoint.failing_since or now) >= settings.delivery_give_up_days * DAY
    is_unsubscribed = endpoint.is_device and result.status in UNSUBSCRIBED_STATUSES
    return Outcome(
        delivery, retry_at=now + max(round(backoff), retry_after), is_gone=is_dead or is_unsubscribed
    )
