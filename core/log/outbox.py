"""Messages that commit with a write, and are then handed to Kafka.

All that is waiting under a key is always sent oldest first, whichever process staged it. So a crash,
or two relays at once, can repeat a message but never lets a later one overtake it.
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
from core.log.base import APPEND_SECONDS, BATCH_MESSAGES, Message, last_within
from core.tasks import keep_running, stop

# What has waited this long was left by a process that died.
ABANDONED_AFTER = 2 * clock.SECOND
SWEEP_SECONDS = 1.0
# While Kafka is away the backlog grows in the table alone. The sweep finds the keys that were not noted.
MAX_KEYS = 50_000
RELAY_BYTES = 4_000_000

outbox = Table(
    "log_outbox",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("staged_at", BigInteger, nullable=False),
    Column("topic", Text, nullable=False),
    Column("key", Key, nullable=False, index=True),
    Column("value", LargeBinary, nullable=False),
    Column("mergeable", Boolean, nullable=False, server_default=false()),
    sqlite_autoincrement=True,
)

_OLDEST = select(outbox.c.key, outbox.c.staged_at).order_by(outbox.c.id).limit(BATCH_MESSAGES)
_SIZES = (
    select(outbox.c.id, func.length(outbox.c.value))
    .where(outbox.c.key.in_(bindparam("keys", expanding=True)))
    .order_by(outbox.c.id)
    .limit(BATCH_MESSAGES)
)
# One text for any number of keys, and a look-up for each: most of this table is deleted rows.
_SIZES_IN_POSTGRES = (
    "SELECT own.* FROM unnest($1::text[]) AS wanted(key) CROSS JOIN LATERAL"
    " (SELECT id, length(value) FROM log_outbox WHERE key = wanted.key OFFSET 0) AS own"
    " ORDER BY id LIMIT $2"
)


class Outbox:
    def __init__(self, database: Database, send: Callable[[Sequence[Message]], Awaitable[None]]) -> None:
        self._database = database
        self._send = send
        self._keys: dict[str, None] = {}
        self._staged = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    def stage(self, connection: Connection, messages: Sequence[Message]) -> None:
        if messages:
            now = clock.now()
            rows.append(connection, outbox, [(now, *message) for message in messages])
            after_commit(connection, partial(self._note, [message.key for message in messages]))

    def start(self) -> None:
        if not self._tasks:
            jobs = {"the outbox": self._relay, "the outbox's sweep": self._sweep}
            self._tasks = [asyncio.create_task(keep_running(name, job)) for name, job in jobs.items()]

    async def close(self) -> None:
        await stop(*self._tasks)
        # What cannot be sent now stays in the table, for any running worker to sweep up.
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(APPEND_SECONDS):
                while self._keys:
                    await self._relay()

    def _note(self, keys: Sequence[str]) -> None:
        if keys and len(self._keys) < MAX_KEYS:
            self._keys.update(dict.fromkeys(keys))
            self._staged.set()
            self.start()

    async def _relay(self) -> None:
        while not self._keys:
            self._staged.clear()
            await self._staged.wait()
        keys = list(islice(self._keys, BATCH_MESSAGES))
        for key in keys:
            del self._keys[key]
        finished = False
        try:
            waiting, is_all = await self._database.read(_waiting, keys)
            await self._send(list(waiting.values()))
            await self._database.write(rows.remove, outbox, [(number,) for number in waiting])
            finished = is_all
        finally:
            if not finished:
                self._keys.update(dict.fromkeys(keys))

    async def _sweep(self) -> None:
        self._note(await self._database.read(_abandoned_keys))
        await asyncio.sleep(SWEEP_SECONDS)


class Unsent(NamedTuple):
    messages: int
    since: Millis | None


def unsent(connection: Connection) -> Unsent:
    return Unsent(*connection.execute(select(func.count(), func.min(outbox.c.staged_at))).one())


def oldest(connection: Connection, topic: str) -> bytes | None:
    query = select(outbox.c.value).where(outbox.c.topic == topic).order_by(outbox.c.id).limit(1)
    value: bytes | None = connection.scalar(query)
    return value


def holds(connection: Connection, topic: str, staged_by: Millis) -> bool:
    query = select(outbox.c.id).where(outbox.c.topic == topic, outbox.c.staged_at <= staged_by).limit(1)
    return connection.scalar(query) is not None


def _waiting(connection: Connection, keys: list[str]) -> tuple[dict[int, Message], bool]:
    """The oldest messages under the keys, and whether that is all of them."""
    if is_postgres(connection):
        sizes = connection.exec_driver_sql(_SIZES_IN_POSTGRES, [(keys, BATCH_MESSAGES)]).all()
    else:
        sizes = connection.execute(_SIZES, {"keys": keys}).all()
    last = last_within(sizes, RELAY_BYTES) or 0
    wanted = [(number,) for number, _ in sizes if number <= last]
    found = {number: Message(*rest) for number, _, *rest in rows.get(connection, outbox, wanted)}
    return dict(sorted(found.items())), len(wanted) == len(sizes) < BATCH_MESSAGES


def _abandoned_keys(connection: Connection) -> list[str]:
    cutoff = clock.now() - ABANDONED_AFTER
    return [key for key, staged_at in connection.execute(_OLDEST).all() if staged_at < cutoff]
