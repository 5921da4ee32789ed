"""The `search-index` worker: maintains an Elasticsearch document for each location and its weather.

It consumes the `changes` topic, whose events are cache tags. A tag names the data that changed as
`subject:key`, such as `current:EGLL` for the current conditions at location EGLL.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from core import clock
from core.connections import Connections
from core.database.base import Database
from core.errors import UnavailableError
from core.events import changes
from core.log.base import Message
from stores import current, locations
from stores.cache_tags import INDEXED_LOCATIONS
from stores.locations import records, search, seeding
from stores.search_index.documents import snapshot
from workers.runtime.task_types import ExternalConsumer, PeriodicJob, WorkerTask

if TYPE_CHECKING:
    from stores.search_index.index import SearchIndex

NAME = "search-index"
# Under load, batches start this far apart, so that during a storm a station's document is written once for
# several readings.
BATCH_INTERVAL_SECONDS = 5
FILL_CHECK_INTERVAL = 5 * clock.SECOND
# A snapshot is a batch of documents built from SQL in one transaction. That transaction is a write, because
# it locks and increases the counter that gives the documents their Elasticsearch version. Other snapshots
# wait for that lock.
DOCUMENTS_PER_SNAPSHOT = 1000
# The tag subjects that affect a document. `search` is excluded: this worker publishes it, and would trigger
# itself.
INDEXED_SUBJECTS = ("location", "current", "forecast", "history")
# The subjects that can also affect nearby locations, which may show this location's reading as their own.
NEARBY_SUBJECTS = ("location", "current")

logger = logging.getLogger(__name__)


def tasks(connections: Connections) -> list[WorkerTask]:
    if connections.elasticsearch is None:
        return []
    from stores.search_index.index import SearchIndex

    index = SearchIndex(connections.elasticsearch, connections.settings.namespace)
    return [
        PeriodicJob(
            f"{NAME}-fill", FILL_CHECK_INTERVAL, lambda now: _fill_and_invalidate(connections, index)
        ),
        ExternalConsumer(
            NAME, changes.CHANGES, partial(_update_or_invalidate, connections, index), BATCH_INTERVAL_SECONDS
        ),
    ]


async def _fill_and_invalidate(connections: Connections, index: "SearchIndex") -> None:
    if await fill(connections.database, index):
        await invalidate_cached_searches(connections)


async def _update_or_invalidate(
    connections: Connections, index: "SearchIndex", tags: list[str]
) -> Sequence[Message]:
    try:
        return await update(connections.database, index, tags)
    except UnavailableError:
        # Cached results from the index are becoming stale. Once they are evicted, SQL serves those searches.
        await invalidate_cached_searches(connections)
        raise


async def invalidate_cached_searches(connections: Connections) -> None:
    """Makes the gateways evict every cached search result that came from the index."""
    await connections.database.write(connections.log.stage, changes.change_messages([INDEXED_LOCATIONS]))


async def fill(database: Database, index: "SearchIndex") -> bool:
    """Indexes every location if the index is missing or incomplete. Returns whether it did so.

    It also does so if the seeded population has changed since the index was filled. That is the population of
    the smallest towns that have been loaded from the built-in list. While towns are being loaded, the index
    would lack some of them, so it is not used, and it is filled only afterwards.
    """
    version = await database.read(seeding.stable_version, clock.now())
    state = await index.state()
    if state and state.complete:
        if version and state.seeded_population == version.seeded_population:
            return False
        # Searches use the index only between `publish` and `withdraw`.
        await index.withdraw(state.name)
    if version is None:
        return False
    name = state.name if state else await index.create()
    logger.info("filling the search index; searches use SQL until it is complete")
    async for ids in location_id_pages(database, DOCUMENTS_PER_SNAPSHOT):
        await index.write(await database.write(snapshot, ids, clock.now()), wait_until_visible=False)
        if await database.read(seeding.stable_version, clock.now()) != version:
            return False
    await index.publish(name, version.seeded_population)
    logger.info("the search index is complete")
    return True


async def withdraw(connections: Connections) -> None:
    """Makes searches use SQL until `fill` has indexed every location again."""
    if connections.elasticsearch is None:
        return
    from stores.search_index.index import SearchIndex

    index = SearchIndex(connections.elasticsearch, connections.settings.namespace)
    if (state := await index.state()) and state.complete:
        await index.withdraw(state.name)


async def update(database: Database, index: "SearchIndex", tags: list[str]) -> Sequence[Message]:
    """Rewrites the documents that the tags affect, and returns messages that evict the cached searches."""
    split_tags = [tag.partition(":") for tag in tags]
    changed = {key for subject, _, key in split_tags if subject in INDEXED_SUBJECTS}
    affecting_nearby = {key for subject, _, key in split_tags if subject in NEARBY_SUBJECTS}
    if not changed:
        return []
    # An index that does not exist yet will be filled from SQL, which already has these changes.
    if await index.state() is None:
        return changes.change_messages([INDEXED_LOCATIONS])
    ids = sorted((changed - affecting_nearby) | await database.read(_with_nearby_locations, affecting_nearby))
    for start in range(0, len(ids), DOCUMENTS_PER_SNAPSHOT):
        page = await database.write(snapshot, ids[start : start + DOCUMENTS_PER_SNAPSHOT], clock.now())
        # An index refresh makes all earlier writes visible, so only the last page waits for one.
        await index.write(page, wait_until_visible=start + DOCUMENTS_PER_SNAPSHOT >= len(ids))
    location_tags = [INDEXED_LOCATIONS] if any(subject == "location" for subject, _, _ in split_tags) else []
    # A location that changed gets the tag `search`. Its unchanged neighbours get `search-nearby`, which
    # evicts only the cached searches in which that neighbour had no fresh reading of its own.
    search_tags = (changes.tag("search" if id in changed else "search-nearby", id) for id in ids)
    return changes.change_messages([*location_tags, *search_tags])


async def location_id_pages(database: Database, page_size: int) -> AsyncIterator[list[str]]:
    after = ""
    while ids := await database.read(records.ids_after, after, page_size):
        yield ids
        after = ids[-1]
        await asyncio.sleep(0)  # SQLite reads never yield to the event loop.


def _with_nearby_locations(connection: Connection, ids: set[str]) -> set[str]:
    """Returns these locations and all those near enough to show their readings."""
    source_locations = locations.by_ids(connection, ids).values()
    return search.ids_within(connection, [current.nearby_area(location) for location in source_locations])
