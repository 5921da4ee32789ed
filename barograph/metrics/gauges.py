"""The installation's health as gauges. They are looked up, so every process reports the same."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from importlib import import_module

from prometheus_client import CollectorRegistry, Gauge
from prometheus_client.core import GaugeMetricFamily, Metric

from barograph.health import Health, LatestHealth
from barograph.roles import WORKERS
from core import clock


class Gauges:
    def __init__(self, health: LatestHealth) -> None:
        self._health = health
        self._connections = health.connections

    async def read(self) -> list[Metric]:
        return [*_gauges(await self._health.fresh()), self._needed_workers]

    @cached_property
    def _needed_workers(self) -> Metric:
        needed = [(name, bool(import_module(at).parts(self._connections))) for name, at in WORKERS.items()]
        return _gauge("worker_needed", "Whether the settings call for the worker.", ["worker"], needed)


def note_workers(registry: CollectorRegistry, names: Iterable[str]) -> None:
    """The one gauge here that differs between processes."""
    running = Gauge("barograph_worker_running", "1 for each worker run here.", ["worker"], registry=registry)
    for name in names:
        running.labels(name).set(1)


def _gauges(health: Health) -> Iterator[Metric]:
    up = [(server, fault is None) for server, fault in health.servers.items()]
    yield _gauge("server_up", "Whether the server answers.", ["server"], up)
    by = ["consumer", "topic"]
    waiting = [(one.name, one.topic.name, lag.waiting) for one, lag in health.lags]
    yield _gauge("consumer_lag_messages", "Messages that the consumer has yet to take.", by, waiting)
    overdue = [(one.name, one.topic.name, lag.overdue) for one, lag in health.lags]
    yield _gauge("consumer_overdue_messages", "Those that have waited over a minute.", by, overdue)
    mismatches = [(one.name, one.topic.name, len(lag.mismatches)) for one, lag in health.lags]
    yield _gauge(
        "offset_mismatches", "Partitions in which the offset in SQL disagrees with Kafka.", by, mismatches
    )
    if health.lags or health.oldest_reading:
        age = _age(health, health.oldest_reading and health.oldest_reading.accepted_at)
        yield _gauge("oldest_pending_reading_seconds", "The age of the oldest not yet visible.", [], age)
    free = [(one.name, one.free) for one in health.disks if one.free is not None]
    yield _gauge("disk_free_bytes", "The space that is left.", ["disk"], free)
    sizes = [(one.name, one.total) for one in health.disks if one.total is not None]
    yield _gauge("disk_size_bytes", "The size of the disk.", ["disk"], sizes)
    low = [(one.name, one.is_low) for one in health.disks]
    yield _gauge("disk_low", "Whether it is running out of space.", ["disk"], low)
    full = [(one.name, one.is_full) for one in health.disks]
    yield _gauge("disk_full", "Whether writes fail: it is full or read-only.", ["disk"], full)
    if not (stored := health.stored):
        return
    yield _gauge("outbox_messages", "Messages in SQL that wait for Kafka.", [], [(stored.outbox.messages,)])
    waited = _age(health, stored.outbox.since)
    yield _gauge("outbox_lag_seconds", "How long the oldest of them has waited.", [], waited)
    yield _gauge("worker_errors", "Workers' tasks that keep failing.", [], [(len(stored.worker_errors),)])
    yield _gauge("data_losses", "Reports of lost data that are not cleared.", [], [(len(stored.losses),)])
    yield _gauge(
        "dead_letters", "Letters that wait for an operator.", ["consumer"], stored.dead_letters.items()
    )
    waited = _age(health, stored.unarchived_since)
    yield _gauge("archive_lag_seconds", "How long the oldest record has waited for the archive.", [], waited)
    if drift := stored.drift:
        kinds = [("missing", drift.missing), ("altered", drift.altered), ("surplus", drift.surplus)]
        yield _gauge("search_drift_documents", "What the last comparison with SQL mended.", ["kind"], kinds)
        checked = [(drift.checked_at / clock.SECOND,)]
        yield _gauge("search_checked_timestamp_seconds", "When that comparison was.", [], checked)
    stale = [(one.name, one.is_stale(health.at)) for one in stored.providers]
    yield _gauge("provider_stale", "Whether the provider's weather is out of date.", ["provider"], stale)
    times = [(one.name, (one.last_success_at or 0) / clock.SECOND) for one in stored.providers]
    yield _gauge(
        "provider_last_success_timestamp_seconds", "0 if it has never answered.", ["provider"], times
    )


def _age(health: Health, since: clock.Millis | None) -> list[tuple[float]]:
    return [(0 if since is None else max(0, health.at - since) / clock.SECOND,)]


def _gauge(name: str, text: str, labels: list[str], samples: Iterable[Sequence[str | float]]) -> Metric:
    gauge = GaugeMetricFamily(f"barograph_{name}", text, labels=labels)
    for *values, number in samples:
        gauge.add_metric([str(value) for value in values], float(number))
    return gauge
