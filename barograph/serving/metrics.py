"""Adds `/metrics` to a process."""

from barograph.serving.process import Process
from core.metrics import Metrics

PATH = "/metrics"


def metrics_of(process: Process) -> Metrics:
    """Returns the process's single `Metrics` instance. The first call adds the `/metrics` route."""
    metrics = process.routes.get(PATH)
    if not isinstance(metrics, Metrics):
        metrics = process.routes[PATH] = Metrics()
    return metrics
