"""Turns one column's cells into validated metric values."""

from collections.abc import Callable
from functools import lru_cache, partial

import msgspec

from core.weather.events import Measurements
from core.weather.validation import PUBLIC_NAMES, QUANTITIES, RANGES, keep_possible
from ingest.readers.csv.columns import Column
from ingest.readers.csv.exports import DEW_POINT
from ingest.readers.csv.headings import FILE_UNITS
from ingest.readers.csv.maps import map_flag, unit_for, units_of
from ingest.readers.csv.numbers import parse_number, plain, split_unit
from ingest.readers.csv.options import DecimalMark

Cell = float | str | None
"""A value, what is wrong with it, or None where nothing was measured."""

# Instruments repeat a few thousand values, so nearly every cell is a look-up.
_REMEMBERED_CELLS = 8192

_MISSING_WORDS = frozenset(
    {"m", "mm", "na", "n/a", "#n/a", "n.a", "nan", "null", "none", "nil", "missing", "no data", "\\n"}
)
_MISSING_NUMBERS = frozenset({-9999, -9999.9, -999, -999.9, -99, -99.9, -99.99, -32768, -3276.8})
_NINES = frozenset({999, 999.9, 9999, 9999.9, 99999})
_WIND_NINES = frozenset({99, 99.9, 99.99})
_COMPASS = (
    "n",
    "nne",
    "ne",
    "ene",
    "e",
    "ese",
    "se",
    "sse",
    "s",
    "ssw",
    "sw",
    "wsw",
    "w",
    "wnw",
    "nw",
    "nnw",
)
_WORDS: dict[str, dict[str, float | None]] = {
    "wind_direction": {point: 22.5 * turn for turn, point in enumerate(_COMPASS)}
    | {"north": 0.0, "east": 90.0, "south": 180.0, "west": 270.0}
    | dict.fromkeys(("vrb", "var", "variable", "calm")),
    "wind_speed": {"calm": 0.0},
    "precipitation": {"t": 0.0, "tr": 0.0, "trace": 0.0},
}
_HINTED_UNITS = {
    "F": "Fahrenheit",
    "K": "kelvins",
    "inHg": "inches of mercury",
    "Pa": "pascals",
    "km/h": "km/h",
}


def cell_reader(column: Column, decimal: DecimalMark) -> Callable[[str], Cell]:
    return lru_cache(_REMEMBERED_CELLS)(partial(_read_cell, column, _markers(column), decimal))


def _markers(column: Column) -> frozenset[float]:
    """Numbers that stand for a missing value. 999 hPa and 99 km/h are weather, so they go by column."""
    if column.known and column.known.missing is not None:
        return _MISSING_NUMBERS | {column.known.missing}
    if column.field == "pressure":
        return _MISSING_NUMBERS | {9999, 9999.9}
    if column.field == "precipitation_total":
        return _MISSING_NUMBERS
    return _MISSING_NUMBERS | _NINES | (_WIND_NINES if column.unit in ("m/s", "in") else frozenset())


def _read_cell(column: Column, markers: frozenset[float], decimal: DecimalMark, text: str) -> Cell:
    field = column.measured_as
    number, suffix = split_unit(text)
    if not number:
        word = plain(text).casefold().strip("-.*?/_ ")
        if not word or word in _MISSING_WORDS:
            return None
        return _WORDS.get(field, {}).get(word, _not_a_number(column, text))
    try:
        value = parse_number(number, decimal)
    except ValueError:
        return _not_a_number(column, text)
    unit = unit_for(field, suffix) if suffix else column.unit
    if unit is None:
        return _not_a_number(column, text)
    if value in markers:
        return None
    metric = FILE_UNITS[unit].to_metric(value) if unit in FILE_UNITS else value + 0.0
    _, faults = keep_possible(msgspec.structs.replace(Measurements(), **{field: metric}))
    if not faults:
        return metric
    if column.field == DEW_POINT:
        return f"dew point {value:g} is impossible, so it gives no humidity"
    return faults[0].message + _hint(column, value)


def _not_a_number(column: Column, text: str) -> str:
    name = PUBLIC_NAMES.get(column.field, "dew point")
    return f"{name} {text.strip()[:40]!r} in column {column.heading.text!r} is not a number"


def _hint(column: Column, value: float) -> str:
    """Names another unit in which the value would be possible."""
    if column.field not in QUANTITIES or column.known:
        return ""
    low, high, _ = RANGES[column.field]
    for unit in units_of(column.field):
        if unit != column.unit and low <= FILE_UNITS[unit].to_metric(value) <= high:
            return (
                f"; for {_HINTED_UNITS.get(unit, unit)}, use {map_flag(column.field, column.heading, unit)}"
            )
    return ""
