"""Runs a Barograph installation with many registered stations, for the benchmarks that send readings.

It also has helpers that wait for the workers, measure CPU time and check that every reading was stored.
"""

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

from barograph.admin.installation import open_without_setup
from core import clock
from core.connections import Connections
from core.database import migrate, rows
from core.log import offsets, outbox
from core.settings import Settings
from core.weather.topics import BACKFILL, READINGS, WEATHER, WEATHER_BACKFILL
from stores import locations
from stores.readings import chunks
from stores.stations import registry
from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import cluster_settings, run_in_new_loop
from tests.support.seeded_locations import mark_as_seeded
from workers import search_index

SERVERS_COMMAND = [sys.executable, str(Path(__file__).parents[2] / "scripts" / "servers")]
# Embedded mode uses only SQLite. Cluster mode uses Postgres, Kafka, Redis and Elasticsearch.
MODES = ("embedded", "cluster")
# The workers that maintain views, which are tables derived from the weather events.
VIEWS = ("current", "forecasts", "history", "alerts")
TELEMETRY_PATH = "/v1/telemetry"
CURRENT_QUERY = "query($id: ID!) { location(id: $id) { current { temperature } } }"
VISIBILITY_TIMEOUT_SECONDS = 30
POLL_SECONDS = 0.2
# Stations have the default limit. All queries come from one address, so the anonymous limit is raised, but it
# stays on so that its cost is measured.
RATE_LIMITS = {"rate_limit_station": "600/minute", "rate_limit_anonymous": "600000/minute"}
# The environment variable that holds the value of each test fixture.
_FIXTURES = {
    "postgres_url": "BAROGRAPH_DATABASE_URL",
    "kafka_address": "BAROGRAPH_KAFKA",
    "redis_url": "BAROGRAPH_REDIS_URL",
    "elasticsearch_url": "BAROGRAPH_ELASTICSEARCH_URL",
}


@contextmanager
def _real_servers():
    """Yields a stand-in for pytest's `request`, whose fixture values are the addresses of running servers.

    It uses the servers in the folder that BAROGRAPH_TEST_SERVERS names, or else starts temporary ones.
    """
    with ExitStack() as stack:
        if not (state := os.environ.get("BAROGRAPH_TEST_SERVERS")):
            folder = Path(stack.enter_context(TemporaryDirectory()))
            folder.chmod(0o755)  # Under root, Postgres and Elasticsearch run as `nobody`.
            state = folder / "servers"
            stack.callback(
                subprocess.run, [*SERVERS_COMMAND, "stop", "--remove", "--state", state], check=True
            )
            subprocess.run(
                [*SERVERS_COMMAND, "start", "--state", state], check=True, stdout=subprocess.DEVNULL
            )
        lines = subprocess.check_output([*SERVERS_COMMAND, "env", "--state", state], text=True).splitlines()
        variables = dict(line.removeprefix("export ").split("=", 1) for line in lines)
        yield SimpleNamespace(getfixturevalue=lambda name: variables[_FIXTURES[name]])


@contextmanager
def running_installation(mode, count, **overrides):
    """Starts an installation with `count` stations, each at its own location.

    Yields the deployment, and a dict from each station's code (its id) to its secret API key. `overrides` are
    settings.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        if mode == "embedded":
            settings = Settings(data=folder)
        else:
            servers = stack.enter_context(_real_servers())
            settings = stack.enter_context(cluster_settings(servers, folder))
        settings = settings.model_copy(update=RATE_LIMITS | overrides)
        keys = {f"mast-{number}": registry.new_key() for number in range(count)}
        run_in_new_loop(_register(settings, keys))
        deployment = stack.enter_context(Deployment(settings, folder))
        deployment.start()
        yield deployment, keys


def _site(number, code):
    """Returns a location for the station, at position `number` of a half-degree grid that is 100 wide."""
    # This avoids `locations.site`, which lists the machine's time zones on every call and so takes minutes
    # for 10,000 sites.
    latitude, longitude = -50 + number // 100 * 0.5, -150 + number % 100 * 0.5
    return locations.Location(code, code, locations.LocationKind.SITE, None, None, latitude, longitude, "UTC")


async def _register(settings, keys):
    def add(connection):
        migrate.upgrade(connection)
        mark_as_seeded(connection)
        locations.add(connection, [_site(*numbered_code) for numbered_code in enumerate(keys)])
        # A station's code is also its name and its location's id. The optional columns stay null.
        registered = [
            (code, code, code, registry.hash_key(key), None, None, None) for code, key in keys.items()
        ]
        rows.put_new(connection, registry.stations, registered)

    connections = Connections(settings)
    try:
        await connections.database.write(add)
        if connections.elasticsearch:
            from stores.search_index.index import SearchIndex

            # The index is filled here, because otherwise the worker would fill it during the measurement.
            index = SearchIndex(connections.elasticsearch, settings.namespace)
            await search_index.fill(connections.database, index)
    finally:
        await connections.close()


def interleave(requests_by_station):
    """Yields every station's first request, then every station's second request, and so on."""
    return chain.from_iterable(zip(*requests_by_station, strict=True))


def cpu_seconds(deployment):
    """Returns the CPU seconds that each Barograph process has used so far, read from /proc."""
    seconds_by_process = {}
    for name, process in deployment.processes.items():
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        user_ticks, system_ticks = int(fields[11]), int(fields[12])
        seconds_by_process[name] = (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")
    return seconds_by_process


def cpu_since(deployment, before):
    return {name: seconds - before[name] for name, seconds in cpu_seconds(deployment).items()}


async def wait_for_checkpoints(settings, seconds, consumers=("history",)):
    """Waits up to `seconds` until the given workers have committed offsets past every accepted reading.

    Returns `time.perf_counter()` at that point.
    """
    connections = Connections(settings)
    read = connections.database.read

    async def wait_for_consumer(consumer, topic):
        while await read(outbox.has_unsent, topic.name, clock.now()):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        ranges = (await connections.log.offset_ranges([topic.name], 0))[topic.name]
        while offsets.count_unprocessed(await read(offsets.checkpoints, consumer, topic.name), ranges):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)

    try:
        async with asyncio.timeout(seconds):
            # The `pipeline` worker reads each input topic and writes to its output topic. The first pair of
            # topics carries live readings, and the second carries imported ones.
            for input_topic, output_topic in ((READINGS, WEATHER), (BACKFILL, WEATHER_BACKFILL)):
                await wait_for_consumer("pipeline", input_topic)
                for consumer in consumers:
                    await wait_for_consumer(consumer, output_topic)
        return time.perf_counter()
    except TimeoutError:
        raise SystemExit(f"The workers had not processed every reading after {seconds} seconds.") from None
    finally:
        await connections.close()


async def stored_readings(settings):
    """Returns the number of readings that the `history` worker has written to chunks, its
    long-term storage.
    """
    async with open_without_setup(settings) as connections:
        count = select(func.coalesce(func.sum(chunks.table.c.readings), 0))
        return await connections.database.read_heavy(lambda connection: connection.scalar(count))


async def check_stored(settings, sent):
    if (stored := await stored_readings(settings)) != sent:
        raise SystemExit(f"History holds {stored:,} of {sent:,} readings.")


async def seconds_until_visible(client, code, key):
    """Sends a station's first reading, and polls until the API returns it.

    Returns the seconds that this took (or the timeout, if it never appeared), and whether the reading was
    accepted.
    """
    if (await client.query(CURRENT_QUERY, id=code))["location"]["current"] is not None:
        raise SystemExit(f"{code} shows a reading before it has reported.")
    began = time.perf_counter()
    accepted = (await client.report(key, {"temperature": 21.5})).status == 202
    while accepted and time.perf_counter() - began < VISIBILITY_TIMEOUT_SECONDS:
        await asyncio.sleep(0.1 + (time.perf_counter() - began) / 10)
        if (await client.query(CURRENT_QUERY, id=code))["location"]["current"] == {"temperature": 21.5}:
            return time.perf_counter() - began, True
    return VISIBILITY_TIMEOUT_SECONDS, accepted


async def warm_up(deployment, code, key):
    """Sends one reading, and returns once every view's worker has processed it."""
    async with open_client(deployment.url) as client:
        seconds, _ = await seconds_until_visible(client, code, key)
    if seconds >= VISIBILITY_TIMEOUT_SECONDS:
        raise SystemExit("The first reading never became visible in the API.")
    await wait_for_checkpoints(deployment.settings, 60, VIEWS)
