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
    """One `--map NAME=COLUMN[:UNIT]` flag."""

    name: str
    """The name of a measurement, or `condition` or `time`."""
    target: str
    """`COLUMN[:UNIT]`. It is not split yet, because only the header shows whether a colon is part of the
    column's name.
    """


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


def _checked_name(typed_name: str) -> str:
    name = TIME if key_of(typed_name) == TIME else FIELDS.get(key_of(typed_name)) or canonical(typed_name)
    if name not in (TIME, CONDITION):
        checked_kind(name)
    return name


def locate(entry: Map, headings: Sequence[Heading]) -> tuple[list[Heading], str]:
    """Returns the headings that the flag names (empty if there are none), and the unit as it was typed.

    The flag for the time may name several columns, as in `DATE+CLOCK`.
    """
    if matches := _headings_named(entry.target, headings):
        return matches, ""
    if entry.name == TIME:
        parts = [_headings_named(name, headings) for name in entry.target.split("+")]
        return ([heading for part in parts for heading in part] if all(parts) else []), ""
    name, _, unit = entry.target.rpartition(":")
    return _headings_named(name, headings), unit


def _headings_named(name: str, headings: Sequence[Heading]) -> list[Heading]:
    name, key = name.strip(), key_of(name)
    if exact := [heading for heading in headings if name and heading.text == name]:
        return exact
    if not key or ":" in name:
        return []
    full_text_matches = [heading for heading in headings if key_of(heading.text) == key]
    return full_text_matches or [heading for heading in headings if heading.key == key]


def map_flag(name: str, heading: Heading, unit: str = "") -> str:
    """Formats a `--map` flag for an error message, quoted so that it can be pasted into a shell."""
    return "--map " + shlex.quote(f"{name}={heading.text}" + (unit and f":{unit}"))
