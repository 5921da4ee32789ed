"""Builds data points from hourly, daily, monthly and yearly summaries, and merges those of several sources.

A source is a station or a weather provider. The `*_WORK` constants are charges to the request's CPU budget,
in units of about one microsecond.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from core import work
from core.clock import Millis
from core.weather.columns import Columns
from core.weather.events import Measurements, new_reading
from core.weather.providers import MODEL_PROVIDERS
from core.weather.summary import summarize
from stores.history.summaries import Day, Hour
from stores.locations import Location
from subgraphs.shared.weather import DataPoint, Units, data_point

HOUR_WORK = 8
"""Charged for each data point that is built from a summary, whether of an hour or of a longer period."""
SOURCE_HOUR_WORK = 10
"""Charged for each source's summary when the summaries of several sources have to be merged."""

_DERIVED_FROM = {"dewPoint": "temperature", "feelsLike": "temperature", "rainRate": "precipitation"}


async def summary_points(
    by_source: Mapping[str, Sequence[Hour | Day]], location: Location | None, units: Units
) -> list[DataPoint]:
    """Returns one data point for each observed hour, day, month or year, given the summaries by source.

    The summary of a month or a year also has the type `Day`. `location` is needed only for hours, since a
    longer period is neither day nor night.
    """
    by_source = {source: summaries for source, summaries in by_source.items() if summaries}
    if len(by_source) == 1:
        [(source, summaries)] = by_source.items()

        def point(period: Hour | Day) -> DataPoint:
            return data_point(
                period.start,
                period.summary.measurements(),
                source,
                location,
                units,
                (period.start, period.end),
            )

        return await work.map_in_chunks(point, summaries, HOUR_WORK * len(summaries))
    by_start: defaultdict[Millis, list[tuple[str, Hour | Day]]] = defaultdict(list)
    for source, summaries in by_source.items():
        await work.checkpoint(len(summaries))
        for period in summaries:
            by_start[period.start].append((source, period))
    total_work = HOUR_WORK * len(by_start) + SOURCE_HOUR_WORK * sum(map(len, by_source.values()))
    return await work.map_in_chunks(
        lambda start: _merge_sources(by_start[start], location, units), sorted(by_start), total_work
    )


def source_rank(entry: tuple[str, Hour | Day]) -> tuple[bool, int, str]:
    source, period = entry
    return source in MODEL_PROVIDERS, -period.summary.readings, source


def _merge_sources(
    periods: list[tuple[str, Hour | Day]], location: Location | None, units: Units
) -> DataPoint:
    """Merges several sources' summaries of one period.

    Each value comes from one source, so rain is never added up. Real observations are preferred to weather
    models, and then the source with the most readings.
    """
    ranked = sorted(periods, key=source_rank)
    source, period = ranked[0]
    if len(ranked) == 1:
        values, modelled = period.summary.measurements(), False
    else:
        values, modelled = _first_available(ranked)
    span = period.start, period.end
    return data_point(period.start, values, source, location, units, span, modelled=modelled)


def point_from_days(
    periods: Sequence[tuple[str, Hour | Day]], days: Mapping[str, Sequence[Hour | Day]], units: Units
) -> DataPoint:
    """Merges several sources' summaries of one month or year, by choosing the source of each day separately.

    A station that ran for one day then supplies only that day, and a weather model the others. `days` has the
    period's daily summaries by source.
    """
    by_start: defaultdict[Millis, list[tuple[str, Hour | Day]]] = defaultdict(list)
    for source, source_days in days.items():
        for day in source_days:
            by_start[day.start].append((source, day))
    merged = {start: _first_available(sorted(by_start[start], key=source_rank)) for start in sorted(by_start)}
    # Each day becomes one reading, so that days count equally however often their source reported.
    readings = [new_reading("", "", start, values, start) for start, (values, _) in merged.items()]
    [summary] = summarize(Columns.from_readings(readings), [0])
    source, period = min(periods, key=source_rank)
    modelled = any(is_modelled for _, is_modelled in merged.values())
    span = period.start, period.end
    return data_point(period.start, summary.measurements(), source, None, units, span, modelled=modelled)


def _first_available(ranked: Sequence[tuple[str, Hour | Day]]) -> tuple[Measurements, bool]:
    """Takes each measurement from the first source that has it. Also returns whether a model supplied any."""
    by_name: dict[str, float] = {}
    modelled = False
    for source, period in ranked:
        values = period.summary.measurements().by_name()
        if source in MODEL_PROVIDERS:
            # A model's feels-like temperature, for example, would contradict a measured temperature.
            values = {name: value for name, value in values.items() if _DERIVED_FROM.get(name) not in by_name}
            modelled = modelled or not values.keys() <= by_name.keys()
        by_name = values | by_name
    return Measurements.from_names(by_name), modelled
