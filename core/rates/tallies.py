"""Where processes add up their counts: in Redis or, for the copies of one server, in shared memory."""

import asyncio
import fcntl
import mmap
import struct
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from core.errors import UnavailableError


class Count(NamedTuple):
    key: str
    requests: int
    seconds_left: float


class Tally(Protocol):
    """A store in which processes add up their counts."""

    async def add(self, counts: Sequence[Count]) -> list[Count]:
        """Adds the counts and returns the totals of all processes.

        A key's first count sets when its window ends.
        """
        ...


_ADD_SCRIPT = """
local totals = {}
for i, key in ipairs(KEYS) do
  local total = redis.call('INCRBY', key, ARGV[2 * i - 1])
  local left = redis.call('PTTL', key)
  if left < 0 then
    left = tonumber(ARGV[2 * i])
    redis.call('PEXPIRE', key, left)
  end
  totals[i] = {total, left}
end
return totals
"""


class RedisTally:
    def __init__(self, url: str, namespace: str, seconds: float) -> None:
        from redis.asyncio import Redis

        self._redis = Redis.from_url(url, socket_timeout=seconds, socket_connect_timeout=seconds)
        self._add = self._redis.register_script(_ADD_SCRIPT)
        self._prefix = f"{namespace}:rate:"
        self._seconds = seconds

    async def add(self, counts: Sequence[Count]) -> list[Count]:
        from redis import RedisError

        keys = [self._prefix + count.key for count in counts]
        values = [
            value for _, requests, time_left in counts for value in (requests, max(1, int(time_left * 1000)))
        ]
        try:
            async with asyncio.timeout(self._seconds):
                totals = await self._add(keys, values)
        except (RedisError, OSError) as error:
            raise UnavailableError(f"Redis: {str(error) or 'no answer in time'}") from None
        return [
            Count(count.key, total, time_left / 1000)
            for count, (total, time_left) in zip(counts, totals, strict=True)
        ]

    async def close(self) -> None:
        await self._redis.aclose()


class MemoryTally:
    """A hash table in shared memory. It must be created before the worker processes are forked.

    It uses a file lock, because the kernel releases that if a process is killed. A collision between two keys
    only resets a shared count, and each process still has its own local count.
    """

    _SLOT = struct.Struct("qqd")
    _SLOTS = 2**18
    _LOCK_ATTEMPTS = 1_000

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, self._SLOTS * self._SLOT.size)
        self._lock = tempfile.TemporaryFile()  # noqa: SIM115

    async def add(self, counts: Sequence[Count]) -> list[Count]:
        for _ in range(self._LOCK_ATTEMPTS):
            try:
                fcntl.lockf(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                await asyncio.sleep(0.001)
                continue
            try:
                now = time.monotonic()
                return [self._add(count, now) for count in counts]
            finally:
                fcntl.lockf(self._lock, fcntl.LOCK_UN)
        raise UnavailableError("another process is frozen while it holds the shared counts")

    def _add(self, count: Count, now: float) -> Count:
        # Forked processes share the hash seed, so they all compute the same hash for a key.
        key_hash = hash(count.key)
        offset = key_hash % self._SLOTS * self._SLOT.size
        stored_hash, total, ends_at = self._SLOT.unpack_from(self._memory, offset)
        if stored_hash != key_hash or ends_at <= now:
            total, ends_at = 0, now + count.seconds_left
        self._SLOT.pack_into(self._memory, offset, key_hash, total + count.requests, ends_at)
        return Count(count.key, total + count.requests, ends_at - now)
