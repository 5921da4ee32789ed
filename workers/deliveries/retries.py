"""What an endpoint's reply means for it."""

from zlib import crc32

from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.settings import Settings
from stores.endpoints.queues import Delivery, Outcome
from workers.deliveries.client import Reply

# Alerts are urgent, so an endpoint that has recovered must not wait hours for the next attempt.
MAX_BACKOFF = 10 * MINUTE
MAX_RETRY_AFTER = HOUR
UNSUBSCRIBED_STATUSES = (404, 410)


def judge(delivery: Delivery, result: Reply, settings: Settings, now: Millis) -> Outcome:
    """Decides whether the delivery succeeded and, if not, when to retry or whether to delete the endpoint."""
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
    return Outcome(delivery, now + max(round(backoff), retry_after), is_dead or is_unsubscribed)
