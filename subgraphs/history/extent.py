"""Finds the first and the last hour with readings, without reading the history between them.

The search goes from months to the days of one month, and then to the hours of one day.
"""

from collections.abc import Sequence

import strawberry

from core import work
from core.clock import DAY, Millis
from core.weather.validation import EARLIEST_TIME
from stores.history.summaries import MeasurementNames
from subgraphs.history.loaders import Loaders, RangeQuery, Step, check_order, load_summaries
from subgraphs.shared.schema import DateTime

# A step that begins before 1800 can hold a reading from 1800, and no reading is two days in the future.
BEFORE_ALL_READINGS = EARLIEST_TIME - 32 * DAY
MAX_TIME_AHEAD = 2 * DAY
_STEPS = (Step.MONTH, Step.DAY, Step.HOUR)

Interval = tuple[Millis, Millis]


@strawberry.type(description="The time from `from` up to, but not including, `to`.")
class TimeRange:
    start: DateTime = strawberry.field(name="from")
    stop: DateTime = strawberry.field(name="to")


async def find_extent(loaders: Loaders, query: RangeQuery, names: MeasurementNames) -> TimeRange | None:
    """Returns the extent of the hours that overlap the query. Empty `names` stand for any measurement."""
    check_order(query)

    async def steps_with_data(parent: Interval, step: Step) -> list[Interval]:
        by_source = await load_summaries(loaders, RangeQuery(query.subject, *parent), step, names) or {}
        rows = [row for source_rows in by_source.values() for row in source_rows]
        await work.checkpoint(len(rows))
        # Only the statistics of `names` were decoded.
        return sorted({(row.start, row.end) for row in rows if row.summary.stats or not names})

    async def outermost(intervals: list[Interval], finer: Sequence[Step], newest: bool) -> Interval | None:
        overlapping = [(start, end) for start, end in intervals if start < query.stop and end > query.start]
        for interval in reversed(overlapping) if newest else overlapping:
            # A day has no parts if retention has deleted its hours.
            if not (parts := await steps_with_data(interval, finer[0]) if finer else []):
                return interval
            if found := await outermost(parts, finer[1:], newest):
                return found
        return None

    months = await steps_with_data((BEFORE_ALL_READINGS, loaders.now + MAX_TIME_AHEAD), _STEPS[0])
    first = await outermost(months, _STEPS[1:], newest=False)
    last = await outermost(months, _STEPS[1:], newest=True)
    return TimeRange(start=DateTime(first[0]), stop=DateTime(last[1])) if first and last else None
