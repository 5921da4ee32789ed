"""The entry point of the CSV parser.

It first scans the whole file to determine the columns, units, decimal mark, date order and time zone, and
rejects the file if they are ambiguous. Only then does it read the rows.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from typing import TextIO

from core.clock import DAY, Millis
from core.errors import BadInputError
from core.weather.events import CONDITION
from ingest.parsers.csv.airport_rain import RoutineSchedule, rain_since_previous_row
from ingest.parsers.csv.columns import Column, choose_columns
from ingest.parsers.csv.exports import IEM
from ingest.parsers.csv.header import Header, find_header
from ingest.parsers.csv.options import ColumnMap, CsvOptions, DateOrder, parse_maps
from ingest.parsers.csv.prescan import Prescan
from ingest.parsers.csv.records import SEPARATORS, Record, head_lines, read_records
from ingest.parsers.csv.rows import (
    Block,
    ParsePlan,
    RowShape,
    gives_humidity,
    invalid_time_message,
    read_blocks,
    row_shape,
)
from ingest.parsers.csv.stations import SeveralStationsError, select_station
from ingest.parsers.csv.times import ZoneConverter, choose_zone, has_split_date, wall_time_parser

_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class Table:
    """A CSV file whose layout has been determined. Its rows are read as `blocks` is iterated."""

    description: list[str]
    """Lines for the user that say how the layout, columns, units and time zone were interpreted."""
    notices: list[str]
    """Messages about the rows and columns that are left out. Every import prints them, not only a dry run."""
    names: list[str]
    """The names of the numeric measurements whose columns are not empty."""
    blocks: Iterator[Block]
    """The parsed rows, in batches."""


def read_csv(file: TextIO, options: CsvOptions, received_at: Millis) -> Table:
    """Parses the file, or raises BadInputError if it is unreadable or ambiguous.

    An invalid row raises nothing; it is listed in its block. If the file mixes several stations, only the
    rows of `options.station` are read. `options.maps` are the user's `--map` arguments, which assign columns
    to measurements.
    """
    maps = parse_maps(options.maps)
    header = find_header(head_lines(file), maps)
    read_from_start = partial(read_records, file, header.separator, header.first_data_line)
    try:
        return _read_table(read_from_start, header, maps, options, received_at)
    except SeveralStationsError:
        if not options.station or not (
            selection := select_station(read_from_start(), header, options.station)
        ):
            raise
    table = _read_table(lambda: selection.apply(read_from_start()), header, maps, options, received_at)
    return replace(table, notices=[selection.notice(), *table.notices])


def _read_table(
    read_from_start: Callable[[], Iterator[Record]],
    header: Header,
    maps: Sequence[ColumnMap],
    options: CsvOptions,
    received_at: Millis,
) -> Table:
    zone, zone_reason = choose_zone(header, options)
    sample = list(islice(read_from_start(), _SAMPLE_ROWS))
    columns, left_out = choose_columns(header, maps, [cells for _, cells in sample])
    shape = row_shape(header, columns)
    sample = _rows_with_valid_width(sample, shape)

    prescan = Prescan(header, maps, columns, shape)
    prescan.scan(read_from_start())
    columns, ambiguity_reasons = _drop_ambiguous_columns(
        _one_column_per_measurement(columns, prescan), prescan, options
    )
    left_out += ambiguity_reasons
    if not columns:
        raise BadInputError(left_out[0])
    order = options.date_order or prescan.date_order()
    split_date = has_split_date(header.time, [cells for _, cells in sample])
    parse_wall_time = wall_time_parser(header, split_date, order or "dmy", received_at)
    plan = ParsePlan(
        header,
        shape,
        {column: options.decimal or prescan.decimal(column) for column in columns},
        parse_wall_time,
    )
    newest_first = _is_newest_first(_sample_times(sample, plan))

    def read_all() -> Iterator[Block]:
        return read_blocks(read_from_start(), plan, ZoneConverter(zone, newest_first), received_at)

    blocks = read_all()
    if any(map(_is_accumulated_rain, columns)):
        blocks = rain_since_previous_row(blocks, RoutineSchedule(read_all()))
    description = [*_describe_time(plan, order, f"{zone} ({zone_reason})"), *_describe_columns(plan)]
    notices = prescan.stations.notices(options.station) + [f"Left out: {reason}" for reason in left_out]
    names = [
        column.name for column in columns if prescan.evidence[column].has_values and column.name != CONDITION
    ]
    return Table(description, notices, names, map(Block.without_empty_rows, blocks))


def _drop_ambiguous_columns(
    columns: Sequence[Column], prescan: Prescan, options: CsvOptions
) -> tuple[list[Column], list[str]]:
    """Returns the columns with a clear unit and decimal mark, and the reasons why others were left out.

    Only an optional column (an extra sensor that was recognized by its heading) can be left out. Ambiguity in
    any other column rejects the file.
    """
    unambiguous, left_out = [], []
    for column in columns:
        try:
            prescan.evidence[column].check_unit()
        except BadInputError as error:
            if not column.is_optional:
                raise
            left_out.append(str(error))
            continue
        try:
            if column.is_optional and not options.decimal:
                # This raises if the decimal mark is ambiguous.
                prescan.decimal(column)
            unambiguous.append(column)
        except BadInputError as error:
            left_out.append(f"column {column.heading.text!r}, {error}")
    return unambiguous, left_out


def _rows_with_valid_width(sample: list[Record], shape: RowShape) -> list[Record]:
    if valid_records := [(line, cells) for line, cells in sample if shape.fits(cells)]:
        return valid_records
    line, cells = sample[0]
    raise BadInputError(
        f"the header has {shape.width} columns, but line {line} has {len(cells)}, and no nearby row matches; "
        "put quotes around cells that hold the separator, or save the file with semicolons"
    )


def _one_column_per_measurement(columns: Sequence[Column], prescan: Prescan) -> list[Column]:
    """Chooses one column per measurement for the whole file: the first that has any numbers.

    Choosing row by row would be wrong. An airport's two kinds of pressure (altimeter setting and sea-level
    pressure) differ, so a switch between them would look like a storm.
    """
    filled = {column for column in columns if prescan.evidence[column].has_numbers}
    chosen: dict[str, Column] = {}
    for column in columns:
        if column.name not in chosen or (column in filled and chosen[column.name] not in filled):
            chosen[column.name] = column
    return list(chosen.values())


def _is_accumulated_rain(column: Column) -> bool:
    """Whether the column's rain is a running total since the airport's last routine hourly report."""
    return column.name == "precipitation" and bool(
        column.export_column and column.export_column.since_routine_report
    )


def _sample_times(sample: Sequence[Record], plan: ParsePlan) -> list[Millis]:
    """Returns the valid local times of the sample's rows.

    Raises BadInputError if there are none, or if they are bare dates and many of them repeat.
    """
    times = []
    for _, cells in sample:
        with suppress(ValueError, OverflowError):
            wall_time, _utc_offset = plan.parse_wall_time(cells)
            times.append(wall_time)
    advice = "name its columns with --map time=COLUMN or --map time=DATE+CLOCK"
    if not times:
        line, cells = sample[0]
        raise BadInputError(
            f"line {line}: {invalid_time_message(cells, plan.header)}, "
            f"and the next rows have no valid time either; {advice}"
        )
    if not any(time % DAY for time in times) and 2 * len(set(times)) <= len(times):
        raise BadInputError(
            f"rows share a date but have no time of day, so they would overwrite one another; {advice}"
        )
    return times


def _is_newest_first(times: Sequence[Millis]) -> bool:
    return sum((next_time < time) - (next_time > time) for time, next_time in pairwise(times)) > 0


def _describe_time(plan: ParsePlan, order: DateOrder | None, zone: str) -> list[str]:
    header = plan.header
    name = header.export.name if header.export else "a Barograph export" if header.is_barograph else "a table"
    # `plan.columns` maps each column to its decimal mark.
    decimal = "commas" if "," in plan.columns.values() else "points"
    order_note = {"dmy": ", day first", "mdy": ", month first", None: ""}[order]
    return [
        f"layout: {name}, separated by {SEPARATORS[header.separator]}, with decimal {decimal}",
        f"time: {' + '.join(repr(heading.text) for heading in header.time)}{order_note}",
        f"zone of times with no offset: {zone}",
    ]


def _describe_columns(plan: ParsePlan) -> list[str]:
    lines = []
    for column in plan.columns:
        column_text = repr(column.heading.text) + (column.unit and f" in {column.unit}")
        if gives_humidity(column):
            lines.append(f"humidity, where none is given: from the dew point, {column_text}")
        if _is_accumulated_rain(column):
            column_text += ", minus the amount in the hour's earlier reports"
        elif plan.header.export is IEM and column.heading.key == "alti":
            # IEM is the Iowa Environmental Mesonet, which exports airport reports.
            column_text += ", the altimeter setting, standing in for sea-level pressure"
        lines.append(f"{column.name}: {column_text}")
    used = {*plan.header.time, *(column.heading for column in plan.columns)}
    if unread := [
        repr(heading.text) for heading in plan.header.headings if heading.text and heading not in used
    ]:
        more = f" and {len(unread) - 12} more" if len(unread) > 12 else ""
        lines.append(f"not read: {', '.join(unread[:12])}{more}")
    return lines
