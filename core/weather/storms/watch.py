"""All that is remembered of one source at one location, and the rules that judge its next reading."""

import msgspec

from core.clock import HOUR, Millis
from core.weather.alerts import AlertChange, AlertKind, Change, EndReason, Severity
from core.weather.events import Reading, content_id, event_id
from core.weather.storms.arrivals import Arrivals
from core.weather.storms.episodes import Cause, Episode, Finding
from core.weather.storms.loans import Loan
from core.weather.storms.pressure import PressureWindow
from core.weather.storms.samples import Sample
from core.weather.storms.thresholds import Thresholds

TOO_OLD = 2 * HOUR
WIND_FIELDS = {"wind_speed": "The wind", "wind_gust": "Gusts"}
STORMS = frozenset({AlertKind.PRESSURE_DROP, AlertKind.HIGH_WIND})
# As shares of the low voltage. Nothing that is made for that voltage runs far under it.
BATTERY_RECOVERED = 1.04
ANOTHER_SUPPLY = 0.6


class Watch(msgspec.Struct, omit_defaults=True):
    pressure: PressureWindow = msgspec.field(default_factory=PressureWindow)
    winds: dict[str, Sample] = {}
    battery: Sample | None = None
    episodes: dict[AlertKind, Episode] = {}
    loans: dict[str, Loan] = {}
    """By episode id."""
    arrivals: Arrivals = msgspec.field(default_factory=Arrivals)
    live_version: int = -1
    backfill_version: int = -1

    @property
    def storms(self) -> list[Episode]:
        return [episode for kind, episode in self.episodes.items() if kind in STORMS]

    def observe(self, reading: Reading, limits: Thresholds, backfill: bool = False) -> list[Change]:
        heard_again = None
        # Versions rise along each of the two topics, so one that does not has been delivered before.
        if backfill:
            repeat = reading.version <= self.backfill_version
            self.backfill_version = max(self.backfill_version, reading.version)
        else:
            repeat = reading.version <= self.live_version
            self.live_version = max(self.live_version, reading.version)
            if self.arrivals.note(reading) and AlertKind.STATION_SILENT in self.episodes:
                heard_again = self.end(AlertKind.STATION_SILENT, reading.received_at, EndReason.CLEARED)

        changes = (
            heard_again,
            self._judge_pressure(reading, limits, repeat),
            self._judge_wind(reading, limits),
            self._judge_battery(reading, limits),
        )
        return [change for change in changes if change]

    def end(self, kind: AlertKind, time: Millis, reason: EndReason) -> Change:
        return self.episodes.pop(kind).end(time, reason)

    def _judge_battery(self, reading: Reading, limits: Thresholds) -> Change | None:
        voltage = reading.values.battery_voltage
        if voltage is None or not (sample := Sample.of(reading, voltage)).supersedes(self.battery):
            return None
        self.battery = sample
        if voltage >= limits.battery and not self.episodes:
            return None
        if voltage < limits.battery * ANOTHER_SUPPLY:
            return self._advance(AlertKind.LOW_BATTERY, reading, None, {})
        finding = None
        if voltage < limits.battery:
            finding = Finding(
                Severity.MINOR,
                f"The battery of {reading.source} is down to {voltage:g} V.",
                f"It counts as low under {limits.battery:g} V. Charge or replace it.",
            )
        calm = {"battery_voltage": voltage >= round(limits.battery * BATTERY_RECOVERED, 2)}
        return self._advance(AlertKind.LOW_BATTERY, reading, finding, calm)

    def _judge_pressure(self, reading: Reading, limits: Thresholds, repeat: bool) -> Change | None:
        pressure = reading.altimeter or reading.values.pressure
        if pressure is None:
            return None
        sample = Sample.of(reading, pressure)
        if not self.pressure.adopts(sample, reading.altimeter is not None):
            return None
        fall = self.pressure.take(sample, limits.pressure_jump, repeat)
        if fall is None or (fall < limits.pressure_drop and not self.episodes):
            return None
        finding = None
        if fall >= limits.pressure_drop:
            finding = Finding(
                Severity.SEVERE if fall >= self._severe_from(reading, limits) else Severity.MODERATE,
                f"Pressure fell {fall:.1f} hPa within 3 hours, to {pressure:.1f} hPa.",
                f"Measured by {reading.source}. A fall this fast often comes before strong wind.",
            )
        calm = {"pressure": fall < limits.pressure_drop_calm}
        return self._advance(AlertKind.PRESSURE_DROP, reading, finding, calm)

    def _severe_from(self, reading: Reading, limits: Thresholds) -> float:
        """A severe alert eases by the margin by which any alert calms, so that noise cannot make it flap."""
        episode = self.episodes.get(AlertKind.PRESSURE_DROP)
        if episode and episode.alert.severity is Severity.SEVERE and episode.alert.updated_at != reading.time:
            return limits.pressure_drop_severe - (limits.pressure_drop - limits.pressure_drop_calm)
        return limits.pressure_drop_severe

    def _judge_wind(self, reading: Reading, limits: Thresholds) -> Change | None:
        calm, strongest = {}, 0.0
        for field in WIND_FIELDS:
            speed = getattr(reading.values, field)
            known = self.winds.get(field)
            if speed is not None and (sample := Sample.of(reading, speed)).supersedes(known):
                known = self.winds[field] = sample
                calm[field] = speed < limits.wind_calm
            if known and known.value > strongest:
                strongest = known.value
        if not calm or (strongest <= limits.wind and not self.episodes):
            return None
        # A correction may bring one field only. The other of that time still stands.
        speed, field = max(
            (one.value, field) for field, one in self.winds.items() if one.time == reading.time
        )
        finding = None
        if speed > limits.wind:
            finding = Finding(
                Severity.SEVERE,
                f"{WIND_FIELDS[field]} reached {speed:.1f} m/s ({speed * 3.6:.0f} km/h).",
                f"Measured by {reading.source}.",
            )
        return self._advance(AlertKind.HIGH_WIND, reading, finding, calm)

    def _advance(
        self, kind: AlertKind, reading: Reading, finding: Finding | None, calm: dict[str, bool]
    ) -> Change | None:
        news = finding if reading.received_at - reading.time <= TOO_OLD else None
        episode = self.episodes.get(kind)
        if episode is None:
            if news is None:
                return None
            # The same reading may be sent again after a retraction, and then begins another episode.
            id = event_id(content_id(reading), reading.received_at)
            cause = Cause(id, reading.location, reading.source, reading.time)
            episode = self.episodes[kind] = Episode.begin(kind, cause, news)
            episode.note(reading.time, calm)
            return Change(AlertChange.RAISED, episode.alert)

        episode.note(reading.time, calm)
        if finding:
            changed = news and news.severity is not episode.alert.severity
            return episode.update(reading.time, finding) if changed else None
        if episode.rests_on(reading.time):
            return self.end(kind, reading.time, EndReason.CANCELLED)
        if episode.has_cleared(reading.time):
            return self.end(kind, reading.time, EndReason.CLEARED)
        return None
