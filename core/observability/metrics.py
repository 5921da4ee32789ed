"""Collects a process's metrics and serves them in the Prometheus text format."""

from collections.abc import Awaitable, Callable, Iterable

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Metric,
    ProcessCollector,
    generate_latest,
)

from core.http.asgi import Receive, Scope, Send, respond, respond_problem

MetricsCallback = Callable[[], Awaitable[Iterable[Metric]]]
"""A callback that looks up metrics when they are scraped."""


class _Scrape:
    """Wraps metrics that are already collected in the collector interface that `generate_latest` expects."""

    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


def exposition(metrics: Iterable[Metric]) -> bytes:
    """Encodes metrics in the Prometheus text format."""
    return generate_latest(_Scrape(metrics))


class Metrics:
    """The ASGI app that serves `/metrics`."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        """Holds this process's counters. Add one with `Counter(name, text, registry=metrics.registry)`."""
        self.shared_sources: list[MetricsCallback] = []
        """Callbacks for metrics of the whole installation, which are the same in every process."""
        self.collect_per_process: MetricsCallback = self.collect_local
        """Collects the metrics that differ by process. When worker processes share a port, this attribute is
        set to a function that collects the metrics of all of them.
        """
        ProcessCollector(registry=self.registry)

    async def collect_local(self) -> Iterable[Metric]:
        return list(self.registry.collect())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] not in ("GET", "HEAD"):
            await respond_problem(send, 405, "Use GET.", [(b"allow", b"GET, HEAD")])
            return
        metrics = [
            metric for source in (self.collect_per_process, *self.shared_sources) for metric in await source()
        ]
        body = exposition(metrics)
        await respond(send, 200, body, CONTENT_TYPE_PLAIN_0_0_4.encode())
