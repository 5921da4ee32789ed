"""A sorted set of post ids for each user who has lately read their feed.

Ids leave a set only at its old end, so one that is not full has dropped nothing. Below them lies one
marker: the stamp that the set was made under or, while it is being made, its maker's claim.
"""

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from redis.asyncio import Redis

LENGTH = 500
KEEP_SECONDS = 7 * 24 * 3600
REBUILD_TTL_SECONDS = 60
# Redis blocks all other clients during a script, so each script call makes only about this many additions.
ADDITIONS_PER_SCRIPT = 2000

# A server that restarted from a snapshot, or a promoted replica, may lack acknowledged writes. Each marker
# therefore includes the server's `run_id`, which makes older sets invalid.
_SCRIPT_PRELUDE = "local key, run = KEYS[1], string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')"
_READ = f"""{_SCRIPT_PRELUDE}
local stamp, own, below, limit = unpack(ARGV)
if not redis.call('ZSCORE', key, run .. stamp) then return false end
local full = redis.call('ZCARD', key) > {LENGTH}
if own ~= '0' and not redis.call('ZSCORE', key, own) then
    if not full or tonumber(own) > tonumber(redis.call('ZRANGE', key, 1, 1)[1]) then return false end
end
redis.call('EXPIRE', key, {KEEP_SECONDS})
return {{full and 1 or 0, redis.call('ZREVRANGEBYSCORE', key, '(' .. below, 0, 'LIMIT', 0, limit)}}
"""
_BEGIN = f"""{_SCRIPT_PRELUDE}
redis.call('DEL', key)
redis.call('ZADD', key, -1, run .. ARGV[1])
redis.call('EXPIRE', key, {REBUILD_TTL_SECONDS})
"""
_FILL = f"""{_SCRIPT_PRELUDE}
if redis.call('ZREM', key, run .. ARGV[1]) == 0 then return end
redis.call('ZADD', key, -1, run .. ARGV[2], unpack(ARGV, 3))
redis.call('ZREMRANGEBYRANK', key, 1, -{LENGTH + 1})
redis.call('EXPIRE', key, {KEEP_SECONDS})
"""
_ADD = f"""
for _, key in ipairs(KEYS) do
    if redis.call('EXISTS', key) == 1 then
        redis.call('ZADD', key, unpack(ARGV))
        redis.call('ZREMRANGEBYRANK', key, 1, -{LENGTH + 1})
    end
end
"""


class CachedPage(NamedTuple):
    ids: list[int]
    """Newest first. Some of these posts may have been deleted."""
    is_full: bool


class Sets:
    """The Redis cache: a sorted set of post ids for each user who has recently read their feed.

    Ids are removed only from the old end, so a set that is not full is complete. Each set also has one marker
    member with score -1. The marker is the stamp that the set was built with or, during a rebuild, the
    rebuilder's token.
    """

    def __init__(self, redis: "Redis", namespace: str) -> None:
        self._prefix = f"{namespace}:feed:"
        self._read, self._begin, self._fill, self._add = map(
            redis.register_script, (_READ, _BEGIN, _FILL, _ADD)
        )

    async def read(self, user: str, stamp: str, own_newest: int, below: int, limit: int) -> CachedPage | None:
        """Returns None if there is no set with that stamp, or if the set still lacks the user's own newest
        post.
        """
        result = await self._read([self._prefix + user], [stamp, own_newest, below, limit])
        return CachedPage([int(id) for id in result[1]], bool(result[0])) if result else None

    async def begin(self, user: str) -> str:
        """Starts a rebuild. The emptied set receives new posts from now on. Returns the token to pass to
        `fill`.
        """
        token = secrets.token_hex(8)
        await self._begin([self._prefix + user], [token])
        return token

    async def fill(self, user: str, token: str, stamp: str, ids: Sequence[int]) -> None:
        """Finishes a rebuild. Does nothing if the set has been lost since `begin`, or another rebuild has
        started.
        """
        await self._fill([self._prefix + user], [token, stamp, *_scored(ids)])

    async def add(self, users: Sequence[str], ids: Sequence[int]) -> None:
        """Adds posts to the users' sets. It skips users without a set, and does not extend any
        set's expiry.
        """
        newest_ids = sorted(set(ids))[-LENGTH:]
        step = ADDITIONS_PER_SCRIPT // len(newest_ids)
        for start in range(0, len(users), step):
            await self._add(
                [self._prefix + user for user in users[start : start + step]], _scored(newest_ids)
            )


def _scored(ids: Sequence[int]) -> list[int]:
    """Returns score and member pairs for ZADD. A post's id is both."""
    return [value for id in ids for value in (id, id)]
