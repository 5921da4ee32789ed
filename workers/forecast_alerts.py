"""The forecast-alerts worker: raises, updates and ends alerts for severe forecasts.

It evaluates a location when its stored forecast changes, and when the passing of time alone could change an
alert.
"""

from collections.abc import Collection
from functools import partial

from sqlalchemy import Connection

from core import clock
from core.changes import CHANGES, tag
from core.clock import SECOND, Millis
from core.connections import Connections
from core.database import rows
from core.log.base import Message
from core.weather.outlook import Outlook
from core.weather.severe.judging import judge
from core.weather.severe.limits import Limits
from stores import alerts
from stores.alerts import foretold
from workers.kinds import Part, PeriodicJob, SqlConsumer

NAME = "forecast-alerts"
EVERY = 5 * SECOND
# The batch is small, so that live readings never wait long for this write to finish.
LOCATIONS_PER_WRITE = 25
# The pause between batches under load. Nearly every change then comes from a reading, for which this worker
# only advances its offset.
PACE_SECONDS = 0.5
_FORECAST_TAG_PREFIX = tag("forecast", "")


def parts(connections: Connections) -> list[Part]:
    thresholds = Limits.of(connections.settings)
    return [
        SqlConsumer(
            NAME, CHANGES, partial(on_changes, thresholds), PACE_SECONDS, (_FORECAST_TAG_PREFIX.encode(),)
        ),
        PeriodicJob(f"{NAME}-clock", EVERY, partial(review_due, connections, thresholds)),
    ]


def on_changes(thresholds: Limits, connection: Connection, tags: list[str]) -> list[Message]:
    """Evaluates the locations whose forecast changed, according to the cache tags on the changes topic."""
    changed = {
        changed_tag.removeprefix(_FORECAST_TAG_PREFIX)
        for changed_tag in tags
        if changed_tag.startswith(_FORECAST_TAG_PREFIX)
    }
    return review(connection, changed, thresholds, clock.now()) if changed else []


async def review_due(connections: Connections, thresholds: Limits, now: Millis) -> None:
    def write(connection: Connection, ids: list[str]) -> None:
        connections.log.stage(connection, review(connection, ids, thresholds, now))

    while due := await connections.database.read(foretold.due, now, LOCATIONS_PER_WRITE):
        await connections.database.write(write, due)


def review(connection: Connection, ids: Collection[str], thresholds: Limits, now: Millis) -> list[Message]:
    rows.lock(connection, foretold.foretold.name, ids)
    outlooks = foretold.recent_outlooks(connection, ids, now - thresholds.max_age)
    issued = foretold.get(connection, ids)
    evaluations = {
        id: judge(id, *outlooks.get(id, (Outlook(), [])), issued.get(id, ()), thresholds, now) for id in ids
    }
    foretold.put(connection, evaluations)
    return alerts.record(
        connection, [change for evaluation in evaluations.values() for change in evaluation.changes], now
    )
