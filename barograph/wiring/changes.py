"""Keeps a gateway's cache in step with the `changes` topic, in either event log."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from sqlalchemy import Connection, select

from core.changes import CHANGES
from core.connections import Connections
from core.log import sql
from core.settings import Settings
from core.tasks import within
from gateway.cache.following import Offsets, ReadEnds, follow_changes
from gateway.cache.store import Store

PREPARE_SECONDS = 10

_HEAD = select(sql.heads.c.head).where(sql.heads.c.topic == CHANGES.name)


async def follow(store: Store, connections: Connections) -> None:
    log = connections.log
    if not connections.settings.kafka:
        await follow_changes(store, log, partial(connections.database.read, _sql_ends))
        return
    await within(PREPARE_SECONDS, "the event log", log.prepare([CHANGES]))
    async with _kafka_ends(connections.settings) as read_ends:
        await follow_changes(store, log, read_ends)


def _sql_ends(connection: Connection) -> Offsets:
    return {sql.PARTITION: connection.scalar(_HEAD) or 0}


@asynccontextmanager
async def _kafka_ends(settings: Settings) -> AsyncIterator[ReadEnds]:
    """By a client of its own, since on the reader's connection a question waits behind a long poll."""
    from aiokafka import TopicPartition

    from core.log.kafka_admin import outages
    from core.log.kafka_reading import consumer_client

    topic = f"{settings.namespace}.{CHANGES.name}"

    async def read_ends() -> Offsets:
        with outages():
            numbers = client.partitions_for_topic(topic) or [0]
            ends = await client.end_offsets([TopicPartition(topic, number) for number in numbers])
        return {part.partition: end for part, end in ends.items()}

    async with consumer_client(settings) as client:
        # aiokafka knows only the partitions of topics that it follows. Paused, it fetches nothing.
        client.assign([TopicPartition(topic, 0)])
        client.pause(TopicPartition(topic, 0))
        await read_ends()
        yield read_ends
