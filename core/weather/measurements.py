"""The registry of measurement kinds, with their units and valid ranges.

To add a kind, add a row to `MEASUREMENT_KINDS`. A measurement's name is `KIND` or `KIND.CHANNEL`, such as
`soilMoisture.2`, where the channel tells several sensors of one kind apart. Names are stored, so a kind must
never be renamed or removed.
"""

import re
import sys
from difflib import get_close_matches
from enum import Enum, auto
from typing import NamedTuple

from core.errors import BadInputError
from core.weather.units import SYMBOLS_BY_SYSTEM, UNITS_BY_SYSTEM, Quantity, Unit

MAX_MEASUREMENT_NAMES = 256
"""The most measurement names that one station may use, counting built-in ones such as `temperature`."""
MAX_CHANNEL_LENGTH = 40
CUSTOM = "custom"
"""The kind for measurements that a user names, as in `custom.riverLevel`. Any finite value is valid."""

_CHANNEL_PATTERN = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_-]{{0,{MAX_CHANNEL_LENGTH - 1}}}")


class Aggregation(Enum):
    """How the readings of an hour, day, month or year become one value."""

    MEAN = auto()
    SUM = auto()
    """Each reading holds the amount since the previous reading."""
    DIRECTION = auto()
    """The mean of the directions as vectors."""
    COUNTER = auto()
    """A running total, which may reset. The aggregate is its highest value."""


class MeasurementKind(NamedTuple):
    """A kind of measurement. Its valid values range from `low` to `high`."""

    name: str
    label: str
    unit: str | None
    """The metric unit in which values are stored."""
    low: float
    high: float
    quantity: Quantity | None = None
    """The physical quantity, such as speed, by which values are converted to imperial units. None if the unit
    is the same in every system.
    """
    aggregation: Aggregation = Aggregation.MEAN
    is_flag: bool = False
    """True if the only valid values are 0 and 1."""
    margin: float | None = None
    """How far a value must come back from an alert rule's threshold to end the alert, in the metric unit.
    None means 2% of the threshold.
    """
    is_erratic: bool = False
    """True if values jump by more than any margin from one reading to the next, as gusts do."""

    def unit_in(self, system: str) -> Unit | None:
        """Returns the kind's unit in a system of units, or None if that is the metric one."""
        return UNITS_BY_SYSTEM[system].get(self.quantity) if self.quantity else None

    def symbol_in(self, system: str) -> str | None:
        return SYMBOLS_BY_SYSTEM[system].get(self.quantity, self.unit) if self.quantity else self.unit

    def allows(self, value: float) -> bool:
        # The comparison is written so that NaN is rejected too.
        return self.low <= value <= self.high and (not self.is_flag or value in (0, 1))

    def error_message(self, name: str, value: float) -> str:
        """Returns the error message for a value that `allows` rejected."""
        if self.is_flag:
            return f"{name} {value:g} is neither 0 nor 1"
        if self.name == CUSTOM:
            return f"{name} {value:g} is not a finite number"
        span = f"{self.low} to {self.high}" if self.low < 0 else f"{self.low}–{self.high}"
        return f"{name} {value:g} is outside {span} {self.unit or ''}".rstrip()


_Kind, _Q, _A = MeasurementKind, Quantity, Aggregation  # These aliases keep the rows of the table short.
# The ranges are wide, because they are meant to reject faulty values and not extreme weather.
MEASUREMENT_KINDS = {
    kind.name: kind
    for kind in (
        _Kind("temperature", "Temperature", "°C", -95, 65, _Q.TEMPERATURE, margin=1),
        _Kind("humidity", "Humidity", "%", 0, 100, margin=5),
        _Kind("pressure", "Pressure", "hPa", 850, 1090, _Q.PRESSURE, margin=1),
        _Kind("windSpeed", "Wind speed", "m/s", 0, 100, _Q.SPEED, margin=2, is_erratic=True),
        _Kind("windGust", "Wind gust", "m/s", 0, 120, _Q.SPEED, margin=2, is_erratic=True),
        _Kind(
            "windDirection",
            "Wind direction",
            "degrees",
            0,
            360,
            None,
            _A.DIRECTION,
            margin=10,
            is_erratic=True,
        ),
        _Kind("precipitation", "Precipitation", "mm", 0, 2000, _Q.LENGTH, _A.SUM, margin=1, is_erratic=True),
        _Kind("precipitationTotal", "Rain counter", "mm", 0, 1_000_000, _Q.LENGTH, _A.COUNTER, margin=1),
        _Kind("uvIndex", "UV index", None, 0, 45, margin=1, is_erratic=True),
        _Kind("batteryVoltage", "Battery voltage", "V", 0, 100),
        _Kind("stationPressure", "Station pressure", "hPa", 300, 1120, _Q.PRESSURE, margin=1),
        _Kind("dewPoint", "Dew point", "°C", -110, 65, _Q.TEMPERATURE, margin=1),
        _Kind("feelsLike", "Feels like", "°C", -150, 150, _Q.TEMPERATURE, margin=1),
        _Kind("soilTemperature", "Soil temperature", "°C", -70, 100, _Q.TEMPERATURE, margin=0.5),
        _Kind("waterTemperature", "Water temperature", "°C", -20, 100, _Q.TEMPERATURE, margin=0.5),
        _Kind("soilMoisture", "Soil moisture", "%", 0, 100, margin=3),
        _Kind("leafWetness", "Leaf wetness", "%", 0, 100, margin=10),
        _Kind("cloudCover", "Cloud cover", "%", 0, 100, margin=15, is_erratic=True),
        _Kind("solarRadiation", "Solar radiation", "W/m²", 0, 2500, margin=50, is_erratic=True),
        _Kind("rainRate", "Rain rate", "mm/h", 0, 3600, _Q.RAIN_RATE, margin=2, is_erratic=True),
        _Kind("snowDepth", "Snow depth", "mm", 0, 15_000, _Q.LENGTH, margin=10),
        _Kind("snowfall", "Snowfall", "mm", 0, 5000, _Q.LENGTH, _A.SUM, margin=10, is_erratic=True),
        _Kind("pm1", "PM1", "µg/m³", 0, 10_000, margin=5, is_erratic=True),
        _Kind("pm25", "PM2.5", "µg/m³", 0, 10_000, margin=5, is_erratic=True),
        _Kind("pm10", "PM10", "µg/m³", 0, 50_000, margin=10, is_erratic=True),
        _Kind("co2", "CO₂", "ppm", 0, 100_000, margin=100),
        _Kind(
            "lightningStrikes", "Lightning strikes", None, 0, 100_000, None, _A.SUM, margin=1, is_erratic=True
        ),
        _Kind("lightningStrikesTotal", "Lightning counter", None, 0, 10_000_000, None, _A.COUNTER, margin=1),
        _Kind(
            "lightningDistance", "Lightning distance", "km", 0, 1000, _Q.DISTANCE, margin=5, is_erratic=True
        ),
        _Kind("visibility", "Visibility", "km", 0, 500, _Q.DISTANCE, margin=0.5, is_erratic=True),
        _Kind("leak", "Leak", None, 0, 1, is_flag=True, margin=0),
        _Kind("batteryLow", "Low battery", None, 0, 1, is_flag=True, margin=0),
        _Kind(CUSTOM, "Custom", None, -sys.float_info.max, sys.float_info.max),
    )
}


def kind_of(name: str) -> MeasurementKind:
    """Returns the kind of a name that has already been validated."""
    return MEASUREMENT_KINDS[name.partition(".")[0]]


def label_of(name: str) -> str:
    kind_name, _, channel = name.partition(".")
    if kind_name == CUSTOM:
        return channel
    label = MEASUREMENT_KINDS[kind_name].label
    return f"{label} {channel}" if channel.isdigit() else f"{label} ({channel})" if channel else label


def format_value(name: str, value: float, system: str) -> str:
    """Writes a metric value for people, in a system of units, such as "28.4 °F"."""
    kind = kind_of(name)
    if unit := kind.unit_in(system):
        value = unit.from_metric(value)
    # A tenth of an inch is too coarse, and so is a tenth of a volt or of a unit that is not known.
    decimals = 3 if kind.name == CUSTOM else 2 if kind.symbol_in(system) in ("in", "in/h", "inHg", "V") else 1
    return with_symbol(name, round(value, decimals), system)


def with_symbol(name: str, value: float, system: str) -> str:
    """Writes a value that is already in the system's unit, without rounding it."""
    number, symbol = f"{value + 0.0:.12g}", kind_of(name).symbol_in(system)
    return f"{number}%" if symbol == "%" else f"{number} {symbol or ''}".rstrip()


def checked_kind(name: str) -> MeasurementKind:
    """Validates a measurement name and returns its kind.

    Raises BadInputError for an invalid name. If the kind is unknown, the message suggests the closest one.
    """
    kind_name, dot, channel = name.partition(".")
    if (kind := MEASUREMENT_KINDS.get(kind_name)) is None:
        raise BadInputError(
            f"{name[:80]!r} is not a known measurement; {_suggestion(kind_name, dot + channel)}"
        )
    if (dot or kind_name == CUSTOM) and not _CHANNEL_PATTERN.fullmatch(channel):
        raise BadInputError(
            f"{name[:80]!r} needs a {'name' if kind_name == CUSTOM else 'channel'} after the dot, of 1 to "
            f"{MAX_CHANNEL_LENGTH} letters, digits, hyphens and underscores"
        )
    return kind


def _suggestion(kind_name: str, suffix: str) -> str:
    by_lower_case = {name.lower(): name for name in MEASUREMENT_KINDS}
    if nearest := get_close_matches(kind_name[:80].lower(), by_lower_case, n=1):
        return f"did you mean {by_lower_case[nearest[0]]}{suffix[: MAX_CHANNEL_LENGTH + 1]}?"
    kinds = ", ".join(name for name in MEASUREMENT_KINDS if name != CUSTOM)
    return f"use {CUSTOM}.NAME, or one of {kinds}"
