"""The first pass over a CSV file, made before any row is imported.

It resolves what a single row leaves ambiguous: the decimal mark, the order of day and month, and whether an
assumed unit is plausible. It rejects the file if the whole file leaves one of them ambiguous.

A `Record` is a row's line number and its cells. An optional column is an extra sensor that is left out of the
import if it is ambiguous.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from core.errors import BadInputError
from core.weather.units import Quantity
from ingest.parsers.csv.cells import missing_markers
from ingest.parsers.csv.columns import Column, unit_error
from ingest.parsers.csv.header import Header, as_header
from ingest.parsers.csv.numbers import (
    ambiguous_mark,
    decimal_mark,
    is_missing,
    parse_number,
    plain_numbers,
    split_unit,
)
from ingest.parsers.csv.options import ColumnMap, DateOrder, DecimalMark
from ingest.parsers.csv.records import SPACES, Record, by_column, in_blocks
from ingest.parsers.csv.rows import RowShape
from ingest.parsers.csv.stations import StationCheck
from ingest.parsers.csv.times import YEAR_LAST_DATE

_MAX_SEEN_CELLS = 20_000

_DIGIT = re.compile(r"\d")

# A number such as 1.013, in which the point may be a decimal mark or a thousands separator.
_AMBIGUOUS_NUMBER = r"-?[1-9]\d{0,2}\.\d{3}$"
# The forms of a plain number: one with an ambiguous point, one whose point can only be a decimal mark, and
# any number. Only one example of each form is examined, because further examples add no evidence.
_NUMBER_FORMS = [
    re.compile(form, re.MULTILINE)
    for form in (f"^{_AMBIGUOUS_NUMBER}", rf"^(?!{_AMBIGUOUS_NUMBER}).*\..*", ".+")
]


class ColumnEvidence:
    """Collects what the numbers in one column reveal about its decimal mark and its unit."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._kind = column.kind
        self._is_temperature = self._kind.quantity is Quantity.TEMPERATURE
        # A kind of measurement has a `quantity` only if its unit differs between systems of units.
        may_have_other_unit = self._is_temperature or (column.is_optional and self._kind.quantity is not None)
        self._checks_unit = column.unit_is_assumed and may_have_other_unit
        self._missing_markers = missing_markers(column)
        self._seen: set[str] = set()
        self._like_celsius = self._like_fahrenheit = self._in_range = self._out_of_range = 0
        self.has_numbers = self.has_values = False
        self.decimal_marks: set[str] = set()
        self.ambiguous_numbers: dict[str, tuple[int, str]] = {}
        """For each of `.` and `,`: the line and text of the first number in which it is ambiguous."""

    def scan(self, rows: Sequence[Record], texts: Sequence[str]) -> None:
        """Examines this column's cells (`texts`) in the rows, and skips those that were seen before."""
        if len(self._seen) > _MAX_SEEN_CELLS:
            self._seen.clear()
        if self._seen.issuperset(texts):
            return
        unseen = [text for text in dict.fromkeys(texts) if text not in self._seen]
        self._seen.update(unseen)
        numbers = plain_numbers(unseen)
        if numbers is not None:
            joined = "\n".join(unseen)
            unseen = [match[0] for form in _NUMBER_FORMS if (match := form.search(joined))]
            for value in numbers.tolist() if self._checks_unit else ():
                self._count(value)
        for text in unseen:
            number, suffix = split_unit(text)
            self.has_values = self.has_values or not is_missing(text)
            if not number:
                continue
            self.has_numbers = True
            if mark := ambiguous_mark(number):
                if mark not in self.ambiguous_numbers:
                    line, _ = rows[texts.index(text)]
                    self.ambiguous_numbers[mark] = line, number
            elif mark := decimal_mark(number):
                self.decimal_marks.add(mark)
            if self._checks_unit and numbers is None and not suffix:
                with suppress(ValueError):
                    self._count(parse_number(number, "."))

    def _count(self, value: float) -> None:
        """Counts whether the value is in range, and whether it looks like Celsius or like Fahrenheit."""
        self._like_fahrenheit += 50 <= value <= 135
        self._like_celsius += value < 50
        if value == value and value not in self._missing_markers:  # Only NaN differs from itself.
            is_in_range = self._kind.allows(value)
            self._in_range += is_in_range
            self._out_of_range += not is_in_range

    def check_unit(self) -> None:
        """Raises BadInputError if the values contradict the unit that was assumed.

        This needs the whole column. A check of single rows would reject 70 °F, but store 60 °F as 60 °C.
        """
        column = self._column
        # Barograph's own exports are metric, so they are only checked if a value is out of range.
        if column.is_barograph_export and not self._out_of_range:
            return
        like_fahrenheit, like_celsius = self._like_fahrenheit, self._like_celsius
        if self._is_temperature and (
            like_fahrenheit > like_celsius or (like_fahrenheit > 10 and 4 * like_fahrenheit > like_celsius)
        ):
            raise self._unit_error("look like Fahrenheit")
        if column.is_optional and self._out_of_range > self._in_range:
            raise self._unit_error(f"are impossible in {column.unit}")

    def _unit_error(self, problem: str) -> BadInputError:
        return unit_error(self._column.name, self._column.heading, f"has no unit, and its values {problem}")


class Prescan:
    """Scans all rows for evidence about the date order and each column's numbers.

    It also checks that all rows are from one station. `maps` are the `--map` options, and `shape` gives the
    numbers of cells that a row may have.
    """

    def __init__(
        self, header: Header, maps: Sequence[ColumnMap], columns: Sequence[Column], shape: RowShape
    ) -> None:
        self._header, self._maps, self._shape = header, maps, shape
        self._date_examples: dict[str, str] = {}
        """The first example of each kind of date (see `_date_kind`), for error messages."""
        self.stations = StationCheck(header)
        self.evidence = {column: ColumnEvidence(column) for column in columns}

    def scan(self, records: Iterator[Record]) -> None:
        # `header.time` lists the date and time columns. The first holds a full timestamp, a date, or the
        # first part of a date that is split over three columns.
        time_index, width = self._header.time[0].index, self._shape.width
        for rows in in_blocks(records):
            texts = by_column(rows, width)
            if {len(cells) for _, cells in rows} != {width} or not all(map(_DIGIT.search, texts[time_index])):
                rows = list(filter(self._is_data, rows))
                texts = by_column(rows, width)
            self.stations.scan(rows)
            self._scan_dates(rows, texts[time_index])
            for column, evidence in self.evidence.items():
                evidence.scan(rows, texts[column.heading.index])

    def _is_data(self, record: Record) -> bool:
        """Whether the row has a digit in its time cell, and a valid number of cells.

        Raises BadInputError if the row is another table's header.
        """
        line, cells = record
        index = self._header.time[0].index
        if index < len(cells) and _DIGIT.search(cells[index]):
            return self._shape.fits(cells)
        other_header = as_header(record, self._header.separator, self._maps)
        if other_header and _heading_names(other_header) != _heading_names(self._header):
            raise BadInputError(f"line {line} starts a table with other columns; import each on its own")
        return False

    def _scan_dates(self, rows: list[Record], texts: Sequence[str]) -> None:
        matches = list(map(YEAR_LAST_DATE.match, texts))
        if not any(matches):
            return
        previous = None
        for (line, _), match in zip(rows, matches, strict=True):
            if match and match[0] != previous:
                previous = match[0]
                self._date_examples.setdefault(
                    _date_kind(*match.groups()), f"line {line}: {previous.strip()!r}"
                )

    def decimal(self, column: Column) -> DecimalMark:
        """Returns the decimal mark for a column, or raises BadInputError if it is ambiguous.

        Optional columns can resolve an ambiguity in the required columns, but never override their mark or
        make it ambiguous.
        """
        all_evidence = list(self.evidence.values())
        if column.is_optional:
            return self._infer_decimal(all_evidence, [self.evidence[column]])
        required = [
            evidence for other_column, evidence in self.evidence.items() if not other_column.is_optional
        ]
        try:
            return self._infer_decimal(required, required)
        except BadInputError:
            with suppress(BadInputError):
                return self._infer_decimal(all_evidence, required)
            raise

    def _infer_decimal(
        self, sources: Sequence[ColumnEvidence], targets: Sequence[ColumnEvidence]
    ) -> DecimalMark:
        """Infers the mark from the `sources` columns, and raises if a number in `targets` stays ambiguous."""
        marks = {mark for evidence in sources for mark in evidence.decimal_marks}
        if marks == {","}:
            return ","
        if marks != {"."}:
            examples = [
                (*example, mark) for target in targets for mark, example in target.ambiguous_numbers.items()
            ]
            for line, number, mark in sorted(examples, key=lambda example: example[0]):
                # With no other evidence, a point is a decimal mark if commas or spaces separate the cells.
                if mark == "," or marks or self._header.separator not in (",", SPACES):
                    raise BadInputError(
                        f"line {line}: {number!r} may have decimals or thousands; "
                        "name the decimal mark with --decimal . or --decimal ,"
                    )
        return "."

    def date_order(self) -> DateOrder | None:
        """Returns whether the day or the month comes first, or None if no date depends on it."""
        dates = self._date_examples
        heading = self._header.time[0]
        # The heading, or its `note` (its text in brackets), may give the format, such as `dd/mm/yyyy`.
        if match := re.search(r"\b(?:(dd?\Wmm?)|mm?\Wdd?)\Wyy", f"{heading.text} {heading.note}".casefold()):
            return "dmy" if match[1] else "mdy"
        advice = "use --date-order dmy or --date-order mdy"
        if "dashed" in dates:
            raise BadInputError(f"{dates['dashed']} may start with the year, the month or the day; {advice}")
        if "dmy" in dates and "mdy" in dates:
            raise BadInputError(f"{dates['dmy']} has the day first, but {dates['mdy']} the month; {advice}")
        if "mdy" in dates:
            return "mdy"
        if "either" in dates and "dmy" not in dates:
            raise BadInputError(f"{dates['either']} may have the day or the month first; {advice}")
        return "dmy" if dates.keys() & {"dmy", "dotted"} else None


def _date_kind(first: str, mark: str, second: str, year: str) -> str:
    """Classifies a date by what it reveals about the order of day and month."""
    if mark == "-" and len(year) == 2:
        return "dashed"
    low, high = sorted((int(first), int(second)))
    if low == high or not 1 <= low <= 12 or high > 31:
        return "no evidence"
    if high > 12:
        return "dmy" if int(first) == high else "mdy"
    # No country writes the month first in a date with dots.
    return "dotted" if mark == "." else "either"


def _heading_names(header: Header) -> list[str]:
    return [heading.text.casefold() for heading in header.headings]
