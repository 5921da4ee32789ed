"""A running installation with many stations, for the benchmarks of writes."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from sqlalchemy import func, select

from core import clock
from core.connections import Connections
from core.database import migrate, rows
from core.log import offsets, outbox
from core.settings import Settings
from core.weather.topics import READINGS, WEATHER
from stores import locations, stations
from stores.history import raw
from stores.locations import seeding
from tests.sizes import cluster_settings, run_apart
from tests.system.deployment import Deployment
from workers import search_index

SERVERS = [sys.executable, str(Path(__file__).parents[1] / "scripts" / "servers")]
POLL_SECONDS = 0.2
# The default for stations. Queries come from one address, so theirs is raised, but it still counts them.
RATE_LIMITS = {"rate_limit_station": "600/minute", "rate_limit_anonymous": "600000/minute"}
_FIXTURES = {
    "postgres_url": "BAROGRAPH_DATABASE_URL",
    "kafka_address": "BAROGRAPH_KAFKA",
    "redis_url": "BAROGRAPH_REDIS_URL",
    "elasticsearch_url": "BAROGRAPH_ELASTICSEARCH_URL",
}


@contextmanager
def _real_servers():
    """Those that BAROGRAPH_TEST_SERVERS names, or else some of its own."""
    with ExitStack() as stack:
        if not (state := os.environ.get("BAROGRAPH_TEST_SERVERS")):
            folder = Path(stack.enter_context(TemporaryDirectory()))
            folder.chmod(0o755)  # Under root, Postgres and Elasticsearch run as `nobody`.
            state = folder / "servers"
            stack.callback(subprocess.run, [*SERVERS, "stop", "--remove", "--state", state], check=True)
            subprocess.run([*SERVERS, "start", "--state", state], check=True, stdout=subprocess.DEVNULL)
        lines = subprocess.check_output([*SERVERS, "env", "--state", state], text=True).splitlines()
        found = dict(line.removeprefix("export ").split("=", 1) for line in lines)
        yield SimpleNamespace(getfixturevalue=lambda name: found[_FIXTURES[name]])


@contextmanager
def fleet(size, count):
    """Yields the deployment, and each station's key by its code. Every station has a site of its own."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        if size == "embedded":
            settings = Settings(data=folder)
        else:
            servers = stack.enter_context(_real_servers())
            settings = stack.enter_context(cluster_settings(servers, folder))
        settings = settings.model_copy(update=RATE_LIMITS)
        keys = {f"mast-{number}": stations.new_key() for number in range(count)}
        run_apart(_register(settings, keys))
        deployment = stack.enter_context(Deployment(settings, folder))
        deployment.start()
        yield deployment, keys


async def _register(settings, keys):
    def add(connection):
        migrate.upgrade(connection)
        # Without this row, a server would load the world's places as it starts.
        rows.put_new(connection, seeding.seeds, [(settings.min_population,)])
        sites = [
            locations.site(code, code, -50 + number // 100 * 0.5, -150 + number % 100 * 0.5, "UTC")
            for number, code in enumerate(keys)
        ]
        locations.add(connection, sites)
        registered = [
            (code, code, code, stations.hash_key(key), None, None, None) for code, key in keys.items()
        ]
        rows.put_new(connection, stations.stations, registered)

    connections = Connections(settings)
    try:
        await connections.database.write(add)
        if connections.elasticsearch:
            from stores.search_index.index import SearchIndex

            # Left to the worker, this would run beside the measurement.
            index = SearchIndex(connections.elasticsearch, settings.namespace)
            await search_index.fill(connections.database, index)
    finally:
        await connections.close()


def cpu_seconds(deployment):
    """Of each of our processes so far, as Linux counts it."""
    found = {}
    for name, process in deployment.processes.items():
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        found[name] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return found


def cpu_since(deployment, before):
    return {name: seconds - before[name] for name, seconds in cpu_seconds(deployment).items()}


async def digested(settings, seconds):
    """Waits until history has taken all that the doors accepted. Returns when it had, and its rows."""
    connections = Connections(settings)
    read = connections.database.read

    async def has_taken(consumer, topic):
        extents = (await connections.log.extents([topic], 0))[topic]
        while offsets.waiting(await read(offsets.checkpoints, consumer, topic), extents):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)

    try:
        async with asyncio.timeout(seconds):
            await has_taken("pipeline", READINGS.name)
            while await read(outbox.holds, WEATHER.name, clock.now()):  # noqa: ASYNC110
                await asyncio.sleep(POLL_SECONDS)
            await has_taken("history", WEATHER.name)
        ended = time.perf_counter()
        count = select(func.count()).select_from(raw.table)
        return ended, await connections.database.read_history(lambda connection: connection.scalar(count))
    finally:
        await connections.close()
