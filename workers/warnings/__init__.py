"""The `warnings` worker: raises alerts at the locations that official weather warnings cover, and ends them.

Its consumer stores the warnings' events. The scheduler then updates the alerts of each warning that has
changed or expired, and `rechecks` matches new points against the active warnings. The `area_` modules do the
same for users' watched areas, and also give them alerts for storms.
"""

from functools import partial

from core import clock
from core.clock import SECOND, Millis
from core.connections import Connections
from core.log.base import Message
from core.weather.warnings.bulletins import WARNINGS, WarningEvent, split_into_groups
from stores.alerts import warnings
from workers.runtime.task_types import ExternalConsumer, PeriodicJob, WorkerTask
from workers.warnings import rechecks
from workers.warnings.scheduler import Scheduler

NAME = "warnings"
CHECK_INTERVAL = 2 * SECOND


def tasks(connections: Connections) -> list[WorkerTask]:
    scheduler = Scheduler(connections)

    async def deliver(events: list[WarningEvent]) -> list[Message]:
        await store_events(connections, events, clock.now())
        # Starts the alert updates that are due. Unlike `reconcile_due`, it does not wait for the slow ones.
        await scheduler.start_due(clock.now())
        return []

    # A batch needs many small writes, so this is not a SqlConsumer, which uses one transaction per batch. An
    # ExternalConsumer may receive a batch twice, which is safe because each write is idempotent.
    return [
        ExternalConsumer(NAME, WARNINGS, deliver),
        PeriodicJob(NAME, CHECK_INTERVAL, scheduler.reconcile_due),
        PeriodicJob(rechecks.NAME, SECOND, partial(rechecks.poll, connections)),
    ]


async def store_events(connections: Connections, events: list[WarningEvent], now: Millis) -> None:
    """Stores the events in groups that are each small enough for one database write."""
    for group in split_into_groups(events):
        await connections.database.write(warnings.add_events, group, now)
