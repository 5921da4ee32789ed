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

WATERMARK_INTERVAL = 10 * SECOND
CATCH_UP_SECONDS = 5.0
# The paths that events take through the log: the consumers of each topic write the next one.
TOPIC_CHAINS = [
    [READINGS.name, WEATHER.name, CHANGES.name],
    [BACKFILL.name, WEATHER_BACKFILL.name],
    [WARNINGS.name],
    [REQUESTS.name],
]


def watermark_jobs(connections: Connections, consumers: Callable[[], Sequence[Consumer]]) -> list[Part]:
    """Only Kafka needs watermarks, because the SQL log cannot lose data separately from the database."""
    run = partial(advance, connections, consumers)
    return [PeriodicJob("log-watermarks", WATERMARK_INTERVAL, run)] if connections.settings.kafka else []


async def advance(connections: Connections, consumers: Callable[[], Sequence[Consumer]], now: Millis) -> None:
    """Moves a topic's watermark to `now` once its consumers, and those earlier in its chain, catch up."""
    await asyncio.gather(*(_advance_chain(connections, chain, consumers(), now) for chain in TOPIC_CHAINS))


async def _advance_chain(
    connections: Connections, chain: Sequence[str], consumers: Sequence[Consumer], now: Millis
) -> None:
    for topic in chain:
        for consumer in consumers:
            # The search index need not catch up on `changes`, because the reconciler repairs it after a loss.
            if consumer.topic.name == topic and (topic != CHANGES.name or isinstance(consumer, SqlConsumer)):
                seconds = CATCH_UP_SECONDS + (
                    consumer.checkpoint_seconds if isinstance(consumer, StatefulConsumer) else 0
                )
                if not await catches_up(connections, consumer.name, topic, seconds):
                    return
        await connections.database.write(losses.set_watermark, topic, now)
    for topic in set(chain) & {WEATHER.name, WEATHER_BACKFILL.name}:
        while await connections.database.write(journal.trim, topic, now - journal.MARGIN, 100):
            pass
