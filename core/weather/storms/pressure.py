"""How far a source's pressure has fallen, leaving out the values that cannot be believed."""

import msgspec

from core.clock import HOUR
from core.weather.storms import peaks
from core.weather.storms.peaks import Point
from core.weather.storms.samples import Place, Sample

WINDOW = 3 * HOUR
# Pressures are stored as integer thousandths of a hPa, because 1024.1 - 1021.1 is less than 3.0 in floats.
PER_HPA = 1000


class PressureWindow(msgspec.Struct, omit_defaults=True):
    """A sliding window over one source's pressures of the last 3 hours."""

    newest: Sample | None = None
    """It stays out of the fields below until a newer sample arrives, so a correction can fully replace it."""
    highs: list[Point] = []
    """The pressures that can still become the window's maximum."""
    accepted: Point | None = None
    """The last accepted pressure. A first pressure is accepted, but enters `highs` only once confirmed."""
    held: Point | None = msgspec.field(default=None, name="held")
    """A pressure that jumped too far from `accepted`. It is ignored unless the next one confirms it."""
    held_late: Point | None = msgspec.field(default=None, name="held_late")
    """The same as `suspect`, for a pressure that arrived out of order."""
    by_altimeter: bool | None = None
    """True if the window holds altimeter settings, which can differ from sea-level pressures by many hPa."""

    def adopts(self, sample: Sample, is_altimeter: bool) -> bool:
        """Returns whether the sample can be used, and resets the window if the sample switches its scale.

        Altimeter settings and sea-level pressures are never mixed. Altimeter settings are preferred: the
        window switches back to sea-level pressure only after 3 hours without one.
        """
        if self.newest and self.by_altimeter not in (None, is_altimeter):
            if sample.time <= self.newest.counts_from + (0 if is_altimeter else WINDOW):
                return False
            self.newest = self.accepted = self.held = self.held_late = None
            self.highs = []
        self.by_altimeter = is_altimeter
        return True

    def take(self, sample: Sample, jump: float, repeat: bool = False) -> float | None:
        """Adds the sample, and returns how far it is below the window's maximum, in hPa.

        Returns None if the sample is not the newest, or is a suspected spike: more than `jump` hPa from the
        accepted pressure, and not confirmed. `repeat` marks a sample that has been delivered before.
        """
        limit = _level(jump)
        ordering = sample.place(self.newest)
        if ordering is Place.OLDER and not repeat:
            self._add_late(_point(sample), limit)
        if ordering in (Place.OLDER, Place.REPLACED):
            return None
        if self.newest and ordering is Place.NEWER:
            self._commit(self.newest, limit)
        self.newest = sample

        point = _point(sample)
        confirming = self._confirming_point(point, limit)
        if confirming is None:
            return 0.0 if self._is_first(point) else None
        highest = peaks.highest_since(self.highs, sample.time - WINDOW) or point
        return (max(highest[1], confirming[1], point[1]) - point[1]) / PER_HPA

    def _confirming_point(self, point: Point, limit: int) -> Point | None:
        """Returns the accepted or the suspect pressure, whichever is closer, if it is within `limit` of the
        point.
        """
        time, level = point
        nearest, smallest_gap = None, limit + 1
        for known in (self.accepted, self.held):
            if known and time - known[0] <= WINDOW and (gap := abs(known[1] - level)) < smallest_gap:
                nearest, smallest_gap = known, gap
        return nearest

    def _is_first(self, point: Point) -> bool:
        # After a long gap, the last accepted pressure cannot show whether a new one is plausible.
        return self.accepted is None or point[0] - self.accepted[0] > WINDOW

    def _commit(self, sample: Sample, limit: int) -> None:
        """Accepts a sample that is no longer the newest, or marks it as suspect."""
        point = _point(sample)
        confirming = self._confirming_point(point, limit)
        if confirming:
            peaks.add(self.highs, confirming)
            peaks.add(self.highs, point)
        if confirming or self._is_first(point):
            self.accepted, self.held = point, None
        else:
            self.held = point
        peaks.forget_before(self.highs, sample.counts_from - WINDOW)

    def _add_late(self, point: Point, limit: int) -> None:
        """Adds a pressure that arrived out of order.

        It is accepted if it is close to the known pressure nearest in time, or once the next out-of-order
        pressure confirms it.
        """
        assert self.newest
        time, level = point
        if time < self.newest.counts_from - WINDOW:
            return
        self._remove_at(time)
        known = [*self.highs, self.accepted or _point(self.newest)]
        neighbour = min(known, key=lambda other: abs(other[0] - time))
        previous_suspect, self.held_late = self.held_late, None
        if previous_suspect and abs(previous_suspect[1] - level) <= min(limit, abs(neighbour[1] - level)):
            peaks.add(self.highs, previous_suspect)
        elif abs(neighbour[1] - level) > limit:
            self.held_late = point
            return
        peaks.add(self.highs, point)
        if self.accepted is None or self.accepted[0] < time:
            self.accepted = point

    def _remove_at(self, time: int) -> None:
        """Removes the pressure at this time, because a correction replaces it."""
        self.highs = [point for point in self.highs if point[0] != time]
        if self.accepted and self.accepted[0] == time:
            self.accepted = self.highs[-1] if self.highs else None
        if self.held and self.held[0] == time:
            self.held = None
        if self.held_late and self.held_late[0] == time:
            self.held_late = None


def _level(hpa: float) -> int:
    return round(hpa * PER_HPA)


def _point(sample: Sample) -> Point:
    return sample.time, _level(sample.value)
