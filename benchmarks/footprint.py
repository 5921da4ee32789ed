"""Measures the memory and CPU time of one `barograph serve` on SQLite, read from /proc.

The server starts on a new data folder. Once it has loaded the small towns in the background, it handles one
query and idles for 30 seconds. It then receives 30 queries a second for 10 minutes, no two with the same
text, variables, operation name or client address. Half carry a persisted query hash, a tenth are long and
invalid, and every response is checked.

The caches fill during the first half, so memory counts as flat if it ends within 5% of its value at half
time. `--quick` is too short to fill the caches, and omits that result. It also loads no small towns.
"""

import asyncio
import os
import random
import re
import sqlite3
import string
import sys
import time
from contextlib import closing
from hashlib import sha256
from ipaddress import IPv4Address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp

from benchmarks.results import Result, main
from benchmarks.subscribers import BAROGRAPH, resident_kb, server
from core.connections import DATABASE_FILE
from core.settings import Settings
from stores.locations.seeding import STARTUP_POPULATION

LOAD_TIMEOUT_SECONDS = 600
QUERIES_PER_SECOND = 30
# The wait for start-up work to finish before the idle measurement.
SETTLE_SECONDS = 2
# How many times memory is sampled under load.
SAMPLES = 20
FIELDS = [
    "current { temperature }",
    "alerts { headline }",
    "hourly { temperature }",
    'history(from: "2024-01-01", to: "2024-01-31") { high }',
]


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def reset_peak(pid: int) -> None:
    """Resets the kernel's record of the process's peak resident memory, which `peak_mb` reads."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 10**6


def resident_mb(pid: int) -> float:
    return resident_kb(pid) * 1024 / 10**6


def request_body(name: str, selection: str, rng: random.Random, persisted: bool) -> dict[str, Any]:
    search = f"locations(search: $text, near: $near) {{ {selection} }}"
    query = f"query {name}($text: String, $near: Near) {{ {search} }}"
    near = {"latitude": rng.uniform(40, 55), "longitude": rng.uniform(-5, 30), "radiusKm": 2000}
    variables = {"near": near, "text": rng.choice([None, rng.choice(string.ascii_lowercase[:16])])}
    body: dict[str, Any] = {"query": query, "operationName": name, "variables": variables}
    if persisted:
        body["extensions"] = {
            "persistedQuery": {"version": 1, "sha256Hash": sha256(query.encode()).hexdigest()}
        }
    return body


async def send_unique_query(http: aiohttp.ClientSession, rng: random.Random, number: int) -> None:
    # Long aliases make large queries and responses cheaply, so that every cache fills early.
    is_valid = number % 10 > 0
    alias = f"a{number}".ljust(rng.choice([0, 3000]) if is_valid else 50_000, "x")
    # The schema has no field `nickname`.
    selection = f"{alias}: {'name' if is_valid else 'nickname'} {rng.choice(FIELDS)}"
    body = request_body(f"Query{number}", selection, rng, persisted=number % 2 == 0)
    # The server trusts this process as its proxy, so it attributes each request to a different caller.
    headers = {"X-Forwarded-For": str(IPv4Address("10.0.0.0") + number)}
    async with http.post("/graphql", json=body, headers=headers) as response:
        result = await response.json(content_type=None)
    if is_valid:
        assert "errors" not in result, result["errors"]
        # A search returns 10 locations by default.
        assert sum(bool(location[alias]) for location in result["data"]["locations"]) == 10, result
    else:
        assert "nickname" in result["errors"][0]["message"], result


async def memory_under_queries(port: int, pid: int, seconds: int) -> list[float]:
    rng, began, samples = random.Random(1), time.monotonic(), []
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
        for number in range(1, QUERIES_PER_SECOND * seconds + 1):
            await asyncio.sleep(began + number / QUERIES_PER_SECOND - time.monotonic())
            await send_unique_query(http, rng, number)
            if number % (QUERIES_PER_SECOND * seconds // SAMPLES) == 0:
                samples.append(resident_mb(pid))
                print(
                    f"{number:6,} queries, {time.monotonic() - began:4.0f} s: {samples[-1]:.1f} MB",
                    file=sys.stderr,
                )
    return samples


async def load_subgraphs(port: int) -> None:
    """Queries the measured fields once. Subgraphs load on first use, and a realistic idle server has already
    loaded them.
    """
    body = request_body("First", " ".join(FIELDS), random.Random(0), persisted=False)
    async with aiohttp.request("POST", f"http://127.0.0.1:{port}/graphql", json=body) as response:
        assert "errors" not in await response.json(content_type=None)


def wait_for_towns(database_file: Path, min_population: int) -> None:
    deadline = time.monotonic() + LOAD_TIMEOUT_SECONDS
    with closing(sqlite3.connect(database_file)) as database:
        while (
            database.execute("SELECT min(min_population) FROM location_seeds").fetchone()[0] > min_population
        ):
            assert time.monotonic() < deadline, "the server did not finish loading the towns"
            time.sleep(0.5)


def measure(quick: bool) -> list[Result]:
    idle_seconds, busy_seconds = (8, 4) if quick else (30, 600)
    command = [*BAROGRAPH, "serve", "--port"]
    with TemporaryDirectory() as folder:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("BAROGRAPH_")}
        environment |= {"BAROGRAPH_DATA": folder, "BAROGRAPH_TRUSTED_PROXIES": "127.0.0.1"}
        min_population = STARTUP_POPULATION if quick else Settings.model_fields["min_population"].default
        environment["BAROGRAPH_MIN_POPULATION"] = str(min_population)
        database_file, started_at = Path(folder, DATABASE_FILE), time.monotonic()
        with server(command, environment) as (port, pid):
            ready_seconds = time.monotonic() - started_at
            wait_for_towns(database_file, min_population)
            loaded_seconds, database_mb = time.monotonic() - started_at, database_file.stat().st_size / 10**6
            print(f"Towns were loaded after {loaded_seconds:.0f} s: {database_mb:.0f} MB", file=sys.stderr)
            asyncio.run(load_subgraphs(port))
            time.sleep(SETTLE_SECONDS)
            before = cpu_seconds(pid)
            time.sleep(idle_seconds)
            idle_cpu_percent, idle_mb = 100 * (cpu_seconds(pid) - before) / idle_seconds, resident_mb(pid)
            samples = asyncio.run(memory_under_queries(port, pid, busy_seconds))
    results = [
        Result("First start, until ready", "s", ready_seconds, "under 10", ready_seconds < 10),
        Result("Idle memory", "MB", idle_mb, "under 250", idle_mb < 250),
        Result("Idle CPU", "% of a core", idle_cpu_percent, "under 2", idle_cpu_percent < 2),
    ]
    if not quick:
        half, end = samples[SAMPLES // 2 - 1], samples[-1]
        case = "Memory after 10 minutes of ever-different queries"
        results.append(
            Result(case, "MB", end, "at most 1.05 times", end <= 1.05 * half, "At half time", half)
        )
    return results


if __name__ == "__main__":
    main(measure)
