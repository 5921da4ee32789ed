"""Raises, updates and ends a location's forecast alerts."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from core.clock import HOUR, Millis
from core.weather.alerts import Alert, AlertChange, AlertKind, Change, EndReason, Severity
from core.weather.events import event_id
from core.weather.outlook import Outlook
from core.weather.severe.limits import Limits
from core.weather.severe.samples import Sample, samples
from core.weather.severe.spells import SAME_WITHIN, Spell, spells

EVALUATE_EVERY = HOUR
"""How often a location with a forecast is evaluated even if the forecast has not changed."""
SIGNIFICANT_SHIFT = 3 * HOUR
"""An alert is updated if its start or end moves by at least this much."""
SIGNIFICANT_MARGINS = 2
"""An alert is updated if its peak value changes by at least this many margins (see `Measure.margin`)."""
# An alert's own provider takes precedence for this long after it last confirmed the alert. Otherwise two
# providers that disagree would alternately raise and clear the alert as each issues a newer forecast.
SOURCE_PRECEDENCE = 2 * HOUR


class Told(msgspec.Struct, frozen=True):
    """An active alert, with the peak value and end time that subscribers were last notified of."""

    alert: Alert
    measure: str
    value: float
    end: Millis
    confirmed_at: Millis
    """When a forecast from the alert's own provider last confirmed it."""

    def is_near(self, other: Spell | Sample) -> bool:
        return other.start - self.end < SAME_WITHIN and self.alert.starts_at - other.end < SAME_WITHIN

    def accepts_source(self, source: str, now: Millis) -> bool:
        """Returns whether a forecast from this provider may downgrade, move or clear the alert."""
        return source == self.alert.source or now - self.confirmed_at >= SOURCE_PRECEDENCE


class Verdict(NamedTuple):
    """The alert changes at one location, and the alerts that are active after them."""

    changes: list[Change]
    told: list[Told]
    due_at: Millis | None
    """When to evaluate the location again, because the passing of time alone could change an alert."""


def judge(
    location: str,
    outlook: Outlook,
    forecast_ids: Sequence[str],
    previous: Sequence[Told],
    limits: Limits,
    now: Millis,
) -> Verdict:
    """Compares a location's merged forecast with its active alerts, and raises, updates or ends them.

    `forecast_ids` identifies the forecasts behind the outlook. A new alert's id is derived from them, so
    replaying the same forecasts gives the same id.
    """
    # Rain that has already fallen raises no new alert, but it still counts towards an active rain alert.
    rain_since = min([now, *(issued.alert.starts_at for issued in previous if issued.measure == "rain")])
    upcoming = samples(outlook, now, rain_since)
    exceedances = spells(upcoming, limits)
    unmatched = list(exceedances)
    changes, still_issued = [], []
    for issued in sorted(previous, key=lambda issued: issued.alert.starts_at):
        hazard = limits.measures[issued.measure].hazard
        near = [
            exceedance
            for exceedance in unmatched
            if exceedance.hazard == hazard and issued.is_near(exceedance)
        ]
        if near:
            unmatched.remove(exceedance := min(near, key=lambda exceedance: abs(exceedance.end - issued.end)))
            if _needs_update(issued, exceedance, limits, now):
                issued = _issue_alert(issued.alert.id, location, exceedance, issued, limits, now)
                changes.append(Change(AlertChange.UPDATED, issued.alert))
            still_issued.append(
                replace(issued, confirmed_at=now) if exceedance.peak.source == issued.alert.source else issued
            )
        elif issued.end <= now or _is_cleared(issued, upcoming, limits, now):
            reason = EndReason.EXPIRED if issued.end <= now else EndReason.CLEARED
            ended = replace(issued.alert, updated_at=now, ends_at=min(issued.end, now), end_reason=reason)
            changes.append(Change(AlertChange.ENDED, ended))
        else:
            still_issued.append(issued)
    due = [now + EVALUATE_EVERY] if upcoming else []
    for exceedance in unmatched:
        if exceedance.start <= now + limits.horizon:
            id = event_id(location, exceedance.hazard, exceedance.start, forecast_ids)
            still_issued.append(_issue_alert(id, location, exceedance, None, limits, now))
            changes.append(Change(AlertChange.RAISED, still_issued[-1].alert))
        else:
            due.append(exceedance.start - limits.horizon)
    return Verdict(changes, still_issued, min([*due, *(issued.end for issued in still_issued)], default=None))


def _needs_update(issued: Told, exceedance: Spell, limits: Limits, now: Millis) -> bool:
    """Returns whether the forecast differs enough from the issued alert to notify subscribers again."""
    worse_by = exceedance.excess - limits.measures[issued.measure].excess(issued.value)
    would_run_out = exceedance.end > issued.end and issued.end <= now + EVALUATE_EVERY
    if would_run_out or worse_by >= SIGNIFICANT_MARGINS:
        return True
    if not issued.accepts_source(exceedance.peak.source, now):
        return False
    # Once the alert has started, its start and its peak move into the past even though the forecast is
    # unchanged. From then on, only a move of its end counts.
    moved = [(issued.end, exceedance.end)]
    if issued.alert.starts_at > now:
        if worse_by <= -SIGNIFICANT_MARGINS:
            return True
        moved.append((issued.alert.starts_at, exceedance.start))
    return any(
        abs(old - new) >= SIGNIFICANT_SHIFT and min(old, new) <= now + limits.horizon for old, new in moved
    )


def _is_cleared(issued: Told, upcoming: Sequence[Sample], limits: Limits, now: Millis) -> bool:
    """Returns whether the forecast for the alert's period is at least one margin short of the threshold.

    A missing value does not clear an alert.
    """
    measures = limits.measures
    near = [
        sample
        for sample in upcoming
        if measures[sample.measure].hazard == measures[issued.measure].hazard and issued.is_near(sample)
    ]
    same_measure = [sample for sample in near if sample.measure == issued.measure]
    during = [
        sample for sample in same_measure if sample.start < issued.end and sample.end > issued.alert.starts_at
    ]
    return (
        bool(during)
        and same_measure[-1].end >= issued.end
        and all(issued.accepts_source(sample.source, now) for sample in during)
        and all(measures[sample.measure].excess(sample.value) <= -1 for sample in near)
    )


def _issue_alert(
    id: str, location: str, exceedance: Spell, previous: Told | None, limits: Limits, now: Millis
) -> Told:
    peak = exceedance.peak
    start = previous.alert.starts_at if previous and previous.alert.starts_at <= now else exceedance.start
    headline = limits.measures[peak.measure].headline.format(round(peak.value))
    alert = Alert(
        id,
        id,
        location,
        AlertKind.FORECAST,
        Severity.SEVERE,
        headline,
        peak.source,
        start,
        now,
        ends_at=exceedance.end,
    )
    return Told(alert, peak.measure, peak.value, exceedance.end, now)
