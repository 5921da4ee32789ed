"""Timelines: the ids of the newest 500 posts in each user's feed, which are their own and those of users they
follow.

Timelines are read from a Redis cache when that is available and valid, and otherwise from SQL. A cached
timeline is a Redis sorted set, and is valid only while its stamp, a random version token in SQL, is
unchanged. A transaction that changes whom a user follows must call `invalidate`, so that the user sees the
change at once.
"""

import secrets
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Column, Connection, Table, Text, bindparam, func, select, union_all

from core.connections import Connections, redis_may_fail
from core.database import rows
from core.database.base import Key, metadata
from core.runtime.circuit_breaker import CircuitBreaker
from stores.feed.follows import follows
from stores.feed.posts import MAX_POST_ID, posts

if TYPE_CHECKING:
    from redis.asyncio import Redis

FEED_LENGTH = 500
SET_TTL_SECONDS = 7 * 24 * 3600
REBUILD_TTL_SECONDS = 60
# Redis blocks all other clients during a script, so each script call makes only about this many additions.
ADDITIONS_PER_SCRIPT = 2000

# This many extra ids are read with a page, to replace deleted posts. If more are needed, the set is rebuilt.
EXTRA_IDS = 10
# The key of the stamp that applies to all users. No user has this key.
_ALL_USERS = ""

# A cached set is valid only while its user's stamp and the global stamp are those that it was built with.
stamps = Table(
    "timeline_stamps",
    metadata,
    Column("user", Key, primary_key=True),
    Column("stamp", Text, nullable=False),
)

_user_parameter = bindparam("me", type_=Key)
_authors = union_all(
    select(follows.c.followed_user).where(follows.c.user == _user_parameter), select(_user_parameter)
)
_FEED_IDS = (
    select(posts.c.id).where(posts.c.user.in_(_authors)).order_by(posts.c.id.desc()).limit(FEED_LENGTH)
)
_STAMPS_AND_OWN_NEWEST = select(
    select(stamps.c.stamp).where(stamps.c.user == _ALL_USERS).scalar_subquery(),
    select(stamps.c.stamp).where(stamps.c.user == _user_parameter).scalar_subquery(),
    select(func.max(posts.c.id)).where(posts.c.user == _user_parameter).scalar_subquery(),
)
# This is a scalar subquery because, for EXISTS, Postgres may read all of the user's follows.
_is_followed = (
    select(follows.c.user).where(follows.c.user == _user_parameter, follows.c.followed_user == posts.c.user)
).scalar_subquery()
_STILL_IN_FEED = (
    select(posts.c.id)
    .where(posts.c.id.in_(bindparam("ids", expanding=True)))
    .where((posts.c.user == _user_parameter) | _is_followed.is_not(None))
    .order_by(posts.c.id.desc())
)

# The Lua scripts behind the methods of `TimelineCache`. Besides post ids, each sorted set has one marker
# member, which holds its stamp. A Redis server that restarted from a snapshot, or a promoted replica, may
# lack acknowledged writes. The marker therefore includes the server's `run_id`, so that a restart or a
# failover makes the existing sets invalid.
_SCRIPT_PRELUDE = "local key, run = KEYS[1], string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')"
# `own` is the id of the user's newest post, or 0. A set may lack it only if the set is full and the post is
# older than all of its ids. Rank 0 is the marker, so rank 1 is the oldest id.
_READ_SCRIPT = f"""{_SCRIPT_PRELUDE}
local stamp, own, below, limit = unpack(ARGV)
if not redis.call('ZSCORE', key, run .. stamp) then return false end
local full = redis.call('ZCARD', key) > {FEED_LENGTH}
if own ~= '0' and not redis.call('ZSCORE', key, own) then
    if not full or tonumber(own) > tonumber(redis.call('ZRANGE', key, 1, 1)[1]) then return false end
end
redis.call('EXPIRE', key, {SET_TTL_SECONDS})
return {{full and 1 or 0, redis.call('ZREVRANGEBYSCORE', key, '(' .. below, 0, 'LIMIT', 0, limit)}}
"""
# ARGV holds the rebuild's token.
_BEGIN_SCRIPT = f"""{_SCRIPT_PRELUDE}
redis.call('DEL', key)
redis.call('ZADD', key, -1, run .. ARGV[1])
redis.call('EXPIRE', key, {REBUILD_TTL_SECONDS})
"""
# ARGV holds the rebuild's token, the stamp, and then score and member pairs.
_FILL_SCRIPT = f"""{_SCRIPT_PRELUDE}
if redis.call('ZREM', key, run .. ARGV[1]) == 0 then return end
redis.call('ZADD', key, -1, run .. ARGV[2], unpack(ARGV, 3))
redis.call('ZREMRANGEBYRANK', key, 1, -{FEED_LENGTH + 1})
redis.call('EXPIRE', key, {SET_TTL_SECONDS})
"""
_ADD_SCRIPT = f"""
for _, key in ipairs(KEYS) do
    if redis.call('EXISTS', key) == 1 then
        redis.call('ZADD', key, unpack(ARGV))
        redis.call('ZREMRANGEBYRANK', key, 1, -{FEED_LENGTH + 1})
    end
end
"""


class CachedPage(NamedTuple):
    ids: list[int]
    """Newest first. Some of these posts may have been deleted."""
    is_full: bool
    """Whether the set has reached FEED_LENGTH ids, so that older ones may have been removed from it."""


class TimelineCache:
    """The Redis cache: a sorted set of post ids for each user who has recently read their feed.

    Ids are removed only from the old end, so a set that is not full is complete. Each set also has one marker
    member with score -1. The marker is the stamp that the set was built with or, during a rebuild, the
    rebuilder's token.
    """

    def __init__(self, redis: "Redis", namespace: str) -> None:
        self._prefix = f"{namespace}:feed:"
        self._read, self._begin, self._fill, self._add = map(
            redis.register_script, (_READ_SCRIPT, _BEGIN_SCRIPT, _FILL_SCRIPT, _ADD_SCRIPT)
        )

    async def read(self, user: str, stamp: str, own_newest: int, below: int, limit: int) -> CachedPage | None:
        """Returns up to `limit` ids that are lower than `below`.

        Returns None if there is no set with that stamp, or if the set should hold the user's own newest post
        and does not.
        """
        result = await self._read([self._prefix + user], [stamp, own_newest, below, limit])
        if not result:
            return None
        is_full, ids = result
        return CachedPage([int(id) for id in ids], bool(is_full))

    async def begin(self, user: str) -> str:
        """Starts a rebuild with an empty set that receives new posts. Returns the token to pass to `fill`."""
        token = secrets.token_hex(8)
        await self._begin([self._prefix + user], [token])
        return token

    async def fill(self, user: str, token: str, stamp: str, ids: Sequence[int]) -> None:
        """Finishes a rebuild, unless the set was lost after `begin` or another rebuild has started."""
        await self._fill([self._prefix + user], [token, stamp, *_zadd_arguments(ids)])

    async def add(self, users: Sequence[str], ids: Sequence[int]) -> None:
        """Adds posts to the sets of those users who have one, without extending any set's expiry."""
        newest_ids = sorted(set(ids))[-FEED_LENGTH:]
        users_per_script = ADDITIONS_PER_SCRIPT // len(newest_ids)
        for start in range(0, len(users), users_per_script):
            await self._add(
                [self._prefix + user for user in users[start : start + users_per_script]],
                _zadd_arguments(newest_ids),
            )


class Timelines:
    """Reads pages of timelines from Redis, and falls back to SQL while Redis is failing."""

    def __init__(self, connections: Connections) -> None:
        self._database = connections.database
        self._cache = (
            TimelineCache(connections.redis, connections.settings.namespace) if connections.redis else None
        )
        self._breaker = CircuitBreaker()

    async def page(self, user: str, first: int, after: int | None = None) -> list[int]:
        """Returns up to `first` post ids below `after`, newest first.

        To find out whether another page follows, request one id more than you need.
        """
        below = MAX_POST_ID if after is None else after
        if self._cache and self._breaker.allows():
            with redis_may_fail("read a feed"):
                ids = await self._page_from_redis(self._cache, user, first, below)
                self._breaker.succeeded()
                return ids
            self._breaker.failed()
        return _page_of(await self._database.read(feed_ids, user), first, below)

    async def _page_from_redis(self, cache: TimelineCache, user: str, first: int, below: int) -> list[int]:
        stamp, own_newest = await self._database.read(_stamp_and_own_newest, user)
        if cached := await cache.read(user, stamp, own_newest, below, first + EXTRA_IDS):
            ids = await self._database.read(_still_in_feed, user, cached.ids)
            at_end = len(cached.ids) < first + EXTRA_IDS
            if len(ids) >= first or (at_end and not cached.is_full):
                return ids[:first]
            if at_end:
                # For each deleted post, an older one has moved into the newest 500. A full set no longer has
                # that older one, so the page comes from SQL.
                return _page_of(await self._database.read(feed_ids, user), first, below)
        # The set is created before SQL is read, so a concurrent post is either in the SQL result or added to
        # the set by the worker that distributes new posts.
        token = await cache.begin(user)
        ids = await self._database.read(feed_ids, user)
        await cache.fill(user, token, stamp, ids)
        return _page_of(ids, first, below)


def feed_ids(connection: Connection, user: str) -> list[int]:
    """Returns the post ids of the user's whole feed from SQL, newest first."""
    return list(connection.scalars(_FEED_IDS, {"me": user}).all())


def invalidate(connection: Connection, user: str) -> None:
    """Changes the user's stamp, so that their cached set is rebuilt on the next read."""
    rows.put(connection, stamps, [(user, secrets.token_hex(8))])


def invalidate_all(connection: Connection) -> None:
    invalidate(connection, _ALL_USERS)


def forget_user(connection: Connection, user: str) -> None:
    rows.remove(connection, stamps, [(user,)])


def _stamp_and_own_newest(connection: Connection, user: str) -> tuple[str, int]:
    """Returns the combined stamp, and the id of the user's own newest post (0 if there is none)."""
    global_stamp, user_stamp, own_newest = connection.execute(_STAMPS_AND_OWN_NEWEST, {"me": user}).one()
    return f"{global_stamp}:{user_stamp}", own_newest or 0


def _still_in_feed(connection: Connection, user: str, ids: Collection[int]) -> list[int]:
    """Returns those ids whose posts still exist and are by the user or someone they follow."""
    return list(connection.scalars(_STILL_IN_FEED, {"me": user, "ids": ids}).all()) if ids else []


def _page_of(ids: Sequence[int], first: int, below: int) -> list[int]:
    return [id for id in ids if id < below][:first]


def _zadd_arguments(ids: Sequence[int]) -> list[int]:
    """Returns score and member pairs for ZADD. A post's id is both."""
    return [value for id in ids for value in (id, id)]
