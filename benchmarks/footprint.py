"""The memory and CPU time of one `barograph serve` on SQLite, read from /proc.

Its first start loads the places. The second answers one query and then idles for 30 seconds. It then gets 30
queries a second for 10 minutes, no two with the same text, variables, operation name or address. Half come
with a persisted query's hash, a tenth are long and invalid, and each answer is checked. The caches fill in
the first half, so memory is flat if it ends within 5% of where it stood at half time. `--quick` is too short
to fill them, and leaves that figure out.
"""

import asyncio
import os
import random
import re
import string
import sys
import time
from hashlib import sha256
from ipaddress import IPv4Address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp

from benchmarks.results import Result, main
from benchmarks.subscribers import BAROGRAPH, resident_kb, server

RATE = 30
SETTLE_SECONDS = 2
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
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 10**6


def resident_mb(pid: int) -> float:
    return resident_kb(pid) * 1024 / 10**6


def request(name: str, selection: str, chance: random.Random, persisted: bool) -> dict[str, Any]:
    search = f"locations(search: $text, near: $near) {{ {selection} }}"
    query = f"query {name}($text: String, $near: Near) {{ {search} }}"
    near = {"latitude": chance.uniform(40, 55), "longitude": chance.uniform(-5, 30), "radiusKm": 2000}
    variables = {"near": near, "text": chance.choice([None, chance.choice(string.ascii_lowercase[:16])])}
    body: dict[str, Any] = {"query": query, "operationName": name, "variables": variables}
    if persisted:
        body["extensions"] = {
            "persistedQuery": {"version": 1, "sha256Hash": sha256(query.encode()).hexdigest()}
        }
    return body


async def ask_something_new(http: aiohttp.ClientSession, chance: random.Random, number: int) -> None:
    # Long aliases make large texts and answers at little cost, so that every cache fills early.
    is_valid = number % 10 > 0
    alias = f"a{number}".ljust(chance.choice([0, 3000]) if is_valid else 50_000, "x")
    selection = f"{alias}: {'name' if is_valid else 'nickname'} {chance.choice(FIELDS)}"
    body = request(f"Query{number}", selection, chance, persisted=number % 2 == 0)
    # The server takes us for its proxy, and so counts each request against another caller.
    headers = {"X-Forwarded-For": str(IPv4Address("10.0.0.0") + number)}
    async with http.post("/graphql", json=body, headers=headers) as reply:
        answer = await reply.json(content_type=None)
    if is_valid:
        assert "errors" not in answer, answer["errors"]
        assert sum(bool(place[alias]) for place in answer["data"]["locations"]) == 10, answer
    else:
        assert "nickname" in answer["errors"][0]["message"], answer


async def memory_under_queries(port: int, pid: int, seconds: int) -> list[float]:
    chance, began, samples = random.Random(1), time.monotonic(), []
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
        for number in range(1, RATE * seconds + 1):
            await asyncio.sleep(began + number / RATE - time.monotonic())
            await ask_something_new(http, chance, number)
            if number % (RATE * seconds // SAMPLES) == 0:
                samples.append(resident_mb(pid))
                print(
                    f"{number:6,} queries, {time.monotonic() - began:4.0f} s: {samples[-1]:.1f} MB",
                    file=sys.stderr,
                )
    return samples


async def ask_for_everything(port: int) -> None:
    """Subgraphs load on first use, and an idle server has been used before."""
    body = request("First", " ".join(FIELDS), random.Random(0), persisted=False)
    async with aiohttp.request("POST", f"http://127.0.0.1:{port}/graphql", json=body) as reply:
        assert "errors" not in await reply.json(content_type=None)


def measure(quick: bool) -> list[Result]:
    idle_seconds, busy_seconds = (8, 4) if quick else (30, 600)
    command = [*BAROGRAPH, "serve", "--port"]
    with TemporaryDirectory() as folder:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("BAROGRAPH_")}
        environment |= {"BAROGRAPH_DATA": folder, "BAROGRAPH_TRUSTED_PROXIES": "127.0.0.1"}
        with server(command, environment):
            pass
        with server(command, environment) as (port, pid):
            asyncio.run(ask_for_everything(port))
            time.sleep(SETTLE_SECONDS)
            before = cpu_seconds(pid)
            time.sleep(idle_seconds)
            busy, idle = 100 * (cpu_seconds(pid) - before) / idle_seconds, resident_mb(pid)
            samples = asyncio.run(memory_under_queries(port, pid, busy_seconds))
    results = [
        Result("Idle memory", "MB", idle, "under 250", idle < 250),
        Result("Idle CPU", "% of a core", busy, "under 2", busy < 2),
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
