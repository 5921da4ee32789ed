"""Measures each consumer's lag, by comparing the offsets that it has committed in SQL with the event log."""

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


async def measure_all(connections: Connections, now: Millis) -> list[ConsumerLag]:
    """Returns the lag of every consumer that has committed an offset.

    The consumer with the largest number of unprocessed (`waiting`) messages comes first.
    """
    checkpoints = await connections.database.read(offsets.all_checkpoints)
    lags = await measure(connections.log, checkpoints, now - OVERDUE_AFTER)
    return sorted(lags, key=lambda entry: (-entry.lag.waiting, entry.consumer, entry.topic))


async def measure(
    log: EventLog, checkpoints: Mapping[tuple[str, str], Mapping[int, Checkpoint]], since: Millis
) -> list[ConsumerLag]:
    """Returns each consumer's lag on each topic. Unprocessed messages from before `since` are overdue.

    `checkpoints` holds the committed offsets, keyed by (consumer, topic) and then by partition.
    """
    backlogs = await asyncio.gather(
        *(log.backlog(topic, by_partition, since) for (_, topic), by_partition in checkpoints.items())
    )
    return [ConsumerLag(*key, backlog) for key, backlog in zip(checkpoints, backlogs, strict=True)]
