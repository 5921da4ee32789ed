"""Interprets the heading of a CSV column: which measurement it names, and in which unit.

Standard fields are the common measurements, such as temperature and pressure; all others are called sensors.
A measurement's name is its kind, optionally followed by a channel that distinguishes sensors of the same
kind, as in `soilMoisture.2`.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from core.errors import BadInputError
from core.weather.events import CONDITION, CONDITIONS, STANDARD_FIELDS
from core.weather.measurements import CUSTOM, MEASUREMENT_KINDS, MeasurementKind, checked_kind, kind_of
from core.weather.units import UNITS, Quantity, Unit

# Each unit's spellings, separated by spaces, as `normalize_name` returns them: `m s-1` becomes `ms1`.
_UNIT_SPELLINGS = {
    "C": "c oc degc degreec degreesc gradc celsius degreescelsius",
    "F": "f of degf degreef degreesf fahrenheit degreesfahrenheit",
    "K": "k kelvin",
    "m/s": "ms ms1 mps msec",
    "km/h": "kmh kmh1 kph kmph kmhr",
    "mph": "mph mih",
    "kt": "kt kts kn knot knots",
    "hPa": "hpa mb mbar millibar millibars",
    "Pa": "pa",
    "kPa": "kpa",
    "inHg": "inhg",
    "mmHg": "mmhg",
    "mm": "mm",
    "in": "in inch inches",
    "%": "pct percent",
    "degrees": "deg degt degree degrees grad",
    "V": "v volt volts",
}
_UNIT_BY_SPELLING = {
    spelling: unit for unit, spellings in _UNIT_SPELLINGS.items() for spelling in spellings.split()
}

# These units are accepted, but never suggested in error messages. A `Unit`'s number is its size in the unit
# that is stored, such as 10 hPa for a kPa.
_RARE_UNITS = {"kPa": Unit(Quantity.PRESSURE, 10), "mmHg": Unit(Quantity.PRESSURE, 1.333224)}
# Only sensors may use these units. Snow depth and visibility are often given in them.
_SENSOR_UNITS = {
    Quantity.LENGTH: {"cm": Unit(Quantity.LENGTH, 10), "m": Unit(Quantity.LENGTH, 1000)},
    Quantity.DISTANCE: {"m": Unit(Quantity.DISTANCE, 0.001)},
}

_FIELD_SPELLINGS = {
    "temperature": "temperature temp temperatur lufttemperatur drybulbtemperature",
    "humidity": "humidity relativehumidity relhumidity hum rh luftfeuchte luftfeuchtigkeit",
    "pressure": "pressure sealevelpressure pressuresealevel pressuremsl mslpressure mslp slp baro barometer "
    "barometricpressure relativepressure luftdruck",
    "windSpeed": "windspeed wind speed windgeschwindigkeit",
    "windGust": "windgust windgusts gust gusts gustspeed windgustspeed",
    "windDirection": "winddirection winddir windrichtung",
    "precipitation": "precipitation precipitationamount precip rain rainfall niederschlag",
    "precipitationTotal": "precipitationtotal precipaccum totalrain raintotal",
    "uvIndex": "uvindex uvi uv",
    "batteryVoltage": "batteryvoltage",
}
_FIELD_BY_SPELLING = {
    spelling: field for field, text in _FIELD_SPELLINGS.items() for spelling in text.split()
}
# Words that are ignored when a heading is matched to a measurement.
IGNORED_WORDS = frozenset({"air", "at", "average", "avg", "mean", "out", "outdoor", "outside", "2m", "10m"})

_SENSOR_ALIASES = {
    "dewpointtemp": "dewPoint",
    "dewpointtemperature": "dewPoint",
    "abspressure": "stationPressure",
    "absolutepressure": "stationPressure",
    "solarrad": "solarRadiation",
}

# The sky condition is stored as an index into `CONDITIONS`, so it has no unit and ranges over the indexes.
_CONDITION_KIND = MeasurementKind(CONDITION, "Condition", None, 0, len(CONDITIONS) - 1)

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_WORD = re.compile(r"[^\W_]+")

# The heading `PM1.0` means PM1. It must not be read as channel 0 of PM1 or, with the dot ignored, as PM10.
_PARTICLE_SIZE = re.compile(r"(?i)(?<![^\W_])(pm[ _]?10?)[._, ]0(?!\d)")


@dataclass(frozen=True)
class Heading:
    index: int
    text: str
    words: tuple[str, ...]
    """The words in lower case, without any text in brackets."""
    note: str
    """The text in the last brackets, or in a row of units below: a unit, a time zone or a date format."""

    @property
    def key(self) -> str:
        """The normalized name, such as `windspeed`, by which headings are compared."""
        return "".join(self.words)


class Sensor(NamedTuple):
    name: str
    unit: str
    """The unit as the heading states it, or empty."""
    may_assume_unit: bool
    """Whether a column without a unit may be assumed to be in the unit that we store.

    It may if the heading is our name for the measurement, ignoring case: `snowDepth`, but not `Snow depth`,
    which other programs give in centimetres. For a temperature, whose only usual metric unit is °C, the
    spacing may differ too, as in `Dew point`.
    """


def split_words(text: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKD", text).casefold()
    return tuple(_WORD.findall("".join(char for char in plain if not unicodedata.combining(char))))


@lru_cache(maxsize=4096)
def normalize_name(text: str) -> str:
    """Normalizes a name for comparison, so that `windSpeed`, `Wind speed` and `WIND_SPEED` are equal."""
    return "".join(split_words(text))


# These tables are below `normalize_name` because they call it.
STANDARD_FIELD_BY_KEY = {normalize_name(name): name for name in STANDARD_FIELDS}
_UNIT_ALIASES = {
    "mmhr": "mmh",
    "inhr": "inh",
    "mile": "mi",
    "miles": "mi",
    "ugm3": normalize_name("µg/m³"),
    **dict.fromkeys(("meter", "meters", "metre", "metres"), "m"),
}


def without_brackets(text: str) -> str:
    return _BRACKETS.sub(" ", text)


def read_headings(cells: Sequence[str]) -> list[Heading]:
    headings = []
    for index, cell in enumerate(cells):
        text = " ".join(unicodedata.normalize("NFKC", cell).split())
        notes = _BRACKETS.findall(text)
        words = split_words(without_brackets(text))
        headings.append(Heading(index, text, words, notes[-1].strip() if notes else ""))
    while headings and not headings[-1].text:
        headings.pop()
    return headings


def parse_unit(text: str) -> str | None:
    return {"%": "%", "°": "degrees"}.get(text.strip()) or _UNIT_BY_SPELLING.get(normalize_name(text))


def name_and_unit(heading: Heading) -> tuple[tuple[str, ...], str]:
    """Returns the words of the name, and the unit from the note or from a suffix as in `wind_speed_km_h`."""
    words = heading.words
    for length in (2, 1):
        if len(words) > length and (suffix := "".join(words[-length:])) in _UNIT_BY_SPELLING:
            name = words[:-length]
            # The `in` of `speed_in_mph` is not part of the name.
            return name[:-1] if name[-1] == "in" else name, heading.note or suffix
    return words, heading.note


def match_standard_field(heading: Heading) -> str | None:
    """Returns the standard field that the heading names, or None."""
    name, unit = name_and_unit(heading)
    # In `Temp In`, the word `In` means indoors, not inches.
    if unit == "in" and name[0:1] in (("temp",), ("temperature",), ("hum",), ("humidity",)):
        return None
    return _FIELD_BY_SPELLING.get("".join(word for word in name if word not in IGNORED_WORDS))


def column_kind(name: str) -> MeasurementKind:
    """Returns the kind of a measurement. `condition` has none, so it gets a placeholder without a unit."""
    return _CONDITION_KIND if name == CONDITION else kind_of(name)


def suggested_units(kind: MeasurementKind) -> list[str]:
    """Returns the units that error messages suggest for this kind. The first is the stored unit."""
    return [name for name in conversions(kind) if name not in _RARE_UNITS] or [kind.unit or ""]


def conversions(kind: MeasurementKind) -> dict[str, Unit]:
    """Returns the units that this kind can be converted from, by name.

    `kind.quantity` is the physical quantity, such as pressure. It is None for a kind that has only one unit.
    """
    if kind.quantity is None:
        return {}
    units = {name: unit for name, unit in (UNITS | _RARE_UNITS).items() if unit.quantity is kind.quantity}
    return units if kind.name in STANDARD_FIELDS else units | _SENSOR_UNITS.get(kind.quantity, {})


def parse_unit_for_kind(kind: MeasurementKind, text: str) -> str | None:
    """Returns the unit that the text names, or None if that is not a unit for this kind."""
    parsed_unit, key = parse_unit(text), normalize_name(text)
    if kind.quantity is Quantity.PRESSURE and parsed_unit == "in":
        return "inHg"
    key = _UNIT_ALIASES.get(key, key)
    units = list(conversions(kind)) or suggested_units(kind)
    return next(
        (unit for unit in units if unit == parsed_unit or (key and key == normalize_name(unit))), None
    )


def canonical_name(name: str) -> str:
    """Corrects the spelling of the kind in a name such as `soil_moisture.2`.

    The channel is left unchanged, because channels are case-sensitive.
    """
    prefix, dot, channel = name.strip().partition(".")
    kinds = {normalize_name(kind): kind for kind in (*MEASUREMENT_KINDS, CONDITION)}
    return kinds.get(normalize_name(prefix), prefix) + dot + channel


def is_measurement(name: str) -> bool:
    if name != CONDITION and name.partition(".")[0] not in MEASUREMENT_KINDS:
        return False
    try:
        return name == CONDITION or bool(checked_kind(name))
    except BadInputError:
        return False


def misnamed_channels(headings: Iterable[Heading]) -> Iterator[str]:
    """Yields an error message for each heading with an invalid channel, such as `custom.pool pH`."""
    for heading in headings:
        name = canonical_name(without_brackets(heading.text))
        if "." in name and name.partition(".")[0] in MEASUREMENT_KINDS:
            try:
                checked_kind(name)
            except BadInputError as error:
                yield f"column {error}; rename it, or give it a name with --map"


def match_sensor(heading: Heading) -> Sensor | None:
    """Returns the sensor that the heading names, or None if it names a standard field or nothing known."""
    text = _PARTICLE_SIZE.sub(r"\1", without_brackets(heading.text)).strip()
    name = canonical_name(text)
    if is_measurement(name):
        may_assume_unit = name.casefold() == text.casefold() or _is_temperature(name)
        return None if name in STANDARD_FIELDS else Sensor(name, heading.note, may_assume_unit)
    words = [word for word in split_words(text) if word not in IGNORED_WORDS]
    kinds = _kinds_by_spelling()
    # Up to three words at the end may be a unit, as in `solar_radiation_w_m2`.
    for end in range(len(words), max(0, len(words) - 4), -1):
        kind, unit = kinds.get("".join(words[:end])), " ".join(words[end:])
        if kind and (not unit or parse_unit_for_kind(column_kind(kind), unit)):
            return Sensor(kind, heading.note or unit, may_assume_unit=False)
    return None


def _is_temperature(name: str) -> bool:
    return column_kind(name).quantity is Quantity.TEMPERATURE


def _kinds_by_spelling() -> dict[str, str]:
    """Returns the sensor kinds by normalized name, label or alias.

    It omits `CUSTOM`, the kind for user-defined measurements such as `custom.riverLevel`.
    """
    sensors = [
        kind
        for kind in MEASUREMENT_KINDS.values()
        if kind.name not in STANDARD_FIELDS and kind.name != CUSTOM
    ]
    return _SENSOR_ALIASES | {
        normalize_name(text): kind.name for kind in sensors for text in (kind.label, kind.name)
    }
