"""Converts CSV records into validated readings. A record is a row's line number and its cells.

For speed, it works on a block of rows at a time, column by column. A wall time is a time on the local clock,
before it is converted to UTC. `readings.values` is an array indexed by measurement and then by reading, in
which NaN means not measured.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from core.clock import Millis
from core.weather.columns import Columns, Floats, Integers
from core.weather.validation import validate_time
from ingest.parsers.csv.cells import CellReader
from ingest.parsers.csv.columns import Column
from ingest.parsers.csv.exports import DEW_POINT, NDBC
from ingest.parsers.csv.header import Header
from ingest.parsers.csv.options import DecimalMark
from ingest.parsers.csv.records import SPACES, Record, by_column, in_blocks
from ingest.parsers.csv.times import (
    NoSuchTimeError,
    WallTimeParser,
    ZoneConverter,
    parse_iso_wall_times,
    zone_column,
)
from ingest.parsers.humidity import relative_humidity


class BadRow(NamedTuple):
    line: int
    is_skipped: bool
    """If false, the row's valid values are still imported."""
    errors: Sequence[str]


class Block(NamedTuple):
    """The readings and errors from consecutive rows of a file."""

    lines: Integers
    """The line number of each reading."""
    readings: Columns
    """The readings, in the order of the file."""
    bad_rows: Sequence[BadRow]

    def without_empty_rows(self) -> "Block":
        measured = np.flatnonzero(~np.isnan(self.readings.values).all(axis=0))
        return self._replace(lines=self.lines[measured], readings=self.readings.take(measured))


class RowShape(NamedTuple):
    """The allowed numbers of cells in a row. In any other row, cells may have shifted into the
    wrong columns.
    """

    min_cells: int
    width: int
    """The number of columns in the header. Any cells beyond it must be blank."""

    def fits(self, cells: list[str]) -> bool:
        count = len(cells)
        return count == self.width or (count >= self.min_cells and not "".join(cells[self.width :]).strip())


def row_shape(header: Header, columns: Sequence[Column]) -> RowShape:
    width = len(header.headings)
    # In a space-separated file, an empty cell shifts the later ones, so every cell is required.
    if header.separator == SPACES:
        # The US National Data Buoy Center added the TIDE column during 2000, and that year's earlier rows
        # lack it.
        return RowShape(width - (header.export is NDBC and header.headings[-1].key == "tide"), width)
    # A column is optional if it was detected automatically and holds a less common measurement, such as
    # visibility. A row may end before such columns, unless the file has no other measurements.
    required = [column for column in columns if not column.is_optional] or columns
    needed = [*header.time, *(column.heading for column in required), zone_column(header)]
    return RowShape(max(heading.index for heading in needed if heading) + 1, width)


@dataclass(frozen=True)
class ParsePlan:
    """Everything that is determined about a file before its rows are read."""

    header: Header
    shape: RowShape
    columns: dict[Column, DecimalMark]
    parse_wall_time: WallTimeParser


def read_blocks(
    records: Iterator[Record], plan: ParsePlan, converter: ZoneConverter, received_at: Millis
) -> Iterator[Block]:
    """Yields a reading for every row with a valid time, even if the row has no values."""
    readers = [CellReader(column, decimal) for column, decimal in plan.columns.items()]
    for records_in_block in in_blocks(records):
        valid_records, times, bad_rows = _read_times(records_in_block, plan, converter, received_at)
        texts = by_column(valid_records, plan.shape.width)
        values = {}
        errors: defaultdict[int, list[str]] = defaultdict(list)
        for reader in readers:
            values[reader.column.name], cell_errors = reader.read(texts[reader.column.heading.index])
            for position, message in cell_errors.items():
                errors[position].append(message)
        if any(map(gives_humidity, plan.columns)):
            _add_humidity(values)
        # Each reading has a time, a time of receipt and a version (a sequence number that is assigned later,
        # so 0 here).
        stamps = np.array([times, np.full_like(times, received_at), np.zeros_like(times)])
        readings = Columns.from_mapping(stamps, values)
        lines = [line for line, _ in valid_records]
        empty = set(np.flatnonzero(np.isnan(readings.values).all(axis=0)).tolist())
        for position in empty | errors.keys():
            messages = errors[position] or ["the row has no measurement"]
            bad_rows.append(BadRow(lines[position], position in empty, messages))
        yield Block(np.array(lines, np.int64), readings, sorted(bad_rows))


def gives_humidity(column: Column) -> bool:
    """Whether the column is a dew point from which missing humidity is derived.

    That applies only to files in a known export format, whose columns have an `export_column` definition.
    """
    return column.name == DEW_POINT and column.export_column is not None


def _read_times(
    block: list[Record], plan: ParsePlan, converter: ZoneConverter, received_at: Millis
) -> tuple[list[Record], Integers, list[BadRow]]:
    """Returns the records with a valid cell count and time, their times, and the other records' errors."""
    # The fast path converts the whole block at once. `validate_time` returns an error or None.
    if {len(cells) for _, cells in block} == {plan.shape.width} and (
        wall_times := parse_iso_wall_times(block, plan.header)
    ):
        times = converter.block_to_utc(*wall_times)
        if times is not None and not any(
            validate_time(int(extreme), received_at) for extreme in (times.min(), times.max())
        ):
            return block, times, []
    results = [_read_time(cells, plan, converter, received_at) for _, cells in block]
    is_valid = [isinstance(result, int) for result in results]
    bad_rows = [
        BadRow(line, True, [result])
        for (line, _), result in zip(block, results, strict=True)
        if isinstance(result, str)
    ]
    return list(compress(block, is_valid)), np.array(list(compress(results, is_valid)), np.int64), bad_rows


def _read_time(
    cells: list[str], plan: ParsePlan, converter: ZoneConverter, received_at: Millis
) -> Millis | str | None:
    """Returns the row's time, an error message, or None if the row is a comment."""
    if not plan.shape.fits(cells):
        return None if _is_comment(cells) else _cell_count_error(cells, plan.shape)
    try:
        time = converter.to_utc(*plan.parse_wall_time(cells))
    except (ValueError, OverflowError):
        return None if _is_comment(cells) else invalid_time_message(cells, plan.header)
    except NoSuchTimeError as error:
        return f"time {_time_text(cells, plan.header)!r} {error}"
    time_error = validate_time(time, received_at)
    return time_error.message if time_error else time


def _is_comment(cells: list[str]) -> bool:
    # Spreadsheets write errors such as `#VALUE!`, `####` and `#N/A`, which are not comments.
    return bool(cells) and cells[0].startswith("#") and not cells[0].endswith(("!", "##", "N/A"))


def _cell_count_error(cells: list[str], shape: RowShape) -> str:
    if not cells:
        return "the row's quotes do not pair up"
    return f"the header has {shape.width} columns, but the row has {len(cells)}"


def _time_text(cells: list[str], header: Header) -> str:
    return " ".join(cells[heading.index].strip() for heading in header.time).strip()[:60]


def invalid_time_message(cells: list[str], header: Header) -> str:
    text = _time_text(cells, header)
    return f"time {text!r} is not a date and time like 2024-06-01 14:30" if text else "the row has no time"


def _add_humidity(values: dict[str, Floats]) -> None:
    if "temperature" in values:
        derived = map(relative_humidity, values["temperature"].tolist(), values[DEW_POINT].tolist())
        reported = values.get("humidity", np.nan)
        values["humidity"] = np.where(np.isnan(reported), np.array(list(derived), np.float64), reported)
