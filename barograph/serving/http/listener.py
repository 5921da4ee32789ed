"""The entry point of the HTTP server: listens on a port for an ASGI app, and shuts down gracefully.

It also exports the server's connection metrics to Prometheus.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from barograph.serving.http.http1 import HttpConnection
from barograph.serving.http.limits import ClientLimits, CloseReason
from barograph.serving.http.pool import Pool
from core.errors import BadInputError
from core.http.asgi import App
from core.runtime.tasks import keep_running, stop

BACKLOG = 4096
# Without this limit the kernel buffers megabytes of each unread response, which the server's limits on
# buffered bytes cannot count.
KERNEL_UNSENT_BYTES = 128 * 2**10


class Listener(Collector):
    """A listening server. It is also the Prometheus collector of that server's connection metrics.

    `pool` holds its open connections, the tasks that serve their requests, and their limits.
    """

    def __init__(self, pool: Pool, server: asyncio.Server) -> None:
        self.pool = pool
        self.port: int = server.sockets[0].getsockname()[1]
        self._server = server

    async def drain(self) -> None:
        """Closes the port and the idle connections, and waits for the requests in progress."""
        self._server.close()
        self.pool.is_stopping = True
        for connection in list(self.pool.connections):
            connection.stop()
        while True:
            # We sleep before checking, because a connection that was just accepted is not in the pool yet.
            await asyncio.sleep(0.01)
            if not (self.pool.connections or self.pool.tasks):
                return

    def collect(self) -> Iterator[Metric]:
        pool = self.pool
        yield GaugeMetricFamily(
            "barograph_connections_open", "HTTP and WebSocket connections.", len(pool.connections)
        )
        yield GaugeMetricFamily(
            "barograph_connections_limit", "The maximum number of open connections.", pool.limits.connections
        )
        closed = CounterMetricFamily(
            "barograph_connections_closed",
            "Connections that the server closed or rejected.",
            labels=["reason"],
        )
        for reason in CloseReason:
            closed.add_metric([reason.value], pool.closed[reason])
        yield closed
        buffered = GaugeMetricFamily(
            "barograph_client_buffer_bytes",
            "Memory held by unfinished requests and unread responses.",
            labels=["budget"],
        )
        # Stations' uploads of readings have their own memory budget. All other traffic shares the public one.
        buffered.add_metric(["public"], pool.public_budget.total)
        buffered.add_metric(["readings"], pool.readings_budget.total)
        yield buffered


@asynccontextmanager
async def listening(
    app: App, host: str, port: int, limits: ClientLimits, *, shared: bool = False
) -> AsyncIterator[Listener]:
    """Serves `app` during the block, and aborts any connections that are still open when the block ends.

    `shared` lets other processes listen on the same port.
    """
    pool, is_ipv6 = Pool(app, limits), ":" in host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    try:
        server_socket = socket.create_server(
            (host, port), family=family, reuse_port=shared, dualstack_ipv6=is_ipv6
        )
    except OSError as error:
        raise BadInputError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # Accepted sockets inherit these options.
    server_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):
        server_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, KERNEL_UNSENT_BYTES)
    server = await pool.loop.create_server(lambda: HttpConnection(pool), sock=server_socket, backlog=BACKLOG)
    deadline_task = asyncio.create_task(keep_running("enforcing clients' deadlines", pool.enforce_deadlines))
    try:
        yield Listener(pool, server)
    finally:
        server.close()
        for connection in list(pool.connections):
            connection.abort()
        await stop(deadline_task, *pool.tasks)
