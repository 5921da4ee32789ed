"""The `log-trimming` worker: deletes processed records from the event log, and advances the watermarks.

A topic's watermark is the time up to which everything accepted has been fully processed. If Kafka loses data,
only events after the watermark can be affected.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import cache, partial

from core import clock
from core.clock import SECOND, Millis
from core.connections import Connections
from core.events.changes import CHANGES
from core.events.traffic import REQUESTS
from core.log import offsets
from core.weather.alerts import ALERTS
from core.weather.topics import BACKFILL, READINGS, WEATHER, WEATHER_BACKFILL
from core.weather.warnings.bulletins import WARNINGS
from stores.bookkeeping import journal, losses
from workers.runtime.catch_up import wait_until_caught_up
from workers.runtime.registry import all_consumers
from workers.runtime.task_types import Consumer, PeriodicJob, SqlConsumer, StatefulConsumer, WorkerTask

TRIM_INTERVAL = 5 * clock.MINUTE
# Some readers only follow the end of a topic and commit no offsets, so nothing holds back trimming for them.
# Every record is therefore retained for at least this long.
MIN_RETENTION = 10 * clock.MINUTE
# A consumer that this process's settings disable may be enabled in another process. So any consumer that was
# active within this time also holds back trimming.
INACTIVE_AFTER = clock.DAY
# These topics are trimmed even when no consumer that commits offsets reads them.
TAILED_TOPICS = (CHANGES, ALERTS)

WATERMARK_INTERVAL = 10 * SECOND
CATCH_UP_SECONDS = 5.0
"""How long to wait for a consumer to catch up before leaving the watermark where it is."""
JOURNAL_ROWS_PER_WRITE = 100
# The paths that events take through the log: the consumers of each topic write the next one.
TOPIC_CHAINS = [
    [READINGS.name, WEATHER.name, CHANGES.name],
    [BACKFILL.name, WEATHER_BACKFILL.name],
    [WARNINGS.name],
    [REQUESTS.name],
]


def tasks(connections: Connections) -> list[WorkerTask]:
    # `all_consumers` calls this `tasks` function, so calling `all_consumers` now would recurse. The call is
    # deferred until a job first runs.
    consumers = cache(partial(all_consumers, connections))
    trimming = PeriodicJob("log-trimming", TRIM_INTERVAL, lambda now: trim(connections, consumers(), now))
    return [trimming, *watermark_jobs(connections, consumers)]


async def trim(connections: Connections, consumers: Sequence[Consumer], now: Millis) -> None:
    """Deletes each topic's records that are old enough and that all its consumers have processed."""
    for topic in sorted(
        {topic.name for topic in TAILED_TOPICS} | {consumer.topic.name for consumer in consumers}
    ):
        names = {consumer.name for consumer in consumers if consumer.topic.name == topic}
        names |= await connections.database.read(offsets.active_consumers, topic, now - INACTIVE_AFTER)
        await connections.log.trim(topic, names, now - MIN_RETENTION)


def watermark_jobs(connections: Connections, consumers: Callable[[], Sequence[Consumer]]) -> list[WorkerTask]:
    """Returns the job that advances the watermarks, or no job if the event log is in SQL and not Kafka.

    A log in SQL cannot lose data separately from the database.
    """
    run = partial(advance_watermarks, connections, consumers)
    return [PeriodicJob("log-watermarks", WATERMARK_INTERVAL, run)] if connections.settings.kafka else []


async def advance_watermarks(
    connections: Connections, consumers: Callable[[], Sequence[Consumer]], now: Millis
) -> None:
    """Moves a topic's watermark to `now` once its consumers, and those earlier in its chain, catch up."""
    await asyncio.gather(*(_advance_chain(connections, chain, consumers(), now) for chain in TOPIC_CHAINS))


async def _advance_chain(
    connections: Connections, chain: Sequence[str], consumers: Sequence[Consumer], now: Millis
) -> None:
    for topic in chain:
        for consumer in consumers:
            # On `changes`, only the consumers that write to SQL are awaited. The search index need not catch
            # up, because a periodic job repairs it after a loss.
            if consumer.topic.name == topic and (topic != CHANGES.name or isinstance(consumer, SqlConsumer)):
                # A stateful consumer saves its position only every `checkpoint_seconds`.
                seconds = CATCH_UP_SECONDS + (
                    consumer.checkpoint_seconds if isinstance(consumer, StatefulConsumer) else 0
                )
                if not await wait_until_caught_up(connections, consumer.name, topic, seconds):
                    return
        await connections.database.write(losses.set_watermark, topic, now)
    # The journal is a copy in SQL of these topics' events, kept in case Kafka loses them. Entries older than
    # the watermark are no longer needed.
    for topic in set(chain) & {WEATHER.name, WEATHER_BACKFILL.name}:
        while await connections.database.write(
            journal.trim, topic, now - journal.CLOCK_MARGIN, JOURNAL_ROWS_PER_WRITE
        ):
            pass
