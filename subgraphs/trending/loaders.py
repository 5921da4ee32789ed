"""What the trending subgraph reads. All answers share one cache."""

import asyncio
from collections.abc import Callable
from functools import partial

from core import work
from core.connections import Connections
from core.traffic import Kind
from stores.trending import Grain, Rankings, Trend
from subgraphs.shared.caching import Cacheable

RANKING_WORK = 600
ROW_WORK = 2
# However busy the installation, an answer may hold a ranking of each kind.
MOST_WORK = 130_000


class Loaders(Cacheable):
    def __init__(self, rankings: Rankings) -> None:
        super().__init__()
        self._rankings = rankings
        self._one_at_a_time = asyncio.Lock()

    async def ranking(self, kind: Kind, grain: Grain, length: int) -> list[Trend]:
        """A ranking's work is known only afterwards, so the next one waits until it has been charged."""
        async with self._one_at_a_time:
            await work.checkpoint(RANKING_WORK)
            return await self._rankings.of(
                kind, grain, length, self.now, lambda rows: work.spend(min(MOST_WORK, ROW_WORK * rows))
            )


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, Rankings(connections))
