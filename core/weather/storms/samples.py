"""A sample is the value of one field in one reading.

This module decides whether a sample is newer than, older than, or a correction of the newest sample of the
same field and source. The storm detector needs that because readings can arrive late or twice.
"""

from enum import Enum, auto
from typing import Self

import msgspec

from core.clock import Millis
from core.weather.events import Reading


class Place(Enum):
    """How a sample relates to the newest sample so far."""

    NEWER = auto()
    CORRECTION = auto()
    """It has the same time as the newest sample, and was received later."""
    OLDER = auto()
    REPLACED = auto()
    """It is a duplicate of the newest sample, or an earlier value that the newest sample corrected."""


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
        """The sample's time, capped at the time it was received.

        Without the cap, one reading from a clock that runs ahead would make all later readings look old.
        """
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
