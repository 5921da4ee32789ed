"""What a consumer does when its offsets in SQL disagree with the log, before it reads on.

Most topics only pass on what SQL already holds, so what they have lost is replayed from there. The others
bring data in from outside, and their losses can only be reported.
"""

import logging
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection

from core import clock
from core.changes import CHANGES, EVERYTHING, announce, tag
from core.clock import DAY, HOUR, Millis
from core.database import rows
from core.database.base import Database
from core.errors import UnavailableError
from core.log import offsets
from core.log.base import Cause, EventLog, Message, Mismatch, Topic
from core.posts.events import POSTS
from core.weather.forecasts import Forecast
from core.weather.topics import RETRACTING, WEATHER, WEATHER_BACKFILL, WeatherEvent
from stores import dead_letters, jobs, journal, losses, retractions, uptime
from stores.feed import likes, timelines
from stores.journal import MARGIN
from workers.kinds import Consumer, Part, PeriodicJob, SqlConsumer

# Without a watermark, a consumer is taken to have been this far behind at most.
ASSUMED_LAG = HOUR
EVENTS_AT_ONCE = 200

Replay = Callable[[Database, Millis], AsyncIterator[list[Any]]]

logger = logging.getLogger(__name__)


async def recover(
    database: Database,
    log: EventLog,
    consumer: Consumer,
    running: Collection[Part],
    mismatches: Sequence[Mismatch],
    move_checkpoints: Callable[[Connection], None],
) -> None:
    """The checkpoints move last, so a recovery that is cut short begins again. All of it can be repeated."""
    topic, causes = consumer.topic.name, {one.cause for one in mismatches}
    logger.warning("%s on %s is recovering: its offsets were %s", consumer.name, topic, ", ".join(causes))
    is_source = topic not in REPLAYS and topic != POSTS.name
    # A new consumer finds the log trimmed too, but only one that has lost its checkpoints has had any.
    known = await database.read(offsets.checkpoints, consumer.name, topic)
    if is_source or known or Cause.REWOUND in causes:
        await database.write(_invalidate_copies, log)
    if replay_since := REPLAYS.get(topic):
        newest = max((one.appended_at for one in known.values()), default=0)
        since = await database.read(losses.watermark, topic) or newest - ASSUMED_LAG
        async for events in replay_since(database, since - MARGIN):
            await _apply(database, log, consumer, events)
        # One that has never taken a message cannot tell that its topic is new, as before a first import.
        backfill = _backfill_consumer(consumer, running)
        if backfill and not await database.read(offsets.checkpoints, backfill.name, backfill.topic.name):
            async for events in _weather(database, since - MARGIN, WEATHER_BACKFILL):
                await _apply(database, log, backfill, events)

    def finish(connection: Connection) -> None:
        move_checkpoints(connection)
        for cause in sorted(causes - {Cause.REWOUND}) if is_source else ():
            missing = sum(one.missing for one in mismatches if one.cause is cause)
            losses.add(connection, topic, cause, missing, clock.now())

    await database.write(finish)
    if is_source and causes != {Cause.REWOUND}:
        logger.error("Kafka has lost messages of %s; `barograph status` has the report", topic)


def _backfill_consumer(consumer: Consumer, running: Collection[Part]) -> Consumer | None:
    """For a worker's consumer of `weather`, its consumer of `weather-backfill`."""
    own = {
        one.topic.name: one
        for one in running
        if not isinstance(one, PeriodicJob) and one.name == consumer.name
    }
    return own.get(WEATHER_BACKFILL.name) if consumer.topic.name == WEATHER.name else None


def _invalidate_copies(connection: Connection, log: EventLog) -> None:
    """Caches, feeds and the search index may be ahead of SQL, or have missed changes."""
    now = clock.now()
    rows.lock(connection, "recovery", [""])
    uptime.interrupt(connection, now)
    timelines.outdate_all(connection)
    jobs.hasten(connection, "reconciler", now)
    log.stage(connection, announce([EVERYTHING]))


async def _apply(database: Database, log: EventLog, consumer: Consumer, events: list[Any]) -> None:
    def write(connection: Connection) -> None:
        assert isinstance(consumer, SqlConsumer)
        rows.lock(
            connection, consumer.name, {one.location for one in events if isinstance(one, WeatherEvent)}
        )
        log.stage(connection, consumer.apply(connection, events))

    try:
        if isinstance(consumer, SqlConsumer):
            await database.write(write)
        else:
            await database.write(log.stage, await consumer.deliver(events))
    except UnavailableError:
        raise
    except Exception as error:
        # A stored event may be one that this consumer could not handle the first time either.
        if len(events) > 1:
            for half in (events[: len(events) // 2], events[len(events) // 2 :]):
                await _apply(database, log, consumer, half)
        else:
            letter: Message = consumer.topic.messages(getattr(events[0], "location", ""), events)[0]
            await database.write(dead_letters.add, consumer.name, letter, f"{type(error).__name__}: {error}")


async def _weather(
    database: Database, since: Millis, topic: Topic[WeatherEvent] = WEATHER
) -> AsyncIterator[list[WeatherEvent]]:
    number = 0
    while entry := await database.read(journal.page_after, topic, since, number):
        number, events = entry
        yield events


async def _changes(database: Database, since: Millis) -> AsyncIterator[list[str]]:
    """Those that raise forecast alerts. The reconciler repairs the search index."""
    for topic in (WEATHER, WEATHER_BACKFILL):
        async for events in _weather(database, since, topic):
            if tags := {tag("forecast", one.location) for one in events if isinstance(one, Forecast)}:
                yield sorted(tags)


async def _retractions(database: Database, since: Millis) -> AsyncIterator[list[WeatherEvent]]:
    """One that spans years is worked on for hours."""
    for retraction in await database.read(retractions.received_since, since - DAY):
        yield [retraction]


async def _likes(database: Database, _since: Millis) -> AsyncIterator[list[likes.LikeChanged]]:
    uncounted = await database.read(likes.uncounted)
    for start in range(0, len(uncounted), EVENTS_AT_ONCE):
        yield uncounted[start : start + EVENTS_AT_ONCE]


REPLAYS: dict[str, Replay] = {
    WEATHER.name: _weather,
    WEATHER_BACKFILL.name: partial(_weather, topic=WEATHER_BACKFILL),
    CHANGES.name: _changes,
    RETRACTING.name: _retractions,
    likes.LIKES.name: _likes,
}
