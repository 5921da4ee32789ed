"""A watched area, and the alerts that it gets from storms.

Areas are stored as JSON, so a field may be added but never renamed or changed.
"""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from core.clock import Millis
from core.weather.alerts import (
    NO_LOCATION,
    Alert,
    AlertChange,
    Change,
    EndReason,
    Owner,
    Severity,
    private_alert_id,
)

ID_PREFIX = "area:"


class Circle(NamedTuple):
    latitude: float
    longitude: float
    radius_km: float


Shape = bytes | Circle
"""A circle, or polygons in the Well-Known Binary format (WKB)."""


class Area(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """It has either a circle, zones, or polygons. Polygons can be large, so they are stored separately."""

    id: str
    """It starts with `ID_PREFIX`, so it is never a location's id."""
    user: str
    name: str
    min_severity: Severity
    created_at: Millis
    since_position: int = 0
    """The position of the newest alert event when the area was created."""
    time_zone: str | None = None
    circle: Circle | None = None
    zones: tuple[str, ...] = ()
    vertices: int = 0
    """The size of its polygons."""

    @property
    def owner(self) -> Owner:
        return Owner(self.user, self.id, self.name, self.time_zone)

    def wants(self, severity: Severity) -> bool:
        """Returns whether this severity raises an alert. One that is raised stays, whatever its severity."""
        return severity.filter_rank >= self.min_severity.rank


def storm_change(
    area: Area, current: Alert | None, worst: Alert | None, ended: Collection[Alert], now: Millis
) -> Change | None:
    """Returns the change to the area's `current` alert for one kind of storm.

    `worst` is the most severe active alert of that kind at a station in the area, and `ended` are those that
    have just ended. An update that keeps the severity is too small to notify anyone of.
    """
    if current is None:
        if worst is None or not area.wants(worst.severity):
            return None
        id = private_alert_id(area.id, worst.episode_id)
        return Change(AlertChange.RAISED, replace(worst, id=id, location=NO_LOCATION, owner=area.owner))
    if worst is None:
        last = max(ended, key=lambda alert: alert.updated_at, default=None)
        # If no storm has ended, a change of zones has taken the station out of the area.
        reason, time = (last.end_reason, last.updated_at) if last else (EndReason.CANCELLED, now)
        time = max(time, current.updated_at)
        return Change(AlertChange.ENDED, replace(current, end_reason=reason, ends_at=time, updated_at=time))
    updated = replace(
        current,
        severity=worst.severity,
        headline=worst.headline,
        description=worst.description,
        wordings=worst.wordings,
        peak=worst.peak,
        source=worst.source,
    )
    if updated == current:
        return None
    time = max(alert.updated_at for alert in (current, worst, *ended))
    return Change(AlertChange.UPDATED, replace(updated, updated_at=time))
