"""Station keys that some door has verified, shared through Redis for when the registry is down."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

from core.connections import Connections, redis_may_fail
from stores.stations import Station

KEEP_SECONDS = 24 * 3600


class Recalled(NamedTuple):
    """The result of a cache look-up: the key's station, or that the key was retired, or neither on a miss."""

    station: Station | None = None
    retired: bool = False


class VerifiedKeys:
    """A Redis cache of verified station keys, which the ingest endpoints use while SQL is unavailable.

    It does nothing if Redis is not configured, and ignores Redis errors.
    """

    def __init__(self, connections: Connections) -> None:
        self._redis = connections.redis
        self._prefix = f"{connections.settings.namespace}:station-key:"
        self._retired_prefix = f"{connections.settings.namespace}:retired-station-key:"

    async def remember(self, verified: Collection[Station]) -> None:
        if self._redis and verified:
            with redis_may_fail("share verified keys"):
                pipeline = self._redis.pipeline(transaction=False)
                for station in verified:
                    pipeline.set(
                        f"{self._prefix}{station.key_hash}", msgspec.json.encode(station), KEEP_SECONDS
                    )
                await pipeline.execute()

    async def recall(self, key_hash: str) -> Recalled:
        if self._redis:
            with redis_may_fail("look up a verified key"):
                retired, stored = await self._redis.mget(
                    self._retired_prefix + key_hash, self._prefix + key_hash
                )
                if retired:
                    return Recalled(retired=True)
                if stored:
                    return Recalled(msgspec.json.decode(stored, type=Station))
        return Recalled()

    async def retire(self, key_hashes: Collection[str]) -> bool:
        """Marks the keys as retired. Returns False if Redis was unreachable, so that the caller can retry."""
        if not (self._redis and key_hashes):
            return True
        with redis_may_fail("retire a key"):
            pipeline = self._redis.pipeline(transaction=False)
            for key_hash in key_hashes:
                # The marker must outlive every ingest process's own cache, and any `put` that is still in
                # flight.
                pipeline.set(self._retired_prefix + key_hash, 1, 2 * KEEP_SECONDS)
                pipeline.delete(self._prefix + key_hash)
            await pipeline.execute()
            return True
        return False
