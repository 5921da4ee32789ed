"""Keeps the stations of one file apart."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from core.errors import BadInputError
from ingest.readers.csv.header import Header
from ingest.readers.csv.headings import Heading, key_of
from ingest.readers.csv.sensors import is_barograph_header
from ingest.readers.csv.sheet import Record

MAX_STATIONS = 100_000

_STATION_COLUMNS = ("station", "stationid", "stationsid", "stationname", "observationstation")


class SeveralStationsError(BadInputError):
    """Unless `--station` names one of them, the file is refused."""


class StationCheck:
    """Makes sure that all rows are of one station."""

    def __init__(self, header: Header) -> None:
        self._column = _station_column(header)
        # Here `a-1` and `A1` are two ids. In other programs' files they are two spellings of one name.
        self._holds_ids = is_barograph_header(header.headings)
        self._first: tuple[str, int] | None = None

    def scan(self, rows: list[Record]) -> None:
        if self._column is None:
            return
        index = self._column.index
        first_lines = {cells[index].strip(): line for line, cells in reversed(rows) if index < len(cells)}
        for name, line in sorted(first_lines.items(), key=lambda entry: entry[1]):
            if self._identity(name):
                first, first_line = self._first = self._first or (name, line)
                if self._identity(name) != self._identity(first):
                    raise SeveralStationsError(
                        f"the file holds several stations, such as {first[:40]!r} (line {first_line}) and "
                        f"{name[:40]!r} (line {line}); give one of their ids as --station "
                        "to import its rows, or split the file"
                    )

    def other_id(self, station: str | None) -> str | None:
        """The id in a file from `barograph export`, if the rows are imported under a different one."""
        return self._first[0] if self._holds_ids and self._first and self._first[0] != station else None

    def _identity(self, name: str) -> str:
        return name if self._holds_ids else key_of(name)


class Selection(NamedTuple):
    """One station's rows, in a file that holds several."""

    header: Header
    name: str
    other_rows: int

    def apply(self, records: Iterable[Record]) -> Iterator[Record]:
        return (each for each, name in _with_stations(records, self.header) if name in (None, self.name))


def select_station(records: Iterable[Record], header: Header, station: str) -> Selection | None:
    """None if the file does not hold that station."""
    counts: Counter[str] = Counter()
    for _, name in _with_stations(records, header):
        if name is not None:
            counts[name] += 1
            if len(counts) > MAX_STATIONS:
                raise BadInputError(f"the file holds more than {MAX_STATIONS:,} stations; split it")
    names = [station] if station in counts else []
    if not names and not is_barograph_header(header.headings):
        names = [name for name in counts if key_of(name) == key_of(station)]
    return Selection(header, names[0], counts.total() - counts[names[0]]) if len(names) == 1 else None


def _with_stations(records: Iterable[Record], header: Header) -> Iterator[tuple[Record, str | None]]:
    """None marks what is not a row of data, such as a comment or a second header."""
    column = _station_column(header)
    assert column is not None
    station, time = column.index, header.time[0].index
    for record in records:
        cells = record[1]
        if time < len(cells) and any(map(str.isdigit, cells[time])):
            yield record, cells[station].strip() if station < len(cells) else ""
        else:
            yield record, None


def _station_column(header: Header) -> Heading | None:
    return next((each for each in header.headings if each.key in _STATION_COLUMNS), None)
