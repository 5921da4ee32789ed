"""The storm detector, which turns readings into alert changes. It does no I/O and never reads the clock."""

from core.weather.storms.detector import DetectorState, Thresholds

__all__ = ["DetectorState", "Thresholds"]
