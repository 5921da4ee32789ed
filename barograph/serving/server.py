"""The main loop of a server: builds the root ASGI app (`Process`), and serves it until a signal arrives.

With `--workers`, each worker process runs this on its own event loop, and all of them share the port.
"""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import NamedTuple

import uvloop

from barograph.serving.http.limits import ClientLimits
from barograph.serving.http.listener import listening
from barograph.serving.lifecycle import DRAIN_SECONDS, ShutdownSignal, run_processes
from barograph.serving.metrics import open_metrics_sockets, process_metrics, share_metrics
from barograph.serving.process import Process
from core.errors import BadInputError
from core.rates.counters import SharedMemoryCounterStore
from core.runtime import descriptors
from core.settings import Settings

# A warning is logged if the limit on open files allows fewer connections than this.
RECOMMENDED_MIN_CONNECTIONS = 1_000
# The garbage collector's threshold. At Python's default of 700 it scans the requests in progress again and
# again, although they create no reference cycles.
OBJECTS_BETWEEN_COLLECTIONS = 30_000
# The event loop releases the GIL dozens of times to handle one uploaded reading. While another thread runs a
# long query, the loop waits this long to get the GIL back each time. Python's default is 0.005.
GIL_SWITCH_SECONDS = 0.0005

logger = logging.getLogger(__name__)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        """The URL at which this machine can reach the address."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{Address(host, self.port)}"


def free_address(host: str, port: int, option: str = "--port") -> Address:
    """Resolves the address, and raises unless the port is free. The error names the flag `option`.

    Worker processes bind with SO_REUSEPORT, so without this check they could share the port with another
    running server.
    """
    try:
        candidates = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # The lowest address family is chosen, which prefers IPv4.
        family, *_, address = min(candidates, key=lambda candidate: candidate[0])
        with socket.create_server(address[:2], family=family) as probe:
            return Address(*probe.getsockname()[:2])
    except OSError as error:
        reason = (error.strerror or "").partition(" (while")[0]
        raise BadInputError(
            f"cannot listen on {host} port {port}: {reason}; see --host and {option}"
        ) from None


def fit_to_descriptors(settings: Settings, *, with_grpc: bool = False) -> tuple[Settings, ClientLimits]:
    """Raises the process's limit on open files, and lowers the connection limits to fit within it."""
    descriptors.raise_limit()
    max_connections = descriptors.max_http_connections(with_grpc=with_grpc)
    # Connections with GraphQL subscriptions are never evicted to make room, so they may use only 80% of the
    # connections. The rest are for queries and uploads. Despite its name, `settings.max_connections` limits
    # only subscribers, whereas the local `max_connections` is the limit for all connections.
    max_subscribers = min(settings.max_connections, max_connections * 4 // 5)
    is_setting_lowered = (
        "max_connections" in settings.model_fields_set and max_subscribers < settings.max_connections
    )
    if is_setting_lowered or max_connections < RECOMMENDED_MIN_CONNECTIONS:
        logger.warning(
            "the limit on open files allows only %d connections, %d of them subscribers; "
            "raise it with `ulimit -n`",
            max_connections,
            max_subscribers,
        )
    fitted = settings.model_copy(update={"max_connections": max_subscribers})
    return fitted, ClientLimits.from_settings(settings, max_connections)


def run(
    address: Address,
    process_count: int,
    assemble: Callable[[Process, bool], Awaitable[None]],
    limits: ClientLimits,
    drain_delay: float = 0,
) -> None:
    """Serves until a signal stops it.

    `assemble` adds the routes and tasks to each worker process. Its second argument is true in the first
    process. `drain_delay` is how many seconds the port stays open after SIGTERM.
    """
    rate_counters = SharedMemoryCounterStore() if process_count > 1 else None
    metrics_sockets = open_metrics_sockets(process_count) if process_count > 1 else []

    async def run_process(index: int) -> None:
        shutdown = ShutdownSignal(drain_delay)
        async with AsyncExitStack() as resources:
            process = Process(resources, rate_counters)
            if index == 0:
                process.on_listening.append(lambda: _announce(process, address))
            await assemble(process, index == 0)
            if metrics_sockets:
                await share_metrics(process, metrics_sockets, index)
            # Objects created during start-up live forever, so later garbage collections can skip them.
            gc.freeze()
            gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
            sys.setswitchinterval(GIL_SWITCH_SECONDS)
            await _serve(process, address, limits, shutdown, shares_port=process_count > 1)

    run_processes(process_count, lambda index: uvloop.run(run_process(index)), drain_delay)


def _announce(process: Process, address: Address) -> None:
    print(
        f"Barograph is ready at {address.url}{'/graphql' if '/graphql' in process.routes else ''}", flush=True
    )


async def _serve(
    process: Process, address: Address, limits: ClientLimits, shutdown: ShutdownSignal, *, shares_port: bool
) -> None:
    async with listening(process, *address, limits, shared=shares_port) as listener:
        process_metrics(process).registry.register(listener)
        if not shutdown.requested.is_set():
            for callback in process.on_listening:
                callback()
        await shutdown.requested.wait()
        process.readiness.stopping = True
        # This is set once the drain delay has passed.
        await shutdown.should_close.wait()
        for close in process.stream_closers:
            close()
        draining = asyncio.gather(*(drain(DRAIN_SECONDS) for drain in process.drains))
        try:
            async with asyncio.timeout(DRAIN_SECONDS):
                await listener.drain()
        except TimeoutError:
            logger.warning("requests that were still in progress after %d s are cut off", DRAIN_SECONDS)
    await draining
