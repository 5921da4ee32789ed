"""What counts as a storm, and as calm again."""

from typing import NamedTuple, Self

from core.settings import Settings


class Thresholds(NamedTuple):
    """The values at which alerts are raised and cleared, in hPa, m/s and V.

    An alert clears at its `_calm` threshold. A pressure change above `pressure_jump` is a suspected spike.
    """

    pressure_drop: float
    pressure_drop_severe: float
    pressure_drop_calm: float
    pressure_jump: float
    wind: float
    wind_calm: float
    battery: float

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(*(getattr(settings, f"alert_{name}") for name in cls._fields))
