"""Detects a CSV file that holds several stations, and selects the rows of one of them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from core.errors import BadInputError
from ingest.parsers.csv.header import Header
from ingest.parsers.csv.headings import Heading, normalize_name
from ingest.parsers.csv.records import Record

MAX_STATIONS = 100_000

# The names of a station column, in the form of `Heading.key`: lower case, without spaces or punctuation.
_STATION_COLUMNS = ("station", "stationid", "stationsid", "stationname", "observationstation")


class SeveralStationsError(BadInputError):
    """The file holds several stations. It is rejected unless `--station` names one of them."""


class StationCheck:
    """Checks that all rows belong to one station."""

    def __init__(self, header: Header) -> None:
        self._column = _station_column(header)
        self._is_barograph_export = header.is_barograph
        # The first station's name, and the line on which it first appears.
        self._first_station: tuple[str, int] | None = None
        self._other_spelling: str | None = None

    def scan(self, rows: list[Record]) -> None:
        """Checks a block of rows. Raises SeveralStationsError if one of them names a second station."""
        if self._column is None:
            return
        index = self._column.index
        first_lines = {cells[index].strip(): line for line, cells in reversed(rows) if index < len(cells)}
        for name, line in sorted(first_lines.items(), key=lambda entry: entry[1]):
            if not normalize_name(name):
                continue
            first, first_line = self._first_station = self._first_station or (name, line)
            if name == first:
                continue
            # Station ids must match exactly, so in a Barograph export `a-1` and `A1` are two stations. A
            # value that is not ASCII cannot be an id, so it is compared as a name. Names may differ in case
            # and punctuation, as they do in other programs' files.
            if normalize_name(name) != normalize_name(first) or (
                self._is_barograph_export and (name + first).isascii()
            ):
                raise SeveralStationsError(
                    f"the file holds several stations, such as {first[:40]!r} (line {first_line}) and "
                    f"{name[:40]!r} (line {line}); give one of their ids as --station "
                    "to import its rows, or split the file"
                )
            self._other_spelling = self._other_spelling or name

    def notices(self, station: str | None) -> list[str]:
        """Returns a message for the user if the file's station has two spellings.

        It also returns one if a Barograph export names another station than `station`, the one that is
        imported to.
        """
        if self._first_station is None:
            return []
        first_name, _ = self._first_station
        name = first_name[:64]
        if self._other_spelling:
            return [f"{name!r} and {self._other_spelling[:64]!r} are read as one station."]
        if self._is_barograph_export and station not in (None, name):
            return [f"The file holds only station {name!r}. Its rows go to {station!r}."]
        return []


class StationFilter(NamedTuple):
    """A filter for one station's rows in a file that holds several stations."""

    header: Header
    name: str
    other_row_count: int
    other_name: str
    """The name of one of the other stations, as an example for the user."""

    def notice(self) -> str:
        return (
            f"The file holds several stations. Only the rows of {self.name!r} are read, "
            f"and not the {self.other_row_count} of others, such as {self.other_name[:64]!r}."
        )

    def apply(self, records: Iterable[Record]) -> Iterator[Record]:
        return (record for record, name in _with_stations(records, self.header) if name in (None, self.name))


def select_station(records: Iterable[Record], header: Header, station: str) -> StationFilter | None:
    """Returns the filter for the station's rows, or None unless exactly one station in the file matches."""
    counts: Counter[str] = Counter()
    for _, name in _with_stations(records, header):
        if name is not None:
            counts[name] += 1
            if len(counts) > MAX_STATIONS:
                raise BadInputError(f"the file holds more than {MAX_STATIONS:,} stations; split it")
    names = (
        [station]
        if station in counts
        else [name for name in counts if normalize_name(name) == normalize_name(station)]
    )
    if len(names) != 1:
        return None
    del counts[names[0]]
    return StationFilter(header, names[0], counts.total(), next(filter(None, counts)))


def _with_stations(records: Iterable[Record], header: Header) -> Iterator[tuple[Record, str | None]]:
    """Pairs each record with its station's name, or with None if it is a comment, header or other non-data
    row.
    """
    column = _station_column(header)
    assert column is not None
    station_index, time_index = column.index, header.time[0].index
    for record in records:
        _, cells = record
        if time_index < len(cells) and any(map(str.isdigit, cells[time_index])):
            yield record, cells[station_index].strip() if station_index < len(cells) else ""
        else:
            yield record, None


def _station_column(header: Header) -> Heading | None:
    return next((heading for heading in header.headings if heading.key in _STATION_COLUMNS), None)
