"""The pressures that can still be the highest of a window: in time order, each lower than the one before."""

from bisect import bisect_left

from core.clock import Millis

Point = tuple[Millis, int]
"""A time and a pressure in thousandths of a hPa."""

# With this many peaks, the maximum is exact for a sensor with 0.1 hPa resolution until the drop is twice the
# severe threshold.
MAX_PEAKS = 128


def add(peaks: list[Point], point: Point) -> None:
    """Adds a point to `peaks`, the monotonic queue that gives the sliding window's maximum.

    The queue holds the pressures that can still become the maximum: in time order, each lower than the one
    before.
    """
    time, level = point
    end = bisect_left(peaks, (time,))
    if end < len(peaks) and peaks[end][1] >= level:
        return
    start = end
    while start and peaks[start - 1][1] <= level:
        start -= 1
    peaks[start:end] = [point]
    if len(peaks) > MAX_PEAKS:
        # Removing a peak can only lower the maximum, and by no more than the difference between its
        # neighbours.
        steps = [before[1] - after[1] for before, after in zip(peaks, peaks[2:], strict=False)]
        del peaks[steps.index(min(steps)) + 1]


def forget_before(peaks: list[Point], time: Millis) -> None:
    del peaks[: bisect_left(peaks, (time,))]


def highest_since(peaks: list[Point], time: Millis) -> Point | None:
    index = bisect_left(peaks, (time,))
    return peaks[index] if index < len(peaks) else None
