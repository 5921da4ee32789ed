"""Makes one point of each observed hour, day, month or year. Several sources' rain is never added up."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from core import work
from core.clock import Millis
from core.weather.events import Measurements
from core.weather.providers import MODELS
from stores.history.summaries import Day, Hour
from subgraphs.shared.weather import DataPoint, Units, data_point

HOUR_WORK = 8
SOURCE_HOUR_WORK = 10
"""For each source's hour, where several have to be merged."""


async def summary_points(found: Mapping[str, Sequence[Hour | Day]], units: Units) -> list[DataPoint]:
    found = {source: own for source, own in found.items() if own}
    if len(found) == 1:
        [(source, own)] = found.items()

        def point(hour: Hour | Day) -> DataPoint:
            return data_point(hour.start, hour.summary.measurements(), source, units, (hour.start, hour.end))

        return await work.mapped(point, own, HOUR_WORK * len(own))
    by_start: defaultdict[Millis, list[tuple[str, Hour | Day]]] = defaultdict(list)
    for source, own in found.items():
        await work.checkpoint(len(own))
        for hour in own:
            by_start[hour.start].append((source, hour))
    total = HOUR_WORK * len(by_start) + SOURCE_HOUR_WORK * sum(map(len, found.values()))
    return await work.mapped(lambda start: _merged(by_start[start], units), sorted(by_start), total)


def _merged(hours: list[tuple[str, Hour | Day]], units: Units) -> DataPoint:
    ranked = sorted(hours, key=lambda one: (one[0] in MODELS, -one[1].summary.readings, one[0]))
    source, hour = ranked[0]
    values = _filled([each.summary.measurements() for _, each in ranked])
    return data_point(hour.start, values, source, units, (hour.start, hour.end))


def _filled(ranked: Sequence[Measurements]) -> Measurements:
    """Each field from the first that has it."""
    if len(ranked) == 1:
        return ranked[0]
    named: dict[str, float] = {}
    for values in reversed(ranked):
        named |= values.by_name()
    return Measurements.from_names(named)
