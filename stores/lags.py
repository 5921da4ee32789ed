"""How far behind each consumer is, judged by the offsets that it has committed."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from core.clock import MINUTE, Millis
from core.connections import Connections
from core.log import offsets
from core.log.base import Backlog, Checkpoint, EventLog

OVERDUE_AFTER = MINUTE


class ConsumerLag(NamedTuple):
    consumer: str
    topic: str
    lag: Backlog


async def of_every_consumer(connections: Connections, now: Millis) -> list[ConsumerLag]:
    """Of those that have taken a message. The furthest behind come first."""
    known = await connections.database.read(offsets.every_checkpoint)
    found = await measure(connections.log, known, now - OVERDUE_AFTER)
    return sorted(found, key=lambda one: (-one.lag.waiting, one.consumer, one.topic))


async def measure(
    log: EventLog, known: Mapping[tuple[str, str], Mapping[int, Checkpoint]], since: Millis
) -> list[ConsumerLag]:
    """Takes the checkpoints by consumer and topic."""
    found = await asyncio.gather(*(log.backlog(topic, own, since) for (_, topic), own in known.items()))
    return [ConsumerLag(*key, backlog) for key, backlog in zip(known, found, strict=True)]
