"""The commands `barograph import` and `barograph export`, which read and write files of weather data."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Literal

import typer

from barograph.cli.common import progress_bars, with_connections
from core import clock
from core.errors import BadInputError

if TYPE_CHECKING:
    from core.connections import Connections
    from ingest.importer.formats import FileContents, Format, FormatFlags
    from ingest.importer.run import ImportStats


def import_file(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="The file to read. It may be gzipped (.gz).")
    ],
    file_format: Annotated[
        str, typer.Option("--format", help="csv, metar, open-meteo, met-norway, nws or cap.")
    ],
    station: Annotated[str | None, typer.Option(help="csv: the station that the readings belong to.")] = None,
    location: Annotated[str | None, typer.Option(help="Forecasts: the location of the forecast.")] = None,
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="metar: the month of the reports.")
    ] = None,
    tz: Annotated[str | None, typer.Option(help="csv: the time zone of times that have no offset.")] = None,
    maps: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="NAME=COLUMN[:UNIT]",
            help="csv: read a measurement from this column. Repeatable.",
        ),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        typer.Option(help="csv: whether 01/02/2024 has the day or the month first."),
    ] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="csv: the decimal mark.")] = None,
    encoding: Annotated[
        str | None, typer.Option(help="csv, metar: the encoding if it is not UTF-8, such as cp1252.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the file is parsed, and store nothing.")
    ] = False,
) -> None:
    """Import a file of readings, forecasts or warnings. The data appears once a server has processed it."""
    from core.work import garbage
    from ingest.importer.formats import FormatFlags, choose_format, open_import_file

    flags = FormatFlags(station, location, month, tz, maps or None, date_order, decimal, encoding)
    chosen_format = choose_format(file_format, flags)
    # Garbage collection is deferred because rows are allocated and freed by the thousand. Collecting after
    # each block of rows took 15% of the import's time.
    garbage.defer()
    try:
        with open_import_file(file) as stream:
            stats, contents = with_connections(
                lambda connections: _import(connections, chosen_format, stream, flags, dry_run)
            )
    finally:
        garbage.resume()
    print(*stats.report(dry_run), *contents.summary, sep="\n")
    if not stats.imported and not contents.may_be_empty:
        raise BadInputError(f"{file} holds no {chosen_format.noun} that could be imported")


async def _import(
    connections: "Connections", chosen_format: "Format", file: BinaryIO, flags: "FormatFlags", dry_run: bool
) -> tuple["ImportStats", "FileContents"]:
    from ingest.importer.formats import ImportRequest
    from ingest.importer.run import ImportStats, preview_contents, store_contents
    from ingest.importer.writer import EventWriter

    languages = connections.settings.warning_languages
    request = ImportRequest(file, flags, connections.database, clock.now(), languages, dry_run)
    stats = ImportStats(chosen_format.noun)
    if dry_run:
        contents = await chosen_format.load(request)
        print(*preview_contents(contents, stats), sep="\n")
        return stats, contents

    descriptor = file.fileno()
    size = os.fstat(descriptor).st_size
    with progress_bars() as progress:
        bar = progress.add_task("Importing", total=None)

        def show_progress() -> None:
            progress.update(bar, total=size, completed=os.lseek(descriptor, 0, os.SEEK_CUR))

        writer = EventWriter(connections.log, request.received_at)
        contents = await chosen_format.load(request)
        await store_contents(contents, writer, stats, show_progress)
    return stats, contents


def export_file(
    file: Annotated[
        Path, typer.Argument(readable=False, help="The file to write. Its name must end in .csv or .parquet.")
    ],
    stations: Annotated[
        list[str], typer.Option("--station", metavar="ID...", help="One or more ids. Repeatable.")
    ],
    # A Typer option takes one value, so any further ids after `--station` arrive as positional arguments.
    more_stations: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="ID")] = None,
    since: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="TIME",
            help="The start. A time without an offset is in the station's time zone.",
        ),
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(
            "--to", metavar="TIME", help="The end. A time is exclusive; a date includes that whole day."
        ),
    ] = None,
    step: Annotated[
        str, typer.Option("--step", metavar="STEP", help="raw, hour, day, month or year.")
    ] = "raw",
) -> None:
    """Write stations' readings to a CSV or Parquet file."""
    from barograph.export.exporter import ExportRequest, export, parse_step

    request = ExportRequest(file, [*stations, *(more_stations or ())], since, until, parse_step(step))
    with progress_bars() as progress:
        bar = progress.add_task("Exporting", total=1)
        report = with_connections(
            lambda connections: export(
                connections, request, lambda fraction: progress.update(bar, completed=fraction)
            )
        )
    print(*report, sep="\n")
