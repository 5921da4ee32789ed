"""The `archive` worker: moves records of API requests from SQL to archive files, and deletes expired files.

The records wait in a staging table until their minute is over. The `trending` worker counts how often each
operation, location and hashtag occurs in the same records, so its counts can be rebuilt from the archive.
"""

import asyncio
from functools import partial

from core.clock import DAY, HOUR, MINUTE, Millis
from core.connections import Connections
from stores.archive import staging
from stores.archive.files import Archive
from workers.runtime.task_types import PeriodicJob, WorkerTask

NAME = "archive"
# The most batches of records (rows of the staging table) that one transaction handles.
BATCHES_PER_WRITE = 500


def tasks(connections: Connections) -> list[WorkerTask]:
    return [
        PeriodicJob(NAME, MINUTE, partial(store, connections)),
        PeriodicJob(f"{NAME}-expiry", HOUR, partial(expire, connections)),
    ]


async def store(connections: Connections, now: Millis) -> None:
    """Archives the staged records of every completed minute, however old, so a missed run loses nothing."""
    database = connections.database
    archive: Archive | None = None
    # Sealing assigns staged batches to files, and returns the lines of each file.
    while files := await database.write(staging.seal, now, BATCHES_PER_WRITE):
        archive = archive or await asyncio.to_thread(Archive, connections.settings)
        for file, lines in files.items():
            await archive.put(file, lines)
        await database.write(staging.mark_stored, files.keys())


async def expire(connections: Connections, now: Millis) -> None:
    before = now - connections.settings.keep_archive_days * DAY
    # Expired rows are deleted from SQL first, so that this happens even while the archive is unavailable.
    while await connections.database.write(staging.delete_expired, before, BATCHES_PER_WRITE):
        pass
    # SQL also has an entry for each stored file.
    await connections.database.write(staging.delete_file_entries, before)
    archive = await asyncio.to_thread(Archive, connections.settings)
    await archive.expire(before)
