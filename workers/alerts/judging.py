"""Hands each reading and retraction to its source's watch, in memory between checkpoints."""

from sqlalchemy import Connection

from core.log.base import Message
from core.weather.alerts import Change
from core.weather.batches import columns_of, unretracted
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.forecasts import Forecast
from core.weather.providers import MODELS
from core.weather.storms import Thresholds, Watch, retracting
from core.weather.storms.batches import JUDGED, worth_judging
from core.weather.storms.loans import with_borrowers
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
        retracted = retractions.by_origin(connection, {event.location for event in events})
        # A model's pressure jumps from one run to the next, and nobody measured its gusts.
        heeded = [
            event
            for event in retractions.without_covered(events, retracted)
            if event.source not in MODELS and not isinstance(event, Forecast)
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
                if len(
                    left := unretracted(columns_of(event), retracted[Origin(event.location, event.source)])
                ):
                    for reading in worth_judging(watch, left, self._limits).readings(
                        event.source, event.location
                    ):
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


def _retract(
    connection: Connection, watch: Watch, retraction: Retraction, limits: Thresholds
) -> list[Change]:
    if (span := retracting.remembered(watch)) is None:
        return []
    origin = Origin(retraction.location, retraction.source)
    [stored] = series.arrivals(connection, [Span(*origin, *span)])
    left = unretracted(stored, retractions.by_origin(connection, [origin.location])[origin])
    readings = left.only(JUDGED).readings(origin.source, origin.location)
    return retracting.retract(watch, retraction, readings, span[0], limits)
