"""The `history` worker: moves recent readings into chunks, and maintains hourly, daily and monthly summaries.

A chunk is a compressed row of consecutive readings from one source (a station or a provider). Moving readings
into chunks is called sealing. The worker also applies retractions, which delete a source's readings in a time
range.
"""

from itertools import islice

from sqlalchemy import Connection

from core.connections import Connections
from core.database import rows
from core.events.changes import change_messages
from core.log.base import Message
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.topics import RETRACTING, WEATHER, WEATHER_BACKFILL, WeatherEvent, by_location
from stores import cache_tags
from stores.history.spans import Span
from workers.history.retraction_steps import apply_retraction_step
from workers.history.sealing import seal
from workers.runtime.task_types import SqlConsumer, StatefulConsumer, WorkerTask

NAME = "history"
# The interval between checkpoints, which seal the pending readings and commit the consumer's offsets.
# `barograph status` reports a reading as late after 30 seconds. The interval is well below that, because a
# large checkpoint itself takes several seconds.
CHECKPOINT_SECONDS = 20
# Between checkpoints the worker only records which readings have arrived, so batches need not be frequent.
BATCH_INTERVAL_SECONDS = 0.6
# A checkpoint is split into transactions that each seal at most this much, so that a request never waits long
# for SQLite.
SOURCES_PER_WRITE = 20
READINGS_PER_WRITE = 5000


class UnsealedReadings:
    """The worker's in-memory state: which readings have arrived since the last checkpoint.

    It holds only their versions, which number each source's readings consecutively. The readings themselves
    are in the `recent_readings` table.
    """

    def __init__(self) -> None:
        self._versions: dict[tuple[str, str], tuple[int, int]] = {}
        """By location and source: the first unsealed version, and the last one plus 1."""
        self._retractions: list[Retraction] = []

    def __len__(self) -> int:
        return len(self._versions)

    @property
    def is_urgent(self) -> bool:
        """Whether to checkpoint at once, which a waiting retraction requires."""
        return bool(self._retractions)

    def add(self, connection: Connection, events: list[WeatherEvent]) -> None:
        for event in events:
            if isinstance(event, Reading | ReadingBatch):
                # A batch holds `count` readings, whose versions start at the batch's own.
                first = event.version
                stop = first + (1 if isinstance(event, Reading) else event.count)
                key = event.location, event.source
                known_first, known_stop = self._versions.get(key, (first, stop))
                self._versions[key] = min(known_first, first), max(known_stop, stop)
            elif isinstance(event, Retraction):
                self._retractions.append(event)

    @property
    def is_large(self) -> bool:
        """Whether there is too much to seal in one transaction."""
        sizes = (stop - first for first, stop in self._versions.values())
        return len(self._versions) > SOURCES_PER_WRITE or sum(sizes) > READINGS_PER_WRITE

    def save_increment(self, connection: Connection) -> list[Message]:
        """Seals as much as fits in one transaction, and returns the cache invalidations to publish."""
        spans, capacity = [], READINGS_PER_WRITE
        for key, (first, stop) in list(islice(self._versions.items(), SOURCES_PER_WRITE)):
            end = min(stop, first + capacity)
            spans.append(Span(*key, first, end))
            capacity -= end - first
            if end < stop:
                self._versions[key] = end, stop
                break
            del self._versions[key]
        rows.lock(connection, NAME, [span.location for span in spans])
        return change_messages(seal(connection, spans))

    def save(self, connection: Connection) -> list[Message]:
        """Seals all remaining readings, and returns the messages to publish.

        These are the cache invalidations, and the retractions for the `RETRACTING` topic, which `retract`
        consumes.
        """
        changed_tags = seal(connection, [Span(*key, *versions) for key, versions in self._versions.items()])
        return [*change_messages(changed_tags), *by_location(RETRACTING, self._retractions)]


def tasks(connections: Connections) -> list[WorkerTask]:
    return [
        StatefulConsumer.create(NAME, WEATHER, UnsealedReadings, CHECKPOINT_SECONDS, BATCH_INTERVAL_SECONDS),
        # This topic carries old, imported readings.
        StatefulConsumer.create(NAME, WEATHER_BACKFILL, UnsealedReadings, checkpoint_seconds=0),
        SqlConsumer(NAME, RETRACTING, retract),
    ]


def retract(connection: Connection, events: list[WeatherEvent]) -> list[Message]:
    """Applies each retraction to the first few hours of its time range, which may be years long.

    The rest of the range is published again as a new retraction.
    """
    remainders = [
        remainder
        for event in events
        if isinstance(event, Retraction) and (remainder := apply_retraction_step(connection, event))
    ]
    changed_tags = (tag for event in events for tag in cache_tags.all_history(event.location))
    return [*change_messages(changed_tags), *by_location(RETRACTING, remainders)]
