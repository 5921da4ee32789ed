"""Delivers a topic's new records to a follower, and keeps confirming that the follower has missed none.

A follower is a listener object in this process, such as the one that evicts the gateway's cached responses.

A quiet topic and a frozen server look the same, because neither sends anything. So the topic's end offsets
are requested five times a second. Once every record before those offsets has been delivered, the follower is
notified that it was up to date at the time of that request. The Kafka and SQL event logs both implement
`EventLog.follow` with this module.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from time import monotonic
from typing import Any

from core.errors import UnavailableError
from core.log.base import Follower, Record
from core.runtime.tasks import silence_unretrieved, stop, with_timeout

Offsets = dict[int, int]
"""An offset for each partition."""
ReadEndOffsets = Callable[[], Awaitable[Offsets]]

CHECK_INTERVAL_SECONDS = 0.2
# The stream counts as lost when the follower has not caught up for this long. Shorter delays are tolerated,
# because losing the stream makes the follower discard everything derived from the records.
LOST_SECONDS = 2.0
_POLL_SECONDS = 0.02


async def follow(
    tail: AsyncGenerator[list[Record], None], read_end_offsets: ReadEndOffsets, follower: Follower
) -> None:
    """Delivers the batches of new records that `tail` yields, and returns when that stream is lost.

    Raises UnavailableError if the stream could not be started.
    """
    async with aclosing(tail) as batches:
        # The first batch is empty, and means that the tail is listening.
        await anext(batches)
        positions = await with_timeout(LOST_SECONDS, "the event log", read_end_offsets())
        follower.on_start()
        delivery = asyncio.create_task(_deliver(batches, positions, follower))
        cause = None
        try:
            await _report_progress(read_end_offsets, positions, delivery, follower)
        except UnavailableError as error:
            cause = error
        finally:
            follower.on_stop(cause)
            await stop(delivery)


async def _deliver(batches: AsyncIterator[list[Record]], positions: Offsets, follower: Follower) -> None:
    """Passes each record to the follower, and advances `positions` past it."""
    async for batch in batches:
        for record in batch:
            expected = positions.get(record.partition, 0)
            if record.offset > expected:
                raise UnavailableError("records were trimmed before they were read")
            follower.on_record(record)
            positions[record.partition] = max(expected, record.offset + 1)


async def _report_progress(
    read_end_offsets: ReadEndOffsets, positions: Offsets, delivery: asyncio.Task[None], follower: Follower
) -> None:
    """Notifies the follower each time that it catches up. Raises UnavailableError if it stops catching up."""

    async def wait(seconds: float, *until: asyncio.Future[Offsets]) -> None:
        futures: list[asyncio.Future[Any]] = [delivery, *until]
        await asyncio.wait(futures, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if delivery.done():
            raise delivery.exception() or UnavailableError("the stream has ended")

    while True:
        requested_at, earlier_positions = monotonic(), dict(positions)
        end_offsets = asyncio.ensure_future(read_end_offsets())
        silence_unretrieved(end_offsets)
        try:
            # The timeout counts polls instead of seconds, so that a busy event loop in this process is not
            # mistaken for a slow log.
            for _ in range(round(LOST_SECONDS / _POLL_SECONDS)):
                await (wait(_POLL_SECONDS) if end_offsets.done() else wait(_POLL_SECONDS, end_offsets))
                if end_offsets.done() and not _is_behind(positions, end_offsets.result()):
                    break
            else:
                raise UnavailableError(f"the newest records have not arrived within {LOST_SECONDS:g} s")
        finally:
            end_offsets.cancel()
        if _is_behind(end_offsets.result(), earlier_positions):
            raise UnavailableError("the topic has been recreated")
        follower.on_caught_up(requested_at)
        await wait(max(0, requested_at + CHECK_INTERVAL_SECONDS - monotonic()))


def _is_behind(offsets: Offsets, others: Offsets) -> bool:
    return any(offsets.get(partition, 0) < offset for partition, offset in others.items())
