"""Keeps Elasticsearch's copy of each location and its weather."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from core import changes, clock
from core.connections import Connections
from core.database.base import Database
from core.errors import UnavailableError
from core.log.base import Message
from stores import current, locations
from stores.locations import records, search
from stores.search_index.documents import snapshot
from stores.tags import INDEXED_PLACES
from workers.kinds import OutsideConsumer, Part, PeriodicJob

if TYPE_CHECKING:
    from stores.search_index.index import SearchIndex

NAME = "search-index"
# In a storm, a station's document is then written once for several of its readings.
PACE_SECONDS = 5
CHECK_EVERY = 5 * clock.SECOND
# Documents in one snapshot, which other writers of the index wait for.
PAGE = 1000
# The subjects that a document is made of. `search` is not one, or the worker would feed on itself.
SUBJECTS = ("location", "current", "forecast", "history")
# Those that can change the documents of the locations around, too.
LENT = ("location", "current")

logger = logging.getLogger(__name__)


def parts(connections: Connections) -> list[Part]:
    if connections.elasticsearch is None:
        return []
    from stores.search_index.index import SearchIndex

    index = SearchIndex(connections.elasticsearch, connections.settings.namespace)
    return [
        PeriodicJob(f"{NAME}-fill", CHECK_EVERY, lambda now: _fill_and_tell(connections, index)),
        OutsideConsumer(NAME, changes.CHANGES, partial(_update_or_tell, connections, index), PACE_SECONDS),
    ]


async def _fill_and_tell(connections: Connections, index: "SearchIndex") -> None:
    if await fill(connections.database, index):
        await void_answers(connections)


async def _update_or_tell(
    connections: Connections, index: "SearchIndex", tags: list[str]
) -> Sequence[Message]:
    try:
        return await update(connections.database, index, tags)
    except UnavailableError:
        # What the index answered earlier is falling behind SQL, which answers in its place.
        await void_answers(connections)
        raise


async def void_answers(connections: Connections) -> None:
    """Has the gateways drop every search that the index answered."""
    await connections.database.write(connections.log.stage, changes.announce([INDEXED_PLACES]))


async def fill(database: Database, index: "SearchIndex") -> bool:
    """Copies every location, if the index is missing, unfinished or older than the seeding, and says so."""
    seeded = await database.read(locations.seeded_population)
    state = await index.state()
    if state and state.complete:
        if state.seeded_population == seeded:
            return False
        await index.withdraw(state.name)
    name = state.name if state else await index.create()
    logger.info("filling the search index; SQL answers searches meanwhile")
    async for ids in every_id(database, PAGE):
        await index.write(await database.write(snapshot, ids, clock.now()), wait_until_visible=False)
    await index.publish(name, seeded)
    logger.info("the search index is complete")
    return True


async def update(database: Database, index: "SearchIndex", tags: list[str]) -> Sequence[Message]:
    parted = [tag.partition(":") for tag in tags]
    changed = {key for subject, _, key in parted if subject in SUBJECTS}
    lenders = {key for subject, _, key in parted if subject in LENT}
    if not changed:
        return []
    # An index that does not exist yet will be filled from SQL, which has these changes already.
    if await index.state() is None:
        return changes.announce([INDEXED_PLACES])
    ids = sorted((changed - lenders) | await database.read(_with_borrowers, lenders))
    for start in range(0, len(ids), PAGE):
        page = await database.write(snapshot, ids[start : start + PAGE], clock.now())
        # A refresh shows all that was written before it, so only the last page waits for one.
        await index.write(page, wait_until_visible=start + PAGE >= len(ids))
    gained = [INDEXED_PLACES] if any(subject == "location" for subject, _, _ in parted) else []
    written = (changes.tag("search" if id in changed else "search-nearby", id) for id in ids)
    return changes.announce([*gained, *written])


async def every_id(database: Database, page: int) -> AsyncIterator[list[str]]:
    after = ""
    while ids := await database.read(records.ids_after, after, page):
        yield ids
        after = ids[-1]
        await asyncio.sleep(0)  # Reading SQLite never suspends.


def _with_borrowers(connection: Connection, ids: set[str]) -> set[str]:
    lenders = locations.by_ids(connection, ids).values()
    return search.ids_within(connection, [current.reach(lender) for lender in lenders])
