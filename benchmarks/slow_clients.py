"""Measures one `barograph serve` under 2,000 slow or silent clients of each kind, and of all kinds at once.

Usage: python -m benchmarks.slow_clients [KIND...]. Linux only, since memory is read from /proc.
Meanwhile another process asks a query and posts a reading, each on a new connection, ten times a second.
"""

import asyncio
import json
import re
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from multiprocessing import Event, Pipe, Process
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import uvloop

from barograph.serving.server import free_address
from benchmarks import wire
from benchmarks.contest import BAROGRAPH, OUT_OF_REACH, started
from benchmarks.footprint import peak_mb, reset_peak
from benchmarks.hot_places import body_of, seed
from benchmarks.wire import frame, frame_head, head, http2_frame, post_head
from core import descriptors

CLIENTS = 2_000
AT_ONCE = 100
HOLD_SECONDS = 5
MOST_GROWTH_MB = 200
MB = 2**20
INIT = frame(b'{"type":"connection_init"}')
GRPC_HELLO = wire.HTTP2_PREFACE + http2_frame(wire.SETTINGS, 0)


class Kind(NamedTuple):
    sent: bytes
    trickled: bytes = b""
    """Sent again every second."""
    protocol: str = "http"


def large_query(places: list[str]) -> bytes:
    fields = "hourly(hours: 24) { time temperature precipitation condition }"
    aliases = " ".join(f'p{n}: location(id: "{id}") {{ ...F }}' for n, id in enumerate(places))
    return json.dumps({"query": f"{{ {aliases} }} fragment F on Location {{ {fields} }}"}).encode()


def kinds(key: str, query: bytes) -> dict[str, Kind]:
    unfinished, station = bytes(MB - 1), {"authorization": f"Bearer {key}"}
    call = wire.grpc_call("Send", key) + http2_frame(wire.DATA, 1, struct.pack("!BI", 0, MB))
    return {
        "silent": Kind(b""),
        "idle": Kind(head("GET /healthz")),
        "headers": Kind(b"GET /graphql HTTP/1.1\r\nslow: " + b"a" * 120_000, b"a"),
        "trickled-body": Kind(post_head("/graphql", MB), b" "),
        "body": Kind(post_head("/graphql", MB) + unfinished),
        "rest-body": Kind(post_head("/v1/posts", 2**16) + bytes(2**16 - 1)),
        "reading": Kind(post_head("/v1/telemetry", MB, station) + unfinished),
        "unread": Kind(post_head("/graphql", len(query)) + query),
        "unread-pipeline": Kind((post_head("/graphql", len(query)) + query) * 16),
        "unread-stream": Kind(post_head("/graphql", len(query), {"accept": "text/event-stream"}) + query),
        "silent-socket": Kind(INIT, protocol="socket"),
        "message": Kind(INIT + frame_head(MB) + unfinished, protocol="socket"),
        "huge-message": Kind(INIT + frame_head(60 * MB) + unfinished, protocol="socket"),
        "unread-socket": Kind(
            frame(b'{"type":"ping","payload":{"a":"%b"}}' % (b"a" * 500_000)), b"", "socket"
        ),
        "silent-grpc": Kind(GRPC_HELLO, protocol="grpc"),
        "grpc-message": Kind(
            GRPC_HELLO + call + http2_frame(wire.DATA, 1, bytes(16_000)) * 4, protocol="grpc"
        ),
    }


async def hold(crowd: list[Kind], port: int, grpc_port: int) -> None:
    """None of these clients reads anything but the answer to a WebSocket's handshake."""
    loop = asyncio.get_running_loop()

    async def join(kind: Kind, client: socket.socket) -> None:
        client.setblocking(False)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.bind(("127.0.0.2", 0))  # Another caller than the well-behaved client.
        await loop.sock_connect(client, ("127.0.0.1", grpc_port if kind.protocol == "grpc" else port))
        if kind.protocol == "socket":
            await loop.sock_sendall(client, head("GET /graphql", wire.UPGRADE))
            assert (await loop.sock_recv(client, 4096)).startswith(b"HTTP/1.1 101")
        await _briefly(loop.sock_sendall(client, kind.sent))

    with ExitStack() as opened:
        clients = [(kind, opened.enter_context(socket.socket())) for kind in crowd]
        for start in range(0, len(clients), AT_ONCE):
            await asyncio.gather(*(join(*each) for each in clients[start : start + AT_ONCE]))
        for _ in range(HOLD_SECONDS):
            await asyncio.sleep(1)
            for kind, client in clients:
                with suppress(OSError):
                    client.send(kind.trickled)


async def _briefly(sending: Awaitable[None]) -> None:
    """The server may stop reading, or close the connection."""
    with suppress(TimeoutError, ConnectionError):
        await asyncio.wait_for(sending, 2)


def _ask(port: int, path: str, body: bytes | None = None, **headers: str) -> bytes:
    request = Request(f"http://127.0.0.1:{port}{path}", body, {"content-type": "application/json", **headers})
    with build_opener(ProxyHandler({})).open(request, timeout=30) as reply:
        return bytes(reply.read())


def _be_served(port: int, key: str, place: str) -> float:
    """The seconds that a query and a reading take together. Raises if either fails."""
    began = time.perf_counter()
    assert "errors" not in json.loads(_ask(port, "/graphql", body_of(place)))
    _ask(port, "/v1/telemetry", b'{"temperature": 1}', authorization=f"Bearer {key}")
    return time.perf_counter() - began


@contextmanager
def repeating(attempt: Callable[[], float]) -> Iterator[list[float]]:
    """In a process of its own, so that the crowd's work does not delay it."""
    done, (reading, writing), results = Event(), Pipe(duplex=False), list[float]()

    def repeat() -> None:
        seconds = [attempt()]
        while not done.wait(0.1):
            seconds.append(attempt())
        writing.send(seconds)

    (other := Process(target=repeat)).start()
    try:
        yield results
    finally:
        done.set()
        other.join()
    if other.exitcode:
        raise SystemExit("The well-behaved client was not served.")
    results += reading.recv()


def measure(name: str, crowd: list[Kind], folder: str, key: str, places: list[str]) -> bool:
    place = places[0]
    grpc_port = free_address("127.0.0.1", 0).port
    limits: dict[str, Any] = {f"BAROGRAPH_RATE_LIMIT_{who}": OUT_OF_REACH for who in ("ANONYMOUS", "STATION")}
    command = [*BAROGRAPH, "serve", "--grpc-port", grpc_port, "--port"]
    limits |= {"BAROGRAPH_MAX_CONNECTIONS_PER_CALLER": str(CLIENTS), "BAROGRAPH_DATA": folder}
    with started(command, **limits) as server:
        alone = median(_be_served(server.port, key, place) for _ in range(20))
        assert len(_ask(server.port, "/graphql", large_query(places))) > 250_000
        reset_peak(server.pid)
        before = peak_mb(server.pid)
        with repeating(lambda: _be_served(server.port, key, place)) as seconds:
            uvloop.run(hold(crowd, server.port, grpc_port))
        growth, metrics = peak_mb(server.pid) - before, _ask(server.port, "/metrics").decode()
    counts = re.findall(r'connections_closed_total{reason="(\w+)"} ([1-9]\d*)', metrics)
    closed = ", ".join(f"{count} {reason}" for reason, count in counts)
    times = " ".join(f"{each * 1000:7.0f}" for each in (alone, median(seconds), max(seconds)))
    print(f"{name:16} {growth:6.0f} {times}  {closed}", flush=True)
    return growth < MOST_GROWTH_MB


def main(names: list[str], folder: str) -> None:
    descriptors.raise_limit()
    places = uvloop.run(seed(Path(folder), 150))

    def add_station(code: str) -> str:
        command = [*BAROGRAPH, "station", "add", code, "--name", code, "--lat", "0", "--lon", "0"]
        return subprocess.check_output(command, env={"BAROGRAPH_DATA": folder}, text=True).strip()

    known, key = kinds(add_station("slow"), large_query(places)), add_station("prompt")
    crowds = {name: [kind] * CLIENTS for name, kind in known.items()}
    crowds["all"] = list(islice(cycle(known.values()), CLIENTS))
    if unknown := set(names) - crowds.keys():
        raise SystemExit(f"Unknown: {', '.join(unknown)}. The kinds are {', '.join(crowds)}.")
    print(f"{'kind':16} {'MB':>6} {'alone':>7} {'median':>7} {'worst':>7}  (ms) closed by the server")
    missed = [name for name in names or crowds if not measure(name, crowds[name], folder, key, places)]
    if missed:
        raise SystemExit(f"Memory grew by {MOST_GROWTH_MB} MB or more: {', '.join(missed)}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(sys.argv[1:], scratch)
