"""Exports the installation's health snapshot (servers, disks, consumer lag and so on) as Prometheus gauges.

The values are read from the shared servers, such as SQL and Kafka, so every process reports the same ones.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from importlib import import_module

from prometheus_client import CollectorRegistry, Gauge
from prometheus_client.core import GaugeMetricFamily, Metric

from barograph.observability.health import CachedHealth, Health
from core import clock
from workers import WORKERS


class HealthGauges:
    def __init__(self, health: CachedHealth) -> None:
        self._health = health
        self._connections = health.connections

    async def read(self) -> list[Metric]:
        return [*_gauges(await self._health.get()), self._needed_workers]

    @cached_property
    def _needed_workers(self) -> Metric:
        """A gauge of which background workers have any tasks with the current settings."""
        needed = [
            (name, bool(import_module(module).tasks(self._connections))) for name, module in WORKERS.items()
        ]
        return _gauge("worker_needed", "Whether the settings require this worker.", ["worker"], needed)


def register_worker_gauge(registry: CollectorRegistry, names: Iterable[str]) -> None:
    """Reports which workers run in this process. It is the only gauge here that differs between processes."""
    running = Gauge(
        "barograph_worker_running", "1 for each worker in this process.", ["worker"], registry=registry
    )
    for name in names:
        running.labels(name).set(1)


def _gauges(health: Health) -> Iterator[Metric]:
    up = [(server, error is None) for server, error in health.servers.items()]
    yield _gauge("server_up", "Whether the server responds.", ["server"], up)
    labels = ["consumer", "topic"]
    waiting = [(consumer.name, consumer.topic.name, lag.waiting) for consumer, lag in health.lags]
    yield _gauge("consumer_lag_messages", "Messages that the consumer has not yet read.", labels, waiting)
    overdue = [(consumer.name, consumer.topic.name, lag.overdue) for consumer, lag in health.lags]
    yield _gauge("consumer_overdue_messages", "Messages that have waited over a minute.", labels, overdue)
    mismatches = [(consumer.name, consumer.topic.name, len(lag.mismatches)) for consumer, lag in health.lags]
    yield _gauge(
        "offset_mismatches", "Partitions in which the offset in SQL disagrees with Kafka.", labels, mismatches
    )
    # `lags` is empty while the database or the event log is down. `oldest_reading` is the oldest reading that
    # was accepted but is not yet visible in the API.
    if health.lags or health.oldest_reading:
        age = _age_sample(health, health.oldest_reading and health.oldest_reading.accepted_at)
        yield _gauge(
            "oldest_pending_reading_seconds",
            "The age of the oldest reading that is not yet visible.",
            [],
            age,
        )
    free = [(disk.name, disk.free) for disk in health.disks if disk.free is not None]
    yield _gauge("disk_free_bytes", "The free space on the disk.", ["disk"], free)
    sizes = [(disk.name, disk.total) for disk in health.disks if disk.total is not None]
    yield _gauge("disk_size_bytes", "The size of the disk.", ["disk"], sizes)
    low = [(disk.name, disk.is_low) for disk in health.disks]
    yield _gauge("disk_low", "Whether the disk is running out of space.", ["disk"], low)
    full = [(disk.name, disk.is_full) for disk in health.disks]
    yield _gauge("disk_full", "Whether writes fail because the disk is full or read-only.", ["disk"], full)
    if not (sql_state := health.sql_state):
        return
    yield _gauge(
        "outbox_messages", "Messages in SQL that wait for Kafka.", [], [(sql_state.outbox.messages,)]
    )
    waited = _age_sample(health, sql_state.outbox.since)
    yield _gauge("outbox_lag_seconds", "How long the oldest outbox message has waited.", [], waited)
    yield _gauge("worker_errors", "Worker tasks that keep failing.", [], [(len(sql_state.worker_errors),)])
    yield _gauge("data_losses", "Reports of lost data that are not cleared.", [], [(len(sql_state.losses),)])
    yield _gauge(
        "dead_letters",
        "Failed events that wait for an operator.",
        ["consumer"],
        sql_state.dead_letters.items(),
    )
    # Records of API requests wait in SQL until a worker moves them to the archive files.
    waited = _age_sample(health, sql_state.unarchived_since)
    yield _gauge(
        "archive_lag_seconds",
        "How long the oldest record of an API request has waited to be archived.",
        [],
        waited,
    )
    if drift := sql_state.drift:
        kinds = [("missing", drift.missing), ("altered", drift.altered), ("surplus", drift.surplus)]
        yield _gauge(
            "search_drift_documents", "Documents that the last comparison with SQL repaired.", ["kind"], kinds
        )
        checked = [(drift.checked_at / clock.SECOND,)]
        yield _gauge(
            "search_checked_timestamp_seconds", "When the index was last compared with SQL.", [], checked
        )
    # A provider is an external weather service that Barograph polls.
    stale = [(provider.name, provider.is_stale(health.collected_at)) for provider in sql_state.providers]
    yield _gauge("provider_stale", "Whether the provider's weather is out of date.", ["provider"], stale)
    times = [
        (provider.name, (provider.last_success_at or 0) / clock.SECOND) for provider in sql_state.providers
    ]
    yield _gauge(
        "provider_last_success_timestamp_seconds",
        "When the provider last responded, or 0 if it never has.",
        ["provider"],
        times,
    )


def _age_sample(health: Health, since: clock.Millis | None) -> list[tuple[float]]:
    """A single sample: the seconds since `since`, or 0 if nothing is waiting."""
    return [(0 if since is None else max(0, health.collected_at - since) / clock.SECOND,)]


def _gauge(name: str, help_text: str, labels: list[str], samples: Iterable[Sequence[str | float]]) -> Metric:
    """Builds a gauge. Each sample holds the label values followed by the number."""
    gauge = GaugeMetricFamily(f"barograph_{name}", help_text, labels=labels)
    for *label_values, number in samples:
        gauge.add_metric([str(value) for value in label_values], float(number))
    return gauge
