"""The `places` worker: loads the small towns once a server has started, and updates outdated regions."""

import logging
from contextlib import suppress

from core import clock
from core.connections import Connections
from core.errors import UnavailableError
from stores import locations
from stores.locations import seeding
from workers import search_index
from workers.runtime.task_types import PeriodicJob, WorkerTask

NAME = "places"
# After a restart with a lower minimum population, loading begins within this time.
CHECK_INTERVAL = 10 * clock.SECOND

logger = logging.getLogger(__name__)


def tasks(connections: Connections) -> list[WorkerTask]:
    return [PeriodicJob(NAME, CHECK_INTERVAL, lambda now: load(connections, in_background=True))]


async def load(connections: Connections, in_background: bool) -> None:
    """Does whatever is left to do. `in_background` makes it slower, so that it does not delay a server."""
    database, min_population = connections.database, connections.settings.min_population
    if await database.read(seeding.has_outdated_regions):
        logger.info("updating the regions of towns and airports")
        await _switch_searches_to_sql(connections)
        await seeding.update_regions(connections, in_background)
    # A database without any towns is seeded when it is opened.
    seeded = await database.read(locations.seeded_population)
    if seeded is not None and seeded > min_population:
        logger.info("loading the towns of at least %d people", min_population)
        await _switch_searches_to_sql(connections)
        await locations.seed(connections, min_population, in_background)
        logger.info("the towns are loaded")


async def _switch_searches_to_sql(connections: Connections) -> None:
    """Takes the search index out of use before it falls behind. Its worker refills it after the load."""
    await connections.database.write(seeding.mark_loading)
    # If Elasticsearch is down, the index's worker does this within seconds of its return.
    with suppress(UnavailableError):
        await search_index.withdraw(connections)
