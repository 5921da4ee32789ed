"""A periodic job that finds the sources (stations or providers) that have stopped reporting.

It ends their active alerts (the `episodes` of their storm detector), and raises STATION_SILENT for stations.
Time when Barograph itself was down does not count as silence, and readings that are still waiting in the
event log are processed first.
"""

from sqlalchemy import Connection

from core.clock import MINUTE, Millis, rfc3339
from core.connections import Connections
from core.database import rows
from core.log.base import EventLog
from core.weather.alerts import AlertChange, AlertKind, Change, EndReason, Severity
from core.weather.events import event_id
from core.weather.storms import DetectorState
from core.weather.storms.episodes import AlertDetails, Episode, EpisodeCause, propagate_changes
from core.weather.topics import READINGS, WEATHER
from stores.alerts import detector_state
from stores.current import SourceKey
from stores.stations import uptime
from stores.stations.registry import Station
from workers import pipeline
from workers.alerts import detection, statuses
from workers.runtime.catch_up import wait_until_caught_up

NAME = "silence"
SOURCES_PER_WRITE = 200
CATCH_UP_SECONDS = 30.0
SILENT = AlertKind.STATION_SILENT


async def check_silence(connections: Connections, now: Millis) -> None:
    database = connections.database
    # This call fails while the event log is down, so no heartbeat is recorded and the time counts as an
    # outage. The ingest endpoints are rejecting readings during that time.
    await connections.log.offset_ranges([READINGS.name], now)
    await database.write(uptime.record_heartbeat, NAME, now)
    overdue = await database.read(detector_state.overdue, now)
    if overdue and await _has_caught_up(connections):
        for start in range(0, len(overdue), SOURCES_PER_WRITE):
            await database.write(
                _evaluate_batch, connections.log, overdue[start : start + SOURCES_PER_WRITE], now
            )


async def _has_caught_up(connections: Connections) -> bool:
    """Waits until the storm detector has processed every reading now in the log. Returns False on a timeout.

    Readings pass through two workers: the `pipeline` module validates them, and the `detection` module runs
    the detector.
    """
    for consumer, topic in ((pipeline.NAME, READINGS), (detection.NAME, WEATHER)):
        if not await wait_until_caught_up(connections, consumer, topic.name, CATCH_UP_SECONDS):
            return False
    return True


def _evaluate_batch(connection: Connection, log: EventLog, sources: list[SourceKey], now: Millis) -> None:
    rows.lock(connection, detection.NAME, (location for location, _ in sources))
    detectors = detector_state.get(connection, sources)
    stations_by_source = statuses.stations_of(connection, detectors)
    up_since = uptime.up_since(connection, now)
    changes, changed_detectors = [], {}
    for key, detector in detectors.items():
        source_changes = _evaluate_source(key, detector, stations_by_source.get(key), up_since, now)
        # With no active alert, and no station that is expected to report, silence would change nothing.
        # Clearing the timeout stops the source from being found overdue again.
        if not (detector.episodes or statuses.is_expected_to_report(detector, stations_by_source.get(key))):
            detector.arrivals.silence_timeout = None
        if source_changes or detector.arrivals.silence_timeout is None:
            # Each change is followed by its copies for the nearby locations that share the alert.
            changes += propagate_changes(detector.propagated_alerts, source_changes)
            changed_detectors[key] = detector
    stations = {key: station for key, station in stations_by_source.items() if key in changed_detectors}
    log.stage(connection, statuses.save(connection, changed_detectors, stations, changes))


def _evaluate_source(
    key: SourceKey, detector: DetectorState, station: Station | None, up_since: Millis, now: Millis
) -> list[Change]:
    """Returns the alert changes for an overdue source. `up_since` is when Barograph's last outage ended."""
    is_expected = statuses.is_expected_to_report(detector, station)
    if SILENT in detector.episodes:
        return [] if is_expected else [detector.end(SILENT, now, EndReason.CANCELLED)]
    # A station learns of a new reporting interval only when it reports, so the longer of the old and the new
    # timeout applies.
    timeout = max(detector.arrivals.silence_timeout or 0, statuses.silence_timeout(detector, station) or 0)
    last_arrival = detector.arrivals.last
    if last_arrival is None or now < max(last_arrival, up_since) + timeout:
        return []
    changes = [detector.end(kind, now, EndReason.SOURCE_LOST) for kind in list(detector.episodes)]
    if is_expected:
        location, source = key
        details = AlertDetails(
            Severity.MODERATE,
            f"Station {source} has been silent for {(now - last_arrival) // MINUTE:,} minutes.",
            f"Its last report arrived at {rfc3339(last_arrival)}.",
        )
        cause = EpisodeCause(event_id(location, source, last_arrival), location, source, now)
        episode = detector.episodes[SILENT] = Episode.begin(SILENT, cause, details)
        changes.append(Change(AlertChange.RAISED, episode.alert))
    return changes
