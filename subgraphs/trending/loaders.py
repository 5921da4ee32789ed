"""The trending subgraph's resolver context. All responses share one cache of rankings.

The `*_WORK` constants are charges to the request's CPU budget, in units of about one microsecond.
"""

import asyncio
from collections.abc import Callable
from functools import partial

from core import work
from core.connections import Connections
from core.events.traffic import TrendKind
from stores.trending import Granularity, Rankings, Trend
from subgraphs.shared.caching import CacheableContext

RANKING_WORK = 600
ROW_WORK = 2
# The charge for one ranking is capped, so that a response can always afford one ranking of each kind.
MAX_RANKING_WORK = 130_000


class Loaders(CacheableContext):
    def __init__(self, rankings: Rankings) -> None:
        super().__init__()
        self._rankings = rankings
        self._lock = asyncio.Lock()

    async def ranking(self, kind: TrendKind, granularity: Granularity, length: int) -> list[Trend]:
        """Returns the top operations, locations or hashtags (`kind`) of the last `length` minutes, hours or
        days (`granularity`).

        Rankings load one at a time, because each one's cost must be charged before the next starts.
        """
        async with self._lock:
            await work.checkpoint(RANKING_WORK)
            return await self._rankings.get(
                kind,
                granularity,
                length,
                self.now,
                lambda rows: work.spend(min(MAX_RANKING_WORK, ROW_WORK * rows)),
            )


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, Rankings(connections))
