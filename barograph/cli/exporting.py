"""`barograph export`."""

from pathlib import Path
from typing import Annotated

import typer

from barograph.cli.running import progress_bars, with_data


def export_file(
    file: Annotated[Path, typer.Argument(readable=False, help="Its name ends in .csv or .parquet.")],
    stations: Annotated[
        list[str], typer.Option("--station", metavar="ID...", help="One or more ids. Repeatable.")
    ],
    # An option takes one value, so the further ids after `--station` arrive as arguments.
    more_stations: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="ID")] = None,
    since: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="With no offset, in the station's zone.")
    ] = None,
    until: Annotated[
        str | None, typer.Option("--to", metavar="TIME", help="A time is left out; a date is included.")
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
            lambda opened: export(opened, request, lambda done: progress.update(bar, completed=done))
        )
    print(*report, sep="\n")
