"""Opens a port for an ASGI app, and closes it gracefully."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from barograph.serving.http.limits import ClientLimits, Reason
from barograph.serving.http.pool import Pool
from barograph.serving.http.requests import HttpConnection
from core.asgi import App
from core.errors import BadInputError
from core.tasks import keep_running, stop

BACKLOG = 4096
# Otherwise the kernel takes megabytes of each unread answer, which no budget of ours would count.
KERNEL_UNSENT_BYTES = 128 * 2**10


class Listener(Collector):
    def __init__(self, pool: Pool, server: asyncio.Server) -> None:
        self.pool = pool
        self.port: int = server.sockets[0].getsockname()[1]
        self._server = server

    async def drain(self) -> None:
        """Closes the port and the idle connections, and waits until the other requests are answered."""
        self._server.close()
        self.pool.is_stopping = True
        for connection in list(self.pool.connections):
            connection.stop()
        while True:
            # First, because a connection that has just been accepted is not in the pool yet.
            await asyncio.sleep(0.01)
            if not (self.pool.connections or self.pool.tasks):
                return

    def collect(self) -> Iterator[Metric]:
        pool = self.pool
        yield GaugeMetricFamily(
            "barograph_connections_open", "HTTP and WebSocket connections.", len(pool.connections)
        )
        yield GaugeMetricFamily(
            "barograph_connections_limit", "The most that can be open.", pool.limits.connections
        )
        closed = CounterMetricFamily(
            "barograph_connections_closed",
            "Connections that the server closed or refused.",
            labels=["reason"],
        )
        for reason in Reason:
            closed.add_metric([reason.value], pool.closed[reason])
        yield closed
        held = GaugeMetricFamily(
            "barograph_client_buffer_bytes", "Unfinished requests and unread answers.", labels=["budget"]
        )
        held.add_metric(["public"], pool.public_budget.total)
        held.add_metric(["readings"], pool.readings_budget.total)
        yield held


@asynccontextmanager
async def listening(
    app: App, host: str, port: int, limits: ClientLimits, *, shared: bool = False
) -> AsyncIterator[Listener]:
    """Leaving cuts off whatever is under way. `shared` lets other processes listen on the same port."""
    pool, is_ipv6 = Pool(app, limits), ":" in host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family, reuse_port=shared, dualstack_ipv6=is_ipv6)
    except OSError as error:
        raise BadInputError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # Accepted sockets inherit these.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, KERNEL_UNSENT_BYTES)
    server = await pool.loop.create_server(lambda: HttpConnection(pool), sock=bound, backlog=BACKLOG)
    deadlines = asyncio.create_task(keep_running("enforcing clients' deadlines", pool.enforce_deadlines))
    try:
        yield Listener(pool, server)
    finally:
        server.close()
        for connection in list(pool.connections):
            connection.abort()
        await stop(deadlines, *pool.tasks)
