"""Turns a rain counter into the rain that fell, and that into a rate.

Each amount depends on a fixed number of earlier counts and on nothing else, so a late count
changes only as many later amounts, and the order of arrival changes none.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.clock import HOUR, MINUTE, Millis
from core.weather.columns import Floats, Integers
from core.weather.local_time import local_day
from core.weather.validation import RANGES

LOOK_BACK = 4
# A counter that stays away from its level for longer has really been reset.
LONGEST_GLITCH = 3 * HOUR
# A counter still above this share of its level has only wavered.
WAVER = 0.9
ONE_TIP_MM = 0.5
# A rate is taken over at least this long, or one tip of the bucket within a second would be a cloudburst.
RATE_WINDOW = MINUTE
# The rain of a longer period says nothing of how hard it rains now.
LONGEST_RATE_PERIOD = 3 * HOUR


class Count(NamedTuple):
    time: Millis
    total: float


class Period(NamedTuple):
    start: Millis | None
    end: Millis
    amount: float


def fallen(earlier: Sequence[Count], count: Count, zone: str) -> float | None:
    """The millimetres since the last of `earlier`, which is oldest first. None where they cannot be known."""
    if not earlier:
        return None
    recent = earlier[-LOOK_BACK:]
    previous = recent[-1]
    if count.total == previous.total:
        return 0.0
    for position, level in enumerate(recent[:-1], 1):
        if _returns_to(level, recent[position:], count, zone):
            return round(max(count.total - level.total, 0.0), 3)
    amount = count.total if _is_reset(previous, count, zone) else max(count.total - previous.total, 0.0)
    return round(amount, 3) if _is_possible(amount, count.time - previous.time) else None


def rate(window: Sequence[Period]) -> float | None:
    """In mm/h, from the periods that end within `RATE_WINDOW` of the last one, oldest first."""
    first, last = window[0], window[-1]
    length = max(RATE_WINDOW, 0 if first.start is None else last.end - first.start)
    if last.start is None or length > LONGEST_RATE_PERIOD:
        return None
    return round(sum(round(period.amount * 1000) for period in window) * (HOUR / length)) / 1000


def periods(
    times: Integers, ends_period: NDArray[np.bool_], amounts: Floats, totals: Floats | None, zone: str
) -> tuple[Floats, Floats]:
    """For each reading, the rain and since when it fell. An amount that was sent overrides the counter."""
    is_sent = ~np.isnan(amounts)
    since = np.full(len(times), np.nan)
    since[ends_period] = np.append(np.nan, times[ends_period])[:-1]
    since[~is_sent] = np.nan
    if totals is None or len(positions := np.flatnonzero(~np.isnan(totals))) < 2:
        return amounts, since
    counted, counted_since = np.full((2, len(times)), np.nan)
    counted[positions[1:]] = _all_fallen(times[positions], totals[positions], zone)
    counted_since[positions[1:]] = times[positions[:-1]]
    counted_since[np.isnan(counted)] = np.nan
    return np.where(is_sent, amounts, counted), np.where(is_sent, since, counted_since)


def rates(times: Integers, amounts: Floats, since: Floats) -> Floats:
    """`rate` for each reading."""
    positions = np.flatnonzero(~np.isnan(amounts))
    ends, starts = times[positions], since[positions]
    firsts = ends.searchsorted(ends - RATE_WINDOW, "right")
    running = np.append(0, np.rint(amounts[positions] * 1000).cumsum())
    lengths = np.fmax(RATE_WINDOW, ends - starts[firsts])
    known = ~np.isnan(starts) & (lengths <= LONGEST_RATE_PERIOD)
    found = np.full(len(times), np.nan)
    found[positions[known]] = (np.rint((running[1:] - running[firsts]) * (HOUR / lengths)) / 1000)[known]
    return found


def _all_fallen(times: Integers, totals: Floats, zone: str) -> Floats:
    """`fallen` for each count but the first. It is just the rise, unless the counter has lately gone down."""
    rises = np.diff(totals)
    amounts = np.where(_is_possible(rises, np.diff(times)), rises.round(3), np.nan)
    if (rises < 0).any():
        after_a_fall = np.convolve(rises < 0, np.ones(LOOK_BACK))[: len(rises)] > 0
        for step in np.flatnonzero(after_a_fall & (rises != 0)).tolist():
            recent = slice(max(0, step + 1 - LOOK_BACK), step + 2)
            *earlier, count = map(Count, times[recent].tolist(), totals[recent].tolist())
            amounts[step] = fallen(earlier, count, zone)
    return amounts


def _is_possible(amount: Any, period: Any) -> Any:
    """Takes numbers or columns."""
    # The curve over the world's record rainfalls: 60 mm in a minute, 422 mm in an hour.
    record = 422 * (period / HOUR) ** 0.475
    return (amount <= record) & (amount <= RANGES["precipitation"].high)


def _is_reset(previous: Count, count: Count, zone: str) -> bool:
    if count.total >= previous.total * WAVER:
        return False
    return count.total <= previous.total / 2 or _spans_midnight(previous, count, zone)


def _spans_midnight(previous: Count, count: Count, zone: str) -> bool:
    # A count taken on the stroke of midnight may still be yesterday's.
    return local_day(previous.time - 1, zone).end <= count.time


def _returns_to(level: Count, between: Sequence[Count], count: Count, zone: str) -> bool:
    """Whether the counter carries on from `level`, after nothing but spikes, wavers and dips to zero."""
    period = count.time - level.time
    if period > LONGEST_GLITCH or count.total < level.total * WAVER:
        return False
    return all(_is_glitch(level, odd, count, zone) for odd in between) and _is_possible(
        count.total - level.total, period
    )


def _is_glitch(level: Count, odd: Count, count: Count, zone: str) -> bool:
    if odd.total >= level.total:
        came_back = count.total < (level.total + odd.total) / 2
        return came_back and not _is_possible(odd.total - level.total, odd.time - level.time)
    if odd.total > 0:
        return odd.total >= level.total * WAVER
    # Daily counters go to zero at midnight, and may then pass yesterday's total, but seldom hit it.
    return count.total == level.total > ONE_TIP_MM or not _spans_midnight(level, odd, zone)
