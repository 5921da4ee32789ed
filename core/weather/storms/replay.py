"""Applies a retraction (a deletion of readings) to the storm detector's state for one station or provider.

The state is rebuilt by replaying the remaining readings of the last 6 hours. Removing the retracted values
would not be enough: the detector keeps only the pressures that can still become the 3-hour maximum, so a
wrong high pressure has already evicted the true ones.
"""

from collections.abc import Iterable

from core.clock import Millis
from core.weather.alerts import AlertKind, Change, EndReason
from core.weather.events import Reading, Retraction
from core.weather.storms.detector import MAX_READING_AGE, DetectorState, Thresholds
from core.weather.storms.peaks import PRESSURE_FIELD, Peak
from core.weather.storms.pressure import PRESSURE_WINDOW

# Twice the 3 hours over which a pressure drop is measured.
REPLAY_PERIOD = 2 * PRESSURE_WINDOW


def replay_range(detector: DetectorState) -> tuple[Millis, Millis] | None:
    """Returns the time range of the readings to replay, or None if the detector has no samples."""
    samples = (detector.pressure.newest, detector.battery, *detector.winds.values())
    newest = max((sample.time for sample in samples if sample), default=None)
    return None if newest is None else (newest - REPLAY_PERIOD, newest + 1)


def retract(
    detector: DetectorState,
    retraction: Retraction,
    remaining: Iterable[Reading],
    since: Millis,
    thresholds: Thresholds,
) -> list[Change]:
    """Rebuilds the detector's samples, and updates or cancels the alerts that relied on retracted readings.

    `remaining` holds the station's or provider's unretracted readings from `since` on. They are replayed in
    the order of their `version`, the sequence number that each was given when it was stored.
    """
    replayed = DetectorState()
    for reading in sorted(remaining, key=lambda reading: reading.version):
        if _was_processed(detector, reading):
            replayed.observe(reading, thresholds)
    detector.pressure, detector.winds = replayed.pressure, replayed.winds
    if replayed.battery or (detector.battery and retraction.start <= detector.battery.time < retraction.end):
        detector.battery = replayed.battery

    changes = []
    # An episode is an active alert. Its `breaches` track the measurements that keep it active.
    for kind, episode in list(detector.episodes.items()):
        start = episode.alert.starts_at
        first_relevant = start - PRESSURE_WINDOW if kind is AlertKind.PRESSURE_DROP else start
        if kind is AlertKind.STATION_SILENT or retraction.end <= first_relevant:
            continue
        # The replay may not reach back to the storm's peak, so the peaks that were not affected are kept.
        peaks = [peak for peak in episode.peaks if not _is_affected(peak, retraction)]
        if confirmed := replayed.episodes.get(kind):
            episode.breaches = confirmed.breaches
            episode.set_peaks([*confirmed.peaks, *peaks])
            if confirmed.alert.severity is not episode.alert.severity:
                changes.append(episode.update(retraction.received_at, confirmed.alert.severity))
        # The replay did not raise this alert. It is cancelled only if the replay covered all the readings
        # that it relied on, or the reading that raised it was retracted.
        elif first_relevant >= since or retraction.start <= start < retraction.end:
            changes.append(detector.end(kind, retraction.received_at, EndReason.CANCELLED))
        else:
            episode.set_peaks(peaks)
    return changes


def _is_affected(peak: Peak, retraction: Retraction) -> bool:
    # A drop is measured from the highest pressure of the 3 hours before it.
    since = peak.time - PRESSURE_WINDOW if peak.field == PRESSURE_FIELD else peak.time
    return retraction.start <= peak.time and since < retraction.end


def _was_processed(detector: DetectorState, reading: Reading) -> bool:
    """Returns whether the detector has already processed this reading.

    Readings are stored before the detector receives them. One that it has yet to receive must not be
    replayed, or it would later be ignored as a duplicate.
    """
    # The detector receives live readings and backfill (old, imported readings) on separate topics, and
    # remembers the highest version that it has processed from each. Only a reading that arrived late counts
    # as backfill.
    if reading.version <= detector.live_version:
        return True
    return (
        reading.version <= detector.backfill_version and reading.received_at - reading.time > MAX_READING_AGE
    )
