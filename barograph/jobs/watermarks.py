"""Notes up to when all that was accepted has been processed, which bounds what a loss in Kafka can affect."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from core.changes import CHANGES
from core.clock import SECOND, Millis
from core.connections import Connections
from core.traffic import REQUESTS
from core.weather.topics import BACKFILL, READINGS, WEATHER, WEATHER_BACKFILL
from core.weather.warnings.bulletins import WARNINGS
from stores import journal, losses
from workers.catching_up import catches_up
from workers.kinds import Consumer, Part, PeriodicJob, SqlConsumer, StatefulConsumer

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
    await asyncio.gather(*(_advance_along(connections, route, consumers(), now) for route in ROUTES))


async def _advance_along(
    connections: Connections, route: Sequence[str], consumers: Sequence[Consumer], now: Millis
) -> None:
    for topic in route:
        for one in consumers:
            # Of those that read `changes`, the search index has the reconciler to repair it.
            if one.topic.name == topic and (topic != CHANGES.name or isinstance(one, SqlConsumer)):
                seconds = CATCH_UP_SECONDS + (
                    one.checkpoint_seconds if isinstance(one, StatefulConsumer) else 0
                )
                if not await catches_up(connections, one.name, topic, seconds):
                    return
        await connections.database.write(losses.set_watermark, topic, now)
    for topic in set(route) & {WEATHER.name, WEATHER_BACKFILL.name}:
        while await connections.database.write(journal.trim, topic, now - journal.MARGIN, 100):
            pass
