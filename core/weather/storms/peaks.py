"""The peak of a storm, and the texts of the alert that reports it.

An alert remembers its storm's few highest values, so that the next one can take the place of a peak that is
corrected or deleted.
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import msgspec

from core.clock import Millis
from core.weather.alerts import Wording, other_wordings
from core.weather.measurements import format_value
from core.weather.units import SYMBOLS_BY_SYSTEM, Quantity

PEAKS_KEPT = 10

WIND_FIELDS = {"wind_speed": "The wind", "wind_gust": "Gusts"}
"""The wind fields of a reading, each with the words that begin its alert's headline."""
PRESSURE_FIELD = "pressure"


class Peak(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A speed in m/s or a pressure drop in hPa, from one reading."""

    time: Millis
    field: str
    value: float
    pressure: float = 0
    """For a drop, the pressure that it fell to."""


class PeakFields(NamedTuple):
    """The fields of an `Alert` that describe a peak."""

    headline: str
    description: str | None
    wordings: dict[str, Wording] | None
    peak: float


def highest(peaks: Iterable[Peak]) -> list[Peak]:
    """Returns the peaks to keep, highest first. Of two for the same time and field, the last one counts."""
    distinct = {(peak.time, peak.field): peak for peak in peaks}.values()
    return sorted(distinct, key=_order, reverse=True)[:PEAKS_KEPT]


def describe(peak: Peak, source: str) -> PeakFields:
    write = partial(_write_drop if peak.field == PRESSURE_FIELD else _write_wind, peak, source)
    metric = write("METRIC")
    return PeakFields(metric.headline, metric.description, other_wordings(write), peak.value)


def _order(peak: Peak) -> tuple[float, Millis, str]:
    # The earliest of equal values ranks first, so that a steady storm does not change its alert.
    return peak.value, -peak.time, peak.field


def _write_wind(peak: Peak, source: str, system: str) -> Wording:
    speed = f"{peak.value:.1f} m/s ({peak.value * 3.6:.0f} km/h)"
    if Quantity.SPEED in SYMBOLS_BY_SYSTEM[system]:
        speed = format_value("windSpeed", peak.value, system)
    return Wording(f"{WIND_FIELDS[peak.field]} reached {speed}.", f"Measured by {source}.")


def _write_drop(peak: Peak, source: str, system: str) -> Wording:
    is_converted = Quantity.PRESSURE in SYMBOLS_BY_SYSTEM[system]
    drop, pressure = (
        format_value("pressure", value, system) if is_converted else f"{value:.1f} hPa"
        for value in (peak.value, peak.pressure)
    )
    return Wording(
        f"Pressure fell {drop} within 3 hours, to {pressure}.",
        f"Measured by {source}. A fall this fast often comes before strong wind.",
    )
