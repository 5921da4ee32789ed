"""`barograph rebuild` and `barograph readings`."""

from typing import Annotated

import typer

from barograph.cli.running import command_group, with_data
from core import clock
from core.errors import BadInputError

readings = command_group("Retract wrong readings.")


def rebuild(
    view: Annotated[str, typer.Argument(help="current, forecasts, history, search or trending.")],
) -> None:
    """Rebuild a view (data derived from events). It keeps serving queries meanwhile."""
    from workers.rebuilding import VIEWS

    if view not in VIEWS:
        raise BadInputError(f"there is no view {view!r:.80}; the views are {', '.join(VIEWS)}")
    with_data(VIEWS[view])
    print(f"rebuilt {view}")


@readings.command()
def delete(
    station: Annotated[str, typer.Option(metavar="ID")],
    since: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="TIME",
            help="The start. A time without an offset is in the station's time zone.",
        ),
    ],
    until: Annotated[
        str,
        typer.Option(
            "--to", metavar="TIME", help="The end. A time is exclusive; a date includes that whole day."
        ),
    ],
) -> None:
    """Retract a station's readings in a time range. They disappear once a server has processed this."""
    from barograph.deleting import delete_readings

    retraction = with_data(
        lambda connections: connections.database.write(
            delete_readings, connections.log, station, since, until, clock.now()
        )
    )
    start, end = clock.rfc3339(retraction.start), clock.rfc3339(retraction.end)
    print(f"took back the readings of {retraction.source} from {start} up to {end}")
