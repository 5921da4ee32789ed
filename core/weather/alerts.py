"""Alerts and what happens to them. They are stored as JSON, so a field may be added but never changed."""

from enum import StrEnum
from typing import NamedTuple

import msgspec

from core.clock import Millis
from core.log.base import Topic
from core.weather.events import event_id

ALERTS = Topic("alerts", msgspec.json.Decoder(list[int]))
"""The positions of new alert events. It only wakes the readers, who read the events from their table."""


class AlertKind(StrEnum):
    PRESSURE_DROP = "PRESSURE_DROP"
    HIGH_WIND = "HIGH_WIND"
    FORECAST = "FORECAST"
    OFFICIAL = "OFFICIAL"
    LOW_BATTERY = "LOW_BATTERY"
    STATION_SILENT = "STATION_SILENT"


class AlertChange(StrEnum):
    RAISED = "RAISED"
    UPDATED = "UPDATED"
    ENDED = "ENDED"


class EndReason(StrEnum):
    CLEARED = "CLEARED"
    EXPIRED = "EXPIRED"
    CANCELLED = "CANCELLED"
    SOURCE_LOST = "SOURCE_LOST"


class Severity(StrEnum):
    MINOR = "MINOR"
    MODERATE = "MODERATE"
    SEVERE = "SEVERE"
    EXTREME = "EXTREME"
    UNKNOWN = "UNKNOWN"

    @property
    def rank(self) -> int:
        """For sorting, and as a least severity. UNKNOWN is the lowest."""
        return _RANKS.get(self, 0)

    @property
    def reach(self) -> int:
        """The highest rank of least severity that it passes. UNKNOWN passes all."""
        return self.rank or Severity.EXTREME.rank


_RANKS = {Severity.MINOR: 1, Severity.MODERATE: 2, Severity.SEVERE: 3, Severity.EXTREME: 4}


class Alert(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    id: str
    episode_id: str
    location: str
    kind: AlertKind
    severity: Severity
    headline: str
    source: str
    starts_at: Millis
    updated_at: Millis
    description: str | None = None
    ends_at: Millis | None = None
    end_reason: EndReason | None = None
    """Given once it has ended."""
    event: str | None = None
    """This and the next two are an official warning's own words."""
    instruction: str | None = None
    area_description: str | None = None


class Change(NamedTuple):
    change: AlertChange
    alert: Alert
    """As the change left it."""


class AlertEvent(NamedTuple):
    position: int
    change: AlertChange
    alert: Alert
    reach: int
    """The highest that the alert has had so far, so that whoever heard of it also hears how it goes on."""
    revision: int = 0
    """Counts the alert's events from 1. It is 0 in those that were stored without it."""

    @property
    def fingerprint(self) -> str | None:
        """Unlike its position, this stays the same when a restored database raises the event again."""
        alert = self.alert
        parts = (alert.id, self.revision, self.change, alert.severity, alert.headline)
        return event_id(*parts) if self.revision else None


class Interest(NamedTuple):
    """The events that someone wants to hear of."""

    locations: frozenset[str]
    kinds: frozenset[AlertKind]
    min_severity: Severity

    def matches(self, event: AlertEvent) -> bool:
        return event.alert.location in self.locations and self.admits(event)

    def admits(self, event: AlertEvent) -> bool:
        """Wherever it is."""
        return event.alert.kind in self.kinds and event.reach >= self.min_severity.rank
