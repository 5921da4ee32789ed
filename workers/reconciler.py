"""The `reconciler` worker: compares the Elasticsearch index with SQL, and repairs the documents that differ.

Such a difference is called drift. The index has one document for each location. A snapshot is a set of
documents built from SQL, with the version under which Elasticsearch stores them; versions increase with each
snapshot. `rebuild` replaces the whole index with a new one.
"""

import logging
from collections import Counter
from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from core import clock
from core.clock import Millis
from core.connections import Connections
from core.database.base import Database
from core.errors import BadInputError
from core.events import changes
from stores import locations
from stores.locations import seeding
from stores.search_index import drift
from stores.search_index.documents import Snapshot, snapshot
from workers import search_index
from workers.runtime.catch_up import wait_until_caught_up
from workers.runtime.task_types import PeriodicJob, WorkerTask

if TYPE_CHECKING:
    from stores.search_index.index import Fingerprint, SearchIndex

RECONCILE_INTERVAL = 5 * clock.MINUTE
# The number of documents read from SQL in one snapshot. Live index updates wait while a snapshot is taken.
DOCUMENTS_PER_SNAPSHOT = 250
CATCH_UP_SECONDS = 60.0

logger = logging.getLogger(__name__)


class Suspect(NamedTuple):
    """A document that differed from SQL. It may have drifted, or only be waiting for an update.

    `kind` is "missing" (only in SQL), "altered" or "surplus" (only in the index). `fingerprint` is the
    version and content hash that the index had for the document at the time of the comparison.
    """

    kind: str
    fingerprint: "Fingerprint | None"


def tasks(connections: Connections) -> list[WorkerTask]:
    if connections.elasticsearch is None:
        return []
    return [PeriodicJob("reconciler", RECONCILE_INTERVAL, partial(reconcile, connections))]


async def reconcile(
    connections: Connections, now: Millis, catch_up_timeout: float = CATCH_UP_SECONDS
) -> None:
    database, index = connections.database, _open_index(connections)
    state = await index.state()
    version = await database.read(seeding.stable_version, clock.now())
    if not (version and state and state.complete and state.seeded_population == version.seeded_population):
        return  # Towns are being loaded, or the index is still being filled.
    suspects = await _find_suspects(database, index)
    if await database.read(seeding.stable_version, clock.now()) != version:
        return  # Towns that were loaded during the comparison are not drift, and the index will be refilled.
    # Wait for the worker that updates the index, so that pending updates are not counted as drift.
    is_caught_up = not suspects or await wait_until_caught_up(
        connections, search_index.NAME, changes.CHANGES.name, catch_up_timeout
    )
    drift_counts: Counter[str] = Counter()
    ids = list(suspects)
    for start in range(0, len(ids), DOCUMENTS_PER_SNAPSHOT):
        page = ids[start : start + DOCUMENTS_PER_SNAPSHOT]
        fingerprints = await index.fingerprints(page)
        # A document that has been rewritten since the comparison had not drifted: its update was still
        # pending.
        if drifted := {
            id: fingerprints.get(id) for id in page if fingerprints.get(id) == suspects[id].fingerprint
        }:
            await _repair(database, index, drifted)
            await search_index.invalidate_cached_searches(connections)
            drift_counts.update(suspects[id].kind for id in drifted)
    if not is_caught_up:
        logger.warning("repaired the search index, but cannot measure drift while its worker is lagging")
        return
    if drift_counts:
        logger.warning(
            "repaired the search index: %s",
            ", ".join(f"{count} {kind}" for kind, count in drift_counts.items()),
        )
    await database.write(
        drift.record,
        drift.Drift(now, drift_counts["missing"], drift_counts["altered"], drift_counts["surplus"]),
    )


async def rebuild(connections: Connections) -> None:
    """Builds a new index. Until it is complete, the old index serves searches and both receive updates."""
    database, index = connections.database, _open_index(connections)
    if await index.state() is None:
        await index.create()  # Changes are indexed only while an index exists.
    min_population = await database.read(locations.seeded_population)
    successor = await index.create_successor()
    async for ids in search_index.location_id_pages(database, DOCUMENTS_PER_SNAPSHOT):
        await index.write_successor(await _take_snapshot(database, ids), wait_until_visible=False)
    await index.promote_successor(successor, min_population)
    await search_index.invalidate_cached_searches(connections)


def _open_index(connections: Connections) -> "SearchIndex":
    if connections.elasticsearch is None:
        raise BadInputError(
            "there is no search index, so searches use SQL; set BAROGRAPH_ELASTICSEARCH_URL to use one"
        )
    from stores.search_index.index import SearchIndex

    return SearchIndex(connections.elasticsearch, connections.settings.namespace)


async def _find_suspects(database: Database, index: "SearchIndex") -> dict[str, Suspect]:
    from stores.search_index.index import digest

    suspects = {}
    indexed: set[str] = set()
    async for fingerprints in index.all_fingerprints(DOCUMENTS_PER_SNAPSHOT):
        indexed.update(fingerprints)
        expected = (await _take_snapshot(database, fingerprints)).documents
        for id, fingerprint in fingerprints.items():
            if id not in expected:
                suspects[id] = Suspect("surplus", fingerprint)
            elif fingerprint.digest != digest(expected[id]):
                suspects[id] = Suspect("altered", fingerprint)
    async for ids in search_index.location_id_pages(database, DOCUMENTS_PER_SNAPSHOT):
        suspects |= {id: Suspect("missing", None) for id in ids if id not in indexed}
    return suspects


async def _repair(
    database: Database, index: "SearchIndex", fingerprints: dict[str, "Fingerprint | None"]
) -> None:
    from_sql = await _take_snapshot(database, fingerprints)
    # Surplus documents are deleted. So are documents with a version higher than any that Barograph has
    # assigned, because Elasticsearch would reject every update to them.
    to_delete = {
        id: fingerprint.version
        for id, fingerprint in fingerprints.items()
        if fingerprint and (id not in from_sql.documents or fingerprint.version >= from_sql.version)
    }
    if to_delete:
        await index.delete(to_delete)
        from_sql = await _take_snapshot(database, fingerprints)
    await index.write(from_sql, wait_until_visible=True)


async def _take_snapshot(database: Database, ids: Collection[str]) -> Snapshot:
    # A surplus document may have any id, and Postgres rejects a string that contains NUL.
    # This is a write, because taking a snapshot increments the version counter.
    return await database.write(snapshot, [id for id in ids if "\0" not in id], clock.now())
