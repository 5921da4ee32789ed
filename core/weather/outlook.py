"""Merges the forecasts of one location into its outlook, the single forecast that the API returns.

Where forecasts overlap in time, the newest one supplies the values, so rain from different forecasts is never
added up. A step is one point in a forecast's time series. It has instantaneous values for its `time`, and
values such as rain for its `period`, a (start, end) around that time. The module also combines the daily
values of several sources (stations or providers).
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import msgspec
from msgspec.structs import astuple, replace

from core.clock import HOUR, Millis
from core.weather.forecasts import FORECAST_LOOK_BACK, Coverage, Day, Forecast, Step, pack, unpack
from core.weather.local_time import LocalDay, local_day
from core.weather.summary import higher, lower, more_notable


class OutlookDay(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One day of an outlook. Its steps stay compressed, because most queries need only the daily figures."""

    day: Day
    packed_steps: bytes

    def steps(self) -> list[Step]:
        return unpack(self.packed_steps, list[Step])


class Outlook(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The merged forecast for one location, by local day, and the providers that contributed to it."""

    days: tuple[OutlookDay, ...] = ()
    sources: tuple[str, ...] = ()

    def days_from(self, now: Millis, count: int, zone: str) -> list[OutlookDay]:
        """Returns the forecast days that fall within `count` days, starting with today."""
        start = local_day(now, zone).start
        # The cutoff is 12 hours early, so that a daylight saving change cannot move a day across it.
        return [
            outlook_day
            for outlook_day in self.days
            if start <= outlook_day.day.start < start + (24 * count - 12) * HOUR
        ]

    def hours_from(self, now: Millis, count: int) -> list[Step]:
        """Returns the steps within `count` hours, starting with the step of the current hour."""
        after, last = now - HOUR, now + (count - 1) * HOUR
        near = (
            outlook_day
            for outlook_day in self.days
            if after < outlook_day.day.end and outlook_day.day.start <= last
        )
        return [step for outlook_day in near for step in outlook_day.steps() if after < step.time <= last]


def build_outlook(forecasts: Sequence[Forecast], zone: str) -> Outlook:
    """Merges forecasts into an outlook. They must be newest first, as `relevant_forecasts` returns them."""
    steps, provider_days, sources = _visible_steps_and_days(forecasts)
    within: defaultdict[LocalDay, list[Step]] = defaultdict(list)
    overlapping: defaultdict[LocalDay, list[Step]] = defaultdict(list)
    for step in sorted(steps, key=lambda step: step.time):
        within[local_day(step.time, zone)].append(step)
        start, end = step.period
        while start < end:
            overlapping[day := local_day(start, zone)].append(step)
            start = day.end
    provider_day_by_date = {local_day(day.start, zone): day for day in provider_days}
    days = [
        OutlookDay(
            _summarize_day(day, within[day], overlapping[day], provider_day_by_date.get(day)),
            pack(within[day]),
        )
        for day in sorted(within.keys() | provider_day_by_date.keys())
    ]
    return Outlook(tuple(days), tuple(sorted(sources)))


def combine_days(days: Sequence[Day]) -> Day:
    """Combines several sources' values for one day by taking the extreme of each field.

    Rain is the largest total, never the sum: the sources measure the same rain, and one that was offline for
    part of the day missed some of it.
    """
    return Day(
        days[0].start,
        days[0].end,
        high=reduce(higher, [day.high for day in days]),
        low=reduce(lower, [day.low for day in days]),
        precipitation=reduce(higher, [day.precipitation for day in days]),
        precipitation_probability=reduce(higher, [day.precipitation_probability for day in days]),
        condition=reduce(more_notable, [day.condition for day in days]),
    )


def fill_missing(first: Day, second: Day) -> Day:
    """Returns `first`, with each missing field taken from `second`."""
    pairs = zip(astuple(first), astuple(second), strict=True)
    return Day(*(fallback if value is None else value for value, fallback in pairs))


def _visible_steps_and_days(forecasts: Sequence[Forecast]) -> tuple[list[Step], list[Day], set[str]]:
    """Returns each forecast's steps and days that no newer forecast covers, and the providers of those."""
    # `coverage` tracks the step times, step periods and days of the newer forecasts. Its `since` is early
    # enough to include all of the day on which the newest forecast was issued, and anything older is ignored.
    coverage = Coverage(forecasts[0].time - FORECAST_LOOK_BACK if forecasts else 0)
    steps, days, sources = [], [], set()
    for forecast in forecasts:
        forecast_steps, forecast_days = forecast.steps(), forecast.days()
        for step in forecast_steps:
            if step.period[0] >= coverage.since and not coverage.times.overlaps(step.time, step.time + 1):
                shown = _without_period(step) if coverage.periods.overlaps(*step.period) else step
                steps.append(replace(shown, source=forecast.source))
                sources.add(forecast.source)
        for day in forecast_days:
            span = day.start, day.end
            if day.start >= coverage.since and not (
                coverage.days.overlaps(*span) or coverage.times.overlaps(*span)
            ):
                days.append(day)
                sources.add(forecast.source)
        coverage.add(forecast_steps, forecast_days)
    return steps, days, sources


def _without_period(step: Step) -> Step:
    """Removes the values that apply to the step's period, and keeps the instantaneous ones."""
    period_fields = dict.fromkeys(("precipitation", "precipitation_probability", "high", "low"))
    return replace(step, minutes_before=0, minutes_after=0, **period_fields)


def _summarize_day(
    day: LocalDay, within: Sequence[Step], overlapping: Sequence[Step], provider_day: Day | None
) -> Day:
    """Returns the provider's daily figures, with missing ones computed from the steps.

    `within` has the steps whose time is in the day, and `overlapping` those whose period overlaps it. The
    rain of a period that spans midnight is split between the two days in proportion to time.
    """
    inside = [step for step in overlapping if day.start <= step.period[0] and step.period[1] <= day.end]
    temperatures = [step.temperature for step in within]
    rain = [
        step.precipitation * _fraction_in_day(step, day)
        for step in overlapping
        if step.precipitation is not None
    ]
    computed = Day(
        day.start,
        day.end,
        high=reduce(higher, temperatures + [step.high for step in inside], None),
        low=reduce(lower, temperatures + [step.low for step in inside], None),
        precipitation=round(sum(rain), 3) if rain else None,
        precipitation_probability=reduce(
            higher, [step.precipitation_probability for step in overlapping], None
        ),
        condition=reduce(more_notable, [step.condition for step in within], None),
    )
    return fill_missing(provider_day, computed) if provider_day else computed


def _fraction_in_day(step: Step, day: LocalDay) -> float:
    start, end = step.period
    return (min(end, day.end) - max(start, day.start)) / (end - start)
