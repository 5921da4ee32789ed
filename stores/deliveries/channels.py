"""Changes the state of a channel, and queues its messages that are not alerts: tests and confirmations."""

from enum import StrEnum

import msgspec
from sqlalchemy import Connection

from core.clock import Millis
from core.database import rows
from core.log.base import EventLog
from core.weather.alerts import ALERTS
from stores.alerts import events
from stores.deliveries import queue
from stores.deliveries.endpoints import Endpoint, State, endpoints

UNSUBSCRIBED = "The recipient unsubscribed. Add the address again to send another confirmation link."


class Purpose(StrEnum):
    TEST = "TEST"
    CONFIRMATION = "CONFIRMATION"


class DirectMessage(msgspec.Struct, frozen=True, rename="camel"):
    """A message for one channel. It is stored as JSON."""

    purpose: Purpose
    expires_at: Millis
    """The message is not retried after this time."""


decode_direct_message = msgspec.json.Decoder(DirectMessage).decode


def send_now(
    connection: Connection, log: EventLog, channel: Endpoint, message: DirectMessage, now: Millis
) -> int:
    """Queues a message for a locked channel, ends its wait for a retry, and returns the position."""
    is_being_sent = channel.holder is not None
    due = channel if is_being_sent else channel._replace(due_at=None)
    position = queue.add_message(connection, due, msgspec.json.encode(message), now)
    log.stage(connection, ALERTS.messages(channel.id, [position]))
    return position


def reset(connection: Connection, channel: Endpoint, state: State, reason: str | None = None) -> Endpoint:
    """Puts a locked channel into `state`, with an empty queue. It gets no event that has already happened."""
    queue.clear(connection, [channel.id])
    # Without a holder, the outcome of an attempt that is in progress is ignored.
    changed = channel._replace(
        state=state,
        since_position=events.head(connection),
        failures=0,
        failing_since=None,
        due_at=None,
        holder=None,
        last_error=reason,
    )
    rows.put(connection, endpoints, [changed])
    return changed
