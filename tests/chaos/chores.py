"""Work for the workers that run by the clock. Each chore makes its job due, and returns once it is done."""

import asyncio
import gzip
import json

from core.clock import DAY, MINUTE, now
from core.weather.columns import pack, unpack
from stores.search_index.index import SearchIndex
from tests.chaos import audit, errands
from tests.chaos.api import POLL_SECONDS

PARIS = "2988507"


async def _run(world, job, is_done_query, *arguments):
    async with world.cluster.sql() as sql:
        await sql.execute("UPDATE jobs SET due_at = 0 WHERE name = $1", job)
        while is_done_query and not await sql.fetchval(is_done_query, *arguments):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)


async def archive(world, site):
    await errands.until(lambda: site.code in world.captured)
    await world.api.until(errands.TOP, lambda data: site.code in str(data))
    due = list(world.captured)
    await _run(
        world,
        "archive",
        "SELECT min(minute) IS NULL OR min(minute) > $1 FROM archive_batches",
        now() - 2 * MINUTE,
    )
    files = (world.cluster.settings.data / "archive").rglob("*.jsonl.gz")
    records = [json.loads(line) for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]
    return list(audit.each_once("the archive", due, (one["id"] for one in records if one["id"] in due)))


async def reconciler(world, site):
    index = SearchIndex(world.connections.elasticsearch, world.cluster.settings.namespace)
    await index.delete({id: stamp.version for id, stamp in (await index.stamps([PARIS])).items()})
    # The comparison sees only what a refresh has shown.
    await world.api.until(errands.SEARCH, lambda data: PARIS not in str(data), text="Paris")
    await _run(world, "reconciler", None)
    await world.api.until(errands.SEARCH, lambda data: PARIS in str(data), text="Paris")


async def trimming(world, site):
    """The site of the warm-up gives up its readings, which are made to look a year old."""
    old = world.sites[0]
    async with world.cluster.sql() as sql:
        [stored] = await sql.fetch("SELECT data FROM reading_chunks WHERE source = $1", old.code)
        readings = unpack(stored["data"])
        readings.received_at[:] = long_ago = now() - 365 * DAY
        change = (
            "UPDATE reading_chunks SET data = $1, first_received = $2, last_received = $2 WHERE source = $3"
        )
        await sql.execute(change, pack(readings), long_ago, old.code)
    await _run(world, "trimming", "SELECT count(*) = 0 FROM reading_chunks WHERE source = $1", old.code)


async def log_trimming(world, site):
    """Only a whole run puts the next one minutes ahead."""
    query = "SELECT due_at > $1 FROM jobs WHERE name = 'log-trimming'"
    await _run(world, "log-trimming", query, now() + 4 * MINUTE)


async def crawlers(world, site):
    """Its warning covers a steady station, which has no other."""
    station = world.steady[-1]
    world.outside.warnings.append(errands.warning_over(station))
    await _run(world, "crawl-nws", None)
    await errands.heard(world, station, ("OFFICIAL", "RAISED"))


CHORES = {
    f"worker:{chore.__name__.replace('_', '-')}": chore
    for chore in (archive, reconciler, trimming, log_trimming, crawlers)
}
