"""The warnings worker: raises alerts at the locations that official warnings cover, and ends them on time."""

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

    async def deliver(events: list[News]) -> list[Message]:
        await take(connections, events, clock.now())
        await scheduler.start_due(clock.now())
        return []

    # A batch needs many small writes, each of which is idempotent, so this is not a single-transaction
    # SqlConsumer.
    return [
        OutsideConsumer(NAME, WARNINGS, deliver),
        PeriodicJob(NAME, EVERY, scheduler.settle_due),
    ]


async def take(connections: Connections, events: list[News], now: Millis) -> None:
    for group in in_groups(events):
        await connections.database.write(warnings.take, group, now)
