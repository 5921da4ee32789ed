"""Runs GraphQL servers side by side, and reads from Linux the CPU and memory that each one takes."""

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

CLIENTS = 16
TURNS = 3
START_SECONDS = 90
ANSWER_SECONDS = 45

BAROGRAPH = (sys.executable, "-m", "barograph")
OUT_OF_REACH = "1000000000/minute"
"""A rate limit that counts every request and refuses none."""

Check = Callable[[bytes, bytes], None]
"""Takes a request's body and its answer, and raises if the answer is wrong."""


class Server(NamedTuple):
    pid: int
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/graphql"

    def cpu_seconds(self) -> float:
        stats = ((each / "stat").read_text().rpartition(")")[2].split() for each in _family(self.pid))
        return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")

    def resident_mb(self) -> float:
        pages = sum(int((each / "statm").read_text().split()[1]) for each in _family(self.pid))
        return pages * os.sysconf("SC_PAGE_SIZE") / 10**6


def _family(pid: int) -> Iterator[Path]:
    yield (folder := Path(f"/proc/{pid}"))
    for child in (folder / f"task/{pid}/children").read_text().split():
        yield from _family(int(child))


@contextmanager
def started(command: Sequence[object], cwd: Path | None = None, **environment: str) -> Iterator[Server]:
    """Gives the command a free port as its last argument, and none of the caller's own settings."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with started_on(port, [*command, port], cwd, **environment) as server:
        yield server


@contextmanager
def started_on(
    port: int, command: Sequence[object], cwd: Path | None = None, **environment: str
) -> Iterator[Server]:
    """For a command that names its port already."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("BAROGRAPH_")}
    with tempfile.TemporaryFile("w+") as log:
        arguments = [*map(str, command)]
        process = subprocess.Popen(arguments, cwd=cwd, env=inherited | environment, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{' '.join(arguments)} did not start:\n{log.read()}")
                time.sleep(0.1)
            yield Server(process.pid, port)
        finally:
            if process.poll() is None:
                for each in list(_family(process.pid)):
                    os.kill(int(each.name), signal.SIGKILL)
            process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def cpu_per_request(
    servers: Mapping[str, Server], bodies: Sequence[bytes], check: Check, warm_up: int, turn: int
) -> dict[str, float]:
    """Each server's median turn, in seconds. `warm_up` and `turn` count requests, as a JIT compiler does."""
    costs: dict[str, list[float]] = {name: [] for name in servers}
    endless = cycle(bodies)
    patience = aiohttp.ClientTimeout(ANSWER_SECONDS)
    async with aiohttp.ClientSession(headers={"content-type": "application/json"}, timeout=patience) as http:
        for count in (warm_up, *[turn] * TURNS):
            some = list(islice(endless, count))
            for name, server in servers.items():
                before, pending = server.cpu_seconds(), iter(some)
                try:
                    await asyncio.gather(*(_ask(http, server.url, pending, check) for _ in range(CLIENTS)))
                except TimeoutError:
                    raise SystemExit(f"{name} gave no answer in {ANSWER_SECONDS} seconds.") from None
                costs[name].append((server.cpu_seconds() - before) / count)
    return {name: median(each[1:]) for name, each in costs.items()}


async def _ask(http: aiohttp.ClientSession, url: str, bodies: Iterator[bytes], check: Check) -> None:
    for body in bodies:
        async with http.post(url, data=body) as reply:
            check(body, await reply.read())
