"""`barograph migrate`."""

import logging
import sys
from typing import TYPE_CHECKING

from barograph.cli.running import with_data

if TYPE_CHECKING:
    from core.connections import Connections


def migrate() -> None:
    """Migrate the database to this version, load the locations, and create the ingest topics."""
    from core.database.migrate import NEWEST_REVISION

    warnings = with_data(_prepare_log, upgrade=True)
    print(f"The database is at revision {NEWEST_REVISION}.")
    for warning in warnings:
        print(f"barograph: warning: {warning}", file=sys.stderr)


async def _prepare_log(connections: "Connections") -> list[str]:
    """Creates the ingest topics, and returns warnings about Kafka topics with unsafe settings."""
    from core.weather.topics import BACKFILL, READINGS

    # Logged warnings are silenced here because the command prints them at the end, for all topics.
    logging.getLogger("core.log.kafka_admin").setLevel(logging.ERROR)
    await connections.log.prepare([READINGS, BACKFILL])
    if not connections.settings.kafka:
        return []
    from core.log.kafka_admin import topic_warnings

    return await topic_warnings(connections.settings)
