"""Evicts what the `changes` topic names, and vouches for the store only while nothing can have been missed.

Silence proves nothing, since a frozen server is silent too. So the log is asked where the topic ends, and
once all up to there has been evicted, the store is trusted for a short time from when the question was put.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from time import monotonic
from typing import Any

import msgspec

from core.changes import CHANGES, EVERYTHING
from core.errors import UnavailableError
from core.log.base import EventLog, Record
from core.tasks import silence_unretrieved, stop, within
from gateway.cache.store import Store

Offsets = dict[int, int]
"""By partition."""
ReadEnds = Callable[[], Awaitable[Offsets]]

ASK_SECONDS = 0.2
# Of the second within which a write must be visible, this leaves the rest for its way to the topic.
TRUST_SECONDS = 0.75
# A shorter lapse only suspends the store: dropping it would send every read to the subgraphs.
LOST_SECONDS = 2.0
_PAUSE_SECONDS = 0.02

logger = logging.getLogger(__name__)


async def follow_changes(store: Store, log: EventLog, read_ends: ReadEnds) -> None:
    """Returns once the stream is lost and the store dropped. Raises UnavailableError if it never began."""
    async with aclosing(log.tail(CHANGES)) as batches:
        await anext(batches)
        reached = await within(LOST_SECONDS, "the event log", read_ends())
        store.clear()
        evicting = asyncio.create_task(_evict(store, batches, reached))
        try:
            await _vouch(store, read_ends, reached, evicting)
        except UnavailableError as error:
            logger.warning("the cache is dropped until changes can be followed again: %s", error)
        finally:
            store.close()
            await stop(evicting)


async def _evict(store: Store, batches: AsyncIterator[list[Record]], reached: Offsets) -> None:
    async for batch in batches:
        for record in batch:
            expected = reached.get(record.partition, 0)
            if record.offset > expected:
                raise UnavailableError("changes were trimmed before they were read")
            try:
                tags = CHANGES.decoder.decode(record.value)
                if EVERYTHING in tags:
                    store.clear()
                store.evict(tags)
            except (msgspec.DecodeError, UnicodeDecodeError):
                logger.warning("the cache is dropped, as a message in `changes` is not a list of tags")
                store.clear()
            reached[record.partition] = max(expected, record.offset + 1)


async def _vouch(store: Store, read_ends: ReadEnds, reached: Offsets, evicting: asyncio.Task[None]) -> None:
    async def pause(seconds: float, *unless: asyncio.Future[Offsets]) -> None:
        awaited: list[asyncio.Future[Any]] = [evicting, *unless]
        await asyncio.wait(awaited, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if evicting.done():
            raise evicting.exception() or UnavailableError("the stream has ended")

    while True:
        asked_at, before = monotonic(), dict(reached)
        asking = asyncio.ensure_future(read_ends())
        silence_unretrieved(asking)
        try:
            # Counted in pauses, so that the time in which our own loop was busy is not held against the log.
            for _ in range(round(LOST_SECONDS / _PAUSE_SECONDS)):
                await (pause(_PAUSE_SECONDS) if asking.done() else pause(_PAUSE_SECONDS, asking))
                if asking.done() and not _is_behind(reached, asking.result()):
                    break
            else:
                raise UnavailableError(f"changes have not been heard for {LOST_SECONDS:g} s")
        finally:
            asking.cancel()
        if _is_behind(asking.result(), before):
            raise UnavailableError("the topic has been made anew")
        store.trust(asked_at + TRUST_SECONDS)
        await pause(max(0, asked_at + ASK_SECONDS - monotonic()))


def _is_behind(offsets: Offsets, others: Offsets) -> bool:
    return any(offsets.get(partition, 0) < offset for partition, offset in others.items())
