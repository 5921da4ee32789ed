"""Makes one attempt to send a queued message, and decides whether and when to retry."""

import logging
from functools import partial
from zlib import crc32

from core import clock
from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.connections import Connections
from core.runtime.tasks import retry_until_available
from core.security import web_push
from core.security.destinations import parse_networks
from core.settings import Settings
from stores.deliveries.push_key import get_push_key
from stores.deliveries.queue import Delivery, Outcome
from workers.deliveries import messages
from workers.deliveries.client import Client, PostResult

# Alerts are urgent, so an endpoint that has recovered must not wait hours for the next attempt.
MAX_BACKOFF = 10 * MINUTE
MAX_RETRY_AFTER = HOUR
# A push service responds with one of these when the device is no longer subscribed.
UNSUBSCRIBED_STATUSES = (404, 410)

logger = logging.getLogger(__name__)


class Sender:
    def __init__(self, connections: Connections) -> None:
        self._database = connections.database
        self._settings = connections.settings
        allowed = parse_networks(self._settings.delivery_allowed_networks)
        # Failing endpoints have their own client, so that their name lookups cannot delay the others'.
        self._clients = {
            failing: Client(allowed, self._settings.delivery_timeout) for failing in (False, True)
        }
        self._push_key: web_push.SenderKey | None = None

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    async def send(self, delivery: Delivery) -> Outcome:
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
        return outcome

    async def _request(self, delivery: Delivery) -> messages.Request:
        if not delivery.endpoint.is_device:
            return messages.webhook(delivery, clock.now())
        if self._push_key is None:
            read = partial(get_push_key, self._database, web_push.new_sender_key)
            self._push_key = web_push.load_sender_key(await retry_until_available("Web Push", read))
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
