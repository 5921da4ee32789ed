"""Drops what is past its time, in writes small enough that live readings never wait long."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from core.changes import announce
from core.clock import DAY, HOUR, Millis
from core.connections import Connections
from core.database import rows
from core.log.base import EventLog
from core.settings import Settings
from core.settings.retention import MAX_DAYS
from core.weather.topics import WEATHER, WEATHER_BACKFILL
from stores import fingerprints, forecast_events, journal, tags
from stores.alerts import resuming
from stores.history import trimming
from stores.readings import appending
from workers import history, pipeline
from workers.kinds import Part, PeriodicJob
from workers.rebuilding import every_location

NAME = "trimming"
EVERY = HOUR
# How long a subscriber can be away and still resume. The alerts themselves stay.
KEEP_ALERT_EVENTS = 30 * DAY
KEEP_IDEMPOTENCY_KEYS = 30 * DAY
# The journal normally goes within minutes. It stays this long while a worker of its topic is not running.
KEEP_JOURNAL = 30 * DAY


class Rule(NamedTuple):
    trim: Callable[[Connection, str, Millis, int], bool]
    keep: Millis
    at_once: int
    changes_history: bool = False


def parts(connections: Connections) -> list[Part]:
    return [PeriodicJob(NAME, EVERY, partial(trim, connections))]


async def trim(connections: Connections, now: Millis) -> None:
    while await connections.database.write(resuming.trim, now - KEEP_ALERT_EVENTS, 500):
        pass
    for topic in (WEATHER, WEATHER_BACKFILL):
        while await connections.database.write(journal.trim, topic.name, now - KEEP_JOURNAL, 100):
            pass
    rules = _rules(connections.settings)
    async for location in every_location(connections.database):
        while await connections.database.write(_trim_some, connections.log, rules, location, now):
            pass


def _rules(settings: Settings) -> list[Rule]:
    # An hour or day stays for as long as it has raw readings, so its limit holds for those too.
    readings_days = settings.keep_readings_days or settings.keep_hourly_days or settings.keep_daily_days
    keep_forecasts = min(settings.keep_forecasts_hours * HOUR, (readings_days or MAX_DAYS) * DAY)
    rules = [
        Rule(forecast_events.trim, keep_forecasts, 10),
        Rule(appending.expire_keys, KEEP_IDEMPOTENCY_KEYS, 500),
    ]
    if readings_days:
        rules.append(Rule(trimming.trim_readings, readings_days * DAY, 10, changes_history=True))
    if days := settings.keep_hourly_days:
        rules.append(Rule(trimming.trim_hours, days * DAY, 20, changes_history=True))
    if days := settings.keep_daily_days:
        rules.append(Rule(trimming.trim_days, days * DAY, 20, changes_history=True))
        # A day goes only once all of it is past the limit, and its fingerprints must last as long.
        rules.append(Rule(fingerprints.expire, (days + 2) * DAY, 500))
    return rules


def _trim_some(connection: Connection, log: EventLog, rules: list[Rule], location: str, now: Millis) -> bool:
    """Follows the first rule that finds anything. One write for them all spares an idle location many."""
    # History's lock is taken first, so that the pipeline never waits for history by way of this job.
    for worker in (history.NAME, pipeline.NAME):
        rows.lock(connection, worker, [location])
    for rule in rules:
        if rule.trim(connection, location, now - rule.keep, rule.at_once):
            if rule.changes_history:
                log.stage(connection, announce(tags.all_history(location)))
            return True
    return False
