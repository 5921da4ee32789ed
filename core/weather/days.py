"""Makes one day of what several sources say of it. Their rain is never added up."""

from collections.abc import Sequence
from functools import reduce

from msgspec.structs import astuple

from core.weather.forecasts import Day
from core.weather.summary import higher, lower, more_notable


def extremes(days: Sequence[Day]) -> Day:
    """Combines several sources' figures for one day by taking the extreme of each field.

    Rain is the largest total and never the sum. A source that was offline for part of the day missed some.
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


def filled(first: Day, second: Day) -> Day:
    """Returns `first`, with each missing field taken from `second`."""
    pairs = zip(astuple(first), astuple(second), strict=True)
    return Day(*(fallback if value is None else value for value, fallback in pairs))
