"""Makes one point of each observed hour. The rain of several sources is never added up."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec

from core import work
from core.clock import Millis
from core.weather.events import Measurements
from core.weather.providers import MODELS
from stores.history.summaries import Hour
from subgraphs.shared.weather import DataPoint, Units, data_point

HOUR_WORK = 8
SOURCE_HOUR_WORK = 10
"""For each source's hour, where several have to be merged."""


async def hourly_points(found: Mapping[str, Sequence[Hour]], units: Units) -> list[DataPoint]:
    found = {source: own for source, own in found.items() if own}
    if len(found) == 1:
        [(source, own)] = found.items()

        def point(hour: Hour) -> DataPoint:
            return data_point(hour.start, hour.summary.measurements(), source, units, (hour.start, hour.end))

        return await work.mapped(point, own, HOUR_WORK * len(own))
    by_start: defaultdict[Millis, list[tuple[str, Hour]]] = defaultdict(list)
    for source, own in found.items():
        await work.checkpoint(len(own))
        for hour in own:
            by_start[hour.start].append((source, hour))
    total = HOUR_WORK * len(by_start) + SOURCE_HOUR_WORK * sum(map(len, found.values()))
    return await work.mapped(lambda start: _merged(by_start[start], units), sorted(by_start), total)


def _merged(hours: list[tuple[str, Hour]], units: Units) -> DataPoint:
    ranked = sorted(hours, key=lambda one: (one[0] in MODELS, -one[1].summary.readings, one[0]))
    source, hour = ranked[0]
    values = _filled([each.summary.measurements() for _, each in ranked])
    return data_point(hour.start, values, source, units, (hour.start, hour.end))


def _filled(ranked: Sequence[Measurements]) -> Measurements:
    """Each field from the first that has it."""
    if len(ranked) == 1:
        return ranked[0]
    fields = zip(*map(msgspec.structs.astuple, ranked), strict=True)
    return Measurements(*(next((value for value in field if value is not None), None) for field in fields))
