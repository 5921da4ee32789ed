"""Lets the ingest endpoints cache the keys with which stations authenticate.

A key is retired when it is revoked or replaced. SQL holds a numbered list of the most recently retired keys,
and ingest processes poll that list to evict those keys from their caches. Redis holds the keys that any
ingest process has verified, so that stations can still authenticate while SQL is down.
"""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Table, func, select

from core.connections import Connections, redis_may_fail
from core.database import rows
from core.database.base import Key, metadata
from stores.stations.registry import Station

# Only this many of the most recently retired keys are retained.
MAX_RETIRED_KEYS = 20_000

VERIFIED_KEY_TTL_SECONDS = 24 * 3600

retired_keys = Table(
    "retired_station_keys",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("key_hash", Key, nullable=False),
)
_number = retired_keys.c.number


class CachedKey(NamedTuple):
    """The result of a cache look-up: the key's station, or that the key was retired, or neither on a miss."""

    station: Station | None = None
    retired: bool = False


class VerifiedKeyCache:
    """A Redis cache of verified station keys, which the ingest endpoints use while SQL is unavailable.

    It does nothing if Redis is not configured, and ignores Redis errors.
    """

    def __init__(self, connections: Connections) -> None:
        self._redis = connections.redis
        self._prefix = f"{connections.settings.namespace}:station-key:"
        self._retired_prefix = f"{connections.settings.namespace}:retired-station-key:"

    async def put(self, verified: Collection[Station]) -> None:
        if self._redis and verified:
            with redis_may_fail("share verified keys"):
                pipeline = self._redis.pipeline(transaction=False)
                for station in verified:
                    pipeline.set(
                        f"{self._prefix}{station.key_hash}",
                        msgspec.json.encode(station),
                        VERIFIED_KEY_TTL_SECONDS,
                    )
                await pipeline.execute()

    async def get(self, key_hash: str) -> CachedKey:
        if self._redis:
            with redis_may_fail("look up a verified key"):
                retired, stored = await self._redis.mget(
                    self._retired_prefix + key_hash, self._prefix + key_hash
                )
                if retired:
                    return CachedKey(retired=True)
                if stored:
                    return CachedKey(msgspec.json.decode(stored, type=Station))
        return CachedKey()

    async def retire(self, key_hashes: Collection[str]) -> bool:
        """Marks the keys as retired. Returns False if Redis was unreachable, so that the caller can retry."""
        if not (self._redis and key_hashes):
            return True
        with redis_may_fail("retire a key"):
            pipeline = self._redis.pipeline(transaction=False)
            for key_hash in key_hashes:
                # The marker must outlive every ingest process's own cache, and any `put` still in flight.
                pipeline.set(self._retired_prefix + key_hash, 1, 2 * VERIFIED_KEY_TTL_SECONDS)
                pipeline.delete(self._prefix + key_hash)
            await pipeline.execute()
            return True
        # This is reached only if `redis_may_fail` suppressed an error.
        return False


def record_retired(connection: Connection, key_hash: str) -> None:
    # The lock makes sequence numbers commit in order, so a reader that polls for new ones never skips one.
    rows.lock(connection, retired_keys.name, [""])
    number = (connection.scalar(select(func.max(_number))) or 0) + 1
    rows.put_new(connection, retired_keys, [(number, key_hash)])
    connection.execute(retired_keys.delete().where(_number <= number - MAX_RETIRED_KEYS))


def retired_after(connection: Connection, number: int) -> dict[int, str]:
    """Returns the hashes of the keys retired after that sequence number, by sequence number."""
    retired = connection.execute(select(retired_keys).where(_number > number))
    return {row.number: row.key_hash for row in retired}
