"""The `alerts` worker: detects storms, low batteries and silent sources, and evaluates users' rules.

It also updates each station's status. One consumer serves the storm detector and the rules, so each reading
is decoded once. It holds their states in memory between checkpoints, which save them to SQL.
"""

from functools import partial

from sqlalchemy import Connection

from core import clock
from core.connections import Connections
from core.events.changes import CHANGES
from core.log.base import Message
from core.weather.storms import Thresholds
from core.weather.topics import WEATHER, WEATHER_BACKFILL, WeatherEvent
from stores import alerts
from stores.stations import uptime
from workers.alerts import silence
from workers.alerts.detection import CHECKPOINT_SECONDS, NAME, DetectorCache
from workers.rules import reviews
from workers.rules.readings import RuleCache
from workers.runtime.task_types import PeriodicJob, SqlConsumer, StatefulConsumer, WorkerTask

__all__ = ["NAME", "tasks"]


class _DetectorsAndRules:
    """The consumer's in-memory state."""

    def __init__(self, thresholds: Thresholds, backfill: bool) -> None:
        self._detectors, self._rules = DetectorCache(thresholds, backfill), RuleCache(backfill)

    def __len__(self) -> int:
        return len(self._detectors)

    @property
    def is_urgent(self) -> bool:
        return self._detectors.is_urgent or self._rules.has_changes

    def add(self, connection: Connection, events: list[WeatherEvent]) -> None:
        self._detectors.add(connection, events)
        self._rules.add(connection, events)

    def save(self, connection: Connection) -> list[Message]:
        # Recording alerts blocks their other writers until the commit, so it comes last.
        rule_changes = self._rules.save(connection)
        return [*self._detectors.save(connection), *alerts.record(connection, rule_changes, clock.now())]


def tasks(connections: Connections) -> list[WorkerTask]:
    new_state = partial(_DetectorsAndRules, Thresholds.from_settings(connections.settings))
    return [
        StatefulConsumer.create(NAME, WEATHER, partial(new_state, backfill=False), CHECKPOINT_SECONDS),
        # Backfill is old, imported readings. Its state is saved after every batch.
        StatefulConsumer.create(
            NAME, WEATHER_BACKFILL, partial(new_state, backfill=True), checkpoint_seconds=0
        ),
        SqlConsumer(
            NAME,
            CHANGES,
            partial(reviews.on_changes, connections.settings),
            reviews.BATCH_INTERVAL_SECONDS,
            # A forecast is slow to evaluate, so on SQLite a transaction gets only a few of them.
            slow_event_markers=(reviews.FORECAST_PREFIX.encode(),),
        ),
        PeriodicJob(silence.NAME, uptime.HEARTBEAT_EVERY, partial(silence.check_silence, connections)),
        PeriodicJob(reviews.JOB_NAME, reviews.CHECK_INTERVAL, partial(reviews.review_due, connections)),
    ]
