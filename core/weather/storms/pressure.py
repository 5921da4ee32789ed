"""Measures how far a source's pressure has dropped from its maximum of the last 3 hours.

A source is a station or a provider. Its readings may arrive late, twice or as corrections. A pressure that
jumps implausibly is ignored as a spike unless the next one confirms it. The pressures are either sea-level
pressures or altimeter settings, which are reduced to sea level without regard to the temperature.
"""

from bisect import bisect_left

import msgspec

from core.clock import HOUR, Millis
from core.weather.storms.samples import Ordering, Sample

Point = tuple[Millis, int]
"""A time and a pressure in thousandths of a hPa."""

PRESSURE_WINDOW = 3 * HOUR
# Pressures are stored as integer thousandths of a hPa, because 1024.1 - 1021.1 is less than 3.0 in floats.
UNITS_PER_HPA = 1000

# The most pressures that the window holds. Beyond that, some are discarded, which can understate the maximum.
# A sensor with 0.1 hPa resolution reaches the limit only in a drop of over 12 hPa. By default, a drop of
# 6 hPa already raises a severe alert.
MAX_PEAKS = 128


class PressureWindow(msgspec.Struct, omit_defaults=True):
    """A sliding window over one source's pressures of the last 3 hours."""

    newest: Sample | None = None
    """The newest sample. It enters the other fields only when a newer one arrives, so it can be corrected.

    A sample's `effective_time` is the earlier of its own time and its arrival time, because the source's
    clock may run ahead.
    """
    highs: list[Point] = []
    """The peaks: the pressures that can still become the window's maximum."""
    accepted: Point | None = None
    """The last accepted pressure. A first pressure is accepted, but enters `highs` only once confirmed."""
    suspect: Point | None = msgspec.field(default=None, name="held")
    """A pressure that jumped too far from `accepted`. It is ignored unless the next one confirms it."""
    late_suspect: Point | None = msgspec.field(default=None, name="held_late")
    """The same as `suspect`, for a pressure that arrived out of order."""
    by_altimeter: bool | None = None
    """True if the window holds altimeter settings, which can differ from sea-level pressures by many hPa."""

    def select_scale(self, sample: Sample, is_altimeter: bool) -> bool:
        """Returns whether the sample can be used, and resets the window if the sample switches its scale.

        Altimeter settings and sea-level pressures are never mixed. Altimeter settings are preferred: the
        window switches back to sea-level pressure only after 3 hours without an altimeter setting.
        """
        if self.newest and self.by_altimeter not in (None, is_altimeter):
            if sample.time <= self.newest.effective_time + (0 if is_altimeter else PRESSURE_WINDOW):
                return False
            self.newest = self.accepted = self.suspect = self.late_suspect = None
            self.highs = []
        self.by_altimeter = is_altimeter
        return True

    def add(self, sample: Sample, max_jump: float, is_redelivery: bool = False) -> float | None:
        """Adds the sample, and returns how far it is below the window's maximum, in hPa.

        Returns None if the sample is not the newest, or is a suspected spike: more than `max_jump` hPa from
        the accepted pressure, and not confirmed. `is_redelivery` means that the sample has been processed
        before.
        """
        jump_limit = _to_thousandths(max_jump)
        ordering = sample.compare_to(self.newest)
        if ordering is Ordering.OLDER and not is_redelivery:
            self._add_late(_to_point(sample), jump_limit)
        # REPLACED means that the sample is a duplicate of the newest one, or a value that the newest one
        # corrected.
        if ordering in (Ordering.OLDER, Ordering.REPLACED):
            return None
        if self.newest and ordering is Ordering.NEWER:
            self._commit(self.newest, jump_limit)
        self.newest = sample

        point = _to_point(sample)
        confirming = self._confirming_point(point, jump_limit)
        if confirming is None:
            return 0.0 if self._is_first(point) else None
        _, highest = highest_since(self.highs, sample.time - PRESSURE_WINDOW) or point
        (_, pressure), (_, confirming_pressure) = point, confirming
        return (max(highest, confirming_pressure, pressure) - pressure) / UNITS_PER_HPA

    def _confirming_point(self, point: Point, jump_limit: int) -> Point | None:
        """Returns the closer of the accepted and the suspect pressure, if it is within `jump_limit`
        thousandths of a hPa.
        """
        time, pressure = point
        nearest, smallest_difference = None, jump_limit + 1
        for known in (self.accepted, self.suspect):
            if (
                known
                and time - known[0] <= PRESSURE_WINDOW
                and (difference := abs(known[1] - pressure)) < smallest_difference
            ):
                nearest, smallest_difference = known, difference
        return nearest

    def _is_first(self, point: Point) -> bool:
        # After a long gap, the last accepted pressure cannot show whether a new one is plausible.
        return self.accepted is None or point[0] - self.accepted[0] > PRESSURE_WINDOW

    def _commit(self, sample: Sample, jump_limit: int) -> None:
        """Accepts a sample that is no longer the newest, or marks it as suspect."""
        point = _to_point(sample)
        confirming = self._confirming_point(point, jump_limit)
        if confirming:
            add_peak(self.highs, confirming)
            add_peak(self.highs, point)
        if confirming or self._is_first(point):
            self.accepted, self.suspect = point, None
        else:
            self.suspect = point
        remove_peaks_before(self.highs, sample.effective_time - PRESSURE_WINDOW)

    def _add_late(self, point: Point, jump_limit: int) -> None:
        """Adds a pressure that arrived out of order.

        It is accepted if it is close to the known pressure nearest in time, or once the next out-of-order
        pressure confirms it.
        """
        assert self.newest
        time, pressure = point
        if time < self.newest.effective_time - PRESSURE_WINDOW:
            return
        self._remove_at(time)
        known = [*self.highs, self.accepted or _to_point(self.newest)]
        neighbour = min(known, key=lambda other: abs(other[0] - time))
        previous_suspect, self.late_suspect = self.late_suspect, None
        difference = abs(neighbour[1] - pressure)
        if previous_suspect and abs(previous_suspect[1] - pressure) <= min(jump_limit, difference):
            add_peak(self.highs, previous_suspect)
        elif difference > jump_limit:
            self.late_suspect = point
            return
        add_peak(self.highs, point)
        if self.accepted is None or self.accepted[0] < time:
            self.accepted = point

    def _remove_at(self, time: int) -> None:
        """Removes the pressure at this time, because a correction replaces it."""
        self.highs = [point for point in self.highs if point[0] != time]
        if self.accepted and self.accepted[0] == time:
            self.accepted = self.highs[-1] if self.highs else None
        if self.suspect and self.suspect[0] == time:
            self.suspect = None
        if self.late_suspect and self.late_suspect[0] == time:
            self.late_suspect = None


def add_peak(peaks: list[Point], point: Point) -> None:
    """Adds a point to `peaks`, the monotonic queue that gives the sliding window's maximum.

    The queue holds the pressures that can still become the maximum: in time order, each lower than the one
    before.
    """
    time, pressure = point
    end = bisect_left(peaks, (time,))
    if end < len(peaks) and peaks[end][1] >= pressure:
        return
    start = end
    while start and peaks[start - 1][1] <= pressure:
        start -= 1
    peaks[start:end] = [point]
    if len(peaks) > MAX_PEAKS:
        # Removing a peak can only lower the maximum, and by no more than the difference between its
        # neighbours.
        neighbour_differences = [
            before[1] - after[1] for before, after in zip(peaks, peaks[2:], strict=False)
        ]
        del peaks[neighbour_differences.index(min(neighbour_differences)) + 1]


def remove_peaks_before(peaks: list[Point], time: Millis) -> None:
    del peaks[: bisect_left(peaks, (time,))]


def highest_since(peaks: list[Point], time: Millis) -> Point | None:
    index = bisect_left(peaks, (time,))
    return peaks[index] if index < len(peaks) else None


def _to_thousandths(hpa: float) -> int:
    return round(hpa * UNITS_PER_HPA)


def _to_point(sample: Sample) -> Point:
    return sample.time, _to_thousandths(sample.value)
