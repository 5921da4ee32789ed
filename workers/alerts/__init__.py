"""The `alerts` worker: detects storms, low batteries, and stations or providers that stop reporting.

It also updates each station's status. `DetectorCache` holds the detectors' states in memory between
checkpoints, which save them to SQL.
"""

from functools import partial

from core.connections import Connections
from core.weather.storms import Thresholds
from core.weather.topics import WEATHER, WEATHER_BACKFILL
from stores.stations import uptime
from workers.alerts import silence
from workers.alerts.detection import CHECKPOINT_SECONDS, NAME, DetectorCache
from workers.runtime.task_types import PeriodicJob, StatefulConsumer, WorkerTask

__all__ = ["NAME", "tasks"]


def tasks(connections: Connections) -> list[WorkerTask]:
    thresholds = Thresholds.from_settings(connections.settings)
    consumers = [
        StatefulConsumer.create(
            NAME, WEATHER, partial(DetectorCache, thresholds, backfill=False), CHECKPOINT_SECONDS
        ),
        # Backfill is old, imported readings. Its state is saved after every batch.
        StatefulConsumer.create(
            NAME, WEATHER_BACKFILL, partial(DetectorCache, thresholds, backfill=True), checkpoint_seconds=0
        ),
    ]
    return [
        *consumers,
        PeriodicJob(silence.NAME, uptime.HEARTBEAT_EVERY, partial(silence.check_silence, connections)),
    ]
