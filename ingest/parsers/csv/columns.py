"""Decides which measurement each CSV column holds, and in which unit.

Standard fields are the common measurements, such as temperature and pressure; all others are called sensors.
An ambiguous standard field makes the whole file invalid, whereas an ambiguous sensor is only left out. A
heading's `note` is its text in brackets or in a row of units, and its `key` is its normalized name. `maps`
are the user's `--map NAME=COLUMN[:UNIT]` flags. The first of a measurement's `suggested_units` is the metric
unit in which it is stored.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from core.errors import BadInputError
from core.weather.events import CONDITION, CONDITION_CODES, STANDARD_FIELDS
from core.weather.measurements import CUSTOM, MeasurementKind
from core.weather.units import IMPERIAL, UNITS
from ingest.parsers.csv.exports import ExportColumn, ExportFormat
from ingest.parsers.csv.header import Header
from ingest.parsers.csv.headings import (
    STANDARD_FIELD_BY_KEY,
    Heading,
    Sensor,
    column_kind,
    match_sensor,
    match_standard_field,
    misnamed_channels,
    name_and_unit,
    normalize_name,
    parse_unit,
    parse_unit_for_kind,
    suggested_units,
)
from ingest.parsers.csv.numbers import is_missing, split_unit
from ingest.parsers.csv.options import TIME, ColumnMap, find_mapped_columns, map_flag

CONDITION_CODE_BY_KEY = {normalize_name(condition): code for condition, code in CONDITION_CODES.items()}

_COMPASS_POINT = re.compile(r"(?i)[nesw]{1,3}|north|east|south|west")

Sample = Sequence[list[str]]
"""The first rows of data, as lists of cells."""


class Column(NamedTuple):
    heading: Heading
    name: str
    """The name of the measurement, or `condition` for a column of words such as CLOUDY."""
    unit: str
    unit_is_assumed: bool = False
    export_column: ExportColumn | None = None
    """The column's definition, if the file is in another program's known export format."""
    is_optional: bool = False
    """The column is a sensor that was recognized by its heading, and is left out if it is ambiguous."""
    is_barograph_export: bool = False
    """`barograph export` wrote the file, so valid numbers are not rounded or treated as missing values."""

    @property
    def kind(self) -> MeasurementKind:
        """The type of measurement. Its `quantity`, such as speed, is set only if it has a choice of units."""
        return column_kind(self.name)


def choose_columns(
    header: Header, maps: Sequence[ColumnMap], sample: Sample
) -> tuple[list[Column], list[str]]:
    """Returns the columns to read, and the reasons why others were left out.

    A known export format may have two columns for one measurement. The preferred one comes first.
    """
    if measurement_maps := [column_map for column_map in maps if column_map.name != TIME]:
        return [_mapped_column(column_map, header, sample) for column_map in measurement_maps], []
    if maps:
        raise BadInputError(
            "with any --map, only the mapped columns are read; add --map NAME=COLUMN[:UNIT] for each"
        )
    if header.export:
        return _export_columns(header.export, header.headings), []
    if header.is_barograph:
        return [
            _barograph_column(heading) for heading in header.headings if heading.text not in (TIME, "station")
        ], []
    sensors = _find_sensors(header.headings, sample)
    standard = _standard_columns([heading for heading in header.headings if heading not in sensors], sample)
    optional, left_out = _optional_columns(sensors, standard, sample)
    unknown = [
        heading for heading in header.headings if heading not in sensors and not match_standard_field(heading)
    ]
    # A channel is the part of a sensor's name after the dot, such as `outdoor` in `temperature.outdoor`.
    # `misnamed_channels` yields an error message for each heading whose channel is invalid.
    return standard + optional, [*left_out, *misnamed_channels(unknown)]


def _barograph_column(heading: Heading) -> Column:
    unit = suggested_units(column_kind(heading.text))[0]
    return Column(heading, heading.text, unit, unit_is_assumed=True, is_barograph_export=True)


def _export_columns(export: ExportFormat, headings: Sequence[Heading]) -> list[Column]:
    by_key = {heading.key: heading for heading in reversed(headings)}
    columns = []
    for key, export_column in export.columns.items():
        if heading := by_key.get(key):
            unit = (
                _unit_from_note(export_column.name, heading, heading.note)
                if heading.note
                else export_column.unit
            )
            columns.append(Column(heading, export_column.name, unit, export_column=export_column))
    return columns


def _mapped_column(column_map: ColumnMap, header: Header, sample: Sample) -> Column:
    name, kind = column_map.name, column_kind(column_map.name)
    (heading, *others), typed_unit = find_mapped_columns(column_map, header.headings)
    if others:
        raise BadInputError(
            f"--map names {column_map.target!r}, which fits several columns; rename one of them"
        )
    export_column = header.export.columns.get(heading.key) if header.export else None
    if typed_unit:
        unit = parse_unit_for_kind(kind, typed_unit)
        if unit is None:
            raise BadInputError(
                f"--map names {column_map.target!r}, but {typed_unit!r} is not a unit of {name}; "
                + (f"use one of {', '.join(suggested_units(kind))}" if kind.quantity else "leave it out")
            )
    else:
        note = name_and_unit(heading)[1]
        # A sensor's heading may end in its unit, without brackets. A heading of one word has no unit.
        if (
            not note
            and name not in STANDARD_FIELDS
            and parse_unit_for_kind(kind, "".join(heading.words[1:][-1:]))
        ):
            note = heading.words[-1]
        unit = _stated_unit(name, heading, note, sample) or (
            parse_unit_for_kind(kind, export_column.unit) if export_column else None
        )
    return Column(heading, name, unit or suggested_units(kind)[0], unit is None, export_column)


def _standard_columns(headings: Sequence[Heading], sample: Sample) -> list[Column]:
    columns: dict[str, Column] = {}
    for heading in headings:
        if name := match_standard_field(heading):
            if heading.key == "wind" and _holds_compass_points(_sample_cells(heading, sample)):
                name = "windDirection"
            if name in columns:
                first = columns[name].heading
                raise BadInputError(
                    f"both {first.text!r} and {heading.text!r} could be {name}; "
                    f"name the columns to read, such as {map_flag(name, first)}"
                )
            unit = _stated_unit(name, heading, name_and_unit(heading)[1], sample)
            columns[name] = Column(heading, name, unit or suggested_units(column_kind(name))[0], unit is None)
    # A column without a unit is assumed to be metric only if its heading is one of our own field names, and
    # no other column is imperial.
    imperial = any(map(_is_imperial, columns.values()))
    for name, column in columns.items():
        if (
            column.unit_is_assumed
            and column.kind.quantity
            and (imperial or column.heading.key not in STANDARD_FIELD_BY_KEY)
        ):
            raise unit_error(name, column.heading, "has no unit")
    return list(columns.values())


def _find_sensors(headings: Sequence[Heading], sample: Sample) -> dict[Heading, Sensor]:
    """Returns the headings that name sensors.

    A heading such as `temperature.outdoor (°C)` counts as the standard field instead, unless another column
    supplies that field.
    """
    candidates = {heading: sensor for heading in headings if (sensor := match_sensor(heading))}
    standard_names = {match_standard_field(heading) for heading in headings if heading not in candidates}

    def is_standard(heading: Heading) -> bool:
        name = match_standard_field(heading)
        if name is None or name in standard_names:
            return False
        has_unit = name_and_unit(heading)[1] or _stated_unit(name, heading, "", sample)
        return bool(has_unit) or heading.key in STANDARD_FIELD_BY_KEY or not column_kind(name).quantity

    return {heading: sensor for heading, sensor in candidates.items() if not is_standard(heading)}


def _optional_columns(
    sensors: dict[Heading, Sensor], standard: list[Column], sample: Sample
) -> tuple[list[Column], list[str]]:
    counts = Counter(sensor.name for sensor in sensors.values())
    columns, left_out = [], []
    for heading, sensor in sensors.items():
        try:
            if counts[sensor.name] > 1:
                raise column_error(sensor.name, heading, f"is not the only one that could be {sensor.name}")
            columns.append(_sensor_column(heading, sensor, sample))
        except BadInputError as error:
            left_out.append(str(error))
    # If any column is imperial, or in knots or kelvins, no unit is assumed for a sensor. A file with wind in
    # knots may well give visibility in miles.
    if any(_is_imperial(column) or column.unit in ("kt", "K") for column in standard + columns):
        ambiguous = [column for column in columns if column.unit_is_assumed and column.kind.quantity]
        left_out += [str(unit_error(column.name, column.heading, "has no unit")) for column in ambiguous]
        columns = [column for column in columns if column not in ambiguous]
    return columns, left_out


def _sensor_column(heading: Heading, sensor: Sensor, sample: Sample) -> Column:
    name, kind = sensor.name, column_kind(sensor.name)
    if name == CONDITION:
        words = [normalize_name(cell) for cell in _sample_cells(heading, sample) if not is_missing(cell)]
        if 2 * sum(word in CONDITION_CODE_BY_KEY for word in words) < len(words):
            raise column_error(
                name, heading, "holds mostly words that are not conditions (a valid one is CLOUDY)"
            )
    unit, stored_unit = _stated_unit(name, heading, sensor.unit, sample), suggested_units(kind)[0]
    if unit is None and kind.quantity:
        # In a heading such as `dewPoint.F`, the suffix may be the unit, although it looks like the channel
        # that distinguishes sensors of one kind.
        suffix_unit = parse_unit_for_kind(kind, re.split(r"[._-]", name)[-1])
        if not sensor.may_assume_unit or suffix_unit not in (None, stored_unit):
            raise unit_error(name, heading, "has no unit")
    return Column(heading, name, unit or stored_unit, unit is None, is_optional=True)


def _is_imperial(column: Column) -> bool:
    return UNITS.get(column.unit) in IMPERIAL.values()


def _sample_cells(heading: Heading, sample: Sample) -> list[str]:
    return [row[heading.index].strip() for row in sample if heading.index < len(row)]


def _holds_compass_points(cells: list[str]) -> bool:
    """Whether some cell is a direction such as `NNE`, and none starts with a number."""
    return any(map(_COMPASS_POINT.fullmatch, cells)) and not any(split_unit(cell)[0] for cell in cells)


def _stated_unit(name: str, heading: Heading, note: str, sample: Sample) -> str | None:
    """Returns the unit in the heading's note or, without a note, the only unit found in the
    sample's cells.
    """
    if note:
        return _unit_from_note(name, heading, note)
    suffixes = {split_unit(cell)[1] for cell in set(_sample_cells(heading, sample))}
    units = {parse_unit_for_kind(column_kind(name), suffix) for suffix in suffixes} - {None}
    return units.pop() if len(units) == 1 else None


def _unit_from_note(name: str, heading: Heading, note: str) -> str:
    kind = column_kind(name)
    if unit := parse_unit_for_kind(kind, note):
        return unit
    # Humidity has only one unit, so an unknown note on it must be a remark. That is not true of a sensor such
    # as cloud cover, which may be in eighths (oktas) instead of percent.
    has_one_unit = kind.unit is None or (kind.name in STANDARD_FIELDS and not kind.quantity)
    # A custom measurement is one that the user named. Its values are stored without conversion.
    if kind.name == CUSTOM or (has_one_unit and not parse_unit(note)):
        return suggested_units(kind)[0]
    raise unit_error(name, heading, f"is in {note!r}, which is not a known unit of {name}")


def unit_error(name: str, heading: Heading, problem: str) -> BadInputError:
    advice = f"name the columns to read, with {map_flag(name, heading, 'UNIT')} for this one"
    units = ", ".join(suggested_units(column_kind(name)))
    return BadInputError(f"column {heading.text!r} {problem}; {advice} (UNIT: {units})")


def column_error(name: str, heading: Heading, problem: str) -> BadInputError:
    advice = f"name the columns to read, with {map_flag(name, heading)} for this one"
    return BadInputError(f"column {heading.text!r} {problem}; {advice}")
