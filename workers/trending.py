"""The `trending` worker: counts how often each GraphQL operation, location and hashtag is used.

It also deletes the counts that are older than the longest ranking window.
"""

from functools import partial

from sqlalchemy import Connection

from core import clock
from core.clock import MINUTE, Millis
from core.connections import Connections
from core.database.base import Database
from core.events.traffic import REQUESTS, TrafficEvent
from core.log.base import Message
from stores import trending
from workers.runtime.task_types import PeriodicJob, SqlConsumer, WorkerTask

NAME = "trending"
TRIM_ROWS_PER_WRITE = 2_000


def tasks(connections: Connections) -> list[WorkerTask]:
    return [
        SqlConsumer(NAME, REQUESTS, partial(apply, connections.settings.trending_names_per_day)),
        PeriodicJob("trending-trimming", MINUTE, partial(trim, connections.database)),
    ]


def apply(names_per_day: int, connection: Connection, events: list[TrafficEvent]) -> list[Message]:
    """Adds the events to the counts.

    At most `names_per_day` distinct operation names, and as many distinct hashtags, are counted in a day.
    """
    trending.add(connection, events, clock.now(), names_per_day)
    return []


async def trim(database: Database, now: Millis) -> None:
    while await database.write(trending.trim, now, TRIM_ROWS_PER_WRITE):
        pass
