"""The life cycle of an alert that the storm detector raises from readings.

An episode is one such alert: it is raised once, updated when its severity changes, and ended after a calm
period. In between, a storm's headline follows its peak without an event. A field is one measurement of a
reading, such as the wind gust. It is calm when its value is on the safe side of the threshold for clearing
the alert.

A storm alert is also propagated to nearby locations, meaning those whose current conditions come from the
same source (a station or provider).
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import msgspec
from msgspec.structs import replace

from core.clock import HOUR, MINUTE, Millis
from core.weather.alerts import Alert, AlertChange, AlertKind, Change, EndReason, Severity, Wording
from core.weather.events import event_id
from core.weather.storms.peaks import PEAKS_KEPT, Peak, describe, highest

# An alert clears after its fields have been calm for this long.
CLEAR_AFTER_CALM = 30 * MINUTE
# A field that is not reported for this long stops keeping the alert active. Airports report gusts only when
# there are some, so a gust alert would otherwise never end.
CLEAR_AFTER_MISSING = 3 * HOUR


class AlertDetails(NamedTuple):
    """The severity and text of the alert that a reading over the threshold calls for."""

    severity: Severity
    headline: str
    description: str | None
    wordings: dict[str, Wording] | None = None
    peak: float = 0


class EpisodeCause(NamedTuple):
    """The reading that starts an episode. For a silent station, it is the detection of the silence."""

    id: str
    location: str
    source: str
    time: Millis


class ThresholdBreach(msgspec.Struct, array_like=True):
    """Tracks one field that was not calm at some time during an episode."""

    measured_at: Millis
    """When the field was last measured, whether or not it was calm."""
    calm_since: Millis | None = None

    def is_over(self, time: Millis) -> bool:
        """Returns whether the field has been calm or missing for long enough to end the breach."""
        if time - self.measured_at > CLEAR_AFTER_MISSING:
            return True
        return self.calm_since is not None and self.measured_at - self.calm_since >= CLEAR_AFTER_CALM


class Episode(msgspec.Struct):
    """An active alert at the source's own location, and the breaches that keep it active, by field."""

    alert: Alert
    breaches: dict[str, ThresholdBreach] = msgspec.field(default_factory=dict, name="unrest")
    """`unrest` is this attribute's name in the stored detector state."""
    peaks: list[Peak] = []
    """A storm's highest values. The alert's texts describe the first."""

    @classmethod
    def begin(cls, kind: AlertKind, cause: EpisodeCause, details: AlertDetails) -> Self:
        episode_id = event_id(kind, cause.id)
        alert = Alert(
            id=event_id(episode_id, cause.location),
            episode_id=episode_id,
            location=cause.location,
            kind=kind,
            source=cause.source,
            starts_at=cause.time,
            updated_at=cause.time,
            **details._asdict(),
        )
        return cls(alert)

    def record(self, time: Millis, calm: dict[str, bool]) -> None:
        """Records whether each measured field was calm. A field missing from `calm` keeps its state."""
        for field, is_calm in calm.items():
            if not is_calm:
                self.breaches[field] = ThresholdBreach(time)
            elif breach := self.breaches.get(field):
                breach.measured_at = time
                if breach.calm_since is None:
                    breach.calm_since = time

    def set_peaks(self, peaks: Iterable[Peak]) -> None:
        """Keeps the highest of the peaks. It replaces `alert` only if the very highest has changed."""
        previous, self.peaks = self.peaks[:1], highest(peaks)
        if self.peaks and self.peaks[:1] != previous:
            self.alert = replace(self.alert, **describe(self.peaks[0], self.alert.source)._asdict())

    def add_peaks(self, peaks: Sequence[Peak]) -> None:
        """Adds one reading's values. Most are too low and correct nothing, so they need no sorting."""
        kept = self.peaks
        for peak in peaks:
            if (
                len(kept) < PEAKS_KEPT
                or peak.value > kept[-1].value
                or peak.time in [old.time for old in kept]
            ):
                self.set_peaks([*kept, *peaks])
                return

    def add_late_peak(self, peak: Peak) -> None:
        """A late reading changes nothing else, but it may be the storm's peak or correct it."""
        if self.peaks and peak.time >= self.alert.starts_at:
            self.add_peaks([peak])

    def depends_only_on(self, time: Millis) -> bool:
        """Returns whether only readings at this time support the alert, so correcting them cancels it."""
        return self.alert.starts_at == time and all(
            breach.measured_at == time for breach in self.breaches.values()
        )

    def has_cleared(self, time: Millis) -> bool:
        return all(breach.is_over(time) for breach in self.breaches.values())

    def update(self, time: Millis, severity: Severity) -> Change:
        self.alert = replace(self.alert, updated_at=max(time, self.alert.updated_at), severity=severity)
        return Change(AlertChange.UPDATED, self.alert)

    def end(self, time: Millis, reason: EndReason) -> Change:
        time = max(time, self.alert.updated_at)
        return Change(
            AlertChange.ENDED, replace(self.alert, updated_at=time, ends_at=time, end_reason=reason)
        )


class PropagatedAlert(msgspec.Struct, array_like=True):
    """The nearby locations that have a copy of one episode's alert."""

    checked_at: Millis
    """When the nearby locations were last looked up."""
    locations: list[str] = []

    def add_locations(self, alert: Alert, nearby: Iterable[str], now: Millis) -> list[Change]:
        """Raises the alert at each of the nearby locations that does not have it yet."""
        new = sorted(set(nearby) - set(self.locations))
        self.checked_at, self.locations = now, self.locations + new
        return [Change(AlertChange.RAISED, _copy_for_location(location, alert)) for location in new]

    def copies(self, alert: Alert) -> list[Alert]:
        """Returns a copy of the alert for each nearby location."""
        return [_copy_for_location(location, alert) for location in self.locations]


def propagate_changes(propagated: dict[str, PropagatedAlert], changes: Iterable[Change]) -> list[Change]:
    """Returns each change followed by its copies for nearby locations.

    `propagated` is keyed by episode id. When an episode ends, its entry is removed.
    """
    all_changes = []
    for change in changes:
        all_changes.append(change)
        if nearby := propagated.get(change.alert.episode_id):
            all_changes += (Change(change.change, copy) for copy in nearby.copies(change.alert))
            if change.change is AlertChange.ENDED:
                del propagated[change.alert.episode_id]
    return all_changes


def _copy_for_location(location: str, alert: Alert) -> Alert:
    return replace(alert, id=event_id(alert.episode_id, location), location=location)
