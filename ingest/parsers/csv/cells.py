"""Converts the cells of one CSV column into validated metric values.

A column's `kind` is its type of measurement, with the unit in which it is stored and its valid range.
`STANDARD_FIELDS` are the common measurements, such as temperature.

A column has an `export_column` if the file is in a known third-party format, such as the German Weather
Service's. It has `is_barograph_export` set if Barograph itself wrote the file.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import nan

import numpy as np

from core.weather.columns import Floats
from core.weather.events import CONDITION, CONDITIONS, STANDARD_FIELDS
from core.weather.measurements import CUSTOM
from core.weather.units import Unit
from ingest.parsers.csv.columns import CONDITION_CODE_BY_KEY, Column
from ingest.parsers.csv.exports import DEW_POINT
from ingest.parsers.csv.headings import conversions, normalize_name, parse_unit_for_kind, suggested_units
from ingest.parsers.csv.numbers import as_word, is_missing, parse_number, plain_numbers, split_unit
from ingest.parsers.csv.options import DecimalMark, map_flag

Cell = float | str
"""A parsed cell: its value, NaN if nothing was measured, or an error message."""

# Instruments repeat a few thousand distinct values, so a cache of this size serves nearly every cell.
_CELL_CACHE_SIZE = 4096

# Numbers that other programs write for a missing value.
_MISSING_NUMBERS = frozenset({-9999, -9999.9, -999, -999.9, -99, -99.9, -99.99, -32768, -3276.8})
# These numbers mark a missing value only in some columns (see `missing_markers`).
_MISSING_NINES = frozenset({999, 999.9, 9999, 9999.9, 99999})
_MISSING_WIND_OR_RAIN_NINES = frozenset({99, 99.9, 99.99})
_COMPASS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw"
# The words that may stand in place of a number, by measurement.
_VALUE_BY_WORD = {
    "windDirection": {point: 22.5 * index for index, point in enumerate(_COMPASS.split())}
    | {"north": 0.0, "east": 90.0, "south": 180.0, "west": 270.0}
    | dict.fromkeys(("vrb", "var", "variable", "calm"), nan),
    "windSpeed": {"calm": 0.0},
    "precipitation": {"t": 0.0, "tr": 0.0, "trace": 0.0},
}
_FLAG_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# How error messages spell out these units.
_UNIT_NAMES = {
    "F": "Fahrenheit",
    "K": "kelvins",
    "inHg": "inches of mercury",
    "Pa": "pascals",
    "m": "metres",
}


class CellReader:
    def __init__(self, column: Column, decimal: DecimalMark) -> None:
        self.column = column
        self._kind, self._decimal = column.kind, decimal
        self._missing_markers = missing_markers(column)
        self._conversions = conversions(self._kind)
        # Conversion also rounds to three decimals, so it is skipped for values already in the stored unit.
        # The exceptions are standard fields and third-party formats, in files that Barograph did not write.
        # Earlier imports rounded those, and a reading that is imported again is recognized as a duplicate
        # only if it gets exactly the same values.
        if column.is_barograph_export or not (column.name in STANDARD_FIELDS or column.export_column):
            # The first suggested unit is the stored unit.
            self._conversions.pop(suggested_units(self._kind)[0], None)
        read = _read_condition if column.name == CONDITION else self._read_number
        self.read_cell = lru_cache(_CELL_CACHE_SIZE)(read)

    def read(self, texts: Sequence[str]) -> tuple[Floats, dict[int, str]]:
        """Returns the values, and error messages by row index.

        The result equals that of calling `read_cell` on each cell, but is computed faster.
        """
        # A flag is an on/off measurement, whose cells may be words such as "yes".
        is_numeric = self._decimal == "." and self.column.name != CONDITION and not self._kind.is_flag
        if is_numeric and (numbers := plain_numbers(texts)) is not None:
            unit = self._conversions.get(self.column.unit)
            # Adding 0.0, here and below, turns -0.0 into 0.0.
            values = _to_metric(unit, numbers) if unit else numbers + 0.0
            low, high = np.fmin.reduce(numbers, initial=nan), np.fmax.reduce(numbers, initial=nan)
            for marker in self._missing_markers:
                if low <= marker <= high:
                    values[numbers == marker] = nan
            out_of_range = np.flatnonzero((values < self._kind.low) | (values > self._kind.high))
            values[out_of_range] = nan
            return values, {
                position: str(self.read_cell(texts[position])) for position in out_of_range.tolist()
            }
        cells = list(map(self.read_cell, texts))
        if str not in set(map(type, cells)):
            return np.array(cells, np.float64), {}
        errors = {position: cell for position, cell in enumerate(cells) if isinstance(cell, str)}
        return np.array([nan if isinstance(cell, str) else cell for cell in cells], np.float64), errors

    def _read_number(self, text: str) -> Cell:
        column, kind = self.column, self._kind
        number, suffix = split_unit(text)
        if not number:
            words = _FLAG_WORDS if kind.is_flag else _VALUE_BY_WORD.get(kind.name, {})
            return nan if is_missing(text) else words.get(as_word(text), self._not_a_number(text))
        try:
            value = parse_number(number, self._decimal)
        except ValueError:
            return self._not_a_number(text)
        unit = parse_unit_for_kind(kind, suffix) if suffix else column.unit
        if unit is None:
            return self._not_a_number(text)
        if value in self._missing_markers:
            return nan
        metric = self._conversions[unit].to_metric(value) if unit in self._conversions else value + 0.0
        if kind.allows(metric):
            return metric
        # In a third-party format, the dew point is used to derive the humidity.
        if column.export_column and column.name == DEW_POINT:
            return f"dew point {value:g} is impossible, so it gives no humidity"
        return kind.error_message(column.name, metric) + self._unit_hint(value)

    def _not_a_number(self, text: str) -> str:
        name = "dew point" if self.column.name == DEW_POINT else self.column.name
        return f"{name} {text.strip()[:40]!r} in column {self.column.heading.text!r} is not a number"

    def _unit_hint(self, value: float) -> str:
        """Suggests a `--map` flag with another unit, if the value would be in range in that unit."""
        column, kind = self.column, self._kind
        # A kind has a `quantity`, such as speed, only if it has a choice of units.
        if not kind.quantity or column.export_column:
            return ""
        for unit in suggested_units(kind):
            if unit != column.unit and kind.allows(conversions(kind)[unit].to_metric(value)):
                flag = map_flag(column.name, column.heading, unit)
                return f"; for {_UNIT_NAMES.get(unit, unit)}, use {flag}"
        return ""


def missing_markers(column: Column) -> frozenset[float]:
    """Returns the numbers that mean a missing value in this column.

    They depend on the column, because values such as 999 hPa and 99 km/h are real weather.
    """
    kind = column.kind
    if column.export_column and column.export_column.missing is not None:
        return _MISSING_NUMBERS | {column.export_column.missing}
    if kind.name == "pressure":
        return _MISSING_NUMBERS | {9999, 9999.9}
    # This is a cumulative rain counter, which can reach any of the nines.
    if kind.name == "precipitationTotal":
        return _MISSING_NUMBERS
    if column.is_barograph_export or kind.name == CUSTOM:
        return frozenset(number for number in _MISSING_NUMBERS | _MISSING_NINES if not kind.allows(number))
    if kind.name in STANDARD_FIELDS:
        return (
            _MISSING_NUMBERS
            | _MISSING_NINES
            | (_MISSING_WIND_OR_RAIN_NINES if column.unit in ("m/s", "in") else frozenset())
        )
    unit = conversions(kind).get(column.unit)
    return _MISSING_NUMBERS | {
        nines for nines in _MISSING_NINES if not kind.allows(unit.to_metric(nines) if unit else nines)
    }


def _read_condition(text: str) -> Cell:
    if is_missing(text):
        return nan
    return CONDITION_CODE_BY_KEY.get(
        normalize_name(text), f"condition {text.strip()[:40]!r} is not one of {', '.join(CONDITIONS)}"
    )


def _to_metric(unit: Unit, numbers: Floats) -> Floats:
    """Applies `Unit.to_metric` to a whole column, with identical rounding."""
    with np.errstate(over="ignore", invalid="ignore"):
        thousandths = (numbers - unit.zero) * unit.scale * 1000
        rounded = np.rint(thousandths)
        # Near a rounding tie, multiplying by 1000 may have moved the number across the tie. Such numbers are
        # converted one by one.
        near_ties = np.flatnonzero(np.abs(thousandths - rounded) > 0.499)
    values = rounded / 1000 + 0.0
    values[near_ties] = [unit.to_metric(number) for number in numbers[near_ties].tolist()]
    return values
