"""Writes a heartbeat to the database while the ingest endpoints, which receive stations' readings, are up.

An alert is raised when a station stops reporting. The heartbeats let the alerts worker ignore the time when
no endpoint was running.
"""

import asyncio

from core import clock
from core.database.base import Database
from stores.stations import uptime


async def write_heartbeat(database: Database) -> None:
    """Writes one heartbeat, and sleeps until the next one is due."""
    # "doors" is the name under which the uptime of the ingest endpoints is stored, so it must not change.
    await database.write(uptime.record_heartbeat, "doors", clock.now())
    await asyncio.sleep(uptime.HEARTBEAT_EVERY / clock.SECOND)
