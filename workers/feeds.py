"""The `feeds` worker: fans new posts out to the timelines of their authors and followers.

A timeline is a Redis sorted set that caches the post ids of one user's feed. Whether it is still valid is
recorded in SQL, so it can be invalidated while Redis is down.

The other events on the `posts` topic need no processing here. Deleted posts are filtered out when a feed is
read, and the transaction that stores a follow or an unfollow also invalidates the user's timeline.
"""

from collections import defaultdict
from functools import partial

from core.connections import Connections, redis_may_fail
from core.events.posts import POSTS, Posted, PostEvent
from core.log.base import Message
from stores.feed import follows, timelines
from stores.feed.timelines import TimelineCache
from workers.runtime.task_types import ExternalConsumer, WorkerTask

NAME = "feeds"
# A failed fan-out is retried, because giving up invalidates every user's timeline. That is too expensive a
# response to one broken connection.
MAX_ATTEMPTS = 3


def tasks(connections: Connections) -> list[WorkerTask]:
    return [ExternalConsumer(NAME, POSTS, partial(deliver, connections))]


async def deliver(connections: Connections, events: list[PostEvent]) -> list[Message]:
    by_author: defaultdict[str, list[int]] = defaultdict(list)
    for event in events:
        if isinstance(event, Posted):
            by_author[event.author].append(event.post)
    for author, post_ids in by_author.items():
        if not await _fan_out(connections, author, post_ids):
            # Invalidating all timelines covers the rest of the batch too, so a Redis outage never blocks the
            # consumer.
            await connections.database.write(timelines.invalidate_all)
            break
    return []


async def _fan_out(connections: Connections, author: str, post_ids: list[int]) -> bool:
    """Returns False if Redis is not configured, or if every attempt failed."""
    if connections.redis:
        cache = TimelineCache(connections.redis, connections.settings.namespace)
        readers = [author, *await connections.database.read(follows.followers_of, author)]
        for _ in range(MAX_ATTEMPTS):
            with redis_may_fail("fan posts out"):
                await cache.add(readers, post_ids)
                return True
    return False
