"""Serves a process over HTTP, on the process's own event loop, until it is told to stop."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import NamedTuple

import uvloop

from barograph.serving.copy_metrics import listeners, share_metrics
from barograph.serving.http.limits import ClientLimits
from barograph.serving.http.listener import listening
from barograph.serving.metrics import metrics_of
from barograph.serving.process import Process
from barograph.serving.stopping import DRAIN_SECONDS, StopOrder
from barograph.serving.supervisor import run_copies
from core import descriptors
from core.errors import BadInputError
from core.rates.tallies import MemoryTally
from core.settings import Settings

FEW_CONNECTIONS = 1_000
# At Python's own 700, the requests under way are walked again and again, though they leave no cycles.
OBJECTS_BETWEEN_COLLECTIONS = 30_000
# The event loop gives up the GIL dozens of times for one reading. While a thread reads history, it waits this
# long to get it back each time. Python's own is 0.005.
GIL_SWITCH_SECONDS = 0.0005

logger = logging.getLogger(__name__)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        """Where this machine reaches it."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{Address(host, self.port)}"


def free_address(host: str, port: int, option: str = "--port") -> Address:
    """Worker processes share their port, so without this check they would also share it with another run."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda candidate: candidate[0])
        with socket.create_server(address[:2], family=family) as probe:
            return Address(*probe.getsockname()[:2])
    except OSError as error:
        reason = (error.strerror or "").partition(" (while")[0]
        raise BadInputError(
            f"cannot listen on {host} port {port}: {reason}; see --host and {option}"
        ) from None


def fit_to_descriptors(settings: Settings, *, with_grpc: bool = False) -> tuple[Settings, ClientLimits]:
    """Raises the limit on open files, and lowers the limits on connections to what it allows."""
    descriptors.raise_limit()
    connections = descriptors.http_connections(beside_grpc=with_grpc)
    # Subscribers are never closed to make room, so they must leave some for queries and readings.
    subscribers = min(settings.max_connections, connections * 4 // 5)
    is_overruled = "max_connections" in settings.model_fields_set and subscribers < settings.max_connections
    if is_overruled or connections < FEW_CONNECTIONS:
        logger.warning(
            "the limit on open files allows only %d connections, %d of them subscribers; "
            "raise it with `ulimit -n`",
            connections,
            subscribers,
        )
    fitted = settings.model_copy(update={"max_connections": subscribers})
    return fitted, ClientLimits.of(settings, connections)


def run(
    address: Address,
    copies: int,
    assemble: Callable[[Process, bool], Awaitable[None]],
    limits: ClientLimits,
    drain_delay: float = 0,
) -> None:
    """`assemble` gives a process its roles, and is told whether it is the first of the copies."""
    tally = MemoryTally() if copies > 1 else None
    for_metrics = listeners(copies) if copies > 1 else []

    async def run_copy(number: int) -> None:
        order = StopOrder(drain_delay)
        async with AsyncExitStack() as resources:
            process = Process(resources, tally)
            if number == 0:
                process.once_listening.append(lambda: _announce(process, address))
            await assemble(process, number == 0)
            if for_metrics:
                await share_metrics(process, for_metrics, number)
            # What start-up made lives on, so later collections need not walk it.
            gc.freeze()
            gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
            sys.setswitchinterval(GIL_SWITCH_SECONDS)
            await _serve(process, address, limits, order, shares_port=copies > 1)

    run_copies(copies, lambda number: uvloop.run(run_copy(number)), drain_delay)


def _announce(process: Process, address: Address) -> None:
    print(
        f"Barograph is ready at {address.url}{'/graphql' if '/graphql' in process.routes else ''}", flush=True
    )


async def _serve(
    process: Process, address: Address, limits: ClientLimits, order: StopOrder, *, shares_port: bool
) -> None:
    async with listening(process, *address, limits, shared=shares_port) as listener:
        metrics_of(process).registry.register(listener)
        if not order.given.is_set():
            for step in process.once_listening:
                step()
        await order.given.wait()
        process.readiness.stopping = True
        await order.due.wait()
        for close in process.stream_closers:
            close()
        draining = asyncio.gather(*(drain(DRAIN_SECONDS) for drain in process.drains))
        try:
            async with asyncio.timeout(DRAIN_SECONDS):
                await listener.drain()
        except TimeoutError:
            logger.warning("requests that were still under way after %d s are cut off", DRAIN_SECONDS)
    await draining
