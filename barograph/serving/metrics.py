"""Serves `/metrics`, and merges the metrics of worker processes that share a port.

Whichever process is scraped fetches the metrics of all the processes. Without this merging, each scrape would
report only the process that accepted the connection. If Prometheus kept its connection open, it would never
see the other processes. If it reconnected, it could reach a different process, and the counters would seem to
jump.
"""

import asyncio
import socket
from collections.abc import Iterable, Sequence
from contextlib import closing

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families

from barograph.serving.process import Process
from core.observability.metrics import Metrics, exposition

METRICS_PATH = "/metrics"
FETCH_TIMEOUT_SECONDS = 3


def process_metrics(process: Process) -> Metrics:
    """Returns the process's single `Metrics` instance. The first call adds the `/metrics` route."""
    metrics = process.routes.get(METRICS_PATH)
    if not isinstance(metrics, Metrics):
        metrics = process.routes[METRICS_PATH] = Metrics()
    return metrics


def open_metrics_sockets(count: int) -> list[socket.socket]:
    """Opens one loopback socket for each worker process, on which it serves its metrics to the others.

    The sockets are created before the fork, so a restarted process keeps its address.
    """
    return [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]


async def share_metrics(process: Process, sockets: Sequence[socket.socket], index: int) -> None:
    """Makes this process's `/metrics` report every worker process. `index` is this process's own number."""
    metrics = process_metrics(process)
    addresses = [listener.getsockname() for listener in sockets]

    async def send_own_metrics(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            writer.write(exposition(await metrics.collect_local()))

    async def collect_from_all() -> Iterable[Metric]:
        return _merge_with_labels(await asyncio.gather(*(_fetch_metrics(*address) for address in addresses)))

    process.resources.callback((await asyncio.start_server(send_own_metrics, sock=sockets[index])).close)
    metrics.collect_per_process = collect_from_all


async def _fetch_metrics(host: str, port: int) -> list[Metric]:
    """Fetches one worker process's metrics. Returns an empty list if it is starting, stuck or dying."""
    try:
        async with asyncio.timeout(FETCH_TIMEOUT_SECONDS):
            reader, writer = await asyncio.open_connection(host, port)
            with closing(writer):
                return list(text_string_to_metric_families((await reader.read()).decode()))
    except (OSError, ValueError):
        return []


def _merge_with_labels(by_process: Sequence[list[Metric]]) -> Iterable[Metric]:
    """Merges the processes' metrics. The label `copy` holds the number of the worker process."""
    up = GaugeMetricFamily(
        "barograph_copy_up", "Whether the worker process returned its metrics.", labels=["copy"]
    )
    merged: dict[str, Metric] = {}
    for index, families in enumerate(by_process):
        label = str(index)
        up.add_metric([label], bool(families))
        for family in families:
            merged_family = merged.setdefault(
                family.name, Metric(family.name, family.documentation, family.type)
            )
            merged_family.samples += [
                sample._replace(labels={**sample.labels, "copy": label}) for sample in family.samples
            ]
    return [up, *merged.values()]
