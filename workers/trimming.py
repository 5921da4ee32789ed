"""The `trimming` worker: deletes data whose retention period has ended.

Each transaction deletes only a few rows, so that live readings never wait long.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from core.clock import DAY, HOUR, Millis
from core.connections import Connections
from core.database import rows
from core.events.changes import change_messages
from core.log.base import EventLog
from core.settings import Settings
from core.settings.retention import MAX_DAYS
from core.weather.topics import WEATHER, WEATHER_BACKFILL
from stores import cache_tags, forecasts
from stores.alerts import cursors
from stores.bookkeeping import journal
from stores.history import retention
from stores.readings import fingerprints, streams
from workers import history, pipeline, point_expiry
from workers.maintenance.view_rebuilds import every_location
from workers.runtime.task_types import PeriodicJob, WorkerTask

NAME = "trimming"
TRIM_INTERVAL = HOUR
# How long a subscriber can be disconnected and still resume its alert stream. The alerts themselves are
# retained.
KEEP_ALERT_EVENTS = 30 * DAY
KEEP_IDEMPOTENCY_KEYS = 30 * DAY
# Journal entries (copies of the events sent to Kafka) are normally deleted within minutes. They are retained
# for up to this long while a consumer of their topic is not running.
KEEP_JOURNAL = 30 * DAY
ALERT_EVENTS_PER_WRITE = 500
JOURNAL_ROWS_PER_WRITE = 100


class RetentionRule(NamedTuple):
    """How long one kind of data is retained.

    `trim(connection, location, cutoff, batch_size)` deletes expired rows and returns whether it found any.
    `changes_history` is True if that makes the location's cached history responses stale.
    """

    trim: Callable[[Connection, str, Millis, int], bool]
    retention: Millis
    batch_size: int
    changes_history: bool = False


def tasks(connections: Connections) -> list[WorkerTask]:
    return [PeriodicJob(NAME, TRIM_INTERVAL, partial(trim, connections))]


async def trim(connections: Connections, now: Millis) -> None:
    # `cursors.trim` deletes old alert events, which subscribers' cursors point to.
    while await connections.database.write(cursors.trim, now - KEEP_ALERT_EVENTS, ALERT_EVENTS_PER_WRITE):
        pass
    for topic in (WEATHER, WEATHER_BACKFILL):
        while await connections.database.write(
            journal.trim, topic.name, now - KEEP_JOURNAL, JOURNAL_ROWS_PER_WRITE
        ):
            pass
    await point_expiry.expire_points(connections, now)
    rules = _retention_rules(connections.settings)
    async for location in every_location(connections.database):
        while await connections.database.write(_trim_batch, connections.log, rules, location, now):
            pass


def _retention_rules(settings: Settings) -> list[RetentionRule]:
    readings_days = settings.effective_readings_days
    forecast_retention = min(settings.keep_forecasts_hours * HOUR, (readings_days or MAX_DAYS) * DAY)
    rules = [
        RetentionRule(forecasts.trim_events, forecast_retention, 10),
        RetentionRule(streams.expire_keys, KEEP_IDEMPOTENCY_KEYS, 500),
    ]
    if readings_days:
        rules.append(RetentionRule(retention.trim_readings, readings_days * DAY, 10, changes_history=True))
    if days := settings.keep_hourly_days:
        rules.append(RetentionRule(retention.trim_hours, days * DAY, 20, changes_history=True))
    if days := settings.keep_daily_days:
        rules.append(RetentionRule(retention.trim_days, days * DAY, 20, changes_history=True))
        # A daily summary is deleted only once the whole day has expired. The fingerprints that detect
        # duplicates of its readings must last as long.
        rules.append(RetentionRule(fingerprints.expire, (days + 2) * DAY, 500))
    return rules


def _trim_batch(
    connection: Connection, log: EventLog, rules: list[RetentionRule], location: str, now: Millis
) -> bool:
    """Applies the first rule that finds expired data, and returns whether there was one.

    All rules are checked in one transaction, so a location with nothing to delete costs only one write.
    """
    # The history worker compresses and summarizes readings, and the pipeline worker stores new ones. The
    # history worker's lock is acquired first, so that waiting for it does not block the pipeline.
    for worker in (history.NAME, pipeline.NAME):
        rows.lock(connection, worker, [location])
    for rule in rules:
        if rule.trim(connection, location, now - rule.retention, rule.batch_size):
            if rule.changes_history:
                # These messages evict the cached responses once the transaction commits.
                log.stage(connection, change_messages(cache_tags.all_history(location)))
            return True
    return False
