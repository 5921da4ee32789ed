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
# Only a station's `lastSeenAt` and battery voltage can lag by this long. An alert change forces a checkpoint.
CHECKPOINT_SECONDS = 10


class Watching:
    """The consumer's in-memory state: the detector states and alert changes since its last checkpoint."""

    def __init__(self, thresholds: Thresholds, backfill: bool) -> None:
        self._thresholds, self._backfill = thresholds, backfill
        self._detectors: dict[Source, Watch] = {}
        self._as_stored: dict[Source, bytes] = {}
        self._changes: list[Change] = []

    def __len__(self) -> int:
        return len(self._detectors)

    @property
    def is_urgent(self) -> bool:
        return bool(self._changes)

    def add(self, connection: Connection, events: list[WeatherEvent]) -> None:
        retracted = retractions.by_origin(connection, {event.location for event in events})
        # Readings from forecast models are ignored: their pressure jumps between model runs, and their gusts
        # were not measured.
        relevant = [
            event
            for event in retractions.without_covered(events, retracted)
            if event.source not in MODELS and not isinstance(event, Forecast)
        ]
        new = {(event.location, event.source) for event in relevant} - self._detectors.keys()
        stored = watches.get_encoded(connection, new)
        self._as_stored |= stored
        self._detectors |= {key: watches.decode(stored.get(key)) for key in new}
        # Events are processed in log order. Sorting a batch would make the alerts depend on batch boundaries.
        for event in relevant:
            detector = self._detectors[event.location, event.source]
            if isinstance(event, Reading):
                self._observe(connection, detector, event)
            elif isinstance(event, ReadingBatch):
                if len(
                    remaining := unretracted(
                        columns_of(event), retracted[Origin(event.location, event.source)]
                    )
                ):
                    for reading in worth_judging(detector, remaining, self._thresholds).readings(
                        event.source, event.location
                    ):
                        self._observe(connection, detector, reading)
            else:
                self._changes += with_borrowers(
                    detector.loans, _apply_retraction(connection, detector, event, self._thresholds)
                )

    def save(self, connection: Connection) -> list[Message]:
        # The consumer of the other weather topic and the silence job also write detector states.
        if watches.get_encoded(connection, self._detectors.keys()) != self._as_stored:
            raise StaleStateError("another writer has changed a detector state in SQL")
        registered = statuses.stations_of(connection, self._detectors)
        for key, detector in self._detectors.items():
            detector.arrivals.allowed = statuses.allowance(detector, registered.get(key))
        return statuses.save(connection, self._detectors, registered, self._changes)

    def _observe(self, connection: Connection, detector: Watch, reading: Reading) -> None:
        if changes := detector.observe(reading, self._thresholds, self._backfill):
            self._changes += with_borrowers(detector.loans, changes)
        if detector.episodes:
            self._changes += borrowers.lend(connection, detector, reading)


def _apply_retraction(
    connection: Connection, detector: Watch, retraction: Retraction, thresholds: Thresholds
) -> list[Change]:
    """Loads the source's recent unretracted readings, and rebuilds its detector state from them."""
    if (span := retracting.remembered(detector)) is None:
        return []
    origin = Origin(retraction.location, retraction.source)
    [stored] = series.arrivals(connection, [Span(*origin, *span)])
    remaining = unretracted(stored, retractions.by_origin(connection, [origin.location])[origin])
    readings = remaining.only(JUDGED).readings(origin.source, origin.location)
    return retracting.retract(detector, retraction, readings, span[0], thresholds)
