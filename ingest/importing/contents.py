"""What a format's module is given, and what it gives back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from core.clock import Millis
from core.database.base import Database
from core.weather.warnings.bulletins import Bulletin
from ingest.importing.writer import Importable
from ingest.readers.csv import Block
from ingest.readers.csv.options import DateOrder, DecimalMark


@dataclass(frozen=True)
class Flags:
    """Each is named as on the command line, and is None unless it was given."""

    station: str | None = None
    location: str | None = None
    month: str | None = None
    tz: str | None = None
    map: Sequence[str] | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None


class Request(NamedTuple):
    file: BinaryIO
    flags: Flags
    database: Database
    received_at: Millis
    languages: Sequence[str] = ()
    dry_run: bool = False


class Entry(NamedTuple):
    place: str
    """Where in the file, such as `line 14`."""
    event: Importable | Bulletin | None
    """None means that it is skipped."""
    faults: Sequence[str] = ()


class Rows(NamedTuple):
    """Many readings of one source, which cost far less together than as an `Entry` each."""

    source: str
    location: str
    block: Block
    remarks: Sequence[str] = ()
    """About rows that are taken whole."""


class Contents(NamedTuple):
    description: Sequence[str]
    """The columns, units and zone as read, for people."""
    entries: Iterable[Entry | Rows]
    faults: Sequence[str] = ()
    """Those that belong to no one entry."""
    summary: Sequence[str] = ()
    """Said after the counts."""
    rightly_empty: bool = False
    """Nothing to take is then no failure, as on a day without warnings."""
