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
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="It may be gzipped, as .gz.")],
    file_format: Annotated[
        str, typer.Option("--format", help="csv, metar, open-meteo, met-norway, nws or cap.")
    ],
    station: Annotated[str | None, typer.Option(help="csv: the station whose archive this is.")] = None,
    location: Annotated[str | None, typer.Option(help="Forecasts: the location that it is for.")] = None,
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="metar: dates an archive.")] = None,
    tz: Annotated[str | None, typer.Option(help="csv: the zone of times that have no offset.")] = None,
    maps: Annotated[
        list[str] | None, typer.Option("--map", metavar="NAME=COLUMN[:UNIT]", help="csv: repeatable.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="csv: how 01/02/2024 is meant.")
    ] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="csv: the decimal mark.")] = None,
    encoding: Annotated[str | None, typer.Option(help="csv, metar: such as cp1252, if not UTF-8.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show how it is read; store nothing.")] = False,
) -> None:
    """Take in a file. The views follow as soon as a server runs."""
    from core.work import garbage
    from ingest.importing.contents import Flags
    from ingest.importing.files import opened
    from ingest.importing.formats import choose_format

    flags = Flags(station, location, month, tz, maps or None, date_order, decimal, encoding)
    chosen = choose_format(file_format, flags)
    # Rows are made and freed by the thousand, and collecting garbage after each block cost 15% of the time.
    garbage.defer()
    try:
        with opened(file) as binary:
            tally, contents = with_data(lambda data: _import(data, chosen, binary, flags, dry_run))
    finally:
        garbage.resume()
    print(*tally.report(dry_run), *contents.summary, sep="\n")
    if not tally.taken and not contents.rightly_empty:
        raise BadInputError(f"{file} holds no {chosen.noun} that could be taken")


async def _import(
    connections: "Connections", chosen: "Format", file: BinaryIO, flags: "Flags", dry_run: bool
) -> tuple["Tally", "Contents"]:
    from ingest.importing.contents import Request
    from ingest.importing.run import rehearse, store
    from ingest.importing.tally import Tally
    from ingest.importing.writer import EventWriter

    languages = connections.settings.warning_languages
    request = Request(file, flags, connections.database, clock.now(), languages, dry_run)
    tally = Tally(chosen.noun)
    if dry_run:
        contents = await chosen.read(request)
        print(*rehearse(contents, tally), sep="\n")
        return tally, contents

    descriptor = file.fileno()
    size = os.fstat(descriptor).st_size
    with progress_bars() as progress:
        bar = progress.add_task("Importing", total=None)

        def show_progress() -> None:
            progress.update(bar, total=size, completed=os.lseek(descriptor, 0, os.SEEK_CUR))

        writer = EventWriter(connections.log, request.received_at)
        contents = await chosen.read(request)
        await store(contents, writer, tally, show_progress)
    return tally, contents
