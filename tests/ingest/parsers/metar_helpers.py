"""Helpers that parse METAR reports as the importer and the crawler do, and evaluate them as the alerts worker
does.
"""

from collections import defaultdict
from io import StringIO

from core.settings import Settings
from core.weather.storms import DetectorState, Thresholds
from ingest.parsers.metar import read_metars
from tests.support.history import at

RECEIVED = at("2025-01-27T22:30Z")


def reports(text, received_at=RECEIVED, month=None):
    return list(read_metars(StringIO(text, newline=""), received_at, month))


def alerts_of(readings):
    detectors, limits = defaultdict(DetectorState), Thresholds.from_settings(Settings())
    changes = [
        (reading.location, detectors[reading.location].observe(reading, limits)) for reading in readings
    ]
    return [
        (location, change.alert.kind.name)
        for location, location_changes in changes
        for change in location_changes
    ]
