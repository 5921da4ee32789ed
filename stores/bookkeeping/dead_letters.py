"""Stores dead letters: messages that a consumer could not process.

They stay here, without blocking their partition, until an administrator replays or discards them.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Integer,
    LargeBinary,
    Table,
    Text,
    func,
    select,
)

from core import clock
from core.clock import Millis
from core.database.base import metadata
from core.log.base import Message

MAX_REASON_LENGTH = 500
LISTED_KEY_LENGTH = 40

dead_letters = Table(
    "dead_letters",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("failed_at", BigInteger, nullable=False),
    Column("consumer", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("topic", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("value", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

_column = dead_letters.c


class DeadLetter(NamedTuple):
    """A dead letter's metadata. It omits the message body, which may be large."""

    id: int
    failed_at: Millis
    consumer: str
    topic: str
    key: str
    reason: str


class DeadLetterFilter(NamedTuple):
    """Selects dead letters by id and by consumer. With neither set, it selects all of them."""

    ids: Collection[int] = ()
    consumer: str | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        by_id: list[ColumnElement[bool]] = [_column.id.in_(self.ids)] if self.ids else []
        return by_id if self.consumer is None else [*by_id, _column.consumer == self.consumer]


def add(connection: Connection, consumer: str, message: Message, reason: str) -> None:
    connection.execute(
        dead_letters.insert().values(
            failed_at=clock.now(),
            consumer=consumer,
            reason=_escape_nul(reason[:MAX_REASON_LENGTH]),
            topic=message.topic,
            key=_escape_nul(message.key),
            value=message.value,
        )
    )


def page(
    connection: Connection, selection: DeadLetterFilter, after: int, up_to: int, limit: int
) -> list[DeadLetter]:
    """Returns dead letters with `after < id <= up_to`, oldest first. Their keys are shortened for display."""
    key = func.substr(_column.key, 1, LISTED_KEY_LENGTH)
    query = select(_column.id, _column.failed_at, _column.consumer, _column.topic, key, _column.reason)
    query = query.where(*selection.conditions(), _column.id > after, _column.id <= up_to)
    return [DeadLetter(*row) for row in connection.execute(query.order_by(_column.id).limit(limit)).all()]


def newest_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(_column.id))) or 0


def counts(connection: Connection) -> dict[str, int]:
    """Returns the number of dead letters of each consumer."""
    query = select(_column.consumer, func.count()).group_by(_column.consumer)
    return {consumer: count for consumer, count in connection.execute(query).all()}  # noqa: C416


def message(connection: Connection, id: int) -> Message | None:
    query = select(_column.topic, _column.key, _column.value).where(_column.id == id)
    return next((Message(*row) for row in connection.execute(query).all()), None)


def discard(connection: Connection, selection: DeadLetterFilter) -> int:
    return connection.execute(dead_letters.delete().where(*selection.conditions())).rowcount


def reuse_id(connection: Connection, id: int, consumer: str, key: str, after: int) -> None:
    """Preserves a dead letter's id when its replay fails again.

    The failed replay has added a new dead letter: the first with this consumer and key whose id is above
    `after`. If there is one, its id is changed to `id`.
    """
    added = select(func.min(_column.id)).where(
        _column.id > after, _column.consumer == consumer, _column.key == key
    )
    if new_id := connection.scalar(added):
        connection.execute(dead_letters.update().where(_column.id == new_id).values(id=id))


def _escape_nul(text: str) -> str:
    # Postgres rejects NUL in text, and a dead letter that cannot be stored would block its partition.
    return text.replace("\0", "\\0")
