"""Orders samples. A sample is the value of one field (a measurement, such as temperature) in one reading.

The storm detector must know whether a sample is newer than, older than, or a correction of the newest sample
of the same field and station, because readings can arrive late or twice.
"""

from enum import Enum, auto
from typing import Self

import msgspec

from core.clock import Millis
from core.weather.events import Reading


class Ordering(Enum):
    """How a sample relates to the newest sample so far."""

    NEWER = auto()
    CORRECTION = auto()
    """It has the same time as the newest sample, and was received later."""
    OLDER = auto()
    REPLACED = auto()
    """It is a duplicate of the newest sample, or an earlier value that the newest sample corrected."""


_SUPERSEDING = (Ordering.NEWER, Ordering.CORRECTION)


class Sample(msgspec.Struct, frozen=True, array_like=True, gc=False):
    value: float
    time: Millis
    received_at: Millis
    version: int
    """The reading's sequence number within its source and location. It breaks ties in `received_at`."""

    @classmethod
    def from_reading(cls, reading: Reading, value: float) -> Self:
        return cls(value, reading.time, reading.received_at, reading.version)

    @property
    def effective_time(self) -> Millis:
        """The sample's time, capped at the time it was received.

        Without the cap, one reading from a clock that runs ahead would make all later readings look old.
        """
        return min(self.time, self.received_at)

    def compare_to(self, newest: "Sample | None") -> Ordering:
        if newest is None or (self.time > newest.time and self.received_at >= newest.time):
            return Ordering.NEWER
        if self.time == newest.time:
            later = (self.received_at, self.version) > (newest.received_at, newest.version)
            return Ordering.CORRECTION if later else Ordering.REPLACED
        newer = (self.effective_time, self.time) > (newest.effective_time, newest.time)
        return Ordering.NEWER if newer else Ordering.OLDER

    def supersedes(self, newest: "Sample | None") -> bool:
        return self.compare_to(newest) in _SUPERSEDING
