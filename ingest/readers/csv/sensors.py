"""Recognises headings that name a measurement of the registry, with or without a channel."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from core.errors import BadInputError
from core.weather.events import CONDITION, STANDARD_FIELDS
from core.weather.measurements import CUSTOM, KINDS, checked_kind
from core.weather.units import Quantity
from ingest.readers.csv.headings import FILLER, Heading, key_of, without_brackets, words_of
from ingest.readers.csv.units import column_kind, unit_for

_SENSOR_ALIASES = {
    "dewpointtemp": "dewPoint",
    "dewpointtemperature": "dewPoint",
    "abspressure": "stationPressure",
    "absolutepressure": "stationPressure",
    "solarrad": "solarRadiation",
}
# The heading `PM1.0` means PM1. It must not be read as channel 0 of PM1 or, with the dot ignored, as PM10.
_PARTICLE_SIZE = re.compile(r"(?i)(?<![^\W_])(pm[ _]?10?)[._, ]0(?!\d)")


class Sensor(NamedTuple):
    name: str
    unit: str
    """The unit as the heading states it, or empty."""
    is_spelled_out: bool
    """The heading is exactly our name for the measurement, so our unit may be assumed. That is not true of
    `Snow depth`, which other programs give in centimetres.
    """


def canonical(name: str) -> str:
    """Corrects the spelling of the kind in a name such as `soil_moisture.2`. The channel is case-sensitive,
    and is left unchanged.
    """
    prefix, dot, channel = name.strip().partition(".")
    kinds = {key_of(kind): kind for kind in (*KINDS, CONDITION)}
    return kinds.get(key_of(prefix), prefix) + dot + channel


def is_measurement(name: str) -> bool:
    if name != CONDITION and name.partition(".")[0] not in KINDS:
        return False
    try:
        return name == CONDITION or bool(checked_kind(name))
    except BadInputError:
        return False


def misnamed_channels(headings: Iterable[Heading]) -> Iterator[str]:
    """Yields an error message for each heading with an invalid channel, such as `custom.pool pH`."""
    for heading in headings:
        name = canonical(without_brackets(heading.text))
        if "." in name and name.partition(".")[0] in KINDS:
            try:
                checked_kind(name)
            except BadInputError as error:
                yield f"column {error}; rename it, or give it a name with --map"


def sensor_named(heading: Heading) -> Sensor | None:
    """Returns the sensor that the heading names, or None if it names a standard field or nothing known."""
    text = _PARTICLE_SIZE.sub(r"\1", without_brackets(heading.text)).strip()
    name = canonical(text)
    if is_measurement(name):
        is_spelled_out = name.casefold() == text.casefold() or _is_temperature(name)
        return None if name in STANDARD_FIELDS else Sensor(name, heading.note, is_spelled_out)
    words = [word for word in words_of(text) if word not in FILLER]
    kinds = _kinds_by_spelling()
    # Up to three words at the end may be a unit, as in `solar_radiation_w_m2`.
    for end in range(len(words), max(0, len(words) - 4), -1):
        kind, unit = kinds.get("".join(words[:end])), " ".join(words[end:])
        if kind and (not unit or unit_for(column_kind(kind), unit)):
            return Sensor(kind, heading.note or unit, is_spelled_out=False)
    return None


def _is_temperature(name: str) -> bool:
    return column_kind(name).quantity is Quantity.TEMPERATURE


def _kinds_by_spelling() -> dict[str, str]:
    sensors = [kind for kind in KINDS.values() if kind.name not in STANDARD_FIELDS and kind.name != CUSTOM]
    return _SENSOR_ALIASES | {key_of(text): kind.name for kind in sensors for text in (kind.label, kind.name)}
