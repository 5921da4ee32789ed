"""Converts between the metric units that are stored and the other units that people use."""

from enum import Enum
from typing import NamedTuple


class Quantity(Enum):
    """What a unit measures. LENGTH is for small depths, such as of rain, and DISTANCE is for kilometres."""

    TEMPERATURE = "temperature"
    SPEED = "speed"
    PRESSURE = "pressure"
    LENGTH = "length"
    RAIN_RATE = "rain rate"
    DISTANCE = "distance"


class Unit(NamedTuple):
    """A unit of measurement. `scale` is the size of one unit in the metric unit that is stored."""

    quantity: Quantity
    scale: float
    zero: float = 0.0
    """The value in this unit when the metric value is zero, such as 32 for °F."""

    def to_metric(self, value: float) -> float:
        # Rounding removes floating-point noise, so 50 °F is exactly 10.0. That matters because duplicate
        # readings are detected by their exact values. Adding 0.0 turns -0.0 into 0.0.
        return round((value - self.zero) * self.scale, 3) + 0.0

    def from_metric(self, value: float) -> float:
        return round(value / self.scale + self.zero, 3) + 0.0


UNITS = {
    "C": Unit(Quantity.TEMPERATURE, 1),
    "F": Unit(Quantity.TEMPERATURE, 5 / 9, 32),
    "K": Unit(Quantity.TEMPERATURE, 1, 273.15),
    "m/s": Unit(Quantity.SPEED, 1),
    "km/h": Unit(Quantity.SPEED, 1 / 3.6),
    "mph": Unit(Quantity.SPEED, 0.44704),
    "kt": Unit(Quantity.SPEED, 1852 / 3600),
    "hPa": Unit(Quantity.PRESSURE, 1),
    "Pa": Unit(Quantity.PRESSURE, 0.01),
    "inHg": Unit(Quantity.PRESSURE, 33.86389),
    "mm": Unit(Quantity.LENGTH, 1),
    "in": Unit(Quantity.LENGTH, 25.4),
    "mm/h": Unit(Quantity.RAIN_RATE, 1),
    "in/h": Unit(Quantity.RAIN_RATE, 25.4),
    "km": Unit(Quantity.DISTANCE, 1),
    "mi": Unit(Quantity.DISTANCE, 1.609344),
}

IMPERIAL_SYMBOLS = {
    Quantity.TEMPERATURE: "°F",
    Quantity.SPEED: "mph",
    Quantity.PRESSURE: "inHg",
    Quantity.LENGTH: "in",
    Quantity.RAIN_RATE: "in/h",
    Quantity.DISTANCE: "mi",
}
SYMBOLS_BY_SYSTEM: dict[str, dict[Quantity, str]] = {
    "METRIC": {},
    "IMPERIAL": IMPERIAL_SYMBOLS,
    "METRIC_KMH": {Quantity.SPEED: "km/h"},
    "UK": {Quantity.SPEED: "mph"},
    "NAUTICAL": {Quantity.SPEED: "kt"},
}
"""For each system of units, the quantities whose unit is not the one that is stored."""
UNITS_BY_SYSTEM = {
    system: {quantity: UNITS[symbol.removeprefix("°")] for quantity, symbol in symbols.items()}
    for system, symbols in SYMBOLS_BY_SYSTEM.items()
}
IMPERIAL = UNITS_BY_SYSTEM["IMPERIAL"]
