"""Makes one attempt to send a queued message, and decides whether and when to retry."""

import logging
from functools import partial
from zlib import crc32

from core import clock
from core.channels.urls import EMAIL
from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.connections import Connections
from core.runtime.tasks import retry_until_available
from core.security import web_push
from core.security.destinations import parse_networks
from core.settings import Settings
from stores.deliveries.channels import decode_direct_message
from stores.deliveries.endpoints import EndpointKind
from stores.deliveries.push_key import get_push_key
from stores.deliveries.queue import Delivery, Outcome
from workers.deliveries import messages
from workers.deliveries.channels import ChannelSender
from workers.deliveries.client import Client, PostResult

# Alerts are urgent, so an endpoint that has recovered must not wait hours for the next attempt.
MAX_BACKOFF = 10 * MINUTE
MAX_RETRY_AFTER = HOUR
# A push service responds with one of these when the device is no longer subscribed.
UNSUBSCRIBED_STATUSES = (404, 410)
# Standard Webhooks says that a sender should disable a webhook that responds with this.
DISABLING_STATUS = 410
# With these statuses a service rejects the message itself. A channel skips it after a few attempts, because
# it would otherwise hold up every later alert.
REJECTION_STATUSES = (400, 413, 422)
ATTEMPTS_WHEN_REJECTED = 5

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
        self._channels = ChannelSender(self._settings)
        self._contact = web_push.contact_address(self._settings.push_contact, self._settings.public_url)
        self._authorizer: web_push.Authorizer | None = None

    async def close(self) -> None:
        self._channels.close()
        for client in self._clients.values():
            await client.close()

    async def send(self, delivery: Delivery) -> Outcome:
        try:
            result = await self._attempt(delivery)
        except Exception:
            logger.exception("could not send to endpoint %s", delivery.endpoint.id)
            result = PostResult(None, "an internal error occurred")
        outcome = decide_outcome(delivery, result, self._settings, clock.now())
        if outcome.error:
            _log_failure(outcome, result)
        return outcome

    async def _attempt(self, delivery: Delivery) -> PostResult:
        endpoint = delivery.endpoint
        client = self._clients[endpoint.failures > 0]
        if endpoint.kind == EndpointKind.CHANNEL:
            return await self._channels.send(delivery, client)
        if endpoint.kind == EndpointKind.WEBHOOK:
            return await client.post(endpoint.url, *messages.webhook(delivery, clock.now()))
        if self._authorizer is None:
            read = partial(get_push_key, self._database, web_push.new_sender_key)
            key = web_push.load_sender_key(await retry_until_available("Web Push", read))
            self._authorizer = self._authorizer or web_push.Authorizer(key, self._contact)
        result = await client.post(endpoint.url, *messages.push(delivery, self._authorizer, clock.now()))
        if result.status == 403 and web_push.lacks_contact(endpoint.url, self._contact):
            logger.warning("%s", web_push.MISSING_CONTACT)
        return result


def decide_outcome(delivery: Delivery, result: PostResult, settings: Settings, now: Millis) -> Outcome:
    """Decides whether the delivery succeeded and, if not, when to retry or whether to give up.

    `endpoint.failures` counts the endpoint's consecutive failed attempts.
    """
    if result.is_success:
        return Outcome(delivery)
    if result.postponed_until:
        return Outcome(delivery, retry_at=result.postponed_until, is_postponed=True)
    endpoint = delivery.endpoint
    backoff = min(
        settings.delivery_first_retry_seconds * SECOND * 2 ** min(endpoint.failures, 30), MAX_BACKOFF
    )
    # Jitter of up to 20%, so that endpoints that failed together are not all retried together.
    backoff *= 1 - crc32(endpoint.id.encode()) % 200 / 1000
    retry_at = now + max(round(backoff), min(result.retry_after * SECOND, MAX_RETRY_AFTER))
    failure = Outcome(delivery, retry_at, error=f"{result.summary[:1].upper()}{result.summary[1:]}.")
    is_dead = now - (endpoint.failing_since or now) >= settings.delivery_give_up_days * DAY
    if endpoint.kind == EndpointKind.DEVICE:
        return failure._replace(is_gone=is_dead or result.status in UNSUBSCRIBED_STATUSES)
    if endpoint.kind == EndpointKind.WEBHOOK:
        is_disabled = result.status == DISABLING_STATUS
        return failure._replace(disables=is_disabled, is_gone=is_dead and not is_disabled)
    # A channel is never removed, so that its user can see why its alerts have stopped.
    has_expired = not delivery.notice and decode_direct_message(delivery.body).expires_at < retry_at
    is_rejected = result.status in REJECTION_STATUSES and endpoint.failures + 1 >= ATTEMPTS_WHEN_REJECTED
    return failure._replace(
        retry_at=None if has_expired or is_rejected else retry_at, disables=is_dead or result.is_permanent
    )


def _log_failure(outcome: Outcome, result: PostResult) -> None:
    """The URL is not logged, because it often contains a secret."""
    endpoint = outcome.delivery.endpoint
    cause = f"{result.summary} ({result.detail})" if result.detail else result.summary
    if outcome.is_gone or outcome.disables:
        action = "removing" if outcome.is_gone else "disabling"
        logger.warning(f"{action} endpoint %s of user:%s: %s", endpoint.id, endpoint.user, cause)
    elif endpoint.channel == EMAIL:
        # Only the operator can fix the SMTP server or its settings.
        logger.warning("could not send e-mail: %s", cause)
    elif not endpoint.failures:
        logger.info("endpoint %s of user:%s is failing: %s", endpoint.id, endpoint.user, cause)
