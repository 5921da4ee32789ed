"""`barograph export`."""

from pathlib import Path
from typing import Annotated

import typer

from barograph.cli.running import progress_bars, with_data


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
    from barograph.exporting.run import Request, checked_step, export

    request = Request(file, [*stations, *(more_stations or ())], since, until, checked_step(step))
    with progress_bars() as progress:
        bar = progress.add_task("Exporting", total=1)
        report = with_data(
            lambda connections: export(
                connections, request, lambda fraction: progress.update(bar, completed=fraction)
            )
        )
    print(*report, sep="\n")
