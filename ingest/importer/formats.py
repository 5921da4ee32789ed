"""The file formats that `barograph import` supports.

Each format has a loader, which runs the format's parser on the open file and returns `FileContents`.
`FORMATS` lists the loaders, with the command-line flags that each one accepts.
"""

import gzip
import re
import zlib
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from core.clock import Millis
from core.database.base import Database
from core.errors import BadInputError
from core.weather.sea_level import STATION_PRESSURE, columns_with_sea_level
from core.weather.warnings.bulletins import Bulletin
from ingest.importer.writer import Importable
from ingest.parsers.bulletins import MAX_DOCUMENT_BYTES, ParsedWarning
from ingest.parsers.cap import read_cap
from ingest.parsers.csv import Block, CsvOptions, read_csv
from ingest.parsers.csv.options import DateOrder, DecimalMark
from ingest.parsers.forecasts import MAX_FORECAST_BYTES, ParsedResponse
from ingest.parsers.met_norway import read_met_norway
from ingest.parsers.metar import MAX_LINE_LENGTH, Month, airport_reading, read_metars
from ingest.parsers.nws import read_nws
from ingest.parsers.open_meteo import read_open_meteo
from stores.alerts import unplaced, zone_names
from stores.locations import Location
from stores.locations.records import airport_codes
from stores.stations import sensor_names
from stores.stations.registration import require_location, require_station


@dataclass(frozen=True)
class FormatFlags:
    """The format-specific flags, named as on the command line. Each is None unless it was given."""

    station: str | None = None
    location: str | None = None
    month: str | None = None
    tz: str | None = None
    map: Sequence[str] | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None


class ImportRequest(NamedTuple):
    """The input of a format's loader."""

    file: BinaryIO
    flags: FormatFlags
    database: Database
    received_at: Millis
    languages: Sequence[str] = ()
    """The preferred languages for the text of official warnings."""
    dry_run: bool = False


class FileEntry(NamedTuple):
    """One item of a file, with the errors that were found in it."""

    position: str
    """Where the item is in the file, such as `line 14`."""
    event: Importable | Bulletin | None
    """A reading, a forecast or a bulletin (an official warning message). None if the item is skipped."""
    errors: Sequence[str] = ()


class StationRows(NamedTuple):
    """Many readings of one station, stored by column, which is far cheaper than an entry for each."""

    source: str
    """The id of the station."""
    location: str
    block: Block
    """The readings of consecutive rows, with their line numbers and the rows that could not be read."""
    warnings: Sequence[str] = ()
    """Warnings about rows that are nevertheless imported in full."""


class FileContents(NamedTuple):
    """The result of a format's loader."""

    description: Sequence[str]
    """Lines for the user that say how the columns, units and time zone were interpreted."""
    entries: Iterable[FileEntry | StationRows]
    errors: Sequence[str] = ()
    """Errors that do not belong to a single entry."""
    summary: Sequence[str] = ()
    """Lines to print after the counts."""
    may_be_empty: bool = False
    """If true, importing nothing is not an error. An example is the list of warnings on a calm day."""


class Format(NamedTuple):
    load: Callable[[ImportRequest], Awaitable[FileContents]]
    required_flags: tuple[str, ...] = ()
    """The flags that must be given with this format."""
    optional_flags: tuple[str, ...] = ()
    noun: str = "reading"
    """What the file is expected to contain, for use in messages."""


@contextmanager
def open_import_file(path: Path) -> Iterator[BinaryIO]:
    """Opens the file to import, and decompresses it if its name ends in `.gz`."""
    if not path.is_file():
        raise BadInputError(
            f"{path} is a pipe or a device; save it to a file first, since the import reads it repeatedly"
        )
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(BinaryIO, file)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise BadInputError(
            f"{path} is not a whole gzip file; download it again, or remove the .gz suffix if it is unpacked"
        ) from error


class _NonClosingTextWrapper(TextIOWrapper):
    def close(self) -> None:
        """Leaves the file open, because the progress bar still needs it after the parser has finished."""


def as_text(file: BinaryIO, encoding: str | None, errors: str = "strict") -> TextIOWrapper:
    try:
        return _NonClosingTextWrapper(file, encoding or "utf-8-sig", errors, newline="")
    except LookupError:
        raise BadInputError(f"--encoding {encoding} is unknown; try utf-8, utf-16 or cp1252") from None


async def load_csv(request: ImportRequest) -> FileContents:
    """Loads `--format csv`: the readings of one station."""
    flags, database = request.flags, request.database
    assert flags.station is not None
    station = await database.read(require_station, flags.station)
    location = await database.read(require_location, station.location)
    options = CsvOptions(
        flags.map or (), flags.tz, location.time_zone, flags.date_order, flags.decimal, station.code
    )
    table = read_csv(as_text(request.file, flags.encoding), options, request.received_at)
    description = table.description
    if station.elevation is not None and STATION_PRESSURE in table.names:
        description.append(
            f"pressure, where none is given: from {STATION_PRESSURE}, at {station.elevation:g} m"
        )
    await _claim_names(request, station.code, table.names)

    def entries() -> Iterator[StationRows]:
        for block in table.blocks:
            # If a row has no sea-level pressure, that is derived from the pressure measured at the station.
            readings, errors = columns_with_sea_level(block.readings, station.elevation)
            warnings = [
                f"line {block.lines[position]}: {error.message}" for position, error in errors.items()
            ]
            yield StationRows(station.code, location.id, block._replace(readings=readings), warnings)

    return FileContents(description, entries(), summary=table.notices)


async def _claim_names(request: ImportRequest, code: str, names: list[str]) -> None:
    """Registers the file's measurement names, of which a station may use only a limited number.

    A dry run only checks that limit.
    """
    try:
        if not request.dry_run:
            await request.database.write(sensor_names.claim, code, names, request.received_at)
        elif excess := sensor_names.beyond_limit(
            await request.database.read(sensor_names.claimed_by, code), names
        ):
            raise sensor_names.TooManyNamesError(excess)
    except sensor_names.TooManyNamesError as error:
        raise BadInputError(f"{error}; name the columns to read with --map") from None


async def load_metar(request: ImportRequest) -> FileContents:
    """Loads `--format metar`. Each report becomes a reading at its airport."""
    file, flags, database, received_at, *_ = request
    month = None if flags.month is None else _parse_month(flags.month)
    airports = await database.read(airport_codes)
    # Transmission errors leave stray bytes. Replacing them loses one field of a report instead of the whole
    # file.
    text = as_text(file, flags.encoding, errors="replace")

    def entries() -> Iterator[FileEntry]:
        for report in read_metars(iter(partial(text.readline, MAX_LINE_LENGTH + 1), ""), received_at, month):
            position = f"line {report.line}" + (f", {report.icao}" if report.icao else "")
            if report.icao and report.icao not in airports:
                yield FileEntry(position, None, ["no known airport has this code"])
            else:
                yield FileEntry(position, airport_reading(report, received_at), report.errors)

    date_note = f"in {flags.month}" if month else "the most recent such day; --month overrides it"
    description = [
        "layout: METAR reports, each in its own units",
        "zone: UTC",
        f"date, where the file gives only the day: {date_note}",
    ]
    return FileContents(description, entries())


def _parse_month(text: str) -> Month:
    if match := re.fullmatch(r"([12]\d{3})-(0?[1-9]|1[0-2])", text):
        return Month(int(match[1]), int(match[2]))
    raise BadInputError(f"--month must be a year and a month, such as 2025-01, not {text!r:.40}")


async def load_forecast(
    parse: Callable[[bytes, Sequence[Location], Millis], ParsedResponse], request: ImportRequest
) -> FileContents:
    """Loads `--format open-meteo` or `--format met-norway`: a saved API response for one location."""
    file, flags, database, received_at, *_ = request
    assert flags.location is not None
    location = await database.read(require_location, flags.location)
    # Reading one byte more than the parser's limit is enough for it to reject an oversized file.
    parsed = parse(file.read(MAX_FORECAST_BYTES + 1), [location], received_at)
    entries = [FileEntry(location.name, event) for event in parsed.events if isinstance(event, Importable)]
    return FileContents(parsed.description, entries, parsed.errors)


async def load_nws(request: ImportRequest) -> FileContents:
    """Loads `--format nws`: saved warnings of the US National Weather Service."""
    return await _warning_contents(read_nws(request.file.read(MAX_DOCUMENT_BYTES + 1)), request)


async def load_cap(request: ImportRequest) -> FileContents:
    """Loads `--format cap`: saved warnings in the Common Alerting Protocol."""
    return await _warning_contents(
        read_cap(request.file.read(MAX_DOCUMENT_BYTES + 1), request.languages), request
    )


async def _warning_contents(warnings: list[ParsedWarning], request: ImportRequest) -> FileContents:
    """Stores the names of zones, and builds the entries and a summary of the warnings that raise no alert."""
    database, now = request.database, request.received_at
    if not request.dry_run:
        await zone_names.learn_in_batches(
            database, [zone for warning in warnings for zone in warning.zones], now
        )
    bulletins = [warning.bulletin for warning in warnings if warning.bulletin]
    counts = {
        "Already past, and so raising no alert": sum(bulletin.is_past(now) for bulletin in bulletins),
        # A bulletin has an `ending` if it cancels a warning, reports its expiry, or gives the all-clear.
        "Cancellations": sum(bool(bulletin.ending) and not bulletin.is_all_clear for bulletin in bulletins),
        "Green messages, which mean no danger": sum(bulletin.is_all_clear for bulletin in bulletins),
        "Ignored as drills, tests or not public": sum(warning.ignored for warning in warnings),
    }
    summary = [f"{label}: {count}." for label, count in counts.items() if count]
    current = [bulletin.hazards for bulletin in bulletins if bulletin.hazards and not bulletin.is_past(now)]
    if (nowhere := await database.read(unplaced.among, current)).warnings:
        summary.append(f"{nowhere.describe()}.")
    return FileContents(
        ["layout: official warnings", "zone: as each time states"],
        [FileEntry(warning.position, warning.bulletin, warning.errors) for warning in warnings],
        summary=summary,
        may_be_empty=all(warning.ignored for warning in warnings),
    )


FORMATS = {
    "csv": Format(load_csv, ("station",), ("tz", "map", "date_order", "decimal", "encoding")),
    "metar": Format(load_metar, optional_flags=("month", "encoding")),
    "open-meteo": Format(partial(load_forecast, read_open_meteo), ("location",), noun="forecast"),
    "met-norway": Format(partial(load_forecast, read_met_norway), ("location",), noun="forecast"),
    "nws": Format(load_nws, noun="warning"),
    "cap": Format(load_cap, noun="warning"),
}


def choose_format(name: str, flags: FormatFlags) -> Format:
    """Returns the named format, after checking that the given flags are valid for it."""
    file_format = FORMATS.get(name.lower())
    if file_format is None:
        raise BadInputError(f"there is no --format {name!r:.40}; use one of {', '.join(FORMATS)}")
    given_flags = [flag for flag, value in asdict(flags).items() if value is not None]
    allowed = file_format.required_flags + file_format.optional_flags
    if unexpected := [flag for flag in given_flags if flag not in allowed]:
        hint = f", which takes {_as_command_line(*allowed)}" if allowed else ""
        raise BadInputError(f"{_as_command_line(*unexpected)} cannot go with --format {name}{hint}")
    if missing := [flag for flag in file_format.required_flags if flag not in given_flags]:
        raise BadInputError(f"--format {name} needs {_as_command_line(*missing)}")
    return file_format


def _as_command_line(*flags: str) -> str:
    return ", ".join(f"--{flag.replace('_', '-')}" for flag in flags)
