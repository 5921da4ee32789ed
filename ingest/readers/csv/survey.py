"""Reads the whole file once before any row is given, to settle or refuse what single rows leave open."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from core.errors import BadInputError
from ingest.readers.csv.columns import Column
from ingest.readers.csv.dates import YEAR_LAST
from ingest.readers.csv.evidence import Evidence
from ingest.readers.csv.header import Header, as_header
from ingest.readers.csv.maps import Map
from ingest.readers.csv.options import DateOrder, DecimalMark
from ingest.readers.csv.rows import Shape
from ingest.readers.csv.sheet import SPACES, Record, by_column, in_blocks
from ingest.readers.csv.stations import StationCheck

_DIGIT = re.compile(r"\d")


class Survey:
    """Scans all rows for evidence about the stations, the date order, and each column's numbers."""

    def __init__(self, header: Header, maps: Sequence[Map], columns: Sequence[Column], shape: Shape) -> None:
        self._header, self._maps, self._shape = header, maps, shape
        self._dates: dict[str, str] = {}
        """The first example of each kind of date (see `_date_kind`), for error messages."""
        self.stations = StationCheck(header)
        self.evidence = {column: Evidence(column) for column in columns}

    def scan(self, records: Iterator[Record]) -> None:
        time, width = self._header.time[0].index, self._shape.width
        for rows in in_blocks(records):
            texts = by_column(rows, width)
            if {len(cells) for _, cells in rows} != {width} or not all(map(_DIGIT.search, texts[time])):
                rows = list(filter(self._is_data, rows))
                texts = by_column(rows, width)
            self.stations.scan(rows)
            self._scan_dates(rows, texts[time])
            for column, evidence in self.evidence.items():
                evidence.scan(rows, texts[column.heading.index])

    def _is_data(self, record: Record) -> bool:
        line, cells = record
        index = self._header.time[0].index
        if index < len(cells) and _DIGIT.search(cells[index]):
            return self._shape.fits(cells)
        other = as_header(record, self._header.separator, self._maps)
        if other and _heading_names(other) != _heading_names(self._header):
            raise BadInputError(f"line {line} starts a table with other columns; import each on its own")
        return False

    def _scan_dates(self, rows: list[Record], texts: Sequence[str]) -> None:
        matches = list(map(YEAR_LAST.match, texts))
        if not any(matches):
            return
        previous = None
        for (line, _), match in zip(rows, matches, strict=True):
            if match and match[0] != previous:
                previous = match[0]
                self._dates.setdefault(_date_kind(*match.groups()), f"line {line}: {previous.strip()!r}")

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

    def _infer_decimal(self, sources: Sequence[Evidence], targets: Sequence[Evidence]) -> DecimalMark:
        """Infers the mark from the `sources` columns, and raises if it leaves a number in `targets`
        ambiguous.
        """
        marks = {mark for evidence in sources for mark in evidence.decimal_marks}
        if marks == {","}:
            return ","
        if marks != {"."}:
            examples = [
                (*example, mark) for target in targets for mark, example in target.doubtful_numbers.items()
            ]
            for line, number, mark in sorted(examples, key=lambda example: example[0]):
                if mark == "," or marks or self._header.separator not in (",", SPACES):
                    raise BadInputError(
                        f"line {line}: {number!r} may have decimals or thousands; "
                        "name the decimal mark with --decimal . or --decimal ,"
                    )
        return "."

    def date_order(self) -> DateOrder | None:
        """Returns whether the day or the month comes first, or None if no date depends on it."""
        dates = self._dates
        heading = self._header.time[0]
        if match := re.search(r"\b(?:(dd?\Wmm?)|mm?\Wdd?)\Wyy", f"{heading.text} {heading.note}".casefold()):
            return "dmy" if match[1] else "mdy"
        flags = "use --date-order dmy or --date-order mdy"
        if "dashed" in dates:
            raise BadInputError(f"{dates['dashed']} may start with the year, the month or the day; {flags}")
        if "dmy" in dates and "mdy" in dates:
            raise BadInputError(f"{dates['dmy']} has the day first, but {dates['mdy']} the month; {flags}")
        if "mdy" in dates:
            return "mdy"
        if "either" in dates and "dmy" not in dates:
            raise BadInputError(f"{dates['either']} may have the day or the month first; {flags}")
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
