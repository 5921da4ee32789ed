"""The `deliveries` worker: sends alert events to their subscribers' webhooks and Web Push devices."""

from core import clock
from core.connections import Connections
from workers.deliveries.deliverer import NAME, Deliverer
from workers.runtime.task_types import PeriodicJob, WorkerTask


def tasks(connections: Connections) -> list[WorkerTask]:
    # The job never returns. Running it as a periodic job ensures that only one process sends at a time.
    return [PeriodicJob(NAME, clock.SECOND, lambda _: Deliverer(connections).run())]
