"""Exports the gateway's counts of GraphQL operations, subgraph fetches and cache lookups to Prometheus."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from gateway.cache.responses import GatewayCache
from gateway.observability.metrics import BUCKET_BOUNDS, GatewayMetrics, MetricSeries

_BUCKET_LABELS = [*map(str, BUCKET_BOUNDS), "+Inf"]


class RequestMetrics(Collector):
    def __init__(self, metrics: GatewayMetrics, cache: GatewayCache | None) -> None:
        self._metrics = metrics
        self._cache = cache

    def collect(self) -> Iterator[Metric]:
        yield from _request_metrics("request", "operation", "GraphQL operations", self._metrics.operations)
        yield from _request_metrics(
            "subgraph_request", "subgraph", "Fetches from subgraphs", self._metrics.subgraphs
        )
        if self._cache:
            yield from _cache_metrics(self._cache)


def _request_metrics(
    name: str, label: str, subject: str, all_series: Mapping[str, MetricSeries]
) -> list[Metric]:
    """Builds the request, error and failure counters and the duration histogram for each label value."""
    total = CounterMetricFamily(f"barograph_{name}s", f"{subject}.", labels=[label])
    errors = CounterMetricFamily(f"barograph_{name}_errors", f"{subject} with any error.", labels=[label])
    failures = CounterMetricFamily(
        f"barograph_{name}_failures", f"{subject} with an error that is not the caller's.", labels=[label]
    )
    durations = HistogramMetricFamily(f"barograph_{name}_seconds", f"{subject}, by duration.", labels=[label])
    for label_value, series in all_series.items():
        total.add_metric([label_value], sum(series.buckets))
        errors.add_metric([label_value], series.errors)
        failures.add_metric([label_value], series.failures)
        durations.add_metric(
            [label_value], list(zip(_BUCKET_LABELS, accumulate(series.buckets), strict=True)), series.seconds
        )
    return [total, errors, failures, durations]


def _cache_metrics(cache: GatewayCache) -> Iterator[Metric]:
    hits = CounterMetricFamily("barograph_cache_hits", "Cache lookups that found an entry.", labels=["level"])
    misses = CounterMetricFamily(
        "barograph_cache_misses", "Cache lookups that found no entry.", labels=["level"]
    )
    for level, lookups in (("response", cache.responses), ("fetch", cache.fetches)):
        hits.add_metric([level], lookups.hits)
        misses.add_metric([level], lookups.misses)
    yield from (hits, misses)
    store = cache.store
    yield GaugeMetricFamily(
        "barograph_cache_bytes", "The size of the cache, including its keys and tags.", store.size
    )
    yield GaugeMetricFamily("barograph_cache_entries", "Responses and fetches in the cache.", len(store))
    yield GaugeMetricFamily(
        "barograph_cache_trusted", "0 while the cache may be missing invalidations.", store.is_trusted
    )
