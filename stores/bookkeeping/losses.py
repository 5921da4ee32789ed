"""Stores reports of messages that the event log has lost, and each topic's watermark.

A watermark is the time up to which a topic has been fully processed, so a loss can affect only later
messages.
"""

from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Table, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.log.base import MismatchCause

watermarks = Table(
    "log_watermarks",
    metadata,
    Column("topic", Key, primary_key=True),
    Column("processed_until", BigInteger, nullable=False),
)
losses = Table(
    "log_losses",
    metadata,
    Column("topic", Key, primary_key=True),
    Column("cause", Key, primary_key=True),
    Column("since", BigInteger),
    Column("noticed_at", BigInteger, nullable=False),
    Column("messages", BigInteger, nullable=False),
)


class Loss(NamedTuple):
    topic: str
    cause: str
    """A `MismatchCause` value, such as `reset` (the topic was recreated or truncated) or `trimmed` (the log
    deleted messages before they were consumed).
    """
    since: Millis | None
    """The topic's watermark at the time of the loss, or None if it had none yet."""
    noticed_at: Millis
    messages: int
    """The number of lost messages. It is known only for the cause `trimmed`."""


def watermark(connection: Connection, topic: str) -> Millis | None:
    """Returns the time before which all accepted messages have been processed by the topic's consumers."""
    return next((row.processed_until for row in rows.get(connection, watermarks, [(topic,)])), None)


def set_watermark(connection: Connection, topic: str, processed_until: Millis) -> None:
    rows.put(connection, watermarks, [(topic, processed_until)])


def add(connection: Connection, topic: str, cause: MismatchCause, messages: int, now: Millis) -> None:
    """Records a loss, adding it to any report with the same topic and cause that has not been cleared.

    Reports are added up because each process reports only its own partitions.
    """
    rows.lock(connection, losses.name, [topic])
    loss = Loss(topic, cause.value, watermark(connection, topic), now, messages)
    for earlier in rows.get(connection, losses, [(topic, cause.value)]):
        loss = loss._replace(since=earlier.since, messages=earlier.messages + messages)
    rows.put(connection, losses, [loss])


def reported(connection: Connection) -> list[Loss]:
    return [Loss(*row) for row in connection.execute(select(losses).order_by(losses.c.topic, losses.c.cause))]


def clear(connection: Connection) -> list[Loss]:
    """Deletes all the reports, and returns them."""
    return [Loss(*row) for row in connection.execute(losses.delete().returning(losses)).all()]
