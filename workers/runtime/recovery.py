"""Recovers a consumer whose checkpoints (its offsets in SQL) do not match the event log.

That happens when Kafka has lost messages, or when SQL was restored from a backup. Most topics carry only data
that SQL also holds, so their lost events are replayed from SQL. Weather events are replayed from the journal,
a SQL table that holds a copy of the recent ones. Input topics bring in data from outside, so their losses can
only be reported.
"""

import logging
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection

from core import clock
from core.clock import DAY, HOUR, Millis
from core.database import rows
from core.database.base import Database
from core.errors import UnavailableError
from core.events.changes import CHANGES, INVALIDATE_ALL_TAG, change_messages, tag
from core.events.posts import POSTS
from core.log import offsets
from core.log.base import EventLog, Message, Mismatch, MismatchCause, Topic
from core.weather.forecasts import Forecast
from core.weather.topics import RETRACTING, WEATHER, WEATHER_BACKFILL, WeatherEvent
from stores.bookkeeping import dead_letters, jobs, journal, losses
from stores.feed import likes, timelines
from stores.readings import retractions
from stores.stations import uptime
from workers.runtime.task_types import Consumer, PeriodicJob, SqlConsumer, WorkerTask

# A replay starts at the topic's watermark, the time up to which all events are known to be processed. If
# there is none, the consumer is assumed to have lagged by at most this much.
ASSUMED_LAG = HOUR
EVENTS_PER_BATCH = 200

Replay = Callable[[Database, Millis], AsyncIterator[list[Any]]]

logger = logging.getLogger(__name__)


async def recover(
    database: Database,
    log: EventLog,
    consumer: Consumer,
    running_tasks: Collection[WorkerTask],
    mismatches: Sequence[Mismatch],
    move_checkpoints: Callable[[Connection], None],
) -> None:
    """Replays or reports what was lost, and then moves the consumer's checkpoints to match the log.

    A mismatch's cause is RESET (the topic was recreated or truncated), TRIMMED (unprocessed messages were
    deleted) or REWOUND (SQL was restored and the log still has every message since, so nothing is lost).

    The checkpoints move last and every step is idempotent, so an interrupted recovery simply starts again.
    """
    topic, causes = consumer.topic.name, {mismatch.cause for mismatch in mismatches}
    logger.warning(
        "%s on %s is recovering: its offsets do not match the log (%s)",
        consumer.name,
        topic,
        ", ".join(causes),
    )
    # The `posts` topic is neither replayed nor an input topic. It only updates each user's cached feed of
    # posts, which is invalidated below and then rebuilt from SQL.
    is_input_topic = topic not in REPLAYS and topic != POSTS.name
    # Derived data is invalidated unless the consumer is simply new: it has no checkpoints, and only reports
    # that old messages were trimmed before it started. On an input topic, or after a restore of SQL
    # (REWOUND), the caches may be stale even then.
    checkpoints = await database.read(offsets.checkpoints, consumer.name, topic)
    if is_input_topic or checkpoints or MismatchCause.REWOUND in causes:
        await database.write(_invalidate_derived_data, log)
    if replay_events := REPLAYS.get(topic):
        newest = max((checkpoint.appended_at for checkpoint in checkpoints.values()), default=0)
        since = await database.read(losses.watermark, topic) or newest - ASSUMED_LAG
        async for events in replay_events(database, since - journal.CLOCK_MARGIN):
            await _apply(database, log, consumer, events)
        # The backfill topic carries imports of old readings. If its consumer has never committed an offset,
        # that consumer cannot detect that the topic was recreated. The backfill events are then replayed too.
        backfill = _backfill_consumer(consumer, running_tasks)
        if backfill and not await database.read(offsets.checkpoints, backfill.name, backfill.topic.name):
            async for events in _replay_weather(database, since - journal.CLOCK_MARGIN, WEATHER_BACKFILL):
                await _apply(database, log, backfill, events)

    def finish(connection: Connection) -> None:
        move_checkpoints(connection)
        for cause in sorted(causes - {MismatchCause.REWOUND}) if is_input_topic else ():
            missing = sum(mismatch.missing for mismatch in mismatches if mismatch.cause is cause)
            losses.add(connection, topic, cause, missing, clock.now())

    await database.write(finish)
    if is_input_topic and causes != {MismatchCause.REWOUND}:
        logger.error("Kafka has lost messages of %s; `barograph status` has the report", topic)


def _backfill_consumer(consumer: Consumer, running_tasks: Collection[WorkerTask]) -> Consumer | None:
    """If `consumer` reads `weather`, returns the same worker's consumer of `weather-backfill`, if any."""
    by_topic = {
        task.topic.name: task
        for task in running_tasks
        if not isinstance(task, PeriodicJob) and task.name == consumer.name
    }
    return by_topic.get(WEATHER_BACKFILL.name) if consumer.topic.name == WEATHER.name else None


def _invalidate_derived_data(connection: Connection, log: EventLog) -> None:
    """Invalidates the caches, users' feeds of posts and the search index, which may no longer match SQL."""
    now = clock.now()
    rows.lock(connection, "recovery", [""])
    # Readings may have been lost, so the time until now must not count as a station's silence.
    uptime.interrupt(connection, now)
    timelines.invalidate_all(connection)
    # This job compares the search index with SQL, and repairs the differences.
    jobs.make_due(connection, "reconciler", now)
    log.stage(connection, change_messages([INVALIDATE_ALL_TAG]))


async def _apply(database: Database, log: EventLog, consumer: Consumer, events: list[Any]) -> None:
    def write(connection: Connection) -> None:
        assert isinstance(consumer, SqlConsumer)
        rows.lock(
            connection, consumer.name, {event.location for event in events if isinstance(event, WeatherEvent)}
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
        # The consumer may have failed on one of these events the first time too. Bisect to find that event,
        # and store it as a dead letter.
        if len(events) > 1:
            for half in (events[: len(events) // 2], events[len(events) // 2 :]):
                await _apply(database, log, consumer, half)
        else:
            message: Message = consumer.topic.messages(getattr(events[0], "location", ""), events)[0]
            await database.write(dead_letters.add, consumer.name, message, f"{type(error).__name__}: {error}")


async def _replay_weather(
    database: Database, since: Millis, topic: Topic[WeatherEvent] = WEATHER
) -> AsyncIterator[list[WeatherEvent]]:
    last_id = 0
    while page := await database.read(journal.page_after, topic, since, last_id):
        last_id, events = page
        yield events


async def _replay_changes(database: Database, since: Millis) -> AsyncIterator[list[str]]:
    """Replays the `changes` topic, whose messages are lists of tags: strings that name the data that changed.

    Only the `forecast:LOCATION` tags are replayed, because they trigger forecast alerts. The other tags evict
    caches and update the search index, and `_invalidate_derived_data` takes care of both.
    """
    for topic in (WEATHER, WEATHER_BACKFILL):
        async for events in _replay_weather(database, since, topic):
            if tags := {tag("forecast", event.location) for event in events if isinstance(event, Forecast)}:
                yield sorted(tags)


async def _replay_retractions(database: Database, since: Millis) -> AsyncIterator[list[WeatherEvent]]:
    """Yields the recent requests to delete readings.

    It goes back an extra day, because deleting years of readings takes hours.
    """
    for retraction in await database.read(retractions.received_since, since - DAY):
        yield [retraction]


async def _replay_likes(database: Database, _since: Millis) -> AsyncIterator[list[likes.LikeChanged]]:
    uncounted = await database.read(likes.uncounted)
    for start in range(0, len(uncounted), EVENTS_PER_BATCH):
        yield uncounted[start : start + EVENTS_PER_BATCH]


REPLAYS: dict[str, Replay] = {
    WEATHER.name: _replay_weather,
    WEATHER_BACKFILL.name: partial(_replay_weather, topic=WEATHER_BACKFILL),
    CHANGES.name: _replay_changes,
    RETRACTING.name: _replay_retractions,
    likes.LIKES.name: _replay_likes,
}
"""The function that yields each replayable topic's events from SQL, starting at a given time."""
