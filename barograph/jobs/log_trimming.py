"""Trims the event log. That takes knowing every consumer."""

from collections.abc import Sequence
from functools import cache, partial

from barograph.consumers import every_consumer
from barograph.jobs import watermarks
from core import clock
from core.changes import CHANGES
from core.clock import Millis
from core.connections import Connections
from core.log import offsets
from core.weather.alerts import ALERTS
from workers.kinds import Consumer, Part, PeriodicJob

TRIM_INTERVAL = 5 * clock.MINUTE
# Readers that tail a topic store no checkpoint that would hold back trimming, so every record is retained for
# at least this long.
MIN_RETENTION = 10 * clock.MINUTE
# A consumer that this process's settings disable may be enabled in another process. So any consumer that was
# active within this time also holds back trimming.
INACTIVE_AFTER = clock.DAY
# These topics are trimmed even when no consumer with a checkpoint reads them.
TAILED = (CHANGES, ALERTS)


def parts(connections: Connections) -> list[Part]:
    # `all_consumers` calls this function, so calling it here would recurse. It is called when the job first
    # runs instead.
    consumers = cache(partial(every_consumer, connections))
    trimming = PeriodicJob("log-trimming", TRIM_INTERVAL, lambda now: trim(connections, consumers(), now))
    return [trimming, *watermarks.watermark_jobs(connections, consumers)]


async def trim(connections: Connections, consumers: Sequence[Consumer], now: Millis) -> None:
    """Deletes each topic's records that are old enough and that all its consumers have processed."""
    for topic in sorted({topic.name for topic in TAILED} | {consumer.topic.name for consumer in consumers}):
        names = {consumer.name for consumer in consumers if consumer.topic.name == topic}
        names |= await connections.database.read(offsets.active, topic, now - INACTIVE_AFTER)
        await connections.log.trim(topic, names, now - MIN_RETENTION)
