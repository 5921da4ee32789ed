"""Builds the HTTP request for an alert event: a signed webhook, or an encrypted Web Push message."""

from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from standardwebhooks import Webhook

from core.clock import DAY, HOUR, SECOND, Millis, rfc3339, to_datetime, to_millis
from core.security import web_push
from core.weather.alerts import AlertEvent
from stores.deliveries.queue import Delivery

# A push service stores a message for an offline device until the alert ends, but within these bounds.
SHORTEST_TTL = HOUR
LONGEST_TTL = DAY
# The text fields that are truncated to make a push message fit, the least important first.
_TRUNCATABLE_FIELDS = ("areaDescription", "description", "instruction", "headline", "event", "source")


class Request(NamedTuple):
    headers: dict[str, str]
    body: bytes


def event_body(event: AlertEvent, location_name: str | None) -> bytes:
    alert = event.alert
    fields = {field.encode_name: getattr(alert, field.name) for field in msgspec.structs.fields(alert)}
    del fields["wordings"], fields["peak"]
    if owner := fields.pop("owner"):
        fields["origin"] = {"id": owner.origin_id, "name": owner.origin_name}
    fields |= {
        "id": f"alert:{alert.id}",
        "location": {"id": alert.location, "name": location_name} if alert.location else None,
        "startsAt": rfc3339(alert.starts_at),
        "updatedAt": rfc3339(alert.updated_at),
        "endsAt": None if alert.ends_at is None else rfc3339(alert.ends_at),
    }
    # `position` is the event's sequence number. `change` is what happened to the alert, such as ENDED.
    data = {"cursor": str(event.position), "change": event.change, "alert": fields}
    return msgspec.json.encode(
        {"type": f"alert.{event.change.lower()}", "timestamp": fields["updatedAt"], "data": data}
    )


def message_id(delivery: Delivery) -> str:
    """Returns the id by which receivers detect duplicates."""
    # The fingerprint is a hash of the event's content, which stays the same after a database restore. Old
    # events have only their sequence number.
    return f"msg_{delivery.endpoint.id}_{delivery.fingerprint or delivery.position}"


def webhook(delivery: Delivery, now: Millis) -> Request:
    id = message_id(delivery)
    signature = Webhook(delivery.endpoint.secret).sign(id, to_datetime(now), delivery.body.decode())
    headers = {
        "Content-Type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(now // SECOND),
        "webhook-signature": signature,
    }
    return Request(headers, delivery.body)


def push(delivery: Delivery, authorizer: web_push.Authorizer, now: Millis) -> Request:
    device, message = delivery.endpoint, msgspec.json.decode(delivery.body)
    assert device.push_key
    alert = message["data"]["alert"]
    if delivery.notice:
        alert |= msgspec.structs.asdict(delivery.notice.alert.in_units(delivery.units))
    remaining = to_millis(datetime.fromisoformat(alert["endsAt"])) - now if alert["endsAt"] else LONGEST_TTL
    is_urgent = not alert["endReason"] and alert["severity"] not in ("MINOR", "MODERATE")
    headers = {
        "Authorization": authorizer.header(device.url, now),
        "Content-Encoding": "aes128gcm",
        "Content-Type": "application/octet-stream",
        "TTL": str(min(max(remaining, SHORTEST_TTL), LONGEST_TTL) // SECOND),
        "Urgency": "high" if is_urgent else "normal",
    }
    return Request(headers, web_push.encrypt(_encode_to_fit(message), device.push_key, device.secret))


def _encode_to_fit(message: dict[str, Any]) -> bytes:
    """Encodes the message, truncating its text fields until it fits the Web Push size limit."""
    alert = message["data"]["alert"]
    for name in _TRUNCATABLE_FIELDS:
        while (excess := len(msgspec.json.encode(message)) - web_push.MAX_PLAINTEXT) > 0 and alert[name]:
            message["truncated"] = True
            # `excess` is in bytes, and a character takes up to 6 bytes in JSON, so dividing by 6 avoids
            # removing too much. Two more characters are removed so that the text shrinks even though an
            # ellipsis is added.
            kept = alert[name][: -(excess // 6 + 2)]
            alert[name] = kept and f"{kept}…"
    return msgspec.json.encode(message)
