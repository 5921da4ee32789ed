"""Merges the forecasts of one location into its outlook, the single forecast that the API returns.

Where forecasts overlap in time, the newest one supplies the values, so rain from different forecasts is never
added up. A step is one point in a forecast's time series. It has instantaneous values for its `time`, and
values such as rain for its `period`, a (start, end) around that time. The module also combines the daily
values of several sources (stations or providers).
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import attrgetter

import msgspec
from msgspec.structs import astuple, replace

from core.clock import HOUR, Millis
from core.weather.forecasts import FORECAST_LOOK_BACK, Coverage, Day, Forecast, Step, pack, unpack
from core.weather.local_time import LocalDay, local_day
from core.weather.summary import higher, lower, more_notable

MAX_INTERPOLATION_GAP = 6 * HOUR
"""The weather between two steps is estimated only if they are at most this far apart."""
_INTERPOLATED_FIELDS = (
    "temperature",
    "humidity",
    "pressure",
    "wind_speed",
    "wind_gust",
    "wind_direction",
    "uv_index",
    "cloud_cover",
    "visibility",
)
_PERIOD_FIELDS = ("precipitation", "precipitation_probability", "high", "low", "snowfall")

_step_time = attrgetter("time")


class OutlookDay(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One day of an outlook. Its steps stay compressed, because most queries need only the daily figures."""

    day: Day
    packed_steps: bytes
    source: str = ""
    """The provider of the daily figures, if it supplied them. Otherwise they are computed from the steps."""

    def steps(self) -> list[Step]:
        return unpack(self.packed_steps, list[Step])

    @property
    def lacks_maxima(self) -> bool:
        """Whether the day has no wind or UV figures, as in the outlooks that earlier releases stored."""
        return self.day.wind_speed is None and self.day.wind_gust is None and self.day.uv_index is None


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

    def estimate_at(self, time: Millis) -> Step | None:
        """Returns the weather at one moment, interpolated between the steps before and after it.

        The result has no period, and so no rain or snow. It is None unless a step is at `time`, or two steps
        within `MAX_INTERPOLATION_GAP` of each other surround it.
        """
        steps = self._steps_around(time)
        index = bisect_left(steps, time, key=_step_time)
        if index < len(steps) and steps[index].time == time:
            return _without_period(steps[index])
        if 0 < index < len(steps) and steps[index].time - steps[index - 1].time <= MAX_INTERPOLATION_GAP:
            return _interpolate(steps[index - 1], steps[index], time)
        return None

    def _steps_around(self, time: Millis) -> list[Step]:
        """Returns the steps of the day that contains `time`, and of a neighbouring day if that is needed."""
        steps = [
            step for entry in self.days if entry.day.start <= time < entry.day.end for step in entry.steps()
        ]
        for entry in self.days:
            if time - MAX_INTERPOLATION_GAP < entry.day.end <= time:
                if not steps or steps[0].time > time:
                    steps = entry.steps() + steps
            elif time < entry.day.start <= time + MAX_INTERPOLATION_GAP and steps and steps[-1].time < time:
                steps += entry.steps()
        return steps


def build_outlook(forecasts: Sequence[Forecast], zone: str) -> Outlook:
    """Merges forecasts into an outlook. They must be newest first, as `relevant_forecasts` returns them."""
    steps, provider_days, sources = _visible_steps_and_days(forecasts)
    within: defaultdict[LocalDay, list[Step]] = defaultdict(list)
    overlapping: defaultdict[LocalDay, list[Step]] = defaultdict(list)
    step_day = None
    for step in sorted(steps, key=_step_time):
        # Looking up a local day is slow, so it is done only around midnight.
        if step_day is None or step.time >= step_day.end:
            step_day = local_day(step.time, zone)
        within[step_day].append(step)
        start, end = step.period
        while start < end:
            day = step_day if step_day.start <= start < step_day.end else local_day(start, zone)
            overlapping[day].append(step)
            start = day.end
    provider_day_by_date = {local_day(day.start, zone): day for day, _ in provider_days}
    source_by_date = {local_day(day.start, zone): source for day, source in provider_days}
    days = [
        OutlookDay(
            _summarize_day(day, within[day], overlapping[day], provider_day_by_date.get(day)),
            pack(within[day]),
            source_by_date.get(day, ""),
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
        wind_speed=reduce(higher, [day.wind_speed for day in days]),
        wind_gust=reduce(higher, [day.wind_gust for day in days]),
        uv_index=reduce(higher, [day.uv_index for day in days]),
        snowfall=reduce(higher, [day.snowfall for day in days]),
    )


def fill_missing(first: Day, second: Day) -> Day:
    """Returns `first`, with each missing field taken from `second`."""
    pairs = zip(astuple(first), astuple(second), strict=True)
    return Day(*(fallback if value is None else value for value, fallback in pairs))


def with_maxima(day: Day, steps: Sequence[Step]) -> Day:
    """Returns the day with the highest wind, gust and UV index of the steps."""
    return replace(
        day,
        wind_speed=_highest([step.wind_speed for step in steps]),
        wind_gust=_highest([step.wind_gust for step in steps]),
        uv_index=_highest([step.uv_index for step in steps]),
    )


def _visible_steps_and_days(
    forecasts: Sequence[Forecast],
) -> tuple[list[Step], list[tuple[Day, str]], set[str]]:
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
                days.append((day, forecast.source))
                sources.add(forecast.source)
        coverage.add(forecast_steps, forecast_days)
    return steps, days, sources


def _without_period(step: Step) -> Step:
    """Removes the values that apply to the step's period, and keeps the instantaneous ones."""
    return replace(step, minutes_before=0, minutes_after=0, **dict.fromkeys(_PERIOD_FIELDS))


def _interpolate(before: Step, after: Step, time: Millis) -> Step:
    fraction = (time - before.time) / (after.time - before.time)
    nearer = before if fraction <= 0.5 else after
    values = {}
    for field in _INTERPOLATED_FIELDS:
        first, second = getattr(before, field), getattr(after, field)
        if first is None or second is None:
            values[field] = getattr(nearer, field)
        elif field == "wind_direction":
            # The wind turns the shorter way round, so halfway from 350° to 10° is north.
            values[field] = round(first + fraction * ((second - first + 180) % 360 - 180)) % 360.0
        else:
            values[field] = round(first + fraction * (second - first), 1) + 0.0
    # A condition describes its step's period, which Open-Meteo puts before the step and MET Norway after it.
    covering = (step for step in (before, after) if step.period[0] <= time < step.period[1])
    return Step(time, condition=next(covering, nearer).condition, source=nearer.source, **values)


def _summarize_day(
    day: LocalDay, within: Sequence[Step], overlapping: Sequence[Step], provider_day: Day | None
) -> Day:
    """Returns the provider's daily figures, with missing ones computed from the steps.

    `within` has the steps whose time is in the day, and `overlapping` those whose period overlaps it. The
    rain and snow of a period that spans midnight are split between the two days in proportion to time.
    """
    shares = [_fraction_in_day(step, day) for step in overlapping]
    inside = [step for step, share in zip(overlapping, shares, strict=True) if share == 1]
    temperatures = [step.temperature for step in within]
    computed = Day(
        day.start,
        day.end,
        high=_highest(temperatures + [step.high for step in inside]),
        low=reduce(lower, temperatures + [step.low for step in inside], None),
        precipitation=_total([step.precipitation for step in overlapping], shares),
        precipitation_probability=_highest([step.precipitation_probability for step in overlapping]),
        condition=reduce(more_notable, {step.condition for step in within}, None),
        snowfall=_total([step.snowfall for step in overlapping], shares),
    )
    computed = with_maxima(computed, within)
    return fill_missing(provider_day, computed) if provider_day else computed


def _highest(values: Sequence[float | None]) -> float | None:
    return higher(None, max([value for value in values if value is not None], default=None))


def _total(amounts: Sequence[float | None], shares: Sequence[float]) -> float | None:
    parts = [amount * share for amount, share in zip(amounts, shares, strict=True) if amount is not None]
    return round(sum(parts), 3) if parts else None


def _fraction_in_day(step: Step, day: LocalDay) -> float:
    start, end = step.period
    return (min(end, day.end) - max(start, day.start)) / (end - start)
