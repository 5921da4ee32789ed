"""The storm detector's thresholds, its state for one source, and the rules that evaluate each reading.

A source is a station or a provider. The detector raises alerts for pressure drops, high wind and low
batteries, and tracks when readings arrive so that a silent source can be detected. An episode is one alert,
from when it is raised until it ends. The state is stored, so the encoded field names must not change.
"""

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple, Self

import msgspec

from core.clock import HOUR, MINUTE, Millis
from core.settings import Settings
from core.weather.alerts import AlertChange, AlertKind, Change, EndReason, Severity
from core.weather.events import Reading, content_id, event_id
from core.weather.storms.episodes import AlertDetails, Episode, EpisodeCause, PropagatedAlert
from core.weather.storms.peaks import PRESSURE_FIELD, WIND_FIELDS, Peak, describe, highest
from core.weather.storms.pressure import PressureWindow
from core.weather.storms.samples import Ordering, Sample

MAX_READING_AGE = 2 * HOUR
"""A reading that is older than this when it is received raises no alert, although it can end one."""
STORM_KINDS = frozenset({AlertKind.PRESSURE_DROP, AlertKind.HIGH_WIND})
# The next two are multiples of the low-battery threshold. The alert clears at `BATTERY_RECOVERED_RATIO`. A
# voltage below `OTHER_SUPPLY_RATIO` must come from another kind of power supply, because a device built for
# this battery would not run on it.
BATTERY_RECOVERED_RATIO = 1.04
OTHER_SUPPLY_RATIO = 0.6

# A source is silent after this many of its usual intervals, but never sooner than `MIN_SILENCE`.
SILENT_AFTER_INTERVALS = 10
MIN_SILENCE = 15 * MINUTE
# Readings that arrive this close together count as one burst, as when a logger uploads an hour in parts.
BURST_WINDOW = MINUTE
GAPS_KEPT = 5
"""How many of the latest intervals between bursts are used to estimate the usual interval."""
# A reading counts as the station reporting only if it arrives within this time of being measured. That
# excludes readings imported from a file.
MAX_LIVE_DELAY = 5 * MINUTE


class Thresholds(NamedTuple):
    """The values at which alerts are raised and cleared, in hPa, m/s and V.

    An alert clears at its `_calm` threshold. A pressure change above `pressure_jump` is a suspected spike.
    """

    pressure_drop: float
    pressure_drop_severe: float
    pressure_drop_calm: float
    pressure_jump: float
    wind: float
    wind_calm: float
    battery: float

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(*(getattr(settings, f"alert_{name}") for name in cls._fields))


class Arrivals(msgspec.Struct, omit_defaults=True):
    """Tracks when a source's readings arrive, in order to detect that it has stopped reporting."""

    last: Millis | None = None
    """When the latest reading arrived."""
    burst_started_at: Millis | None = msgspec.field(default=None, name="occasion")
    gaps: list[Millis] = []
    """The most recent intervals between bursts."""
    has_reported: bool = False
    """True once the source has sent a live report, as opposed to imported readings."""
    silence_timeout: Millis | None = msgspec.field(default=None, name="allowed")
    """How long the source may go without reporting before it counts as silent.

    None if silence does not matter: the source has no active alert to end, and is not a station that is
    expected to report.
    """

    def record(self, reading: Reading) -> bool:
        """Records the reading's arrival, and returns whether it is the latest arrival so far."""
        arrival = reading.received_at
        self.has_reported |= arrival - reading.time <= MAX_LIVE_DELAY
        if self.last is not None and arrival <= self.last:
            return False
        self.last = arrival
        if self.burst_started_at is None:
            self.burst_started_at = arrival
        elif arrival - self.burst_started_at >= BURST_WINDOW:
            self.gaps = [*self.gaps, arrival - self.burst_started_at][-GAPS_KEPT:]
            self.burst_started_at = arrival
        return True

    @property
    def silent_at(self) -> Millis | None:
        """The time from which the source counts as silent, unless another reading arrives."""
        return None if self.last is None or self.silence_timeout is None else self.last + self.silence_timeout

    def compute_timeout(self, expected: Millis | None, shortest: Millis) -> Millis:
        """Computes the silence timeout from the source's usual reporting interval.

        That interval is `expected` if given, or else the median of the recent gaps, and at least `shortest`.
        """
        usual = expected or median_low(self.gaps or [0])
        return max(MIN_SILENCE, SILENT_AFTER_INTERVALS * max(usual, shortest))


class DetectorState(msgspec.Struct, omit_defaults=True):
    """The storm detector's state for one source at one location. It is stored in SQL as MessagePack."""

    pressure: PressureWindow = msgspec.field(default_factory=PressureWindow)
    winds: dict[str, Sample] = {}
    """The newest sample of each of `WIND_FIELDS`."""
    battery: Sample | None = None
    episodes: dict[AlertKind, Episode] = {}
    """The active alerts."""
    propagated_alerts: dict[str, PropagatedAlert] = msgspec.field(default_factory=dict, name="loans")
    """The nearby locations to which each of this source's active alerts was copied, by episode id."""
    arrivals: Arrivals = msgspec.field(default_factory=Arrivals)
    live_version: int = -1
    """The highest version (sequence number) processed from the main topic, which carries what stations send
    and imports of the last few hours.
    """
    backfill_version: int = -1
    """The same for the backfill topic, which carries older imports."""

    @property
    def storms(self) -> list[Episode]:
        return [episode for kind, episode in self.episodes.items() if kind in STORM_KINDS]

    def observe(self, reading: Reading, thresholds: Thresholds, backfill: bool = False) -> list[Change]:
        """Updates the state with a reading, and returns the alert changes that it causes."""
        silence_ended = None
        # Versions increase within each of the two topics, so a version that is not higher is a redelivery.
        if backfill:
            is_redelivery = reading.version <= self.backfill_version
            self.backfill_version = max(self.backfill_version, reading.version)
        else:
            is_redelivery = reading.version <= self.live_version
            self.live_version = max(self.live_version, reading.version)
            if self.arrivals.record(reading) and AlertKind.STATION_SILENT in self.episodes:
                silence_ended = self.end(AlertKind.STATION_SILENT, reading.received_at, EndReason.CLEARED)

        changes = (
            silence_ended,
            self._evaluate_pressure(reading, thresholds, is_redelivery),
            self._evaluate_wind(reading, thresholds, is_redelivery),
            self._evaluate_battery(reading, thresholds),
        )
        return [change for change in changes if change]

    def end(self, kind: AlertKind, time: Millis, reason: EndReason) -> Change:
        return self.episodes.pop(kind).end(time, reason)

    def _evaluate_battery(self, reading: Reading, thresholds: Thresholds) -> Change | None:
        voltage = reading.values.battery_voltage
        # A sample supersedes the stored one if it is newer, or corrects it.
        if voltage is None or not (sample := Sample.from_reading(reading, voltage)).supersedes(self.battery):
            return None
        self.battery = sample
        if voltage >= thresholds.battery and not self.episodes:
            return None
        kind, severity, calm = AlertKind.LOW_BATTERY, None, {}
        if voltage >= thresholds.battery * OTHER_SUPPLY_RATIO:
            severity = Severity.MINOR if voltage < thresholds.battery else None
            calm = {"battery_voltage": voltage >= round(thresholds.battery * BATTERY_RECOVERED_RATIO, 2)}
        if kind in self.episodes:
            return self._continue_episode(kind, reading, severity, calm, ())
        if not severity or not _is_recent(reading):
            return None
        details = AlertDetails(
            severity,
            f"The battery of {reading.source} is down to {voltage:g} V.",
            f"It counts as low under {thresholds.battery:g} V. Charge or replace it.",
        )
        return self._begin_episode(kind, reading, details, calm, ())

    def _evaluate_pressure(
        self, reading: Reading, thresholds: Thresholds, is_redelivery: bool
    ) -> Change | None:
        # The altimeter setting is the pressure that airports report. Not all of them report sea-level
        # pressure.
        pressure = reading.altimeter or reading.values.pressure
        if pressure is None:
            return None
        sample = Sample.from_reading(reading, pressure)
        # Altimeter settings and sea-level pressures are two scales that cannot be compared. The window holds
        # one scale at a time, and may reject a sample on the other.
        if not self.pressure.select_scale(sample, reading.altimeter is not None):
            return None
        # `drop` is how far the pressure is below its 3-hour maximum. It is None for a late sample or a spike.
        drop = self.pressure.add(sample, thresholds.pressure_jump, is_redelivery)
        if not self.episodes and (drop is None or drop < thresholds.pressure_drop):
            return None
        if drop is None:
            if not is_redelivery:
                self._correct_drop(reading.time, pressure, thresholds)
            return None
        severity = None
        if drop >= thresholds.pressure_drop:
            is_severe = drop >= self._severe_threshold(reading, thresholds)
            severity = Severity.SEVERE if is_severe else Severity.MODERATE
        calm = {PRESSURE_FIELD: drop < thresholds.pressure_drop_calm}
        peak = Peak(reading.time, PRESSURE_FIELD, drop, pressure)
        return self._update_storm(AlertKind.PRESSURE_DROP, reading, severity, calm, [peak])

    def _correct_drop(self, time: Millis, pressure: float, thresholds: Thresholds) -> None:
        """Applies a pressure that is late or a spike to the peak that it corrects, if there is one."""
        if not (episode := self.episodes.get(AlertKind.PRESSURE_DROP)):
            return
        peaks = []
        for peak in episode.peaks:
            if peak.time != time:
                peaks.append(peak)
            elif abs(change := peak.pressure - pressure) <= thresholds.pressure_jump:
                peaks.append(Peak(time, PRESSURE_FIELD, max(0, round(peak.value + change, 3)), pressure))
        episode.set_peaks(peaks)

    def _severe_threshold(self, reading: Reading, thresholds: Thresholds) -> float:
        """Returns the pressure drop from which the alert is severe.

        The threshold is lower while the alert is already severe, so that noise cannot make the severity flap.
        This hysteresis is the same as that between raising and clearing an alert.
        """
        episode = self.episodes.get(AlertKind.PRESSURE_DROP)
        # If the alert was last updated at this reading's time, the reading is a correction and gets no
        # hysteresis.
        if episode and episode.alert.severity is Severity.SEVERE and episode.alert.updated_at != reading.time:
            return thresholds.pressure_drop_severe - (
                thresholds.pressure_drop - thresholds.pressure_drop_calm
            )
        return thresholds.pressure_drop_severe

    def _evaluate_wind(self, reading: Reading, thresholds: Thresholds, is_redelivery: bool) -> Change | None:
        calm, strongest, episode = {}, 0.0, self.episodes.get(AlertKind.HIGH_WIND)
        for field in WIND_FIELDS:
            speed = getattr(reading.values, field)
            newest = self.winds.get(field)
            if speed is not None and (sample := Sample.from_reading(reading, speed)).supersedes(newest):
                newest = self.winds[field] = sample
                calm[field] = speed < thresholds.wind_calm
            elif (
                speed is not None
                and episode
                and not is_redelivery
                and sample.compare_to(newest) is Ordering.OLDER
            ):
                episode.add_late_peak(Peak(reading.time, field, speed))
            if newest and newest.value > strongest:
                strongest = newest.value
        if not calm or (strongest <= thresholds.wind and not episode):
            return None
        # A correction may contain only one of the two fields. The other field's value for that time still
        # applies.
        peaks = [
            Peak(wind.time, field, wind.value)
            for field, wind in self.winds.items()
            if wind.time == reading.time
        ]
        severity = Severity.SEVERE if any(peak.value > thresholds.wind for peak in peaks) else None
        return self._update_storm(AlertKind.HIGH_WIND, reading, severity, calm, peaks)

    def _update_storm(
        self,
        kind: AlertKind,
        reading: Reading,
        severity: Severity | None,
        calm: dict[str, bool],
        peaks: list[Peak],
    ) -> Change | None:
        """Raises, updates or ends a storm alert.

        `severity` is None unless the reading is past the threshold. `calm` says, for each measured field,
        whether it is back within the threshold that clears the alert. `peaks` are the reading's values.
        """
        if kind in self.episodes:
            return self._continue_episode(kind, reading, severity, calm, peaks)
        if not severity or not _is_recent(reading):
            return None
        peaks = highest(peaks)
        details = AlertDetails(severity, *describe(peaks[0], reading.source))
        return self._begin_episode(kind, reading, details, calm, peaks)

    def _begin_episode(
        self,
        kind: AlertKind,
        reading: Reading,
        details: AlertDetails,
        calm: dict[str, bool],
        peaks: Sequence[Peak],
    ) -> Change:
        # The id includes the arrival time, so a reading that was deleted and is then sent again starts a new
        # episode.
        id = event_id(content_id(reading), reading.received_at)
        cause = EpisodeCause(id, reading.location, reading.source, reading.time)
        episode = self.episodes[kind] = Episode.begin(kind, cause, details)
        episode.record(reading.time, calm)
        episode.peaks = list(peaks)
        return Change(AlertChange.RAISED, episode.alert)

    def _continue_episode(
        self,
        kind: AlertKind,
        reading: Reading,
        severity: Severity | None,
        calm: dict[str, bool],
        peaks: Sequence[Peak],
    ) -> Change | None:
        episode = self.episodes[kind]
        episode.record(reading.time, calm)
        # The alert is cancelled if this reading corrects the only one that supported it.
        if not severity and episode.depends_only_on(reading.time):
            return self.end(kind, reading.time, EndReason.CANCELLED)
        # A storm whose peaks are unknown keeps its texts, unless this reading is past the threshold too.
        if severity or episode.peaks:
            episode.add_peaks(peaks)
        if severity:
            changed = _is_recent(reading) and severity is not episode.alert.severity
            return episode.update(reading.time, severity) if changed else None
        return self.end(kind, reading.time, EndReason.CLEARED) if episode.has_cleared(reading.time) else None


def _is_recent(reading: Reading) -> bool:
    return reading.received_at - reading.time <= MAX_READING_AGE
