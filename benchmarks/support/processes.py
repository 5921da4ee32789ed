"""Starts the servers that a benchmark compares, and reads the CPU time and memory of each from
Linux's /proc.
"""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import aiohttp

# Stops a server from loading the small towns in the background, which would disturb the measurement.
LARGER_TOWNS_ONLY = {"BAROGRAPH_MIN_POPULATION": "15000"}
CLIENTS = 16
ROUNDS = 3
START_TIMEOUT_SECONDS = 90
RESPONSE_TIMEOUT_SECONDS = 45

BAROGRAPH = (sys.executable, "-m", "barograph")
UNREACHABLE_RATE_LIMIT = "1000000000/minute"
"""A rate limit so high that it rejects nothing. Requests are still counted, so the limiter's cost is
measured.
"""

Check = Callable[[bytes, bytes], None]
"""A callback that takes a request body and its response body, and raises if the response is wrong."""


class Server(NamedTuple):
    """A running server. Its CPU time and memory include those of its child processes."""

    pid: int
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/graphql"

    def cpu_seconds(self) -> float:
        stats = (
            (proc_folder / "stat").read_text().rpartition(")")[2].split()
            for proc_folder in _process_tree(self.pid)
        )
        # Counted from after the command name, fields 11 and 12 are the user and system time, in clock ticks.
        return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")

    def resident_mb(self) -> float:
        # The second field of `statm` is the number of resident pages.
        pages = sum(
            int((proc_folder / "statm").read_text().split()[1]) for proc_folder in _process_tree(self.pid)
        )
        return pages * os.sysconf("SC_PAGE_SIZE") / 10**6


def _process_tree(pid: int) -> Iterator[Path]:
    yield (folder := Path(f"/proc/{pid}"))
    for child in (folder / f"task/{pid}/children").read_text().split():
        yield from _process_tree(int(child))


@contextmanager
def run_server(command: Sequence[object], cwd: Path | None = None, **environment: str) -> Iterator[Server]:
    """Runs a server, with a free port appended to the command as its last argument."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with run_server_on_port(port, [*command, port], cwd, **environment) as server:
        yield server


@contextmanager
def run_server_on_port(
    port: int, command: Sequence[object], cwd: Path | None = None, **environment: str
) -> Iterator[Server]:
    """Runs a server whose command already includes the port, and waits until it is listening.

    The server does not inherit this process's BAROGRAPH_* environment variables.
    """
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("BAROGRAPH_")}
    with tempfile.TemporaryFile("w+") as log:
        arguments = [*map(str, command)]
        variables = inherited | LARGER_TOWNS_ONLY | environment
        process = subprocess.Popen(arguments, cwd=cwd, env=variables, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + START_TIMEOUT_SECONDS
            while not _is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{' '.join(arguments)} did not start:\n{log.read()}")
                time.sleep(0.1)
            yield Server(process.pid, port)
        finally:
            if process.poll() is None:
                for proc_folder in list(_process_tree(process.pid)):
                    os.kill(int(proc_folder.name), signal.SIGKILL)
            process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def cpu_per_request(
    servers: Mapping[str, Server], bodies: Sequence[bytes], check: Check, warm_up: int, round_size: int
) -> dict[str, float]:
    """Returns each server's CPU seconds per request, as the median of three rounds.

    The warm-up and the rounds are sized in requests and not in seconds, because a JIT compiler warms up by
    the number of calls.
    """
    costs: dict[str, list[float]] = {name: [] for name in servers}
    repeated_bodies = cycle(bodies)
    timeout = aiohttp.ClientTimeout(RESPONSE_TIMEOUT_SECONDS)
    async with aiohttp.ClientSession(headers={"content-type": "application/json"}, timeout=timeout) as http:
        for count in (warm_up, *[round_size] * ROUNDS):
            round_bodies = list(islice(repeated_bodies, count))
            for name, server in servers.items():
                before, pending = server.cpu_seconds(), iter(round_bodies)
                try:
                    await asyncio.gather(
                        *(_send_requests(http, server.url, pending, check) for _ in range(CLIENTS))
                    )
                except TimeoutError:
                    raise SystemExit(
                        f"{name} did not respond within {RESPONSE_TIMEOUT_SECONDS} seconds."
                    ) from None
                costs[name].append((server.cpu_seconds() - before) / count)
    # The first round was the warm-up.
    return {name: median(round_costs[1:]) for name, round_costs in costs.items()}


async def _send_requests(
    http: aiohttp.ClientSession, url: str, bodies: Iterator[bytes], check: Check
) -> None:
    for body in bodies:
        async with http.post(url, data=body) as response:
            check(body, await response.read())
