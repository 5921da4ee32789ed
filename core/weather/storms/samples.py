"""One field of one reading, and its place among the others of that field from the same source."""

from enum import Enum, auto
from typing import Self

import msgspec

from core.clock import Millis
from core.weather.events import Reading


class Place(Enum):
    NEWER = auto()
    CORRECTION = auto()
    """At the newest one's time, and received after it."""
    OLDER = auto()
    REPLACED = auto()
    """The newest one again, or what that one corrected."""


_SUPERSEDING = (Place.NEWER, Place.CORRECTION)


class Sample(msgspec.Struct, frozen=True, array_like=True, gc=False):
    value: float
    time: Millis
    received_at: Millis
    version: int

    @classmethod
    def of(cls, reading: Reading, value: float) -> Self:
        return cls(value, reading.time, reading.received_at, reading.version)

    @property
    def counts_from(self) -> Millis:
        """A time ahead of its arrival counts as its arrival, so one wrong clock reading silences nothing."""
        return min(self.time, self.received_at)

    def place(self, newest: "Sample | None") -> Place:
        if newest is None or (self.time > newest.time and self.received_at >= newest.time):
            return Place.NEWER
        if self.time == newest.time:
            later = (self.received_at, self.version) > (newest.received_at, newest.version)
            return Place.CORRECTION if later else Place.REPLACED
        newer = (self.counts_from, self.time) > (newest.counts_from, newest.time)
        return Place.NEWER if newer else Place.OLDER

    def supersedes(self, newest: "Sample | None") -> bool:
        return self.place(newest) in _SUPERSEDING
