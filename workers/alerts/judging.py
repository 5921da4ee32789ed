"""Hands each reading and retraction to its source's watch, in memory between checkpoints."""

import numpy as np
from sqlalchemy import Connection

from core.log.base import Message
from core.weather.alerts import Change
from core.weather.batches import columns_of, unretracted
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.providers import MODELS
from core.weather.storms import Thresholds, Watch, retracting
from core.weather.storms.loans import with_borrowers
from core.weather.storms.watch import TOO_OLD
from core.weather.topics import WeatherEvent
from stores import retractions
from stores.alerts import watches
from stores.current import Source
from stores.history.spans import Origin, Span
from stores.readings import series
from workers.alerts import borrowers, statuses
from workers.kinds import StaleStateError

NAME = "alerts"
# Nothing but `lastSeenAt` and the battery's voltage waits for a checkpoint: a changed alert forces one.
CHECKPOINT_SECONDS = 10
_JUDGED = ("altimeter", "batteryVoltage", "pressure", "windGust", "windSpeed")


class Watching:
    """The watches that have had an event since the last checkpoint, and the alerts that they changed."""

    def __init__(self, limits: Thresholds, backfill: bool) -> None:
        self._limits, self._backfill = limits, backfill
        self._watches: dict[Source, Watch] = {}
        self._as_stored: dict[Source, bytes] = {}
        self._changes: list[Change] = []

    def __len__(self) -> int:
        return len(self._watches)

    @property
    def is_urgent(self) -> bool:
        return bool(self._changes)

    def add(self, connection: Connection, events: list[WeatherEvent]) -> None:
        # A model's pressure jumps from one run to the next, and nobody measured its gusts.
        heeded = [
            event
            for event in retractions.without_covered(connection, events)
            if event.source not in MODELS and isinstance(event, Reading | ReadingBatch | Retraction)
        ]
        new = {(event.location, event.source) for event in heeded} - self._watches.keys()
        stored = watches.get_encoded(connection, new)
        self._as_stored |= stored
        self._watches |= {key: watches.decode(stored.get(key)) for key in new}
        # In the order of the log: sorting a batch would make the alerts depend on where batches are cut.
        for event in heeded:
            watch = self._watches[event.location, event.source]
            if isinstance(event, Reading):
                self._observe(connection, watch, event)
            elif isinstance(event, ReadingBatch):
                for reading in _worth_judging(connection, watch, event):
                    self._observe(connection, watch, reading)
            else:
                self._changes += with_borrowers(watch.loans, _retract(connection, watch, event, self._limits))

    def save(self, connection: Connection) -> list[Message]:
        # The other topic's consumer and the job that looks for silence write watches too.
        if watches.get_encoded(connection, self._watches.keys()) != self._as_stored:
            raise StaleStateError("a watch has been changed in SQL")
        registered = statuses.stations_of(connection, self._watches)
        for key, watch in self._watches.items():
            watch.arrivals.allowed = statuses.allowance(watch, registered.get(key))
        return statuses.save(connection, self._watches, registered, self._changes)

    def _observe(self, connection: Connection, watch: Watch, reading: Reading) -> None:
        if own := watch.observe(reading, self._limits, self._backfill):
            self._changes += with_borrowers(watch.loans, own)
        if watch.episodes:
            self._changes += borrowers.lend(connection, watch, reading)


def _worth_judging(connection: Connection, watch: Watch, batch: ReadingBatch) -> list[Reading]:
    """Leaves out those that are too old to raise or end an alert, and that later ones would push out."""
    origin = Origin(batch.location, batch.source)
    readings = unretracted(columns_of(batch), retractions.by_origin(connection, [batch.location])[origin])
    if not len(readings):
        return []
    judged = [column for name in _JUDGED if (column := readings.get(name)) is not None]
    starts = [episode.alert.starts_at for episode in watch.episodes.values()]
    since = min(batch.received_at - TOO_OLD, batch.last_time, *starts) - retracting.LOOK_BACK
    kept = readings.times >= since
    kept[[-1, *(last for column in judged for last in np.flatnonzero(~np.isnan(column))[-1:])]] = True
    return readings.take(kept).only(_JUDGED).readings(batch.source, batch.location)


def _retract(
    connection: Connection, watch: Watch, retraction: Retraction, limits: Thresholds
) -> list[Change]:
    if (span := retracting.remembered(watch)) is None:
        return []
    origin = Origin(retraction.location, retraction.source)
    [stored] = series.arrivals(connection, [Span(*origin, *span)])
    left = unretracted(stored, retractions.by_origin(connection, [origin.location])[origin])
    readings = left.only(_JUDGED).readings(origin.source, origin.location)
    return retracting.retract(watch, retraction, readings, span[0], limits)
