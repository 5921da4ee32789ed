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
"""Charged for each source's summary when the summaries of several sources have to be merged."""


async def summary_points(by_source: Mapping[str, Sequence[Hour | Day]], units: Units) -> list[DataPoint]:
    """Returns one data point for each observed hour, day, month or year, given the summaries by source."""
    by_source = {source: summaries for source, summaries in by_source.items() if summaries}
    if len(by_source) == 1:
        [(source, summaries)] = by_source.items()

        def point(period: Hour | Day) -> DataPoint:
            return data_point(
                period.start, period.summary.measurements(), source, units, (period.start, period.end)
            )

        return await work.mapped(point, summaries, HOUR_WORK * len(summaries))
    by_start: defaultdict[Millis, list[tuple[str, Hour | Day]]] = defaultdict(list)
    for source, summaries in by_source.items():
        await work.checkpoint(len(summaries))
        for period in summaries:
            by_start[period.start].append((source, period))
    total = HOUR_WORK * len(by_start) + SOURCE_HOUR_WORK * sum(map(len, by_source.values()))
    return await work.mapped(lambda start: _merge_sources(by_start[start], units), sorted(by_start), total)


def _merge_sources(periods: list[tuple[str, Hour | Day]], units: Units) -> DataPoint:
    """Merges several sources' summaries of one period. Each value comes from one source, so rain is never
    added up.

    Real observations are preferred to weather models, and then the source with the most readings.
    """
    ranked = sorted(periods, key=lambda entry: (entry[0] in MODELS, -entry[1].summary.readings, entry[0]))
    source, period = ranked[0]
    values = _first_available([candidate.summary.measurements() for _, candidate in ranked])
    return data_point(period.start, values, source, units, (period.start, period.end))


def _first_available(ranked: Sequence[Measurements]) -> Measurements:
    """Takes each measurement from the first item that has it."""
    if len(ranked) == 1:
        return ranked[0]
    by_name: dict[str, float] = {}
    for values in reversed(ranked):
        by_name |= values.by_name()
    return Measurements.from_names(by_name)
