"""Judges a location's stored forecast when it changes, and when the clock alone could change an alert."""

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
# Few enough that live readings never wait long for the write.
AT_ONCE = 25
# In a storm nearly every change is a reading's, which moves nothing here but the offset.
PACE_SECONDS = 0.5
_FORECAST = tag("forecast", "")


def parts(connections: Connections) -> list[Part]:
    limits = Limits.of(connections.settings)
    return [
        SqlConsumer(NAME, CHANGES, partial(follow, limits), PACE_SECONDS, (_FORECAST.encode(),)),
        PeriodicJob(f"{NAME}-clock", EVERY, partial(review_due, connections, limits)),
    ]


def follow(limits: Limits, connection: Connection, tags: list[str]) -> list[Message]:
    changed = {one.removeprefix(_FORECAST) for one in tags if one.startswith(_FORECAST)}
    return review(connection, changed, limits, clock.now()) if changed else []


async def review_due(connections: Connections, limits: Limits, now: Millis) -> None:
    def write(connection: Connection, ids: list[str]) -> None:
        connections.log.stage(connection, review(connection, ids, limits, now))

    while due := await connections.database.read(foretold.due, now, AT_ONCE):
        await connections.database.write(write, due)


def review(connection: Connection, ids: Collection[str], limits: Limits, now: Millis) -> list[Message]:
    rows.lock(connection, foretold.foretold.name, ids)
    outlooks = foretold.recent_outlooks(connection, ids, now - limits.max_age)
    told = foretold.get(connection, ids)
    verdicts = {
        id: judge(id, *outlooks.get(id, (Outlook(), [])), told.get(id, ()), limits, now) for id in ids
    }
    foretold.put(connection, verdicts)
    return alerts.record(connection, [change for one in verdicts.values() for change in one.changes], now)
