"""The names with the highest counts."""

import asyncio
from collections.abc import Callable

import msgspec
from cachetools import TTLCache
from sqlalchemy import BigInteger, Connection, cast, func, select

from core.clock import SECOND, Millis
from core.connections import Connections, redis_may_fail
from core.traffic import Kind
from stores.trending.tables import GRAINS, Grain

MAX_K = 100
CACHED_FOR = SECOND
_WINDOWS = len(Kind) * sum(grain.longest_window for grain in GRAINS)


class Trend(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str
    count: int


def top(
    connection: Connection, kind: Kind, grain: Grain, since: Millis, until: Millis, k: int
) -> list[Trend]:
    """Over the buckets that start from `since` to `until`. Ties go by name, in code-point order."""
    return _ranked(connection, kind, grain, since, until, k)[0]


def _ranked(
    connection: Connection, kind: Kind, grain: Grain, since: Millis, until: Millis, k: int
) -> tuple[list[Trend], int]:
    """With the number of rows that were added up."""
    table = grain.table
    total = cast(func.sum(table.c.total), BigInteger)
    query = (
        select(table.c.name, total, func.sum(func.count()).over())
        .where(table.c.kind == kind.value, table.c.start.between(since, until))
        .group_by(table.c.name)
        .order_by(total.desc(), table.c.name)
        .limit(k)
    )
    rows = connection.execute(query).all()
    return [Trend(name, count) for name, count, _ in rows], int(rows[0][2]) if rows else 0


class Rankings:
    """Each window's top 100, cached for a second: in Redis if there is one, or else in this process."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._running: dict[str, asyncio.Task[tuple[list[Trend], int]]] = {}
        self._recent: TTLCache[str, list[Trend]] = TTLCache(_WINDOWS, CACHED_FOR / SECOND)

    async def of(
        self, kind: Kind, grain: Grain, length: int, now: Millis, read: Callable[[int], None] = lambda _: None
    ) -> list[Trend]:
        """If the ranking was not cached, `read` is told how many rows it took."""
        since = grain.window_start(length, now)
        key = f"{self._connections.settings.namespace}:trending:{kind}:{grain.span}:{length}:{since}"
        if (recent := self._recent.get(key)) is not None:
            return recent
        # Those who ask while the query runs share it.
        if key not in self._running:
            task = self._running[key] = asyncio.create_task(self._find(key, kind, grain, since, now))
            task.add_done_callback(lambda _: self._running.pop(key))
        found, rows = await asyncio.shield(self._running[key])
        read(rows)
        return found

    async def _find(
        self, key: str, kind: Kind, grain: Grain, since: Millis, now: Millis
    ) -> tuple[list[Trend], int]:
        working = None
        if redis := self._connections.redis:
            with redis_may_fail("look for a ranking"):
                if cached := await redis.get(key):
                    return msgspec.json.decode(cached, type=list[Trend]), 0
                working = redis
        found, rows = await self._connections.database.read_history(_ranked, kind, grain, since, now, MAX_K)
        if working:
            with redis_may_fail("keep a ranking"):
                await working.set(key, msgspec.json.encode(found), px=CACHED_FOR)
                return found, rows
        self._recent[key] = found
        return found, rows
