"""Reads `--map FIELD=COLUMN[:UNIT]`, and finds the columns that it names."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from core.errors import BadInputError
from core.weather.units import UNITS
from core.weather.validation import PUBLIC_NAMES, QUANTITIES, RANGES
from ingest.readers.csv.headings import FIELDS, FILE_UNITS, Heading, key_of, unit_named

TIME = "time"


class Map(NamedTuple):
    field: str
    target: str
    """`COLUMN[:UNIT]`. Only the header can tell whether a colon is part of the name."""


def parse_maps(texts: Sequence[str]) -> list[Map]:
    maps: list[Map] = []
    for text in texts:
        name, _, target = text.partition("=")
        if not target.strip():
            raise BadInputError(f"--map {text}: write FIELD=COLUMN[:UNIT], such as --map temperature=temp:F")
        field = TIME if key_of(name) == TIME else FIELDS.get(key_of(name))
        if field is None:
            fields = ", ".join([TIME, *(PUBLIC_NAMES[field] for field in RANGES)])
            raise BadInputError(f"--map {text}: {name!r} is not a field; choose from {fields}")
        if field != TIME and any(field == earlier.field for earlier in maps):
            raise BadInputError(f"--map names {PUBLIC_NAMES[field]} twice; keep one")
        maps.append(Map(field, target.strip()))
    return maps


def locate(entry: Map, headings: Sequence[Heading]) -> tuple[list[Heading], str]:
    """The columns, none if they are not here, and the unit as typed. A time may be `DATE+CLOCK`."""
    if found := _named(entry.target, headings):
        return found, ""
    if entry.field == TIME:
        parts = [_named(name, headings) for name in entry.target.split("+")]
        return ([heading for part in parts for heading in part] if all(parts) else []), ""
    name, _, unit = entry.target.rpartition(":")
    return _named(name, headings), unit


def _named(name: str, headings: Sequence[Heading]) -> list[Heading]:
    name, key = name.strip(), key_of(name)
    if exact := [heading for heading in headings if name and heading.text == name]:
        return exact
    if not key or ":" in name:
        return []
    whole = [heading for heading in headings if key_of(heading.text) == key]
    return whole or [heading for heading in headings if heading.key == key]


def units_of(field: str) -> list[str]:
    if field not in QUANTITIES:
        return [RANGES[field].unit]
    return [name for name, unit in UNITS.items() if unit.quantity is QUANTITIES[field]]


def unit_for(field: str, text: str) -> str | None:
    """The unit that the text names, if the field can be measured in it."""
    unit = unit_named(text)
    if field == "pressure" and unit == "in":
        return "inHg"
    if unit in FILE_UNITS:
        return unit if FILE_UNITS[unit].quantity is QUANTITIES.get(field) else None
    return unit if unit == RANGES[field].unit else None


def map_flag(field: str, heading: Heading, unit: str = "") -> str:
    """Ready to paste into a shell."""
    return "--map " + shlex.quote(f"{PUBLIC_NAMES[field]}={heading.text}" + (unit and f":{unit}"))
