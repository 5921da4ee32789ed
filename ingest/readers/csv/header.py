"""Finds the header below any titles, the separator that splits it, and the columns that hold the time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, product

from core.errors import BadInputError
from ingest.readers.csv.exports import Export, recognise
from ingest.readers.csv.headings import Heading, field_named, read_headings, unit_named
from ingest.readers.csv.maps import TIME, Map, locate
from ingest.readers.csv.sensors import is_measurement, sensor_named
from ingest.readers.csv.sheet import MAX_COLUMNS, MAX_HEAD_LINES, SEPARATORS, SPACES, Record, head_records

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
_PART_OF = {spelling: part for part, text in _TIME_SPELLINGS.items() for spelling in text.split()}
_ZONE_WORDS = re.compile(r"^(utc|gmt|local)|(utc|gmt|local|localtime)$")
_NUMBER_OR_TIME = re.compile(r"^\s*[-+−]?\d|\d\d:\d\d|\d,? \d{4}")
_EXPORTED_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z")
_MAX_ROWS_OF_UNITS = 3


@dataclass(frozen=True)
class Header:
    separator: str
    headings: list[Heading]
    export: Export | None
    time: list[Heading]
    """A whole time; or a date, or a year, month and day, and then the time of day."""
    line: int
    first_data_line: int = 0
    is_barograph: bool = False
    """The columns and the first time are as `barograph export` writes them."""


def find_header(lines: list[str], maps: Sequence[Map]) -> Header:
    if not any(line.strip() for line in lines):
        raise BadInputError("the file is empty")
    for separators in ([each for each in SEPARATORS if each != SPACES], [SPACES]):
        of_sensors = None
        # Each line is tried afresh, because a stray quote in a title would swallow the header.
        for separator, line in product(separators, range(1, len(lines) + 1)):
            records = head_records(lines, separator, line)
            if (record := next(records, None)) and (header := as_header(record, separator, maps)):
                following = list(islice(records, _MAX_ROWS_OF_UNITS + 1))
                is_table = _heads_a_table(header, following)
                if maps or header.export or any(map(field_named, header.headings)):
                    if separator != SPACES or header.export or is_table:
                        return _with_units(header, following)
                # A title may name a sensor too, so a later line with a standard field is preferred.
                elif is_table and not of_sensors:
                    of_sensors = header, following
        if of_sensors:
            return _with_units(*of_sensors)
    raise BadInputError(_why_no_header(lines, maps))


def as_header(record: Record, separator: str, maps: Sequence[Map]) -> Header | None:
    line, cells = record
    if not 2 <= len(cells) <= MAX_COLUMNS:
        return None
    headings = read_headings(cells)
    if not all(locate(entry, headings)[0] for entry in maps):
        return None
    export, time = recognise(headings) or (None, _time_columns(headings))
    if mapped := [heading for entry in maps if entry.name == TIME for heading in locate(entry, headings)[0]]:
        time = mapped
    if time and (maps or export or _names_a_measurement(headings)):
        return Header(separator, headings, export, time, line)
    return None


def _names_a_measurement(headings: Sequence[Heading]) -> bool:
    return any(map(field_named, headings)) or any(map(sensor_named, headings))


def _heads_a_table(header: Header, following: list[Record]) -> bool:
    """A title such as `Temperature by date` also splits into a measurement and a time."""
    least = len(header.headings) if header.separator == SPACES else 2
    return any(len(cells) >= least and _is_data(cells) for _, cells in following[:2])


def _time_columns(headings: Sequence[Heading]) -> list[Heading]:
    parts: dict[str, Heading] = {}
    for heading in headings:
        if part := _PART_OF.get(_ZONE_WORDS.sub("", heading.key)):
            parts.setdefault(part, heading)
    if "stamp" in parts:
        return [parts["stamp"]]
    clock = ["clock"] if "clock" in parts else ["hour", "minute", "second"] if "hour" in parts else []
    for date in (["date"], ["year", "month", "day"]):
        if parts.keys() >= set(date):
            return [parts[part] for part in (*date, *clock) if part in parts]
    return [parts["clock"]] if "clock" in parts else []


def _with_units(header: Header, following: list[Record]) -> Header:
    """Takes in the rows of units and labels that stand between the names and the data."""
    headings = header.headings
    for line, cells in following:
        if _is_data(cells):
            time = [headings[heading.index] for heading in header.time]
            is_own = _is_barograph(headings, cells)
            return replace(header, headings=headings, time=time, first_data_line=line, is_barograph=is_own)
        notes = dict(enumerate(cell.strip(" ()[]") if cell.strip(" -") else "" for cell in cells))
        # What stands below a sensor is taken for its unit even if it is unknown, so that none is assumed.
        if not any(map(unit_named, cells)):
            sensors = [each for each in headings if sensor_named(each) and not field_named(each)]
            notes = {each.index: notes.get(each.index, "") for each in sensors}
        headings = [replace(each, note=each.note or notes.get(each.index, "")) for each in headings]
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
    # Units may have numbers among them: DWD starts that row with the station's number.
    numbers = sum(bool(_NUMBER_OR_TIME.search(cell)) for cell in cells)
    return numbers > 0 and numbers >= len(set(map(unit_named, cells)) - {None})


def _why_no_header(lines: list[str], maps: Sequence[Map]) -> str:
    candidates = [
        pair for separator in SEPARATORS for pair in pairwise([*head_records(lines, separator), (0, [])])
    ]

    def likeness(pair: tuple[Record, Record]) -> tuple[int, bool, bool]:
        (_, cells), (_, below) = pair
        headings = read_headings(cells[:MAX_COLUMNS])
        mapped = sum(bool(locate(entry, headings)[0]) for entry in maps)
        named = any(map(field_named, headings)) or bool(_time_columns(headings))
        return mapped, len(cells) == len(below) > 1, named and len(cells) > 1

    (line, cells), _ = max(candidates, key=likeness)
    if len(cells) > MAX_COLUMNS:
        return f"line {line} has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}"
    headings = read_headings(cells)
    seen = f"line {line} has " + ", ".join(repr(heading.text[:60]) for heading in headings[:40])
    for entry in maps:
        if not locate(entry, headings)[0]:
            return f"--map names {entry.target!r}, but there is no such column: {seen}"
    if _time_columns(headings) and _names_a_measurement(headings) and not maps:
        return f"no rows of data follow the header on line {line}"
    if maps or _names_a_measurement(headings):
        return f"no column holds the time: {seen}; name it with --map time=COLUMN or --map time=DATE+CLOCK"
    return (
        f"no header in the first {MAX_HEAD_LINES} lines names a time and a measurement: {seen}; "
        "name the columns with --map time=COLUMN and --map NAME=COLUMN[:UNIT]"
    )
