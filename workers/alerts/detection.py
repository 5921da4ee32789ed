"""The alerts worker's consumer, which feeds readings and retractions (deletions) to the storm detector.

Each source (a station or provider) has a detector state, which holds its active alerts (`episodes`). The
state stays in memory between checkpoints, at which it is saved to SQL with the consumer's offsets. Alerts for
a pressure drop or high wind (`storms`) are also propagated to the nearby locations whose current conditions
come from that source.
"""

from sqlalchemy import Connection

from core.clock import MINUTE
from core.log.base import Message
from core.weather.alerts import Alert, Change
from core.weather.batches import columns_of, unretracted
from core.weather.current import NEARBY_RADIUS_KM, Observation, build_conditions
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.forecasts import Forecast
from core.weather.providers import MODEL_PROVIDERS
from core.weather.storms import DetectorState, Thresholds, replay
from core.weather.storms.batches import DETECTOR_INPUTS, readings_to_evaluate
from core.weather.storms.detector import MAX_READING_AGE
from core.weather.storms.episodes import PropagatedAlert, propagate_changes
from core.weather.topics import WeatherEvent
from stores import alerts, current, locations
from stores.alerts import detector_state
from stores.current import SourceKey
from stores.history.spans import Origin, Span
from stores.locations import Location, geometry, points, search
from stores.readings import retractions, series
from workers.alerts import statuses
from workers.runtime.task_types import StaleStateError

NAME = "alerts"
# The longest time between checkpoints. Alerts are not delayed, because an alert change forces a checkpoint at
# once. Only a station's `lastSeenAt` and battery voltage, and the peak in a storm's headline, can lag by
# this long.
CHECKPOINT_SECONDS = 10

# How often the nearby locations are looked up again while a storm lasts.
NEARBY_LOOKUP_EVERY = 5 * MINUTE


class DetectorCache:
    """The consumer's in-memory state: the detector states and alert changes since its last checkpoint.

    There is one for the topic of validated live readings, and one, with `backfill` set, for the topic of
    imported old readings.
    """

    def __init__(self, thresholds: Thresholds, backfill: bool) -> None:
        self._thresholds, self._backfill = thresholds, backfill
        self._detectors: dict[SourceKey, DetectorState] = {}
        self._loaded_states: dict[SourceKey, bytes] = {}
        self._changes: list[Change] = []
        self._revised: set[str] = set()
        """The ids of the storms' episodes whose alerts have changed, with or without an event."""

    def __len__(self) -> int:
        return len(self._detectors)

    @property
    def is_urgent(self) -> bool:
        """Whether to save at once, without waiting for the next checkpoint."""
        return bool(self._changes)

    def add(self, connection: Connection, events: list[WeatherEvent]) -> None:
        retracted = retractions.by_origin(connection, {event.location for event in events})
        # Readings from forecast models are ignored: their pressure jumps between model runs, and their gusts
        # were not measured.
        relevant = [
            event
            for event in retractions.without_retracted(events, retracted)
            if event.source not in MODEL_PROVIDERS and not isinstance(event, Forecast)
        ]
        new_keys = {(event.location, event.source) for event in relevant} - self._detectors.keys()
        stored = detector_state.get_encoded(connection, new_keys)
        self._loaded_states |= stored
        self._detectors |= {key: detector_state.decode(stored.get(key)) for key in new_keys}
        # Events are processed in log order. Sorting a batch would make the alerts depend on batch boundaries.
        for event in relevant:
            detector = self._detectors[event.location, event.source]
            if isinstance(event, Reading):
                self._observe(connection, detector, event)
            elif isinstance(event, ReadingBatch):
                remaining = unretracted(columns_of(event), retracted[Origin(event.location, event.source)])
                if len(remaining):
                    selected = readings_to_evaluate(detector, remaining, self._thresholds)
                    for reading in selected.readings(event.source, event.location):
                        self._observe(connection, detector, reading)
            # The event is a retraction.
            else:
                self._changes += propagate_changes(
                    detector.propagated_alerts,
                    _apply_retraction(connection, detector, event, self._thresholds),
                )
                self._revised.update(storm.alert.episode_id for storm in detector.storms)

    def save(self, connection: Connection) -> list[Message]:
        # The other topic's consumer and the job that detects silent stations also write detector states.
        if detector_state.get_encoded(connection, self._detectors.keys()) != self._loaded_states:
            raise StaleStateError("another writer has changed a detector state in SQL")
        stations = statuses.stations_of(connection, self._detectors)
        for key, detector in self._detectors.items():
            detector.arrivals.silence_timeout = statuses.silence_timeout(detector, stations.get(key))
        messages = statuses.save(connection, self._detectors, stations, self._changes)
        # This comes after the changes, whose alerts may have an earlier peak.
        return messages + self._save_peaks(connection) if self._revised else messages

    def _save_peaks(self, connection: Connection) -> list[Message]:
        """Stores the storm alerts, and their copies, whose headlines have followed a new peak."""
        latest: list[Alert] = []
        for detector in self._detectors.values():
            for alert in (storm.alert for storm in detector.storms):
                if alert.episode_id in self._revised:
                    nearby = detector.propagated_alerts.get(alert.episode_id)
                    latest += [alert, *(nearby.copies(alert) if nearby else ())]
        # The copy at a point that has expired was ended or deleted, and must stay so.
        stored = alerts.by_ids(connection, [alert.id for alert in latest])
        outdated = [
            alert for alert in latest if (old := stored.get(alert.id)) and not old.end_reason and old != alert
        ]
        return alerts.revise(connection, outdated)

    def _observe(self, connection: Connection, detector: DetectorState, reading: Reading) -> None:
        before = [(storm, storm.alert) for storm in detector.storms] if detector.episodes else ()
        if changes := detector.observe(reading, self._thresholds, self._backfill):
            self._changes += propagate_changes(detector.propagated_alerts, changes)
        for storm, alert in before:
            if storm.alert is not alert:
                self._revised.add(alert.episode_id)
        if detector.episodes:
            self._changes += propagate_to_nearby(connection, detector, reading)


def _apply_retraction(
    connection: Connection, detector: DetectorState, retraction: Retraction, thresholds: Thresholds
) -> list[Change]:
    """Loads the source's recent unretracted readings, and rebuilds its detector state from them."""
    if (time_range := replay.replay_range(detector)) is None:
        return []
    origin = Origin(retraction.location, retraction.source)
    [stored] = series.read_unmerged(connection, [Span(*origin, *time_range)])
    remaining = unretracted(stored, retractions.by_origin(connection, [origin.location])[origin])
    readings = remaining.only(DETECTOR_INPUTS).readings(origin.source, origin.location)
    return replay.retract(detector, retraction, readings, time_range[0], thresholds)


def propagate_to_nearby(connection: Connection, detector: DetectorState, reading: Reading) -> list[Change]:
    """Raises the source's storm alerts at the nearby locations that do not have them yet."""
    now = reading.received_at
    due = [
        episode.alert
        for episode in detector.storms
        if (propagation := detector.propagated_alerts.get(episode.alert.episode_id)) is None
        or now - propagation.checked_at >= NEARBY_LOOKUP_EVERY
    ]
    if not due or now - reading.time > MAX_READING_AGE:
        return []
    nearby_ids = _nearby_locations(connection, reading)
    changes = []
    for alert in due:
        propagated = detector.propagated_alerts.setdefault(alert.episode_id, PropagatedAlert(now))
        changes += propagated.add_locations(alert, nearby_ids, now)
    return changes


def _nearby_locations(connection: Connection, reading: Reading) -> list[str]:
    """Returns the other locations whose current conditions come from this reading's source."""
    source_location = locations.by_ids(connection, [reading.location]).get(reading.location)
    if source_location is None:
        return []
    # The radius is doubled, because a location at the edge may have a nearer source outside the radius.
    circle = geometry.Circle(*source_location.point, 2 * NEARBY_RADIUS_KM)
    candidates = locations.by_ids(connection, search.ids_within(connection, [circle]))
    candidates |= {
        location.id: location for location in (*points.within(connection, circle), source_location)
    }
    observed = current.own_observations(connection, candidates)
    # The worker that stores current conditions may not have processed this reading yet.
    observation = Observation(
        reading.source, reading.time, reading.received_at, reading.version, reading.values
    )
    observed[source_location.id] = observation

    def uses_this_source(location: Location) -> bool:
        ranked = sorted((geometry.distance_km(location.point, candidates[id].point), id) for id in observed)
        near = (observed[id] for km, id in ranked if km <= NEARBY_RADIUS_KM)
        return (
            build_conditions(observed.get(location.id), near).observation_at(reading.received_at)
            is observation
        )

    nearby_area = current.nearby_area(source_location)
    return [
        id
        for id, location in candidates.items()
        if id != source_location.id and nearby_area.contains(*location.point) and uses_this_source(location)
    ]
