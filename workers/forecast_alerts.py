"""The `forecast-alerts` worker: raises, updates and ends alerts for severe forecasts.

It evaluates a location when its outlook (its merged forecast) changes, when the passing of time alone
could change an alert, and when the server starts with other thresholds.
"""

from collections.abc import Collection
from functools import partial

from sqlalchemy import Connection

from core import clock
from core.clock import SECOND, Millis
from core.connections import Connections
from core.database import rows
from core.events.changes import CHANGES, tag
from core.log.base import Message
from core.weather.events import event_id
from core.weather.forecast_alerts import ForecastThresholds, evaluate_forecast
from core.weather.outlook import Outlook
from stores import alerts
from stores.alerts import forecast_state
from workers.runtime.task_types import PeriodicJob, SqlConsumer, WorkerTask

NAME = "forecast-alerts"
CHECK_INTERVAL = 5 * SECOND
# This is small, so that live readings never wait long for one of these writes to finish.
LOCATIONS_PER_WRITE = 25
LOCATIONS_MADE_DUE_PER_WRITE = 500
# This worker consumes the `changes` topic, which reports what data each write has changed. Under load, its
# batches start this far apart. Nearly all of that load is changes caused by readings, which this worker
# ignores, so more frequent batches would mostly just commit offsets.
BATCH_INTERVAL_SECONDS = 0.5
# A tag names changed data. A changed forecast's tag is this prefix followed by the location's id.
_FORECAST_TAG_PREFIX = tag("forecast", "")


def tasks(connections: Connections) -> list[WorkerTask]:
    thresholds = ForecastThresholds.from_settings(connections.settings)
    has_applied_thresholds = False

    async def run_clock(now: Millis) -> None:
        nonlocal has_applied_thresholds
        if not has_applied_thresholds:
            await apply_thresholds(connections, thresholds, now)
            has_applied_thresholds = True
        await evaluate_due(connections, thresholds, now)

    return [
        SqlConsumer(
            NAME,
            CHANGES,
            partial(on_changes, thresholds),
            BATCH_INTERVAL_SECONDS,
            # Forecast tags are slow to process, so on SQLite a transaction gets only a few of them.
            slow_event_markers=(_FORECAST_TAG_PREFIX.encode(),),
        ),
        PeriodicJob(f"{NAME}-clock", CHECK_INTERVAL, run_clock),
    ]


def on_changes(thresholds: ForecastThresholds, connection: Connection, tags: list[str]) -> list[Message]:
    """Evaluates the locations whose forecast changed, according to the cache tags on the changes topic."""
    changed = {
        changed_tag.removeprefix(_FORECAST_TAG_PREFIX)
        for changed_tag in tags
        if changed_tag.startswith(_FORECAST_TAG_PREFIX)
    }
    return evaluate_locations(connection, changed, thresholds, clock.now()) if changed else []


async def apply_thresholds(connections: Connections, thresholds: ForecastThresholds, now: Millis) -> None:
    """Makes every stored forecast due if it was evaluated with other thresholds."""
    database, fingerprint = connections.database, event_id(thresholds)
    if await database.read(forecast_state.thresholds_fingerprint) == fingerprint:
        return
    after = ""
    while ids := await database.write(forecast_state.make_due, after, LOCATIONS_MADE_DUE_PER_WRITE, now):
        after = ids[-1]
    await database.write(forecast_state.set_thresholds_fingerprint, fingerprint)


async def evaluate_due(connections: Connections, thresholds: ForecastThresholds, now: Millis) -> None:
    def write(connection: Connection, ids: list[str]) -> None:
        connections.log.stage(connection, evaluate_locations(connection, ids, thresholds, now))

    while due := await connections.database.read(forecast_state.due, now, LOCATIONS_PER_WRITE):
        await connections.database.write(write, due)


def evaluate_locations(
    connection: Connection, ids: Collection[str], thresholds: ForecastThresholds, now: Millis
) -> list[Message]:
    """Updates the locations' alerts, and returns the messages to publish about the changes."""
    rows.lock(connection, forecast_state.states.name, ids)
    # Each value is the location's outlook and the ids of the forecasts that it was merged from.
    outlooks = forecast_state.recent_outlooks(connection, ids, now - thresholds.max_age)
    # The forecast alerts that are already active at each location.
    issued = forecast_state.get(connection, ids)
    evaluations = {
        id: evaluate_forecast(id, *outlooks.get(id, (Outlook(), [])), issued.get(id, ()), thresholds, now)
        for id in ids
    }
    forecast_state.put(connection, evaluations)
    return alerts.record(
        connection, [change for evaluation in evaluations.values() for change in evaluation.changes], now
    )
