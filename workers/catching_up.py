"""Waits for a consumer, before a job draws conclusions from what it has written."""

import asyncio
import time

from core import clock
from core.connections import Connections
from core.log import offsets, outbox

POLL_SECONDS = 0.2


async def catches_up(connections: Connections, consumer: str, topic: str, seconds: float) -> bool:
    """Waits until it has taken all that was published or staged so far. False if that takes too long."""
    read, log, now = connections.database.read, connections.log, clock.now()
    deadline = time.monotonic() + seconds
    extents = None
    while True:
        if extents is None and not await read(outbox.holds, topic, now):
            extents = (await log.extents([topic], now))[topic]
        if extents is not None:
            known = await read(offsets.checkpoints, consumer, topic)
            if not offsets.waiting(known, extents):
                # Offsets in a topic that Kafka has lost look as if they were at its end.
                if not (await log.backlog(topic, known, 0)).mismatches:
                    return True
                extents = None
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(POLL_SECONDS)
