"""Handles poison messages: messages that a consumer fails to process.

A message holds a list of events. The events that fail are isolated and stored as dead letters, and the others
are applied. The same happens when an administrator replays a dead letter. On weather topics, one message may
hold events of several locations, so each event has its own key (its location) besides the message's key.

A `SqlConsumer` applies events inside a SQL transaction. Any other consumer delivers them to an external
system. Both return further messages to publish.
"""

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
from core.log.base import MAX_MESSAGE_EVENTS, EventLog, Message, Record
from stores.bookkeeping import dead_letters
from workers.runtime.failures import retry_during_outages
from workers.runtime.task_types import Consumer, SqlConsumer

RejectedEvents = dict[tuple[str, str], bytes]
"""The JSON of the events that could not be processed, by the key and failure reason of their dead letter."""
ApplyEvents = Callable[[Connection], Sequence[Message]]
"""Stores the dead letters, applies the good events and returns the messages to publish."""
CommitEvents = Callable[[Connection, set[str], ApplyEvents], None]
"""Locks the events' keys, calls the given function and adds its messages to the transaction's outbox.

It skips the call if another process has handled the message already.
"""

logger = logging.getLogger(__name__)


class _DryRunRollbackError(Exception):
    """Raised to roll back the transaction of a dry run."""


class PoisonMessageHandler:
    def __init__(self, database: Database, log: EventLog, consumer: Consumer) -> None:
        self._database = database
        self._log = log
        self._consumer = consumer

    async def handle(self, record: Record) -> None:
        """Commits the record's good events, its dead letters and its offset together, retrying in outages."""
        name, topic = self._consumer.name, self._consumer.topic.name

        def commit(connection: Connection, keys: set[str], apply_events: ApplyEvents) -> None:
            # `advance` returns nothing if another process has handled the record already.
            if offsets.advance(connection, name, topic, [record], keys):
                self._log.stage(connection, apply_events(connection))

        rejected = await retry_during_outages(
            self._database, name, partial(self._apply_good_events, record.key, record.value, commit)
        )
        for _, reason in rejected:
            logger.error("%s moved events of %s to the dead letters: %.500s", name, topic, reason)

    async def replay(self, id: int) -> bool:
        """Replays a dead letter to this consumer only. Returns False if any of its events fails again."""
        if not (message := await self._database.read(dead_letters.message, id)):
            return True
        name, key = self._consumer.name, message.key

        def commit(connection: Connection, keys: set[str], apply_events: ApplyEvents) -> None:
            rows.lock(connection, name, {key, *keys})
            newest_id = dead_letters.newest_id(connection)
            if dead_letters.discard(connection, dead_letters.DeadLetterFilter([id])):
                outgoing = apply_events(connection)
                # If the events failed again, their new dead letter takes over the old id.
                dead_letters.reuse_id(connection, id, name, key, after=newest_id)
                self._log.stage(connection, outgoing)

        await self._apply_good_events(key, message.value, commit)
        return await self._database.read(dead_letters.message, id) is None

    async def _apply_good_events(self, key: str, value: bytes, commit: CommitEvents) -> RejectedEvents:
        consumer = self._consumer

        async def write(good: list[Any], rejected: RejectedEvents) -> RejectedEvents:
            outgoing = await consumer.deliver(good) if good and not isinstance(consumer, SqlConsumer) else ()

            def apply_events(connection: Connection) -> Sequence[Message]:
                for (event_key, reason), encoded_events in rejected.items():
                    dead_letter = Message(consumer.topic.name, event_key, encoded_events)
                    dead_letters.add(connection, consumer.name, dead_letter, reason)
                return (
                    consumer.apply(connection, good)
                    if good and isinstance(consumer, SqlConsumer)
                    else outgoing
                )

            await self._database.write(commit, consumer.topic.keys_of(good), apply_events)
            return rejected

        try:
            return await write(*await self._separate_events(key, value))
        except UnavailableError:
            raise
        except Exception as error:
            # The message is not a list of events, or its events fail only in combination, so all of it is
            # rejected.
            return await write([], {(key, _failure_reason(error)): value})

    async def _separate_events(self, key: str, value: bytes) -> tuple[list[Any], RejectedEvents]:
        """Bisects the message's events by trying them, and returns the good ones and the rejected ones."""
        events = msgspec.json.decode(value, type=list[msgspec.Raw])
        if len(events) > MAX_MESSAGE_EVENTS:
            # Barograph never writes a message this long, and trying each of its events would block the topic.
            return self._consumer.topic.decoder.decode(value), {}
        good: list[Any] = []
        bad: defaultdict[tuple[str, str], list[msgspec.Raw]] = defaultdict(list)

        async def bisect(raw_events: list[msgspec.Raw]) -> None:
            decoded = []
            try:
                decoded = self._consumer.topic.decoder.decode(msgspec.json.encode(raw_events))
                await self._try_events(key, decoded)
            except UnavailableError:
                raise
            except Exception as error:
                if len(raw_events) == 1:
                    # The event is filed under its own key if it has one, and otherwise under the message's.
                    bad[min(self._consumer.topic.keys_of(decoded), default=key), _failure_reason(error)] += (
                        raw_events
                    )
                else:
                    await bisect(raw_events[: len(raw_events) // 2])
                    await bisect(raw_events[len(raw_events) // 2 :])
            else:
                good.extend(decoded)

        if events:
            await bisect(events)
        return good, {
            key_and_reason: msgspec.json.encode(raw_events) for key_and_reason, raw_events in bad.items()
        }

    async def _try_events(self, key: str, events: list[Any]) -> None:
        """Raises if the consumer fails on the events.

        A `SqlConsumer`'s writes are rolled back. Any other consumer really delivers the events, so the good
        ones are delivered more than once.
        """
        consumer = self._consumer
        if not isinstance(consumer, SqlConsumer):
            await consumer.deliver(events)
            return

        def apply_and_roll_back(connection: Connection) -> None:
            rows.lock(connection, consumer.name, {key, *consumer.topic.keys_of(events)})
            self._log.stage(connection, consumer.apply(connection, events))
            raise _DryRunRollbackError

        with suppress(_DryRunRollbackError):
            await self._database.write(apply_and_roll_back)


def _failure_reason(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
