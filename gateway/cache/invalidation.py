"""Keeps the gateway's cache up to date by consuming the `changes` topic.

Every write publishes tags that name the changed data, such as `current:2643743`, and the cache entries with
those tags are evicted here. The cache is used only while the consumer keeps confirming that it has read every
change.
"""

import logging

import msgspec

from core.errors import UnavailableError
from core.events.changes import CHANGES, INVALIDATE_ALL_TAG
from core.log.base import EventLog, Record
from gateway.cache.store import CacheStore

# How long the cache may be used after it was last known to be up to date. A write should be visible within
# one second, and this leaves the other 0.25 s for its tags to reach the topic.
TRUST_SECONDS = 0.75

logger = logging.getLogger(__name__)


async def follow_changes(store: CacheStore, log: EventLog) -> None:
    """Runs until the stream of changes is lost, and then leaves the cache empty and unused.

    A delay that is too short to count as a lost stream only suspends the cache, because clearing it would
    send every read to the subgraphs. Raises UnavailableError if the stream could not be started.
    """
    await log.follow(CHANGES, _Invalidator(store))


class _Invalidator:
    """Applies the `changes` topic to the cache. `EventLog.follow` calls these methods."""

    def __init__(self, store: CacheStore) -> None:
        self._store = store

    def on_start(self) -> None:
        self._store.clear()

    def on_record(self, record: Record) -> None:
        try:
            tags = CHANGES.decoder.decode(record.value)
            if INVALIDATE_ALL_TAG in tags:
                self._store.clear()
            self._store.evict(tags)
        except (msgspec.DecodeError, UnicodeDecodeError):
            logger.warning("the cache was cleared, because a message in `changes` is not a list of tags")
            self._store.clear()

    def on_caught_up(self, as_of: float) -> None:
        """Called when every change published before `as_of`, on the monotonic clock, has been applied."""
        self._store.trust(as_of + TRUST_SECONDS)

    def on_stop(self, cause: UnavailableError | None) -> None:
        if cause:
            logger.warning("the cache is disabled until `changes` can be consumed again: %s", cause)
        self._store.close()
