"""Exports the counts of stations' uploads and readings as Prometheus metrics.

The counts come from `Intake`, which validates and stores the uploads of every ingest endpoint. Only processes
that serve those endpoints import this module.
"""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from ingest.intake import ERROR_OUTCOMES, Intake


class IngestMetrics(Collector):
    def __init__(self, intake: Intake) -> None:
        self._intake = intake

    def collect(self) -> Iterator[Metric]:
        intake = self._intake
        requests = CounterMetricFamily(
            "barograph_ingest_requests", "Uploads from stations, by outcome.", labels=["outcome"]
        )
        requests.add_metric(["accepted"], intake.accepted_requests)
        for outcome in ERROR_OUTCOMES:
            requests.add_metric([outcome], intake.rejections[outcome])
        yield requests
        yield CounterMetricFamily(
            "barograph_ingest_readings",
            "Readings that the ingest endpoints acknowledged.",
            intake.accepted_readings,
        )
