"""Waits for a consumer to catch up with its topic, for jobs that depend on what the consumer has written."""

import asyncio
import time

from core import clock
from core.connections import Connections
from core.log import offsets, outbox

POLL_SECONDS = 0.2


async def wait_until_caught_up(connections: Connections, consumer: str, topic: str, seconds: float) -> bool:
    """Waits until the consumer has processed every message that is in the topic or the outbox now.

    The outbox is the SQL table of messages waiting to be sent to Kafka, and checkpoints are the consumer's
    offsets in SQL. Returns False if the wait takes longer than `seconds`.
    """
    read, log, now = connections.database.read, connections.log, clock.now()
    deadline = time.monotonic() + seconds
    offset_ranges = None
    while True:
        if offset_ranges is None and not await read(outbox.has_unsent, topic, now):
            offset_ranges = (await log.offset_ranges([topic], now))[topic]
        if offset_ranges is not None:
            checkpoints = await read(offsets.checkpoints, consumer, topic)
            if not offsets.count_unprocessed(checkpoints, offset_ranges):
                # If Kafka lost the topic, the old offsets would look caught up, so check that they still
                # match the topic. The 0 is the cutoff time for overdue messages, which are of no interest
                # here.
                if not (await log.backlog(topic, checkpoints, 0)).mismatches:
                    return True
                offset_ranges = None
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(POLL_SECONDS)
