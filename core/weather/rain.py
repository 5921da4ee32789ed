"""Derives rain amounts from a station's running rain counter, and rain rates from amounts.

Real counters reset, jitter and spike, and those changes must not be counted as rain. Each amount depends only
on a fixed number of earlier counter values (`LOOK_BACK`). A late value therefore changes at most that many
later amounts, and the order of arrival does not matter.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.clock import HOUR, MINUTE, Millis
from core.weather.columns import Floats, Integers
from core.weather.local_time import local_day
from core.weather.validation import VALID_RANGES

LOOK_BACK = 4
"""How many earlier counter values one rain amount depends on."""
# A glitch is a brief wrong value, after which the counter continues from its earlier value. A counter that
# does not return to that value within this time has really been reset.
LONGEST_GLITCH = 3 * HOUR
# A counter that drops but stays above this fraction of its earlier value has only jittered.
JITTER_RATIO = 0.9
# A counter value up to this may be a single tip of the gauge's bucket. If the counter resets and then shows
# the same small value again, that may be new rain and not the end of a glitch.
ONE_TIP_MM = 0.5
# The rate is averaged over at least this long. Otherwise one tip of the gauge's bucket within a second would
# look like a cloudburst.
RATE_WINDOW = MINUTE
# No rate is derived from a longer period, because its total does not show how hard it is raining now.
LONGEST_RATE_PERIOD = 3 * HOUR


class Count(NamedTuple):
    """A value of the rain counter, in mm."""

    time: Millis
    total: float


class Period(NamedTuple):
    """The rain in mm that fell from `start` to `end`. The start is unknown for the first reading."""

    start: Millis | None
    end: Millis
    amount: float


def rain_amount(earlier: Sequence[Count], count: Count, zone: str) -> float | None:
    """Returns the rain in mm between the last value of `earlier` and `count`, or None if it cannot be known.

    `earlier` is oldest first, and `zone` is the location's time zone.
    """
    if not earlier:
        return None
    recent = earlier[-LOOK_BACK:]
    previous = recent[-1]
    if count.total == previous.total:
        return 0.0
    for position, baseline in enumerate(recent[:-1], 1):
        if _returns_to(baseline, recent[position:], count, zone):
            return round(max(count.total - baseline.total, 0.0), 3)
    amount = count.total if _is_reset(previous, count, zone) else max(count.total - previous.total, 0.0)
    return round(amount, 3) if _is_possible(amount, count.time - previous.time) else None


def rate(window: Sequence[Period]) -> float | None:
    """Returns the rain rate in mm/h.

    `window` holds the periods that end within `RATE_WINDOW` of the last one, oldest first.
    """
    first, last = window[0], window[-1]
    length = max(RATE_WINDOW, 0 if first.start is None else last.end - first.start)
    if last.start is None or length > LONGEST_RATE_PERIOD:
        return None
    # Amounts are summed as whole thousandths of a mm, so that the result is exactly that of `rates`.
    return round(sum(round(period.amount * 1000) for period in window) * (HOUR / length)) / 1000


def periods(
    times: Integers, ends_period: NDArray[np.bool_], amounts: Floats, totals: Floats | None, zone: str
) -> tuple[Floats, Floats]:
    """Returns each reading's rain amount and the start of the period in which it fell.

    `ends_period` marks the readings that end one period and start the next, and `totals` holds the counter
    values. An amount that the station sent takes precedence over one derived from its counter.
    """
    is_sent = ~np.isnan(amounts)
    period_starts = np.full(len(times), np.nan)
    period_starts[ends_period] = np.append(np.nan, times[ends_period])[:-1]
    period_starts[~is_sent] = np.nan
    if totals is None or len(positions := np.flatnonzero(~np.isnan(totals))) < 2:
        return amounts, period_starts
    derived, derived_starts = np.full((2, len(times)), np.nan)
    derived[positions[1:]] = _counter_amounts(times[positions], totals[positions], zone)
    derived_starts[positions[1:]] = times[positions[:-1]]
    derived_starts[np.isnan(derived)] = np.nan
    return np.where(is_sent, amounts, derived), np.where(is_sent, period_starts, derived_starts)


def rates(times: Integers, amounts: Floats, period_starts: Floats) -> Floats:
    """The vectorized form of `rate`: returns the rain rate at each reading."""
    positions = np.flatnonzero(~np.isnan(amounts))
    ends, starts = times[positions], period_starts[positions]
    firsts = ends.searchsorted(ends - RATE_WINDOW, "right")
    cumulative = np.append(0, np.rint(amounts[positions] * 1000).cumsum())
    lengths = np.fmax(RATE_WINDOW, ends - starts[firsts])
    known = ~np.isnan(starts) & (lengths <= LONGEST_RATE_PERIOD)
    result = np.full(len(times), np.nan)
    per_hour = np.rint((cumulative[1:] - cumulative[firsts]) * (HOUR / lengths)) / 1000
    result[positions[known]] = per_hour[known]
    return result


def _counter_amounts(times: Integers, totals: Floats, zone: str) -> Floats:
    """The vectorized form of `rain_amount`, for every counter value but the first.

    The amount is simply the increase, unless the counter has recently decreased.
    """
    rises = np.diff(totals)
    amounts = np.where(_is_possible(rises, np.diff(times)), rises.round(3), np.nan)
    if (rises < 0).any():
        after_decrease = np.convolve(rises < 0, np.ones(LOOK_BACK))[: len(rises)] > 0
        for index in np.flatnonzero(after_decrease & (rises != 0)).tolist():
            recent = slice(max(0, index + 1 - LOOK_BACK), index + 2)
            *earlier, count = map(Count, times[recent].tolist(), totals[recent].tolist())
            amounts[index] = rain_amount(earlier, count, zone)
    return amounts


def _is_possible(amount: Any, duration: Any) -> Any:
    """Returns whether `amount` mm of rain can fall in `duration` ms. Accepts single numbers or columns."""
    # The envelope curve of world record rainfalls: 60 mm in a minute, 422 mm in an hour.
    record = 422 * (duration / HOUR) ** 0.475
    return (amount <= record) & (amount <= VALID_RANGES["precipitation"].high)


def _is_reset(previous: Count, count: Count, zone: str) -> bool:
    """Returns whether the counter restarted: it at least halved, or fell beyond jitter across midnight."""
    if count.total >= previous.total * JITTER_RATIO:
        return False
    return count.total <= previous.total / 2 or _spans_midnight(previous, count, zone)


def _spans_midnight(previous: Count, count: Count, zone: str) -> bool:
    # A value taken exactly at midnight may still be yesterday's total.
    return local_day(previous.time - 1, zone).end <= count.time


def _returns_to(baseline: Count, between: Sequence[Count], count: Count, zone: str) -> bool:
    """Returns whether `count` continues from `baseline`, and every value between them was a glitch."""
    duration = count.time - baseline.time
    if duration > LONGEST_GLITCH or count.total < baseline.total * JITTER_RATIO:
        return False
    return all(_is_glitch(baseline, outlier, count, zone) for outlier in between) and _is_possible(
        count.total - baseline.total, duration
    )


def _is_glitch(baseline: Count, outlier: Count, count: Count, zone: str) -> bool:
    """Returns whether `outlier`, between `baseline` and `count`, is a spike, jitter or a dip to zero."""
    if outlier.total >= baseline.total:
        came_back = count.total < (baseline.total + outlier.total) / 2
        return came_back and not _is_possible(outlier.total - baseline.total, outlier.time - baseline.time)
    if outlier.total > 0:
        return outlier.total >= baseline.total * JITTER_RATIO
    # A drop to zero across midnight is usually a daily reset. It is a glitch only if the counter comes back
    # to exactly its earlier value, which new rain of more than one tip would rarely match.
    return count.total == baseline.total > ONE_TIP_MM or not _spans_midnight(baseline, outlier, zone)
