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
_WINDOW_COUNT = len(Kind) * sum(grain.longest_window for grain in GRAINS)


class Trend(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str
    count: int


def top(
    connection: Connection, kind: Kind, grain: Grain, since: Millis, until: Millis, k: int
) -> list[Trend]:
    """Returns the `k` highest totals over the buckets that start from `since` to `until`, inclusive. Ties are
    ordered by name, in code-point order.
    """
    return _top_with_row_count(connection, kind, grain, since, until, k)[0]


def _top_with_row_count(
    connection: Connection, kind: Kind, grain: Grain, since: Millis, until: Millis, k: int
) -> tuple[list[Trend], int]:
    """Returns the same ranking as `top`, and the number of rows that were summed."""
    table = grain.table
    total = cast(func.sum(table.c.total), BigInteger)
    query = (
        select(table.c.name, total, func.sum(func.count()).over())
        .where(table.c.kind == kind.value, table.c.start.between(since, until))
        .group_by(table.c.name)
        .order_by(total.desc(), table.c.name)
        .limit(k)
    )
    result = connection.execute(query).all()
    return [Trend(name, count) for name, count, _ in result], int(result[0][2]) if result else 0


class Rankings:
    """Provides each window's top 100, cached for one second in Redis or, without Redis, in this process."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._in_flight: dict[str, asyncio.Task[tuple[list[Trend], int]]] = {}
        self._recent: TTLCache[str, list[Trend]] = TTLCache(_WINDOW_COUNT, CACHED_FOR / SECOND)

    async def of(
        self,
        kind: Kind,
        grain: Grain,
        length: int,
        now: Millis,
        on_rows_read: Callable[[int], None] = lambda _: None,
    ) -> list[Trend]:
        """Returns the ranking for the last `length` buckets. If it was not cached in this process,
        `on_rows_read` is called with the number of SQL rows that were read.
        """
        since = grain.window_start(length, now)
        namespace = self._connections.settings.namespace
        key = f"{namespace}:trending:{kind}:{grain.span}:{length}:{since}"
        if (recent := self._recent.get(key)) is not None:
            return recent
        # Concurrent callers share one query (single-flight).
        if key not in self._in_flight:
            task = self._in_flight[key] = asyncio.create_task(self._load(key, kind, grain, since, now))
            task.add_done_callback(lambda _: self._in_flight.pop(key))
        ranking, row_count = await asyncio.shield(self._in_flight[key])
        on_rows_read(row_count)
        return ranking

    async def _load(
        self, key: str, kind: Kind, grain: Grain, since: Millis, now: Millis
    ) -> tuple[list[Trend], int]:
        available_redis = None
        if redis := self._connections.redis:
            with redis_may_fail("read a cached ranking"):
                if cached := await redis.get(key):
                    return msgspec.json.decode(cached, type=list[Trend]), 0
                available_redis = redis
        ranking, row_count = await self._connections.database.read_history(
            _top_with_row_count, kind, grain, since, now, MAX_K
        )
        if available_redis:
            with redis_may_fail("cache a ranking"):
                await available_redis.set(key, msgspec.json.encode(ranking), px=CACHED_FOR)
                return ranking, row_count
        self._recent[key] = ranking
        return ranking, row_count
