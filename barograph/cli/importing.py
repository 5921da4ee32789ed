"""`barograph import`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Literal

import typer

from barograph.cli.running import progress_bars, with_data
from core import clock
from core.errors import BadInputError

if TYPE_CHECKING:
    from core.connections import Connections
    from ingest.importing.contents import Contents, Flags
    from ingest.importing.formats import Format
    from ingest.importing.tally import Tally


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
    from ingest.importing.contents import Flags
    from ingest.importing.files import opened
    from ingest.importing.formats import choose_format

    flags = Flags(station, location, month, tz, maps or None, date_order, decimal, encoding)
    chosen_format = choose_format(file_format, flags)
    # Rows are allocated and freed by the thousand, and collecting garbage after each block took 15% of the
    # import's time.
    garbage.defer()
    try:
        with opened(file) as binary:
            tally, contents = with_data(
                lambda connections: _import(connections, chosen_format, binary, flags, dry_run)
            )
    finally:
        garbage.resume()
    print(*tally.report(dry_run), *contents.summary, sep="\n")
    if not tally.taken and not contents.rightly_empty:
        raise BadInputError(f"{file} holds no {chosen_format.noun} that could be taken")


async def _import(
    connections: "Connections", chosen_format: "Format", file: BinaryIO, flags: "Flags", dry_run: bool
) -> tuple["Tally", "Contents"]:
    from ingest.importing.contents import Request
    from ingest.importing.run import rehearse, store
    from ingest.importing.tally import Tally
    from ingest.importing.writer import EventWriter

    languages = connections.settings.warning_languages
    request = Request(file, flags, connections.database, clock.now(), languages, dry_run)
    tally = Tally(chosen_format.noun)
    if dry_run:
        contents = await chosen_format.read(request)
        print(*rehearse(contents, tally), sep="\n")
        return tally, contents

    descriptor = file.fileno()
    size = os.fstat(descriptor).st_size
    with progress_bars() as progress:
        bar = progress.add_task("Importing", total=None)

        def show_progress() -> None:
            progress.update(bar, total=size, completed=os.lseek(descriptor, 0, os.SEEK_CUR))

        writer = EventWriter(connections.log, request.received_at)
        contents = await chosen_format.read(request)
        await store(contents, writer, tally, show_progress)
    return tally, contents
