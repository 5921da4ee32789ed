"""Chaos scenarios for the workers that run on a schedule. Each scenario gives its worker something to do,
makes the job due, and returns once the work is done.
"""

import asyncio
import gzip
import json

from core.clock import DAY, MINUTE, now
from core.weather.columns import pack, unpack
from stores.search_index.index import SearchIndex
from tests.chaos import audit, scenarios
from tests.chaos.api import POLL_SECONDS

PARIS = "2988507"


async def _run_job(environment, job, is_done_query, *arguments):
    """Makes the job due now, then polls `is_done_query`, if there is one, until it returns true."""
    async with environment.cluster.sql() as sql:
        await sql.execute("UPDATE jobs SET due_at = 0 WHERE name = $1", job)
        while is_done_query and not await sql.fetchval(is_done_query, *arguments):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)


async def archive(environment, station):
    await scenarios.until(lambda: station.code in environment.captured)
    await environment.api.until(scenarios.TOP, lambda data: station.code in str(data))
    expected = list(environment.captured)
    await _run_job(
        environment,
        "archive",
        "SELECT min(minute) IS NULL OR min(minute) > $1 FROM archive_batches",
        now() - 2 * MINUTE,
    )
    files = (environment.cluster.settings.data / "archive").rglob("*.jsonl.gz")
    records = [json.loads(line) for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]
    return list(
        audit.exactly_once(
            "the archive", expected, (record["id"] for record in records if record["id"] in expected)
        )
    )


async def reconciler(environment, station):
    """Deletes Paris from the search index, and waits for the reconciler to restore it."""
    index = SearchIndex(environment.connections.elasticsearch, environment.cluster.settings.namespace)
    await index.delete({id: stamp.version for id, stamp in (await index.fingerprints([PARIS])).items()})
    # The reconciler sees the deletion only after Elasticsearch has refreshed the index.
    await environment.api.until(scenarios.SEARCH, lambda data: PARIS not in str(data), text="Paris")
    await _run_job(environment, "reconciler", None)
    await environment.api.until(scenarios.SEARCH, lambda data: PARIS in str(data), text="Paris")


async def trimming(environment, station):
    """Backdates the warm-up station's readings by a year, and waits until they are deleted."""
    old = environment.scenario_stations[0]
    async with environment.cluster.sql() as sql:
        [stored] = await sql.fetch("SELECT data FROM reading_chunks WHERE source = $1", old.code)
        readings = unpack(stored["data"])
        readings.received_at[:] = long_ago = now() - 365 * DAY
        change = (
            "UPDATE reading_chunks SET data = $1, first_received = $2, last_received = $2 WHERE source = $3"
        )
        await sql.execute(change, pack(readings), long_ago, old.code)
    await _run_job(
        environment, "trimming", "SELECT count(*) = 0 FROM reading_chunks WHERE source = $1", old.code
    )


async def log_trimming(environment, station):
    """Waits for a complete run. Only a complete run schedules the next one several minutes ahead."""
    query = "SELECT due_at > $1 FROM jobs WHERE name = 'log-trimming'"
    await _run_job(environment, "log-trimming", query, now() + 4 * MINUTE)


async def crawlers(environment, _station):
    """Publishes a warning at the stub provider and waits for its alert. The warning covers a steady-load
    station, which has no other warning.
    """
    station = environment.steady_stations[-1]
    environment.external.warnings.append(scenarios.warning_over(station))
    await _run_job(environment, "crawl-nws", None)
    await scenarios.expect_alerts(environment, station, ("OFFICIAL", "RAISED"))


JOB_SCENARIOS = {
    f"worker:{scenario.__name__.replace('_', '-')}": scenario
    for scenario in (archive, reconciler, trimming, log_trimming, crawlers)
}
