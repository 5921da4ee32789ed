"""The transactional outbox, which stores messages in a SQL transaction and then relays them to Kafka.

The messages of one key are always sent oldest first, whichever process stored them. A crash, or two processes
relaying at once, can therefore repeat a message but cannot reorder them. A periodic sweep finds the messages
that other processes left unsent.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Integer,
    LargeBinary,
    Table,
    Text,
    bindparam,
    false,
    func,
    select,
)

from core import clock
from core.clock import Millis
from core.database import rows
from core.database.base import Database, Key, after_commit, is_postgres, metadata
from core.errors import UnavailableError
from core.log.base import APPEND_TIMEOUT_SECONDS, MAX_BATCH_MESSAGES, Message, id_at_size_limit
from core.runtime.tasks import keep_running, stop

# A message this old (in milliseconds) is assumed to come from a process that died, and any process may send
# it.
ABANDONED_AFTER = 2 * clock.SECOND
SWEEP_SECONDS = 1.0
# At most this many keys are tracked in memory, so that during a Kafka outage only the table grows. The sweep
# finds the other keys later.
MAX_KEYS = 50_000
# A batch that is relayed to Kafka ends with the message that brings it to this size.
RELAY_BYTES = 4_000_000

outbox = Table(
    "log_outbox",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("staged_at", BigInteger, nullable=False),
    Column("topic", Text, nullable=False),
    Column("key", Key, nullable=False, index=True),
    Column("value", LargeBinary, nullable=False),
    # Whether the message may share one Kafka record with adjacent messages for the same partition.
    Column("mergeable", Boolean, nullable=False, server_default=false()),
    sqlite_autoincrement=True,
)

_OLDEST = select(outbox.c.key, outbox.c.staged_at).order_by(outbox.c.id).limit(MAX_BATCH_MESSAGES)
_SIZES = (
    select(outbox.c.id, func.length(outbox.c.value))
    .where(outbox.c.key.in_(bindparam("keys", expanding=True)))
    .order_by(outbox.c.id)
    .limit(MAX_BATCH_MESSAGES)
)
# On Postgres, one prepared statement serves any number of keys. `OFFSET 0` forces an index lookup for each
# key, because a scan would mostly read dead rows.
_SIZES_IN_POSTGRES = (
    "SELECT own.* FROM unnest($1::text[]) AS wanted(key) CROSS JOIN LATERAL"
    " (SELECT id, length(value) FROM log_outbox WHERE key = wanted.key OFFSET 0) AS own"
    " ORDER BY id LIMIT $2"
)


class Outbox:
    def __init__(self, database: Database, send: Callable[[Sequence[Message]], Awaitable[None]]) -> None:
        self._database = database
        self._send = send
        # An ordered set of the keys that have messages to send.
        self._keys: dict[str, None] = {}
        self._staged = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    def stage(self, connection: Connection, messages: Sequence[Message]) -> None:
        """Stores the messages in the current transaction, to be sent once it commits."""
        if messages:
            now = clock.now()
            rows.append(connection, outbox, [(now, *message) for message in messages])
            after_commit(connection, partial(self._schedule, [message.key for message in messages]))

    def start(self) -> None:
        if not self._tasks:
            jobs = {"the outbox": self._relay, "the outbox's sweep": self._sweep}
            self._tasks = [asyncio.create_task(keep_running(name, job)) for name, job in jobs.items()]

    async def close(self) -> None:
        await stop(*self._tasks)
        # Messages that cannot be sent now stay in the table, where another process's sweep will find them.
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(APPEND_TIMEOUT_SECONDS):
                while self._keys:
                    await self._relay()

    def _schedule(self, keys: Sequence[str]) -> None:
        if keys and len(self._keys) < MAX_KEYS:
            self._keys.update(dict.fromkeys(keys))
            self._staged.set()
            self.start()

    async def _relay(self) -> None:
        while not self._keys:
            self._staged.clear()
            await self._staged.wait()
        keys = list(islice(self._keys, MAX_BATCH_MESSAGES))
        for key in keys:
            del self._keys[key]
        finished = False
        try:
            waiting, is_last_batch = await self._database.read(_next_batch, keys)
            await self._send(list(waiting.values()))
            await self._database.write(rows.remove, outbox, [(message_id,) for message_id in waiting])
            finished = is_last_batch
        finally:
            if not finished:
                self._keys.update(dict.fromkeys(keys))

    async def _sweep(self) -> None:
        self._schedule(await self._database.read(_abandoned_keys))
        await asyncio.sleep(SWEEP_SECONDS)


class Unsent(NamedTuple):
    """How many messages the outbox holds, and when the oldest was stored."""

    messages: int
    since: Millis | None


def unsent(connection: Connection) -> Unsent:
    return Unsent(*connection.execute(select(func.count(), func.min(outbox.c.staged_at))).one())


def oldest(connection: Connection, topic: str) -> bytes | None:
    """The value of the topic's oldest unsent message."""
    query = select(outbox.c.value).where(outbox.c.topic == topic).order_by(outbox.c.id).limit(1)
    value: bytes | None = connection.scalar(query)
    return value


def has_unsent(connection: Connection, topic: str, staged_by: Millis) -> bool:
    """Whether the topic has an unsent message that was stored at or before that time."""
    query = select(outbox.c.id).where(outbox.c.topic == topic, outbox.c.staged_at <= staged_by).limit(1)
    return connection.scalar(query) is not None


def _next_batch(connection: Connection, keys: list[str]) -> tuple[dict[int, Message], bool]:
    """Returns a batch of the oldest messages with these keys, by id, and whether there are no more."""
    if is_postgres(connection):
        sizes = connection.exec_driver_sql(_SIZES_IN_POSTGRES, [(keys, MAX_BATCH_MESSAGES)]).all()
    else:
        sizes = connection.execute(_SIZES, {"keys": keys}).all()
    last_id = id_at_size_limit(sizes, RELAY_BYTES) or 0
    batch_ids = [(message_id,) for message_id, _ in sizes if message_id <= last_id]
    messages = {
        message_id: Message(*message_fields)
        for message_id, _, *message_fields in rows.get(connection, outbox, batch_ids)
    }
    return dict(sorted(messages.items())), len(batch_ids) == len(sizes) < MAX_BATCH_MESSAGES


def _abandoned_keys(connection: Connection) -> list[str]:
    cutoff = clock.now() - ABANDONED_AFTER
    return [key for key, staged_at in connection.execute(_OLDEST).all() if staged_at < cutoff]
