"""The feed subgraph's resolver context: data loaders for one response, and the entry point for writes.

A post's `id` is an integer that orders feeds. Its key is that integer as text, and its GraphQL id is `post:`
followed by the key.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeVar

from core import clock
from core.connections import Connections
from core.security.identity import Identity
from stores.feed import follows, likes, posts
from stores.feed.timelines import Timelines
from subgraphs.feed.mutations import FeedWriter
from subgraphs.shared.loaders import Loader, MeteredDatabase
from subgraphs.shared.lookups import posts_by_keys

T = TypeVar("T")

TIMELINE_WORK = 10_000
"""What a page of a feed is charged to the request's CPU budget, in units of about one microsecond.

It is high because SQL may have to merge the posts of every followed user.
"""


class Loaders:
    identity: Identity | None
    """The caller. It is set from outside, by the `LocalSubgraph` that executes the request."""

    def __init__(self, connections: Connections, timelines: Timelines) -> None:
        self.database = MeteredDatabase(connections.database)
        self._log = connections.log
        self._timelines = timelines

    @property
    def user_key(self) -> str | None:
        """The caller's user id without its prefix, or None if the caller is not a signed-in person.

        A partner is another organisation's program, so it has an identity but no user id.
        """
        return self.identity.key if self.identity and not self.identity.is_partner else None

    @cached_property
    def by_key(self) -> Loader[str, posts.Post]:
        return Loader(lambda keys: self.database.read(posts_by_keys, keys))

    @cached_property
    def likes(self) -> Loader[int, likes.LikeStatus]:
        return Loader(lambda ids: self.database.read(likes.statuses, ids, self.user_key))

    @cached_property
    def follower_count(self) -> Loader[str, int]:
        return Loader(lambda keys: self.database.read(follows.follower_counts, keys))

    @cached_property
    def follows(self) -> Loader[tuple[str, str], bool]:
        """Loads whether one user follows another, by (follower, author). It has no value if they do not."""
        return Loader(self._load_follows)

    async def feed(self, key: str, limit: int, before: int | None) -> list[posts.Post]:
        """Returns `limit` posts of the feed of the user `key`, or fewer at the end of the feed.

        They are the newest posts whose id is below `before`. If a post is deleted between reading its id and
        its row, the next one takes its place.
        """
        page: list[posts.Post] = []
        while missing := limit - len(page):
            # The request's concurrent reads are limited, so this waits for its turn.
            async with self.database.read_slot(TIMELINE_WORK):
                ids = await self._timelines.page(key, missing, before)
            by_id = await self.database.read(posts.by_ids, ids)
            page += [by_id[id] for id in ids if id in by_id]
            if len(ids) < missing:
                break
            before = ids[-1]
        return page

    async def write(self, caller: Identity, change: Callable[[FeedWriter], T]) -> T:
        return await self.database.write(
            lambda connection: change(FeedWriter(connection, self._log, caller, clock.now()))
        )

    async def _load_follows(self, pairs: list[tuple[str, str]]) -> dict[tuple[str, str], bool]:
        return dict.fromkeys(await self.database.read(follows.existing_pairs, pairs), True)


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, connections, Timelines(connections))
