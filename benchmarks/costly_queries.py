"""Sends 2,000 generated expensive queries to one `barograph serve` on SQLite. Reports the most CPU time and
memory that a single query takes, and how long a station's readings wait meanwhile.

The queries are sent one after another, and the server has seen none of them before. Two in three come from an
operator, who may read every field. The rest come from a user, whose responses are cached. Meanwhile a station
sends a reading 50 ms after each acknowledgement.

A query's CPU time is that of the whole process, minus what those readings cost on an idle server. Its memory
is the process's peak during the query, minus the memory in use before it. Finally, eight concurrent clients
send the last tenth of the queries again. `--quick` uses 100 queries.
"""

import asyncio
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import aiohttp

from barograph.admin import tokens
from barograph.admin.installation import open_installation
from benchmarks.costly import dataset, generator
from benchmarks.costly.harness import Harness
from benchmarks.footprint import cpu_seconds, peak_mb, reset_peak, resident_mb
from benchmarks.results import Result, main
from benchmarks.subscribers import BAROGRAPH, server
from core.security.identity import OPERATOR_SCOPE
from core.settings import Settings
from tests.support import seeded_locations

SEED = 1
READING_PAUSE_SECONDS = 0.05
# Garbage collection runs just after the response. This pause lets its cost count toward the query.
SETTLE_SECONDS = 0.06
SETTLE_AFTER_START_SECONDS = 10
IDLE_SECONDS = 10
CONCURRENT_CLIENTS = 8


class Setup(NamedTuple):
    queries: list[generator.Query]
    ordinary: str
    """The baseline: an ordinary large query, for two days of hourly data from every station."""
    tokens: list[str]
    """The access tokens, which the queries use in turn. The first is that of an operator (an
    administrator).
    """
    station_key: str


class QueryCost(NamedTuple):
    cpu_ms: float
    megabytes: float
    outcome: str


async def prepare(folder: Path, count: int) -> Setup:
    await seeded_locations.copy_to_sqlite(folder)
    async with open_installation(
        Settings(data=folder, database_url=None, elasticsearch_url=None)
    ) as connections:
        data, harness = await dataset.build(connections), Harness(connections)
        queries = generator.queries(await harness.explore(data), harness.is_admitted, SEED)
        operator = await tokens.issue(connections, dataset.USER, [OPERATOR_SCOPE], ttl=86_400)
        user = await tokens.issue(connections, dataset.USER, ttl=86_400)
        return Setup(
            list(islice(queries, count)), data.two_days, [operator, operator, user], data.station_key
        )


async def send_query(http: aiohttp.ClientSession, query: str, token: str) -> str:
    """Sends the query. Returns "answered", or the name of the setting whose limit stopped it."""
    headers = {"Authorization": f"Bearer {token}"}
    async with http.post("/graphql", json={"query": query}, headers=headers) as response:
        body = await response.read()
    assert response.status == 200, body[:300]
    assert not re.search(rb"INTERNAL_SERVER_ERROR|SUBGRAPH_UNAVAILABLE", body[-2000:]), (query, body[-300:])
    stopped_by = re.search(rb"BAROGRAPH_\w+", body[:1000])
    return stopped_by[0].decode() if stopped_by else "answered"


async def measure_query(
    http: aiohttp.ClientSession, pid: int, query: str, token: str, cpu_ms: Callable[[], float]
) -> QueryCost:
    reset_peak(pid)
    cpu, memory = cpu_ms(), resident_mb(pid)
    outcome = await send_query(http, query, token)
    await asyncio.sleep(SETTLE_SECONDS)
    # The server responds to this only when its event loop is free again.
    await http.get("/healthz")
    return QueryCost(cpu_ms() - cpu, peak_mb(pid) - memory, outcome)


async def send_readings_forever(http: aiohttp.ClientSession, key: str, waits_ms: list[float]) -> None:
    """Sends readings, and appends the time that each took to be acknowledged to `waits_ms`."""
    while True:
        began = time.perf_counter()
        headers = {"Authorization": f"Bearer {key}"}
        async with http.post("/v1/telemetry", json={"temperature": 10}, headers=headers) as response:
            assert response.ok, await response.text()
        waits_ms.append(1000 * (time.perf_counter() - began))
        await asyncio.sleep(READING_PAUSE_SECONDS)


async def run(port: int, pid: int, setup: Setup) -> list[Result]:
    waits_ms: list[float] = []
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http, asyncio.TaskGroup() as tasks:
        # The first query loads the subgraphs. That happens once per server, so it is not measured.
        await send_query(http, dataset.EVERY_SUBGRAPH, setup.tokens[0])
        station = tasks.create_task(send_readings_forever(http, setup.station_key, waits_ms))
        await asyncio.sleep(SETTLE_AFTER_START_SECONDS)
        waits_ms.clear()
        began = cpu_seconds(pid)
        await asyncio.sleep(IDLE_SECONDS)
        idle_wait, cpu_seconds_per_reading = median(waits_ms), (cpu_seconds(pid) - began) / len(waits_ms)

        def cpu_ms() -> float:
            return 1000 * (cpu_seconds(pid) - cpu_seconds_per_reading * len(waits_ms))

        ordinary = [await measure_query(http, pid, setup.ordinary, setup.tokens[0], cpu_ms) for _ in range(5)]
        assert {cost.outcome for cost in ordinary} == {"answered"}
        waits_ms.clear()
        costs, before, peak = [], resident_mb(pid), 0.0
        for number, query in enumerate(setup.queries):
            first_wait = len(waits_ms)
            costs.append(
                await measure_query(http, pid, query.text, setup.tokens[number % len(setup.tokens)], cpu_ms)
            )
            peak = max(peak, peak_mb(pid))
            print(
                number, query.target_field, *costs[-1], max(waits_ms[first_wait:], default=0), file=sys.stderr
            )
        longest_sequential_wait, repeated_queries = (
            max(waits_ms),
            iter(setup.queries[-len(setup.queries) // 10 :]),
        )
        waits_ms.clear()

        async def client() -> None:
            for query in repeated_queries:
                await send_query(http, query.text, setup.tokens[0])

        await asyncio.gather(*(client() for _ in range(CONCURRENT_CLIENTS)))
        peak = max(peak, peak_mb(pid))
        station.cancel()
    print(dict(Counter(cost.outcome for cost in costs)), file=sys.stderr)
    cpu, memory = max(cost.cpu_ms for cost in costs), max(cost.megabytes for cost in costs)
    # A Result is a case, a unit, our value, the target, whether it is met, and a baseline's name and value.
    label, baseline = f"the worst of {len(costs):,} costly queries", "Two days of hours, 200 stations"

    def wait_result(case: str, longest: float) -> Result:
        return Result(case, "ms", longest, "under 500", longest < 500, "The median when idle", idle_wait)

    return [
        Result(
            f"CPU, {label}",
            "ms",
            cpu,
            "under 1,000",
            cpu < 1000,
            baseline,
            median(cost.cpu_ms for cost in ordinary),
        ),
        Result(f"Memory, {label}", "MB", memory, "under 150", memory < 150),
        Result(
            "Peak memory over them all, with full caches", "MB", peak, "no target", True, "Before", before
        ),
        wait_result("The slowest acknowledgement of a reading meanwhile", longest_sequential_wait),
        wait_result(f"The same, with {CONCURRENT_CLIENTS} costly queries at once", max(waits_ms)),
    ]


def measure(quick: bool) -> list[Result]:
    with TemporaryDirectory() as folder:
        setup = asyncio.run(prepare(Path(folder), 100 if quick else 2000))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("BAROGRAPH_")}
        environment |= {"BAROGRAPH_DATA": folder, "BAROGRAPH_RATE_LIMIT_USER": "off"}
        environment["BAROGRAPH_RATE_LIMIT_STATION"] = "off"
        with server([*BAROGRAPH, "serve", "--port"], environment) as (port, pid):
            return asyncio.run(run(port, pid, setup))


if __name__ == "__main__":
    main(measure)
