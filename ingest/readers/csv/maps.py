"""Reads `--map NAME=COLUMN[:UNIT]`, and finds the columns that it names."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from core.errors import BadInputError
from core.weather.events import CONDITION
from core.weather.measurements import checked_kind
from ingest.readers.csv.headings import FIELDS, Heading, key_of
from ingest.readers.csv.sensors import canonical

TIME = "time"


class Map(NamedTuple):
    name: str
    """A measurement's, or `condition` or `time`."""
    target: str
    """`COLUMN[:UNIT]`. Only the header can tell whether a colon is part of the name."""


def parse_maps(texts: Sequence[str]) -> list[Map]:
    maps: list[Map] = []
    for text in texts:
        name, _, target = text.partition("=")
        if not target.strip():
            raise BadInputError(f"--map {text}: write NAME=COLUMN[:UNIT], such as --map temperature=temp:F")
        try:
            name = _checked_name(name)
        except BadInputError as error:
            raise BadInputError(f"--map {text}: {error}") from None
        if name != TIME and any(name == earlier.name for earlier in maps):
            raise BadInputError(f"--map names {name} twice; keep one")
        maps.append(Map(name, target.strip()))
    return maps


def _checked_name(typed: str) -> str:
    name = TIME if key_of(typed) == TIME else FIELDS.get(key_of(typed)) or canonical(typed)
    if name not in (TIME, CONDITION):
        checked_kind(name)
    return name


def locate(entry: Map, headings: Sequence[Heading]) -> tuple[list[Heading], str]:
    """The columns, none if they are not here, and the unit as typed. A time may be `DATE+CLOCK`."""
    if found := _named(entry.target, headings):
        return found, ""
    if entry.name == TIME:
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


def map_flag(name: str, heading: Heading, unit: str = "") -> str:
    """Ready to paste into a shell."""
    return "--map " + shlex.quote(f"{name}={heading.text}" + (unit and f":{unit}"))
