"""Measures how long one process takes to deliver an alert to many subscribers, and its memory per subscriber.
The baseline is a bare ASGI broadcast on the same HTTP server.

Usage: python -m benchmarks.subscribers [SUBSCRIBERS [sse|ws]]. It runs only on Linux, because memory is read
from /proc.
"""

import asyncio
import json
import os
import re
import resource
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import uvloop

from barograph.serving.server import free_address
from benchmarks.support.processes import LARGER_TOWNS_ONLY
from benchmarks.support.subscriber_client import Listener
from core.connections import DATABASE_FILE

QUERY = """subscription ($ids: [ID!]) { alerts(locationIds: $ids) {
  cursor change alert { id kind severity headline startsAt location { id name } } } }"""
BAROGRAPH = [sys.executable, "-m", "barograph"]
CONNECT_BATCH_SIZE = 200
TIMEOUT_SECONDS = 120


@contextmanager
def server(command: list[str], environment: dict[str, str]) -> Iterator[tuple[int, int]]:
    """Runs the command with a free port as its last argument. Yields the port and the process id once it is
    ready.
    """
    port, environment = free_address("127.0.0.1", 0).port, LARGER_TOWNS_ONLY | environment
    with subprocess.Popen([*command, str(port)], env=environment, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            assert b"is ready" in process.stdout.readline()
            yield port, process.pid
        finally:
            process.kill()


def resident_kb(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


async def measure(
    port: int, pid: int, transport: str, subscriptions: list[list[str]], station_key: str
) -> str:
    """Connects one subscriber for each list of location ids, and posts a reading that raises a wind alert.

    Returns the 99th percentile of the delivery time and the memory per subscriber, as text.
    """
    loop, listeners = asyncio.get_running_loop(), list[Listener]()

    async def connect(ids: list[str]) -> None:
        listener = Listener(transport, json.dumps({"query": QUERY, "variables": {"ids": ids}}))
        listeners.append(listener)
        await loop.create_connection(lambda: listener, "127.0.0.1", port)
        await listener.subscribed

    async with asyncio.timeout(TIMEOUT_SECONDS), aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
        await connect(subscriptions[0])
        await asyncio.sleep(1)
        before = resident_kb(pid)
        for start in range(1, len(subscriptions), CONNECT_BATCH_SIZE):
            await asyncio.gather(*map(connect, subscriptions[start : start + CONNECT_BATCH_SIZE]))
        await asyncio.sleep(1)
        headers = {"Authorization": f"Bearer {station_key}"}
        async with http.post("/v1/telemetry", json={"windSpeed": 40}, headers=headers) as response:
            acknowledged = time.perf_counter()
            assert response.status == 202
        # Each listener's `alerted` resolves to the time at which it received the alert.
        arrivals = sorted([await listener.alerted for listener in listeners])
        kb_per_subscriber = (resident_kb(pid) - before) / (len(subscriptions) - 1)
    for listener in listeners:
        listener.close()
    return f"{arrivals[len(arrivals) * 99 // 100 - 1] - acknowledged:6.2f} s {kb_per_subscriber:6.1f} KB"


def main(count: int, transports: list[str], folder: Path) -> None:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BAROGRAPH_")}
    environment |= {"BAROGRAPH_DATA": str(folder), "BAROGRAPH_RATE_LIMIT_ANONYMOUS": "off"}
    for transport in transports:
        with server([sys.executable, "-m", "benchmarks.peers.broadcast"], environment) as peer:
            summary = uvloop.run(measure(*peer, transport, [[]] * count, ""))
        print(f"{transport:4} bare broadcast     {summary}  load {os.getloadavg()[0]:.1f}", flush=True)
        # Every subscriber watches two locations: the station's own (`site`), and a second one. The second
        # location varies between subscribers, so that there are `distinct_count` different subscriptions.
        for distinct_count in (1, count // 10):
            station_code = f"{transport}-{distinct_count}"
            add = ["station", "add", station_code, "--name", station_code]
            add += ["--lat", "0", "--lon", "0", "--tz", "UTC"]
            station_key = subprocess.check_output([*BAROGRAPH, *add], env=environment, text=True).strip()
            with closing(sqlite3.connect(folder / DATABASE_FILE)) as database:
                [[site]] = database.execute("SELECT id FROM locations WHERE name = ?", [station_code])
                location_ids = [
                    id for [id] in database.execute("SELECT id FROM locations LIMIT ?", [distinct_count])
                ]
            subscriptions = [[site, location_ids[number % distinct_count]] for number in range(count)]
            with server([*BAROGRAPH, "serve", "--port"], environment) as ours:
                summary = uvloop.run(measure(*ours, transport, subscriptions, station_key))
            print(
                f"{transport:4} {distinct_count:6,} distinct    {summary}  load {os.getloadavg()[0]:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 10_000, sys.argv[2:] or ["sse", "ws"], Path(scratch))
