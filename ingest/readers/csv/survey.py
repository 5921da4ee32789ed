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
    def __init__(self, header: Header, maps: Sequence[Map], columns: Sequence[Column], shape: Shape) -> None:
        self._header, self._maps, self._shape = header, maps, shape
        self._dates: dict[str, str] = {}
        """The first example of each kind, for the message."""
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
        if other and _names(other) != _names(self._header):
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
        """Optional columns can settle how the others are read, but never change it or put it in doubt."""
        everything = list(self.evidence.values())
        if column.is_optional:
            return self._decimal(everything, [self.evidence[column]])
        required = [evidence for each, evidence in self.evidence.items() if not each.is_optional]
        try:
            return self._decimal(required, required)
        except BadInputError:
            with suppress(BadInputError):
                return self._decimal(everything, required)
            raise

    def _decimal(self, witnesses: Sequence[Evidence], doubted: Sequence[Evidence]) -> DecimalMark:
        marks = {mark for evidence in witnesses for mark in evidence.decimal_marks}
        if marks == {","}:
            return ","
        if marks != {"."}:
            examples = [
                (*example, mark) for each in doubted for mark, example in each.doubtful_numbers.items()
            ]
            for line, number, mark in sorted(examples, key=lambda example: example[0]):
                if mark == "," or marks or self._header.separator not in (",", SPACES):
                    raise BadInputError(
                        f"line {line}: {number!r} may have decimals or thousands; "
                        "name the decimal mark with --decimal . or --decimal ,"
                    )
        return "."

    def date_order(self) -> DateOrder | None:
        """None where no date depends on it."""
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
    if mark == "-" and len(year) == 2:
        return "dashed"
    low, high = sorted((int(first), int(second)))
    if low == high or not 1 <= low <= 12 or high > 31:
        return "no evidence"
    if high > 12:
        return "dmy" if int(first) == high else "mdy"
    # No country writes the month first with dots.
    return "dotted" if mark == "." else "either"


def _names(header: Header) -> list[str]:
    return [heading.text.casefold() for heading in header.headings]
