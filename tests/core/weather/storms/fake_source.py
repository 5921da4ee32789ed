"""A fake source for tests, whose readings go straight to the storm detector."""

import itertools

import msgspec

from core.clock import MINUTE
from core.settings import Settings
from core.weather.events import Measurements, new_reading
from core.weather.storms import DetectorState, Thresholds

THRESHOLDS = Thresholds.from_settings(Settings())
START = 1_772_366_400_000


class Source:
    """Times are minutes from START. The state is encoded and decoded after each reading, as in a restart."""

    def __init__(self, thresholds=THRESHOLDS):
        self.thresholds = thresholds
        self.detector = DetectorState()
        self.alerts = []
        self._versions = itertools.count(1)

    def reading(self, minute, received=None, **values):
        time = START + round(minute * MINUTE)
        received_at = time if received is None else START + round(received * MINUTE)
        stamped = new_reading("reef", "bay", time, Measurements(**values), received_at)
        return msgspec.structs.replace(stamped, version=next(self._versions))

    def deliver(self, reading, backfill=False):
        changes = self.detector.observe(reading, self.thresholds, backfill)
        self.detector = msgspec.msgpack.decode(msgspec.msgpack.encode(self.detector), type=DetectorState)
        self.alerts += [alert for _, alert in changes]
        return [f"{change} {alert.end_reason or alert.severity}" for change, alert in changes]

    def send(self, minute, received=None, **values):
        return self.deliver(self.reading(minute, received, **values))

    def pressures(self, *values, start=0, every=1):
        """Sends the pressures, and returns the alert change that each one caused, keyed by its index."""
        all_changes = [self.send(start + index * every, pressure=value) for index, value in enumerate(values)]
        return {index: changes[0] for index, changes in enumerate(all_changes) if changes}
