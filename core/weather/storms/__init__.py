"""The storm detector, which turns readings into alert changes. It does no I/O and never reads the clock."""

from core.weather.storms.thresholds import Thresholds
from core.weather.storms.watch import Watch

__all__ = ["Thresholds", "Watch"]
