"""The commands that maintain stored data: `barograph migrate`, `rebuild` and `readings delete`."""

import logging
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from barograph.cli.common import command_group, with_connections
from core import clock
from core.errors import BadInputError

if TYPE_CHECKING:
    from core.connections import Connections

readings_app = command_group("Delete wrong readings.")


def migrate() -> None:
    """Migrate the database to this version. Also load the locations, and create the topics for readings."""
    from core.database.migrate import NEWEST_REVISION

    warnings = with_connections(_create_topics, upgrade=True)
    print(f"The database is at revision {NEWEST_REVISION}.")
    for warning in warnings:
        print(f"barograph: warning: {warning}", file=sys.stderr)


async def _create_topics(connections: "Connections") -> list[str]:
    """Creates the topics that receive readings, and returns warnings about unsafe Kafka topic settings."""
    from core.weather.topics import BACKFILL, READINGS

    # Logged warnings are silenced here because the command prints them at the end, for all topics.
    logging.getLogger("core.log.kafka.admin").setLevel(logging.ERROR)
    await connections.log.prepare([READINGS, BACKFILL])
    if not connections.settings.kafka:
        return []
    from core.log.kafka.admin import topic_warnings

    return await topic_warnings(connections.settings)


def rebuild(
    view: Annotated[str, typer.Argument(help="current, forecasts, history, search, tags or trending.")],
) -> None:
    """Rebuild a view (data derived from events). It keeps serving queries meanwhile."""
    from workers.maintenance.view_rebuilds import VIEWS

    if view not in VIEWS:
        raise BadInputError(f"there is no view {view!r:.80}; the views are {', '.join(VIEWS)}")
    with_connections(VIEWS[view])
    print(f"rebuilt {view}")


@readings_app.command()
def delete(
    *,
    station: Annotated[str | None, typer.Option(metavar="ID", help="Delete this station's readings.")] = None,
    backfill: Annotated[
        str | None,
        typer.Option(metavar="LOCATION", help="Delete what `barograph backfill` fetched for this location."),
    ] = None,
    since: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="TIME",
            help="The start. A time without an offset is in the location's time zone.",
        ),
    ],
    until: Annotated[
        str,
        typer.Option(
            "--to", metavar="TIME", help="The end. A time is exclusive; a date includes that whole day."
        ),
    ],
) -> None:
    """Delete readings in a time range. They disappear once a server has processed this."""
    from barograph.admin.retractions import delete_backfill, delete_readings

    if station is not None and backfill is None:
        retract, id = delete_readings, station
    elif backfill is not None and station is None:
        retract, id = delete_backfill, backfill
    else:
        raise BadInputError("give either --station ID or --backfill LOCATION")
    retraction = with_connections(
        lambda connections: connections.database.write(
            retract, connections.log, id, since, until, clock.now()
        )
    )
    start, end = clock.rfc3339(retraction.start), clock.rfc3339(retraction.end)
    done = (
        f"took back the readings of {retraction.source}"
        if station
        else f"deleted the backfilled weather of {retraction.location}"
    )
    print(f"{done} from {start} up to {end}")
