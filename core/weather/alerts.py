"""The alert types: an alert, a change to it, the stored event of that change, and a filter on events.

Alerts are stored as JSON, so a field may be added but never renamed or changed.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import msgspec

from core.clock import Millis
from core.log.base import Topic
from core.weather.events import event_id
from core.weather.units import SYMBOLS_BY_SYSTEM

ALERTS = Topic("alerts", msgspec.json.Decoder(list[int]))
"""Carries the positions (sequence numbers) of new alert events. It only wakes its consumers, which read the
events from SQL.
"""

NO_LOCATION = ""
"""The `location` of an alert for a watched area."""
PRIVATE_ID_PREFIX = "own-"
"""Starts the id of every private alert, so that a request for one can be kept out of the shared cache without
revealing whether the alert exists.
"""


class AlertKind(StrEnum):
    PRESSURE_DROP = "PRESSURE_DROP"
    HIGH_WIND = "HIGH_WIND"
    FORECAST = "FORECAST"
    """A forecast predicts severe weather."""
    OFFICIAL = "OFFICIAL"
    """A weather service has issued a warning."""
    LOW_BATTERY = "LOW_BATTERY"
    STATION_SILENT = "STATION_SILENT"
    RULE = "RULE"
    """The condition of a user's own rule is met."""


class AlertChange(StrEnum):
    RAISED = "RAISED"
    UPDATED = "UPDATED"
    ENDED = "ENDED"


class EndReason(StrEnum):
    CLEARED = "CLEARED"
    """The readings or the forecast returned to normal."""
    EXPIRED = "EXPIRED"
    CANCELLED = "CANCELLED"
    """The alert was withdrawn, or the data behind it was corrected or deleted."""
    SOURCE_LOST = "SOURCE_LOST"
    """The station or provider stopped reporting."""


class Severity(StrEnum):
    MINOR = "MINOR"
    MODERATE = "MODERATE"
    SEVERE = "SEVERE"
    EXTREME = "EXTREME"
    UNKNOWN = "UNKNOWN"

    @property
    def rank(self) -> int:
        """A number for sorting and for use as a minimum severity, from 0 (UNKNOWN) to 4 (EXTREME)."""
        return _RANKS.get(self, 0)

    @property
    def filter_rank(self) -> int:
        """The number that is compared with a filter's minimum severity.

        It equals `rank`, except that UNKNOWN counts as EXTREME, so that it passes every filter.
        """
        return self.rank or Severity.EXTREME.rank


_RANKS = {Severity.MINOR: 1, Severity.MODERATE: 2, Severity.SEVERE: 3, Severity.EXTREME: 4}


class Wording(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An alert's texts in one system of units."""

    headline: str
    description: str | None = None


class Owner(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    """The user whom a private alert belongs to, and their rule or area that raised it."""

    user: str
    """The user's key."""
    origin_id: str
    """The public id of the rule or area, such as `rule:…`."""
    origin_name: str
    time_zone: str | None = None
    """The zone for the times in messages, if the alert has no location."""


class Alert(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    """The state of one alert at one location, or in one watched area."""

    id: str
    episode_id: str
    """Shared by the alerts that one storm or warning raises at different locations."""
    location: str
    kind: AlertKind
    severity: Severity
    headline: str
    source: str
    """The station, provider or weather service whose data raised the alert."""
    starts_at: Millis
    updated_at: Millis
    description: str | None = None
    ends_at: Millis | None = None
    end_reason: EndReason | None = None
    """None until the alert has ended."""
    event: str | None = None
    """The name of the hazard, such as "Tornado Warning".

    This field and the next two are set only for an official warning, and hold the issuer's text.
    """
    instruction: str | None = None
    area_description: str | None = None
    owner: Owner | None = None
    """Set for a private alert, which only this user may see. Its id must come from `private_alert_id`."""
    wordings: dict[str, Wording] | None = None
    """The texts in each system of units in which they differ from `headline` and `description`."""
    peak: float = 0
    """For a storm, the speed in m/s or the pressure drop in hPa that its headline reports."""

    @property
    def audience(self) -> str:
        """The key under which the alert is stored and delivered: its location's id, or its owner's."""
        return user_audience(self.owner.user) if self.owner else self.location

    def is_visible_to(self, user: str | None) -> bool:
        return self.owner is None or self.owner.user == user

    def in_units(self, system: str | None) -> Wording:
        return (self.wordings or {}).get(system or "") or Wording(self.headline, self.description)


def user_audience(user: str) -> str:
    """Returns the audience of a user's private alerts. No location has such an id."""
    return f"user:{user}"


def private_alert_id(*parts: object) -> str:
    return PRIVATE_ID_PREFIX + event_id(*parts)


def other_wordings(write: Callable[[str], Wording], system: str = "METRIC") -> dict[str, Wording] | None:
    """Returns `Alert.wordings` for an alert whose own texts are `write(system)`."""
    own = write(system)
    return {other: wording for other in SYMBOLS_BY_SYSTEM if (wording := write(other)) != own} or None


class Change(NamedTuple):
    change: AlertChange
    alert: Alert
    """The alert's state after the change."""


class AlertEvent(NamedTuple):
    """A change as it is stored in the table of alert events."""

    position: int
    """The event's sequence number among all alert events. Clients use it as a cursor."""
    change: AlertChange
    alert: Alert
    filter_rank: int
    """The highest `Severity.filter_rank` that the alert has had so far. Filters compare this value, so a
    client that received an alert also receives its later events after a downgrade.
    """
    revision: int = 0
    """Numbers the events of one alert from 1. It is 0 in old events that were stored without a revision."""

    @property
    def fingerprint(self) -> str | None:
        """An id derived from the event's content, or None if the event has no revision.

        Unlike the position, it stays the same when the event is raised again after a database restore.
        """
        alert = self.alert
        parts = (alert.id, self.revision, self.change, alert.severity, alert.headline)
        return event_id(*parts) if self.revision else None


class AlertFilter(NamedTuple):
    """Selects the alert events that a client wants to receive."""

    locations: frozenset[str]
    kinds: frozenset[AlertKind]
    min_severity: Severity

    def matches_kind_and_severity(self, event: AlertEvent) -> bool:
        return event.alert.kind in self.kinds and event.filter_rank >= self.min_severity.rank
