"""The ids in each user's feed: from Redis where that can be trusted, and otherwise from SQL.

A write that changes whom a user follows must `outdate` their set, so that they see the change at once.
"""

import secrets
from collections.abc import Collection, Sequence

from sqlalchemy import Column, Connection, Table, Text, bindparam, func, select, union_all

from core.breaker import Breaker
from core.connections import Connections, redis_may_fail
from core.database import rows
from core.database.base import Key, metadata
from stores.feed.follows import follows
from stores.feed.posts import MAX_POST_ID, posts
from stores.feed.timelines_in_redis import LENGTH, Sets

# This many extra ids are read with a page, to replace deleted posts. If more were deleted, the set is
# rebuilt.
EXTRA_IDS = 10
# The key of the stamp that applies to all users. No user has this key.
_ALL_USERS = ""

# A stamp is a random version token. A cached set is valid only while its user's stamp and the global stamp
# are the ones that it was built with.
stamps = Table(
    "timeline_stamps",
    metadata,
    Column("user", Key, primary_key=True),
    Column("stamp", Text, nullable=False),
)

_me = bindparam("me", type_=Key)
_authors = union_all(select(follows.c.followed_user).where(follows.c.user == _me), select(_me))
_NEWEST = select(posts.c.id).where(posts.c.user.in_(_authors)).order_by(posts.c.id.desc()).limit(LENGTH)
_STATE = select(
    select(stamps.c.stamp).where(stamps.c.user == _ALL_USERS).scalar_subquery(),
    select(stamps.c.stamp).where(stamps.c.user == _me).scalar_subquery(),
    select(func.max(posts.c.id)).where(posts.c.user == _me).scalar_subquery(),
)
# This is a scalar subquery because, for EXISTS, Postgres may read all of the user's follows.
_is_followed = (
    select(follows.c.user).where(follows.c.user == _me, follows.c.followed_user == posts.c.user)
).scalar_subquery()
_STILL_IN_FEED = (
    select(posts.c.id)
    .where(posts.c.id.in_(bindparam("ids", expanding=True)))
    .where((posts.c.user == _me) | _is_followed.is_not(None))
    .order_by(posts.c.id.desc())
)


class Timelines:
    def __init__(self, connections: Connections) -> None:
        self._database = connections.database
        self._sets = Sets(connections.redis, connections.settings.namespace) if connections.redis else None
        self._breaker = Breaker()

    async def page(self, user: str, first: int, after: int | None = None) -> list[int]:
        """Returns up to `first` post ids below `after`, newest first. Request one extra to learn whether
        there is a next page.
        """
        below = MAX_POST_ID if after is None else after
        if self._sets and self._breaker.allows():
            with redis_may_fail("read a feed"):
                ids = await self._page_from_redis(self._sets, user, first, below)
                self._breaker.succeeded()
                return ids
            self._breaker.failed()
        return _page_of(await self._database.read(newest, user), first, below)

    async def _page_from_redis(self, sets: Sets, user: str, first: int, below: int) -> list[int]:
        stamp, own_newest = await self._database.read(_state, user)
        if cached := await sets.read(user, stamp, own_newest, below, first + EXTRA_IDS):
            ids = await self._database.read(_still_in_feed, user, cached.ids)
            at_end = len(cached.ids) < first + EXTRA_IDS
            if len(ids) >= first or (at_end and not cached.is_full):
                return ids[:first]
            if at_end:
                # For each deleted post, an older one has moved into the newest 500. A full set has already
                # trimmed that one, so SQL is read.
                return _page_of(await self._database.read(newest, user), first, below)
        # The set is created before SQL is read, so a concurrent post is either in the SQL result or added to
        # the set by the worker.
        token = await sets.begin(user)
        ids = await self._database.read(newest, user)
        await sets.fill(user, token, stamp, ids)
        return _page_of(ids, first, below)


def newest(connection: Connection, user: str) -> list[int]:
    """Returns the post ids of the user's whole feed from SQL, newest first."""
    return list(connection.scalars(_NEWEST, {"me": user}).all())


def outdate(connection: Connection, user: str) -> None:
    """Changes the user's stamp, so that their cached set is rebuilt on the next read."""
    rows.put(connection, stamps, [(user, secrets.token_hex(8))])


def outdate_all(connection: Connection) -> None:
    outdate(connection, _ALL_USERS)


def forget_user(connection: Connection, key: str) -> None:
    rows.remove(connection, stamps, [(key,)])


def _state(connection: Connection, user: str) -> tuple[str, int]:
    """Returns the combined stamp, and the id of the user's own newest post (0 if there is none)."""
    global_stamp, user_stamp, own_newest = connection.execute(_STATE, {"me": user}).one()
    return f"{global_stamp}:{user_stamp}", own_newest or 0


def _still_in_feed(connection: Connection, user: str, ids: Collection[int]) -> list[int]:
    """Returns those ids whose posts still exist and are by the user or someone they follow."""
    return list(connection.scalars(_STILL_IN_FEED, {"me": user, "ids": ids}).all()) if ids else []


def _page_of(ids: Sequence[int], first: int, below: int) -> list[int]:
    return [id for id in ids if id < below][:first]
