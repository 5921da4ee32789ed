"""Parts a failing message's bad events from its good ones, when it arrives and when it is replayed."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from sqlalchemy import Connection

from core.database import rows
from core.database.base import Database
from core.errors import UnavailableError
from core.log import offsets
from core.log.base import MESSAGE_EVENTS, EventLog, Message, Record
from stores import dead_letters
from workers.failures import through_outages
from workers.kinds import Consumer, SqlConsumer

Refused = dict[tuple[str, str], bytes]
"""The JSON that could not be handled, by its key and the reason."""
Finish = Callable[[Connection], Sequence[Message]]
Commit = Callable[[Connection, set[str], Finish], None]
"""Is given the keys to lock."""

logger = logging.getLogger(__name__)


class _RehearsedError(Exception):
    """Rolls back a write that was only a trial."""


class Salvage:
    def __init__(self, database: Database, log: EventLog, consumer: Consumer) -> None:
        self._database = database
        self._log = log
        self._consumer = consumer

    async def record(self, record: Record) -> None:
        """Its good events, its dead letters and its offset commit together. Waits out any outage."""
        name, topic = self._consumer.name, self._consumer.topic.name

        def commit(connection: Connection, keys: set[str], finish: Finish) -> None:
            if offsets.take(connection, name, topic, [record], keys):
                self._log.stage(connection, finish(connection))

        refused = await through_outages(
            self._database, name, partial(self._settle, record.key, record.value, commit)
        )
        for _, reason in refused:
            logger.error("%s set aside events of %s: %.500s", name, topic, reason)

    async def replay(self, id: int) -> bool:
        """Hands a letter to this consumer alone. Returns False if any of it fails again, and so stays."""
        if not (message := await self._database.read(dead_letters.message, id)):
            return True
        name, key = self._consumer.name, message.key

        def commit(connection: Connection, keys: set[str], finish: Finish) -> None:
            rows.lock(connection, name, {key, *keys})
            newest = dead_letters.newest_id(connection)
            if dead_letters.discard(connection, dead_letters.Choice([id])):
                onward = finish(connection)
                dead_letters.keep_id(connection, id, name, key, after=newest)
                self._log.stage(connection, onward)

        await self._settle(key, message.value, commit)
        return await self._database.read(dead_letters.message, id) is None

    async def _settle(self, key: str, value: bytes, commit: Commit) -> Refused:
        consumer = self._consumer

        async def write(good: list[Any], refused: Refused) -> Refused:
            delivered = await consumer.deliver(good) if good and not isinstance(consumer, SqlConsumer) else ()

            def finish(connection: Connection) -> Sequence[Message]:
                for (own_key, reason), part in refused.items():
                    letter = Message(consumer.topic.name, own_key, part)
                    dead_letters.add(connection, consumer.name, letter, reason)
                return (
                    consumer.apply(connection, good)
                    if good and isinstance(consumer, SqlConsumer)
                    else delivered
                )

            await self._database.write(commit, consumer.topic.keys_of(good), finish)
            return refused

        try:
            return await write(*await self._sift(key, value))
        except UnavailableError:
            raise
        except Exception as error:
            # It is no list of events, or they fail only together.
            return await write([], {(key, _reason(error)): value})

    async def _sift(self, key: str, value: bytes) -> tuple[list[Any], Refused]:
        events = msgspec.json.decode(value, type=list[msgspec.Raw])
        if len(events) > MESSAGE_EVENTS:
            # We write none so long, and trying each of its events would hold up the topic.
            return self._consumer.topic.decoder.decode(value), {}
        good: list[Any] = []
        bad: defaultdict[tuple[str, str], list[msgspec.Raw]] = defaultdict(list)

        async def narrow(some: list[msgspec.Raw]) -> None:
            decoded = []
            try:
                decoded = self._consumer.topic.decoder.decode(msgspec.json.encode(some))
                await self._try(key, decoded)
            except UnavailableError:
                raise
            except Exception as error:
                if len(some) == 1:
                    bad[min(self._consumer.topic.keys_of(decoded), default=key), _reason(error)] += some
                else:
                    await narrow(some[: len(some) // 2])
                    await narrow(some[len(some) // 2 :])
            else:
                good.extend(decoded)

        if events:
            await narrow(events)
        return good, {cause: msgspec.json.encode(some) for cause, some in bad.items()}

    async def _try(self, key: str, events: list[Any]) -> None:
        consumer = self._consumer
        if not isinstance(consumer, SqlConsumer):
            await consumer.deliver(events)
            return

        def rehearse(connection: Connection) -> None:
            rows.lock(connection, consumer.name, {key, *consumer.topic.keys_of(events)})
            self._log.stage(connection, consumer.apply(connection, events))
            raise _RehearsedError

        with suppress(_RehearsedError):
            await self._database.write(rehearse)


def _reason(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
