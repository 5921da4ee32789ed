"""Turns official bulletins into alerts at the locations that they cover, and ends those on time."""

from core import clock
from core.clock import SECOND, Millis
from core.connections import Connections
from core.log.base import Message
from core.weather.warnings.bulletins import WARNINGS, News, in_groups
from stores import warnings
from workers.kinds import OutsideConsumer, Part, PeriodicJob
from workers.warnings.scheduling import Scheduler

NAME = "warnings"
EVERY = 2 * SECOND


def parts(connections: Connections) -> list[Part]:
    scheduler = Scheduler(connections)

    async def deliver(news: list[News]) -> list[Message]:
        await take(connections, news, clock.now())
        await scheduler.start_due(clock.now())
        return []

    # A batch takes many small writes, which may all be repeated, so it is no SqlConsumer.
    return [
        OutsideConsumer(NAME, WARNINGS, deliver),
        PeriodicJob(NAME, EVERY, scheduler.settle_due),
    ]


async def take(connections: Connections, news: list[News], now: Millis) -> None:
    for group in in_groups(news):
        await connections.database.write(warnings.take, group, now)
