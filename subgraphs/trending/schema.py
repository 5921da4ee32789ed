"""The trending subgraph's root fields.

Each ranks counts over the window `last`, such as the last 3 hours. `sliced_by("k")` tells the gateway's cost
estimate that the list has `k` items. Operators are the server's administrators.
"""

import strawberry

from core.clock import SECOND
from core.events.traffic import TrendKind
from stores import trending
from subgraphs.shared.access import operators_only, require_operator
from subgraphs.shared.arguments import checked_range
from subgraphs.shared.schema import MAX_INT, sliced_by, subgraph_schema
from subgraphs.trending.types import Info, Location, TimeUnit, Trend, TrendingLocation, Window

GRANULARITIES = {
    TimeUnit.MINUTES: trending.MINUTES,
    TimeUnit.HOURS: trending.HOURS,
    TimeUnit.DAYS: trending.DAYS,
}
# Counts change with every request and send no cache invalidations, so a response is cached only briefly.
CACHE_TTL = SECOND // 2


@strawberry.type
class Query:
    @strawberry.field(
        description="The `k` (1 to 100) most requested locations. The highest count comes first, and ties "
        "are ordered by id in code-point order.",
        directives=[sliced_by("k")],
    )
    async def trending_locations(
        self, info: Info, k: int = 10, *, last: Window
    ) -> list[TrendingLocation] | None:
        return [
            TrendingLocation(location=Location(id=strawberry.ID(trend.name)), count=trend.count)
            for trend in await _top(info, TrendKind.LOCATION, k, last)
        ]

    @strawberry.field(
        description="The `k` (1 to 100) most used hashtags in posts.", directives=[sliced_by("k")]
    )
    async def trending_tags(self, info: Info, k: int = 10, *, last: Window) -> list[Trend] | None:
        return await _top(info, TrendKind.TAG, k, last)

    @strawberry.field(
        description="The `k` (1 to 100) most requested operations. Operators only.",
        directives=[operators_only(), sliced_by("k")],
    )
    async def trending_operations(self, info: Info, k: int = 10, *, last: Window) -> list[Trend] | None:
        require_operator(info)
        return await _top(info, TrendKind.OPERATION, k, last)


async def _top(info: Info, kind: TrendKind, k: int, last: Window) -> list[Trend]:
    granularity = GRANULARITIES[last.unit]
    checked_range("k", k, 1, trending.MAX_K)
    checked_range("length", last.length, 1, granularity.longest_window)
    ranking = await info.context.ranking(kind, granularity, last.length)
    info.context.expire_at(info.context.now + CACHE_TTL)
    return [Trend(name=trend.name, count=min(trend.count, MAX_INT)) for trend in ranking[:k]]


schema = subgraph_schema(Query)
