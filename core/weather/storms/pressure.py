"""How far a source's pressure has fallen, leaving out the values that cannot be believed."""

import msgspec

from core.clock import HOUR
from core.weather.storms import peaks
from core.weather.storms.peaks import Point
from core.weather.storms.samples import Place, Sample

WINDOW = 3 * HOUR
# Levels are whole thousandths of a hPa, because 1024.1 - 1021.1 is less than 3.0 in floats.
PER_HPA = 1000


class PressureWindow(msgspec.Struct, omit_defaults=True):
    newest: Sample | None = None
    """Kept apart from the rest until a newer one comes, so that a correction leaves no trace of it."""
    highs: list[Point] = []
    accepted: Point | None = None
    """The last accepted. A first pressure is, but joins the highs only once the next agrees with it."""
    held: Point | None = None
    held_late: Point | None = None
    by_altimeter: bool | None = None
    """Whether it holds altimeter settings, which may differ from sea-level pressures by many hPa."""

    def adopts(self, sample: Sample, is_altimeter: bool) -> bool:
        """Whether the sample is to be taken. The two scales never mix, and the altimeter's is preferred."""
        if self.newest and self.by_altimeter not in (None, is_altimeter):
            if sample.time <= self.newest.counts_from + (0 if is_altimeter else WINDOW):
                return False
            self.newest = self.accepted = self.held = self.held_late = None
            self.highs = []
        self.by_altimeter = is_altimeter
        return True

    def take(self, sample: Sample, jump: float, repeat: bool = False) -> float | None:
        """Returns its fall in hPa from the window's highest, or None if it is superseded or held out."""
        limit = _level(jump)
        place = sample.place(self.newest)
        if place is Place.OLDER and not repeat:
            self._fill(_point(sample), limit)
        if place in (Place.OLDER, Place.REPLACED):
            return None
        if self.newest and place is Place.NEWER:
            self._settle(self.newest, limit)
        self.newest = sample

        point = _point(sample)
        witness = self._witness(point, limit)
        if witness is None:
            return 0.0 if self._is_first(point) else None
        highest = peaks.highest_since(self.highs, sample.time - WINDOW) or point
        return (max(highest[1], witness[1], point[1]) - point[1]) / PER_HPA

    def _witness(self, point: Point, limit: int) -> Point | None:
        """The accepted or the held pressure, whichever is nearer, if that is near enough to bear it out."""
        time, level = point
        nearest, beyond = None, limit + 1
        for known in (self.accepted, self.held):
            if known and time - known[0] <= WINDOW and (gap := abs(known[1] - level)) < beyond:
                nearest, beyond = known, gap
        return nearest

    def _is_first(self, point: Point) -> bool:
        # After a long gap any pressure is as likely as another.
        return self.accepted is None or point[0] - self.accepted[0] > WINDOW

    def _settle(self, sample: Sample, limit: int) -> None:
        point = _point(sample)
        witness = self._witness(point, limit)
        if witness:
            peaks.add(self.highs, witness)
            peaks.add(self.highs, point)
        if witness or self._is_first(point):
            self.accepted, self.held = point, None
        else:
            self.held = point
        peaks.forget_before(self.highs, sample.counts_from - WINDOW)

    def _fill(self, point: Point, limit: int) -> None:
        """An older pressure is believed if its neighbour in time, or the next older one, bears it out."""
        assert self.newest
        time, level = point
        if time < self.newest.counts_from - WINDOW:
            return
        self._withdraw(time)
        known = [*self.highs, self.accepted or _point(self.newest)]
        neighbour = min(known, key=lambda other: abs(other[0] - time))
        waiting, self.held_late = self.held_late, None
        if waiting and abs(waiting[1] - level) <= min(limit, abs(neighbour[1] - level)):
            peaks.add(self.highs, waiting)
        elif abs(neighbour[1] - level) > limit:
            self.held_late = point
            return
        peaks.add(self.highs, point)
        if self.accepted is None or self.accepted[0] < time:
            self.accepted = point

    def _withdraw(self, time: int) -> None:
        """Forgets the pressure of a time that is being corrected."""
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
