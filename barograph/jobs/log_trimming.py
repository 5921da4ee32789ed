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

EVERY = 5 * clock.MINUTE
# A tail has no offset to hold the log with, so everything stays this long.
KEEP = 10 * clock.MINUTE
# A consumer that our settings do not call for may be running elsewhere, with other settings.
FORGET_AFTER = clock.DAY
TAILED = (CHANGES, ALERTS)


def parts(connections: Connections) -> list[Part]:
    # Listing the consumers calls this very function, so that waits for the first run.
    consumers = cache(partial(every_consumer, connections))
    trimming = PeriodicJob("log-trimming", EVERY, lambda now: trim(connections, consumers(), now))
    return [trimming, *watermarks.parts(connections, consumers)]


async def trim(connections: Connections, consumers: Sequence[Consumer], now: Millis) -> None:
    for topic in sorted({topic.name for topic in TAILED} | {one.topic.name for one in consumers}):
        names = {one.name for one in consumers if one.topic.name == topic}
        names |= await connections.database.read(offsets.active, topic, now - FORGET_AFTER)
        await connections.log.trim(topic, names, now - KEEP)
