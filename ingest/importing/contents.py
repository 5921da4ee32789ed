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
    """The format-specific flags, named as on the command line. Each is None unless it was given."""

    station: str | None = None
    location: str | None = None
    month: str | None = None
    tz: str | None = None
    map: Sequence[str] | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None


class Request(NamedTuple):
    """The input of a format's loader."""

    file: BinaryIO
    flags: Flags
    database: Database
    received_at: Millis
    languages: Sequence[str] = ()
    dry_run: bool = False


class Entry(NamedTuple):
    """One item of a file, with the errors that were found in it."""

    place: str
    """Where the item is in the file, such as `line 14`."""
    event: Importable | Bulletin | None
    """None if the item is skipped."""
    faults: Sequence[str] = ()


class Rows(NamedTuple):
    """Many readings of one station, stored by column, which is far cheaper than one `Entry` for each."""

    source: str
    location: str
    block: Block
    remarks: Sequence[str] = ()
    """Warnings about rows that are nevertheless imported in full."""


class Contents(NamedTuple):
    """The result of a format's loader."""

    description: Sequence[str]
    """Lines for the user that say how the columns, units and time zone were interpreted."""
    entries: Iterable[Entry | Rows]
    faults: Sequence[str] = ()
    """Errors that do not belong to a single entry."""
    summary: Sequence[str] = ()
    """Lines to print after the counts."""
    rightly_empty: bool = False
    """If true, importing nothing is not an error. An example is the list of warnings on a calm day."""
