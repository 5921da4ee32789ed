"""Finds the header row of a CSV file, which may be below title lines, and its separator and time columns.

Standard fields are the common measurements, such as temperature; all others are called sensors. `maps` are
the user's `--map` flags, which name columns explicitly. A record is a row's line number and its cells. A
heading's `note` is its text in brackets, usually a unit, and its `key` is its normalized name.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, product

from core.errors import BadInputError
from ingest.parsers.csv.exports import ExportFormat, detect_export_format
from ingest.parsers.csv.headings import (
    Heading,
    is_measurement,
    match_sensor,
    match_standard_field,
    parse_unit,
    read_headings,
)
from ingest.parsers.csv.options import TIME, ColumnMap, find_mapped_columns
from ingest.parsers.csv.records import MAX_COLUMNS, MAX_HEAD_LINES, SEPARATORS, SPACES, Record, head_records

# The English and German headings for each part of a time. `stamp` is a full timestamp, and `clock` a time of
# day.
_TIME_SPELLINGS = {
    "stamp": "datetime timestamp dateandtime epoch unix unixtime unixtimestamp valid validtime observed "
    "observedat observationtime obstime zeitstempel",
    "date": "date datum",
    "clock": "time timeofday uhrzeit zeit",
    "year": "year yyyy yr jahr",
    "month": "month mo m monat",
    "day": "day dd dy d tag",
    "hour": "hour hh hr stunde",
    "minute": "minute min mn",
    "second": "second",
}
_TIME_PART_BY_SPELLING = {
    spelling: part for part, text in _TIME_SPELLINGS.items() for spelling in text.split()
}
_ZONE_WORDS = re.compile(r"^(utc|gmt|local)|(utc|gmt|local|localtime)$")
_NUMBER_OR_TIME = re.compile(r"^\s*[-+−]?\d|\d\d:\d\d|\d,? \d{4}")
_EXPORTED_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z")
_MAX_ROWS_OF_UNITS = 3


@dataclass(frozen=True)
class Header:
    separator: str
    headings: list[Heading]
    export: ExportFormat | None
    """The file's format, if it is a known export format of another program."""
    time: list[Heading]
    """The time columns: one full timestamp, or a date (in one or three columns) and then the time of day."""
    line: int
    """The header's line number, counted from 1."""
    first_data_line: int = 0
    is_barograph: bool = False
    """The columns and the first timestamp have the form that `barograph export` writes."""


def find_header(lines: list[str], maps: Sequence[ColumnMap]) -> Header:
    """Finds the header among the file's first `lines`, or raises BadInputError."""
    if not any(line.strip() for line in lines):
        raise BadInputError("the file is empty")
    # Spaces are tried last, because they split a title into words that may look like a header.
    for separators in ([candidate for candidate in SEPARATORS if candidate != SPACES], [SPACES]):
        sensors_only = None
        # Parsing restarts at each line, because a stray quote in a title would otherwise swallow the header.
        for separator, line in product(separators, range(1, len(lines) + 1)):
            records = head_records(lines, separator, line)
            if (record := next(records, None)) and (header := as_header(record, separator, maps)):
                following = list(islice(records, _MAX_ROWS_OF_UNITS + 1))
                is_table = _is_followed_by_data(header, following)
                if maps or header.export or any(map(match_standard_field, header.headings)):
                    if separator != SPACES or header.export or is_table:
                        return _with_units(header, following)
                # This line names sensors but no standard field, so it may be a title. It is used only if no
                # later line names a standard field.
                elif is_table and not sensors_only:
                    sensors_only = header, following
        if sensors_only:
            return _with_units(*sensors_only)
    raise BadInputError(_explain_missing_header(lines, maps))


def as_header(record: Record, separator: str, maps: Sequence[ColumnMap]) -> Header | None:
    """Returns the record as a header, or None unless it names a time and a measurement."""
    line, cells = record
    if not 2 <= len(cells) <= MAX_COLUMNS:
        return None
    headings = read_headings(cells)
    # `find_mapped_columns` returns a pair: the headings that a `--map` flag names, and the flag's unit.
    if not all(find_mapped_columns(column_map, headings)[0] for column_map in maps):
        return None
    export, time = detect_export_format(headings) or (None, _time_columns(headings))
    if mapped := [
        heading
        for column_map in maps
        if column_map.name == TIME
        for heading in find_mapped_columns(column_map, headings)[0]
    ]:
        time = mapped
    if time and (maps or export or _names_a_measurement(headings)):
        return Header(separator, headings, export, time, line)
    return None


def _names_a_measurement(headings: Sequence[Heading]) -> bool:
    return any(map(match_standard_field, headings)) or any(map(match_sensor, headings))


def _is_followed_by_data(header: Header, following: list[Record]) -> bool:
    """Whether a row of data follows the header.

    This tells a real header from a title such as `Temperature by date`, which also names a measurement and a
    time.
    """
    min_cells = len(header.headings) if header.separator == SPACES else 2
    return any(len(cells) >= min_cells and _is_data(cells) for _, cells in following[:2])


def _time_columns(headings: Sequence[Heading]) -> list[Heading]:
    parts: dict[str, Heading] = {}
    for heading in headings:
        if part := _TIME_PART_BY_SPELLING.get(_ZONE_WORDS.sub("", heading.key)):
            parts.setdefault(part, heading)
    if "stamp" in parts:
        return [parts["stamp"]]
    clock = ["clock"] if "clock" in parts else ["hour", "minute", "second"] if "hour" in parts else []
    for date in (["date"], ["year", "month", "day"]):
        if parts.keys() >= set(date):
            return [parts[part] for part in (*date, *clock) if part in parts]
    return [parts["clock"]] if "clock" in parts else []


def _with_units(header: Header, following: list[Record]) -> Header:
    """Adds the units from any rows between the header and the data, and finds the first line of data."""
    headings = header.headings
    for line, cells in following:
        if _is_data(cells):
            time = [headings[heading.index] for heading in header.time]
            is_barograph = _is_barograph(headings, cells)
            return replace(
                header, headings=headings, time=time, first_data_line=line, is_barograph=is_barograph
            )
        notes = dict(enumerate(cell.strip(" ()[]") if cell.strip(" -") else "" for cell in cells))
        # Text below a sensor's heading is treated as its unit even if it is not a known unit, so that no
        # default unit is assumed.
        if not any(map(parse_unit, cells)):
            sensors = [
                heading for heading in headings if match_sensor(heading) and not match_standard_field(heading)
            ]
            notes = {heading.index: notes.get(heading.index, "") for heading in sensors}
        headings = [
            replace(heading, note=heading.note or notes.get(heading.index, "")) for heading in headings
        ]
    raise BadInputError(f"no rows of data follow the header on line {header.line}")


def _is_barograph(headings: Sequence[Heading], first_row: Sequence[str]) -> bool:
    cells = {heading.text: cell for heading, cell in zip(headings, first_row, strict=False)}
    names = {heading.text for heading in headings if not heading.note}
    return (
        len(names) == len(headings)
        and names > {"time", "station"}
        and all(map(is_measurement, names - {"time", "station"}))
        and bool(_EXPORTED_TIME.fullmatch(cells.get("time", "").strip()))
    )


def _is_data(cells: Sequence[str]) -> bool:
    # A row of units may contain numbers too: the German Weather Service starts that row with the station's
    # number.
    numbers = sum(bool(_NUMBER_OR_TIME.search(cell)) for cell in cells)
    return numbers > 0 and numbers >= len(set(map(parse_unit, cells)) - {None})


def _explain_missing_header(lines: list[str], maps: Sequence[ColumnMap]) -> str:
    """Builds an error message from the line that looks most like a header."""
    # Each candidate is a record and the one after it. An empty record follows the last.
    candidates = [
        pair for separator in SEPARATORS for pair in pairwise([*head_records(lines, separator), (0, [])])
    ]

    def header_score(pair: tuple[Record, Record]) -> tuple[int, bool, bool]:
        (_, cells), (_, next_cells) = pair
        headings = read_headings(cells[:MAX_COLUMNS])
        mapped = sum(bool(find_mapped_columns(column_map, headings)[0]) for column_map in maps)
        has_known_name = any(map(match_standard_field, headings)) or bool(_time_columns(headings))
        return mapped, len(cells) == len(next_cells) > 1, has_known_name and len(cells) > 1

    (line, cells), _ = max(candidates, key=header_score)
    if len(cells) > MAX_COLUMNS:
        return f"line {line} has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}"
    headings = read_headings(cells)
    line_summary = f"line {line} has " + ", ".join(repr(heading.text[:60]) for heading in headings[:40])
    for column_map in maps:
        if not find_mapped_columns(column_map, headings)[0]:
            return f"--map names {column_map.target!r}, but there is no such column: {line_summary}"
    if _time_columns(headings) and _names_a_measurement(headings) and not maps:
        return f"no rows of data follow the header on line {line}"
    if maps or _names_a_measurement(headings):
        return (
            f"no column holds the time: {line_summary}; "
            "name it with --map time=COLUMN or --map time=DATE+CLOCK"
        )
    return (
        f"no header in the first {MAX_HEAD_LINES} lines names a time and a measurement: {line_summary}; "
        "name the columns with --map time=COLUMN and --map NAME=COLUMN[:UNIT]"
    )
