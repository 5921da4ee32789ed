"""Decides which column gives which field, in which unit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from core.errors import BadInputError
from core.weather.units import IMPERIAL
from core.weather.validation import PUBLIC_NAMES, QUANTITIES
from ingest.readers.csv.exports import DEW_POINT, Export, Known
from ingest.readers.csv.header import Header
from ingest.readers.csv.headings import FIELDS, FILE_UNITS, Heading, field_named, name_and_unit, unit_named
from ingest.readers.csv.maps import TIME, Map, locate, map_flag, unit_for, units_of
from ingest.readers.csv.numbers import split_unit

_COMPASS_POINT = re.compile(r"(?i)[nesw]{1,3}|north|east|south|west")


class Column(NamedTuple):
    heading: Heading
    field: str
    unit: str
    unit_is_assumed: bool = False
    known: Known | None = None

    @property
    def measured_as(self) -> str:
        """The field whose units and range apply."""
        return "temperature" if self.field == DEW_POINT else self.field


def choose_columns(header: Header, maps: Sequence[Map], sample: Sequence[list[str]]) -> list[Column]:
    """An export may offer a field twice, the preferred column first."""
    if measured := [entry for entry in maps if entry.field != TIME]:
        return [_mapped(entry, header, sample) for entry in measured]
    if maps:
        raise BadInputError(
            "with any --map, only the mapped columns are read; add --map FIELD=COLUMN[:UNIT] for each"
        )
    if header.export:
        return _exported(header.export, header.headings)
    return _named(header.headings, sample)


def _exported(export: Export, headings: Sequence[Heading]) -> list[Column]:
    by_key = {heading.key: heading for heading in reversed(headings)}
    columns = []
    for key, known in export.columns.items():
        if heading := by_key.get(key):
            column = Column(heading, known.field, known.unit, known=known)
            if heading.note:
                column = column._replace(unit=_noted_unit(column.measured_as, heading, heading.note))
            columns.append(column)
    return columns


def _mapped(entry: Map, header: Header, sample: Sequence[list[str]]) -> Column:
    field = entry.field
    (heading, *others), typed = locate(entry, header.headings)
    if others:
        raise BadInputError(f"--map names {entry.target!r}, which fits several columns; rename one of them")
    known = header.export.columns.get(heading.key) if header.export else None
    if typed:
        unit = unit_for(field, typed)
        if unit is None:
            raise BadInputError(
                f"--map names {entry.target!r}, but {typed!r} is not a unit of {PUBLIC_NAMES[field]}; "
                + (f"use one of {', '.join(units_of(field))}" if field in QUANTITIES else "leave it out")
            )
    else:
        unit = _stated_unit(field, heading, sample) or (unit_for(field, known.unit) if known else None)
    return Column(heading, field, unit or units_of(field)[0], unit is None, known)


def _named(headings: Sequence[Heading], sample: Sequence[list[str]]) -> list[Column]:
    columns: dict[str, Column] = {}
    for heading in headings:
        if field := field_named(heading):
            if heading.key == "wind" and _holds_compass_points(heading, sample):
                field = "wind_direction"
            if field in columns:
                first = columns[field].heading
                raise BadInputError(
                    f"both {first.text!r} and {heading.text!r} could be {PUBLIC_NAMES[field]}; "
                    f"name the columns to read, such as {map_flag(field, first)}"
                )
            unit = _stated_unit(field, heading, sample)
            columns[field] = Column(heading, field, unit or units_of(field)[0], unit is None)
    # Our own field names are metric, unless the rest of the file is not.
    imperial = any(FILE_UNITS.get(column.unit) in IMPERIAL.values() for column in columns.values())
    for field, column in columns.items():
        if column.unit_is_assumed and field in QUANTITIES and (imperial or column.heading.key not in FIELDS):
            raise unclear_unit(field, column.heading, "has no unit")
    return list(columns.values())


def _holds_compass_points(heading: Heading, sample: Sequence[list[str]]) -> bool:
    cells = [row[heading.index].strip() for row in sample if heading.index < len(row)]
    return any(map(_COMPASS_POINT.fullmatch, cells)) and not any(split_unit(cell)[0] for cell in cells)


def _stated_unit(field: str, heading: Heading, sample: Sequence[list[str]]) -> str | None:
    if note := name_and_unit(heading)[1]:
        return _noted_unit(field, heading, note)
    suffixes = {split_unit(cells[heading.index])[1] for cells in sample if heading.index < len(cells)}
    units = {unit_for(field, suffix) for suffix in suffixes} - {None}
    return units.pop() if len(units) == 1 else None


def _noted_unit(field: str, heading: Heading, note: str) -> str:
    if unit := unit_for(field, note):
        return unit
    if field not in QUANTITIES and not unit_named(note):
        return units_of(field)[0]
    raise unclear_unit(field, heading, f"is in {note!r}, which is not a known unit of {PUBLIC_NAMES[field]}")


def unclear_unit(field: str, heading: Heading, problem: str) -> BadInputError:
    advice = f"name the columns to read, with {map_flag(field, heading, 'UNIT')} for this one"
    return BadInputError(f"column {heading.text!r} {problem}; {advice} (UNIT: {', '.join(units_of(field))})")
