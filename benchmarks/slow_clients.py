"""Measures the memory growth and responsiveness of one `barograph serve` under 2,000 slow or silent clients.
It runs once for each kind of misbehavior, and once with all kinds mixed.

Meanwhile a well-behaved client in another process sends a query and a reading ten times a second, each on a
new connection.

Usage: python -m benchmarks.slow_clients [KIND...]. It runs only on Linux, because memory is read from /proc.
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
from benchmarks.footprint import peak_mb, reset_peak
from benchmarks.support.hot_read_data import request_body, seed
from benchmarks.support.processes import BAROGRAPH, UNREACHABLE_RATE_LIMIT, run_server
from benchmarks.support.raw_requests import (
    DATA,
    HTTP2_PREFACE,
    SETTINGS,
    UPGRADE,
    frame,
    frame_head,
    grpc_call,
    head,
    http2_frame,
    post_head,
)
from core.runtime import descriptors

CLIENTS = 2_000
CONNECT_BATCH_SIZE = 100
HOLD_SECONDS = 5
MAX_GROWTH_MB = 200
MB = 2**20
# The first bytes that a client sends on a GraphQL WebSocket, and on a gRPC connection.
INIT = frame(b'{"type":"connection_init"}')
GRPC_HELLO = HTTP2_PREFACE + http2_frame(SETTINGS, 0)


class ClientKind(NamedTuple):
    """How one kind of client misbehaves. `sent` is what it sends after connecting."""

    sent: bytes
    trickled: bytes = b""
    """The bytes that the client then sends every second."""
    protocol: str = "http"


def large_query(location_ids: list[str]) -> bytes:
    fields = "hourly(hours: 24) { time temperature precipitation condition }"
    aliases = " ".join(f'p{n}: location(id: "{id}") {{ ...F }}' for n, id in enumerate(location_ids))
    return json.dumps({"query": f"{{ {aliases} }} fragment F on Location {{ {fields} }}"}).encode()


def kinds(key: str, query: bytes) -> dict[str, ClientKind]:
    """Returns the kinds of misbehavior by name. `key` is a station's API key, and `query` has a large
    response.

    The "unread" kinds never read their responses. Most others send nothing, or stop before the end of what
    they announced. The protocol "socket" is WebSocket.
    """
    unfinished, station = bytes(MB - 1), {"authorization": f"Bearer {key}"}
    # A gRPC call on HTTP/2 stream 1, with the prefix of an uncompressed message of 1 MB.
    call = grpc_call("Send", key) + http2_frame(DATA, 1, struct.pack("!BI", 0, MB))
    return {
        "silent": ClientKind(b""),
        "idle": ClientKind(head("GET /healthz")),
        "headers": ClientKind(b"GET /graphql HTTP/1.1\r\nslow: " + b"a" * 120_000, b"a"),
        "trickled-body": ClientKind(post_head("/graphql", MB), b" "),
        "body": ClientKind(post_head("/graphql", MB) + unfinished),
        "rest-body": ClientKind(post_head("/v1/posts", 2**16) + bytes(2**16 - 1)),
        # An unfinished upload of a station's reading.
        "reading": ClientKind(post_head("/v1/telemetry", MB, station) + unfinished),
        "unread": ClientKind(post_head("/graphql", len(query)) + query),
        "unread-pipeline": ClientKind((post_head("/graphql", len(query)) + query) * 16),
        "unread-stream": ClientKind(
            post_head("/graphql", len(query), {"accept": "text/event-stream"}) + query
        ),
        "silent-socket": ClientKind(INIT, protocol="socket"),
        "message": ClientKind(INIT + frame_head(MB) + unfinished, protocol="socket"),
        "huge-message": ClientKind(INIT + frame_head(60 * MB) + unfinished, protocol="socket"),
        "unread-socket": ClientKind(
            frame(b'{"type":"ping","payload":{"a":"%b"}}' % (b"a" * 500_000)), b"", "socket"
        ),
        "silent-grpc": ClientKind(GRPC_HELLO, protocol="grpc"),
        "grpc-message": ClientKind(
            GRPC_HELLO + call + http2_frame(DATA, 1, bytes(16_000)) * 4, protocol="grpc"
        ),
    }


async def hold_connections(client_kinds: list[ClientKind], port: int, grpc_port: int) -> None:
    """Connects the clients and keeps them open. They read nothing except the response to a WebSocket
    handshake.
    """
    loop = asyncio.get_running_loop()

    async def connect(kind: ClientKind, client: socket.socket) -> None:
        client.setblocking(False)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        # A second loopback address makes the server treat these as a different caller from the well-behaved
        # client.
        client.bind(("127.0.0.2", 0))
        await loop.sock_connect(client, ("127.0.0.1", grpc_port if kind.protocol == "grpc" else port))
        if kind.protocol == "socket":
            await loop.sock_sendall(client, head("GET /graphql", UPGRADE))
            assert (await loop.sock_recv(client, 4096)).startswith(b"HTTP/1.1 101")
        await _send_with_timeout(loop.sock_sendall(client, kind.sent))

    with ExitStack() as stack:
        clients = [(kind, stack.enter_context(socket.socket())) for kind in client_kinds]
        for start in range(0, len(clients), CONNECT_BATCH_SIZE):
            await asyncio.gather(*(connect(*pair) for pair in clients[start : start + CONNECT_BATCH_SIZE]))
        for _ in range(HOLD_SECONDS):
            await asyncio.sleep(1)
            for kind, client in clients:
                with suppress(OSError):
                    client.send(kind.trickled)


async def _send_with_timeout(sending: Awaitable[None]) -> None:
    """Waits up to 2 seconds for a send, because the server may stop reading or close the connection."""
    with suppress(TimeoutError, ConnectionError):
        await asyncio.wait_for(sending, 2)


def _request(port: int, path: str, body: bytes | None = None, **headers: str) -> bytes:
    request = Request(f"http://127.0.0.1:{port}{path}", body, {"content-type": "application/json", **headers})
    with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
        return bytes(response.read())


def _time_normal_client(port: int, key: str, location_id: str) -> float:
    """Returns the seconds that a query and a reading take together. Raises if either fails."""
    began = time.perf_counter()
    assert "errors" not in json.loads(_request(port, "/graphql", request_body(location_id)))
    _request(port, "/v1/telemetry", b'{"temperature": 1}', authorization=f"Bearer {key}")
    return time.perf_counter() - began


@contextmanager
def repeating(attempt: Callable[[], float]) -> Iterator[list[float]]:
    """Calls `attempt` repeatedly while the block runs, and then fills the yielded list with its results.

    The calls run in a separate process, so that driving the slow clients does not delay them.
    """
    done, (receiver, sender), results = Event(), Pipe(duplex=False), list[float]()

    def repeat() -> None:
        seconds = [attempt()]
        while not done.wait(0.1):
            seconds.append(attempt())
        sender.send(seconds)

    (process := Process(target=repeat)).start()
    try:
        yield results
    finally:
        done.set()
        process.join()
    if process.exitcode:
        raise SystemExit("The well-behaved client was not served.")
    results += receiver.recv()


def measure(
    name: str, client_kinds: list[ClientKind], folder: str, key: str, location_ids: list[str]
) -> bool:
    """Runs one scenario and prints its row. Returns whether memory grew by less than MAX_GROWTH_MB."""
    location_id = location_ids[0]
    grpc_port = free_address("127.0.0.1", 0).port
    limits: dict[str, Any] = {
        f"BAROGRAPH_RATE_LIMIT_{caller_kind}": UNREACHABLE_RATE_LIMIT
        for caller_kind in ("ANONYMOUS", "STATION")
    }
    command = [*BAROGRAPH, "serve", "--grpc-port", grpc_port, "--port"]
    limits |= {"BAROGRAPH_MAX_CONNECTIONS_PER_CALLER": str(CLIENTS), "BAROGRAPH_DATA": folder}
    with run_server(command, **limits) as server:
        unloaded_seconds = median(_time_normal_client(server.port, key, location_id) for _ in range(20))
        assert len(_request(server.port, "/graphql", large_query(location_ids))) > 250_000
        reset_peak(server.pid)
        before = peak_mb(server.pid)
        with repeating(lambda: _time_normal_client(server.port, key, location_id)) as seconds:
            uvloop.run(hold_connections(client_kinds, server.port, grpc_port))
        growth, metrics = peak_mb(server.pid) - before, _request(server.port, "/metrics").decode()
    counts = re.findall(r'connections_closed_total{reason="(\w+)"} ([1-9]\d*)', metrics)
    closed = ", ".join(f"{count} {reason}" for reason, count in counts)
    times = " ".join(
        f"{duration * 1000:7.0f}" for duration in (unloaded_seconds, median(seconds), max(seconds))
    )
    print(f"{name:16} {growth:6.0f} {times}  {closed}", flush=True)
    return growth < MAX_GROWTH_MB


def main(names: list[str], folder: str) -> None:
    descriptors.raise_limit()
    location_ids = uvloop.run(seed(Path(folder), 150))

    def add_station(code: str) -> str:
        command = [*BAROGRAPH, "station", "add", code, "--name", code, "--lat", "0", "--lon", "0"]
        return subprocess.check_output(command, env={"BAROGRAPH_DATA": folder}, text=True).strip()

    # The misbehaving clients use the station "slow", and the well-behaved client uses "prompt".
    kinds_by_name, key = kinds(add_station("slow"), large_query(location_ids)), add_station("prompt")
    scenarios = {name: [kind] * CLIENTS for name, kind in kinds_by_name.items()}
    scenarios["all"] = list(islice(cycle(kinds_by_name.values()), CLIENTS))
    if unknown := set(names) - scenarios.keys():
        raise SystemExit(f"Unknown: {', '.join(unknown)}. The kinds are {', '.join(scenarios)}.")
    print(f"{'kind':16} {'MB':>6} {'alone':>7} {'median':>7} {'worst':>7}  (ms) closed by the server")
    missed = [
        name for name in names or scenarios if not measure(name, scenarios[name], folder, key, location_ids)
    ]
    if missed:
        raise SystemExit(f"Memory grew by {MAX_GROWTH_MB} MB or more: {', '.join(missed)}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(sys.argv[1:], scratch)
