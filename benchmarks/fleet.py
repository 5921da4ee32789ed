"""A running installation with many stations, for the benchmarks of writes."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from sqlalchemy import func, select

from barograph.installation import opened_as_found
from core import clock
from core.connections import Connections
from core.database import migrate, rows
from core.log import offsets, outbox
from core.settings import Settings
from core.weather.topics import BACKFILL, READINGS, WEATHER, WEATHER_BACKFILL
from stores import locations, stations
from stores.locations import seeding
from stores.readings import chunks
from tests.sizes import cluster_settings, run_apart
from tests.system.deployment import Deployment, client_of
from workers import search_index

SERVERS = [sys.executable, str(Path(__file__).parents[1] / "scripts" / "servers")]
SIZES = ("embedded", "cluster")
VIEWS = ("current", "forecasts", "history", "alerts")
TELEMETRY = "/v1/telemetry"
CURRENT = "query($id: ID!) { location(id: $id) { current { temperature } } }"
GIVE_UP_SECONDS = 30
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
def fleet(size, count, **chosen):
    """Yields the deployment, and each station's key by its code. Every station has a site of its own."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        if size == "embedded":
            settings = Settings(data=folder)
        else:
            servers = stack.enter_context(_real_servers())
            settings = stack.enter_context(cluster_settings(servers, folder))
        settings = settings.model_copy(update=RATE_LIMITS | chosen)
        keys = {f"mast-{number}": stations.new_key() for number in range(count)}
        run_apart(_register(settings, keys))
        deployment = stack.enter_context(Deployment(settings, folder))
        deployment.start()
        yield deployment, keys


def _site(number, code):
    # `locations.site` lists the machine's time zones at each call, which takes minutes for 10,000 sites.
    latitude, longitude = -50 + number // 100 * 0.5, -150 + number % 100 * 0.5
    return locations.Location(code, code, locations.Kind.SITE, None, None, latitude, longitude, "UTC")


async def _register(settings, keys):
    def add(connection):
        migrate.upgrade(connection)
        # Without this row, a server would load the world's places as it starts.
        rows.put_new(connection, seeding.seeds, [(settings.min_population,)])
        locations.add(connection, [_site(*each) for each in enumerate(keys)])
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


def in_rounds(each_stations):
    """Every station's first request, then every station's second, and so on."""
    return chain.from_iterable(zip(*each_stations, strict=True))


def cpu_seconds(deployment):
    """Of each of our processes so far, as Linux counts it."""
    found = {}
    for name, process in deployment.processes.items():
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        found[name] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return found


def cpu_since(deployment, before):
    return {name: seconds - before[name] for name, seconds in cpu_seconds(deployment).items()}


async def digested(settings, seconds, consumers=("history",)):
    """Waits until those workers have checkpointed all that was accepted. Returns when they had."""
    connections = Connections(settings)
    read = connections.database.read

    async def has_taken(consumer, topic):
        while await read(outbox.holds, topic.name, clock.now()):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        extents = (await connections.log.extents([topic.name], 0))[topic.name]
        while offsets.waiting(await read(offsets.checkpoints, consumer, topic.name), extents):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)

    try:
        async with asyncio.timeout(seconds):
            for arrivals, onward in ((READINGS, WEATHER), (BACKFILL, WEATHER_BACKFILL)):
                await has_taken("pipeline", arrivals)
                for consumer in consumers:
                    await has_taken(consumer, onward)
        return time.perf_counter()
    except TimeoutError:
        raise SystemExit(f"The workers had not taken every reading after {seconds} seconds.") from None
    finally:
        await connections.close()


async def stored_readings(settings):
    """Those that history has sealed."""
    async with opened_as_found(settings) as connections:
        count = select(func.coalesce(func.sum(chunks.table.c.readings), 0))
        return await connections.database.read_history(lambda connection: connection.scalar(count))


async def check_stored(settings, sent):
    if (stored := await stored_readings(settings)) != sent:
        raise SystemExit(f"History holds {stored:,} of {sent:,} readings.")


async def seconds_until_shown(client, code, key):
    """Sends a station's first reading. Returns whether it was accepted, too."""
    if (await client.query(CURRENT, id=code))["location"]["current"] is not None:
        raise SystemExit(f"{code} shows a reading before it has reported.")
    began = time.perf_counter()
    accepted = (await client.report(key, {"temperature": 21.5})).status == 202
    while accepted and time.perf_counter() - began < GIVE_UP_SECONDS:
        await asyncio.sleep(0.1 + (time.perf_counter() - began) / 10)
        if (await client.query(CURRENT, id=code))["location"]["current"] == {"temperature": 21.5}:
            return time.perf_counter() - began, True
    return GIVE_UP_SECONDS, accepted


async def warm_up(deployment, code, key):
    """Sends one reading, and returns once every view has taken it."""
    async with client_of(deployment.url) as client:
        seconds, _ = await seconds_until_shown(client, code, key)
    if seconds >= GIVE_UP_SECONDS:
        raise SystemExit("The first reading never showed.")
    await digested(deployment.settings, 60, VIEWS)
