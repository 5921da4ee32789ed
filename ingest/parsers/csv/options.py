"""The command-line options with which the user describes an ambiguous CSV file.

This module also parses `--map NAME=COLUMN[:UNIT]`, and finds the columns that it names.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from core.errors import BadInputError
from core.weather.events import CONDITION
from core.weather.measurements import checked_kind
from ingest.parsers.csv.headings import STANDARD_FIELD_BY_KEY, Heading, canonical_name, normalize_name

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]

TIME = "time"


@dataclass(frozen=True)
class CsvOptions:
    maps: Sequence[str] = ()
    """The `--map` flags, each in the form `NAME=COLUMN[:UNIT]`."""
    zone: str | None = None
    """The time zone from `--tz`. Without it, `location_zone` is used."""
    location_zone: str = "UTC"
    """The time zone of the location that the readings are imported to."""
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    station: str | None = None
    """The station whose rows are read, if the file holds several."""


class ColumnMap(NamedTuple):
    """One `--map NAME=COLUMN[:UNIT]` flag."""

    name: str
    """The name of a measurement, or `condition` or `time`."""
    target: str
    """`COLUMN[:UNIT]`, not yet split, because only the file's header shows whether COLUMN has a colon."""


def parse_maps(texts: Sequence[str]) -> list[ColumnMap]:
    maps: list[ColumnMap] = []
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
        maps.append(ColumnMap(name, target.strip()))
    return maps


def _checked_name(typed_name: str) -> str:
    """Returns the standard spelling of a `--map` NAME. Raises BadInputError for an unknown measurement."""
    name = (
        TIME
        if normalize_name(typed_name) == TIME
        else STANDARD_FIELD_BY_KEY.get(normalize_name(typed_name)) or canonical_name(typed_name)
    )
    if name not in (TIME, CONDITION):
        checked_kind(name)
    return name


def find_mapped_columns(column_map: ColumnMap, headings: Sequence[Heading]) -> tuple[list[Heading], str]:
    """Returns the headings that the flag names (empty if there are none), and the unit as it was typed.

    The flag for the time may name several columns, as in `DATE+CLOCK`.
    """
    if matches := _headings_named(column_map.target, headings):
        return matches, ""
    if column_map.name == TIME:
        parts = [_headings_named(name, headings) for name in column_map.target.split("+")]
        return ([heading for part in parts for heading in part] if all(parts) else []), ""
    name, _, unit = column_map.target.rpartition(":")
    return _headings_named(name, headings), unit


def _headings_named(name: str, headings: Sequence[Heading]) -> list[Heading]:
    """Returns the headings whose text is exactly `name` or, failing that, equals it after normalization.

    Normalization ignores case and separators. The last resort is a heading's `key`, its normalized text
    without any part in brackets. A name with a colon must match exactly, because the colon may begin a unit.
    """
    name, key = name.strip(), normalize_name(name)
    if exact := [heading for heading in headings if name and heading.text == name]:
        return exact
    if not key or ":" in name:
        return []
    full_text_matches = [heading for heading in headings if normalize_name(heading.text) == key]
    return full_text_matches or [heading for heading in headings if heading.key == key]


def map_flag(name: str, heading: Heading, unit: str = "") -> str:
    """Formats a `--map` flag for an error message, quoted so that it can be pasted into a shell."""
    return "--map " + shlex.quote(f"{name}={heading.text}" + (unit and f":{unit}"))
