"""Notes up to when all that was accepted has been processed, which bounds what a loss in Kafka can affect."""

from collections.abc import Callable, Sequence
from functools import partial

from core.changes import CHANGES
from core.clock import SECOND, Millis
from core.connections import Connections
from core.traffic import REQUESTS
from core.weather.topics import BACKFILL, READINGS, WEATHER, WEATHER_BACKFILL
from core.weather.warnings.bulletins import WARNINGS
from stores import losses
from workers.catching_up import catches_up
from workers.kinds import Consumer, Part, PeriodicJob, SqlConsumer

EVERY = 10 * SECOND
CATCH_UP_SECONDS = 5.0
# Each topic is written by the consumers of the one before.
ROUTES = [
    [READINGS.name, WEATHER.name, CHANGES.name],
    [BACKFILL.name, WEATHER_BACKFILL.name],
    [WARNINGS.name],
    [REQUESTS.name],
]


def parts(connections: Connections, consumers: Callable[[], Sequence[Consumer]]) -> list[Part]:
    """A log in SQL cannot lose anything apart from the database, so it needs none."""
    run = partial(advance, connections, consumers)
    return [PeriodicJob("log-watermarks", EVERY, run)] if connections.settings.kafka else []


async def advance(connections: Connections, consumers: Callable[[], Sequence[Consumer]], now: Millis) -> None:
    for route in ROUTES:
        for topic in route:
            # Of those that read `changes`, the search index has the reconciler to repair it.
            own = [one for one in consumers() if one.topic.name == topic]
            names = [one.name for one in own if topic != CHANGES.name or isinstance(one, SqlConsumer)]
            if not await _all_catch_up(connections, names, topic):
                break
            await connections.database.write(losses.set_watermark, topic, now)


async def _all_catch_up(connections: Connections, names: Sequence[str], topic: str) -> bool:
    for name in names:
        if not await catches_up(connections, name, topic, CATCH_UP_SECONDS):
            return False
    return True
