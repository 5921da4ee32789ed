"""Saves storm detector states, and derives each station's status and silence timeout from its state.

A source of readings is a station or an outside weather service, and there is one detector state for each
(location, source). Its `episodes` are the active alerts, its `storms` are the alerts for a pressure drop or
high wind, and its `arrivals` track when readings arrive. A station's status includes the reporting interval
that the station is asked to use, which is shorter during a storm.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from core import clock
from core.clock import MINUTE, SECOND, Millis
from core.events.changes import change_messages, tag
from core.log.base import Message
from core.weather.alerts import AlertKind, Change
from core.weather.storms import DetectorState
from stores import alerts
from stores.alerts import detector_state
from stores.current import SourceKey
from stores.stations import registry
from stores.stations.registry import Station

# Reporting intervals in seconds during a storm, with a good battery and with a low one.
STORM_REPORT_EVERY = 1
LOW_BATTERY_REPORT_EVERY = 10
# The shortest usual interval assumed for a source that is not a live station. An airport's special reports
# come minutes apart, so the gaps between them do not show when its next regular report is due.
MIN_NON_STATION_INTERVAL = 30 * MINUTE


def stations_of(connection: Connection, sources: Collection[SourceKey]) -> dict[SourceKey, Station]:
    """Returns the registered station for each (location, source) that has one.

    A station's source name is its `code`.
    """
    candidates = registry.stations_by_code(connection, [source for _, source in sources]).values()
    return {key: station for station in candidates if (key := (station.location, station.code)) in sources}


def is_expected_to_report(detector: DetectorState, station: Station | None) -> bool:
    """Returns whether the source is a station whose silence raises an alert.

    That is a station that is not revoked and has sent a live report, as opposed to imported readings.
    """
    return station is not None and not station.revoked and detector.arrivals.has_reported


def silence_timeout(detector: DetectorState, station: Station | None) -> Millis | None:
    """Returns how long the source may go without reporting, or None if its silence would change no alert."""
    if not (detector.episodes or is_expected_to_report(detector, station)):
        return None
    if station is None or not detector.arrivals.has_reported:
        # The timeout is a multiple of the source's usual interval. `compute_timeout` takes that interval
        # (None to estimate it from recent arrivals) and a lower bound for it.
        return detector.arrivals.compute_timeout(None, MIN_NON_STATION_INTERVAL)
    # An administrator may set both of these, in seconds: the interval to expect from the station, and the one
    # to request from it.
    expected, requested = station.expect_every, station.report_every_override or 0
    return detector.arrivals.compute_timeout(expected and expected * SECOND, requested * SECOND)


def save(
    connection: Connection,
    detectors: dict[SourceKey, DetectorState],
    stations: dict[SourceKey, Station],
    changes: Sequence[Change],
) -> list[Message]:
    """Stores the detector states, station statuses and alert changes.

    Returns the messages to publish, which announce the alert changes and evict outdated cached responses.
    """
    detector_state.put(connection, detectors)
    changed = {
        station.code: status
        for key, station in stations.items()
        if (status := _status(detectors[key])) != station.status
    }
    registry.set_statuses(connection, changed)
    return [
        *change_messages(tag("station", code) for code in changed),
        *alerts.record(connection, changes, clock.now()),
    ]


def _status(detector: DetectorState) -> registry.Status:
    storm_interval = (
        LOW_BATTERY_REPORT_EVERY if AlertKind.LOW_BATTERY in detector.episodes else STORM_REPORT_EVERY
    )
    return registry.Status(
        last_seen_at=detector.arrivals.last,
        battery_voltage=detector.battery.value if detector.battery else None,
        report_every=storm_interval if detector.storms else registry.CALM_REPORT_EVERY,
    )
