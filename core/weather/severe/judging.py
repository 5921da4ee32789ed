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

LOOK_EVERY = HOUR
SHIFT_THAT_MATTERS = 3 * HOUR
MARGINS_THAT_MATTER = 2
# Providers that disagree take turns at being the newest, and must not take turns at raising and clearing.
SOURCE_PREVAILS = 2 * HOUR


class Told(msgspec.Struct, frozen=True):
    """An alert in force, and what its subscribers last heard."""

    alert: Alert
    measure: str
    value: float
    end: Millis
    confirmed_at: Millis
    """When its own source's forecast last bore it out."""

    def is_near(self, other: Spell | Sample) -> bool:
        return other.start - self.end < SAME_WITHIN and self.alert.starts_at - other.end < SAME_WITHIN

    def yields_to(self, source: str, now: Millis) -> bool:
        return source == self.alert.source or now - self.confirmed_at >= SOURCE_PREVAILS


class Verdict(NamedTuple):
    changes: list[Change]
    told: list[Told]
    due_at: Millis | None
    """When the clock alone could change anything."""


def judge(
    location: str, outlook: Outlook, basis: Sequence[str], before: Sequence[Told], limits: Limits, now: Millis
) -> Verdict:
    """`basis` has the ids of the outlook's forecasts, so that a replay of them gives an alert the same id."""
    # Rain that has fallen raises nothing, but goes on counting for the alert that foretold it.
    rain_since = min([now, *(one.alert.starts_at for one in before if one.measure == "rain")])
    ahead = samples(outlook, now, rain_since)
    severe = spells(ahead, limits)
    untold = list(severe)
    changes, told = [], []
    for one in sorted(before, key=lambda one: one.alert.starts_at):
        hazard = limits.measures[one.measure].hazard
        near = [spell for spell in untold if spell.hazard == hazard and one.is_near(spell)]
        if near:
            untold.remove(spell := min(near, key=lambda spell: abs(spell.end - one.end)))
            if _matters(one, spell, limits, now):
                one = _telling(one.alert.id, location, spell, one, limits, now)
                changes.append(Change(AlertChange.UPDATED, one.alert))
            told.append(replace(one, confirmed_at=now) if spell.peak.source == one.alert.source else one)
        elif one.end <= now or _is_cleared(one, ahead, limits, now):
            reason = EndReason.EXPIRED if one.end <= now else EndReason.CLEARED
            ended = replace(one.alert, updated_at=now, ends_at=min(one.end, now), end_reason=reason)
            changes.append(Change(AlertChange.ENDED, ended))
        else:
            told.append(one)
    due = [now + LOOK_EVERY] if ahead else []
    for spell in untold:
        if spell.start <= now + limits.horizon:
            id = event_id(location, spell.hazard, spell.start, basis)
            told.append(_telling(id, location, spell, None, limits, now))
            changes.append(Change(AlertChange.RAISED, told[-1].alert))
        else:
            due.append(spell.start - limits.horizon)
    return Verdict(changes, told, min([*due, *(one.end for one in told)], default=None))


def _matters(told: Told, spell: Spell, limits: Limits, now: Millis) -> bool:
    worse_by = spell.excess - limits.measures[told.measure].excess(told.value)
    would_run_out = spell.end > told.end and told.end <= now + LOOK_EVERY
    if would_run_out or worse_by >= MARGINS_THAT_MATTER:
        return True
    if not told.yields_to(spell.peak.source, now):
        return False
    # Once it has begun, its start and its peak pass into the past with no change in the forecast.
    moved = [(told.end, spell.end)]
    if told.alert.starts_at > now:
        if worse_by <= -MARGINS_THAT_MATTER:
            return True
        moved.append((told.alert.starts_at, spell.start))
    return any(
        abs(was - to) >= SHIFT_THAT_MATTERS and min(was, to) <= now + limits.horizon for was, to in moved
    )


def _is_cleared(told: Told, ahead: Sequence[Sample], limits: Limits, now: Millis) -> bool:
    """A missing value is not calm, and nor is one within a margin of the threshold."""
    measures = limits.measures
    near = [
        one
        for one in ahead
        if measures[one.measure].hazard == measures[told.measure].hazard and told.is_near(one)
    ]
    own = [one for one in near if one.measure == told.measure]
    during = [one for one in own if one.start < told.end and one.end > told.alert.starts_at]
    return (
        bool(during)
        and own[-1].end >= told.end
        and all(told.yields_to(one.source, now) for one in during)
        and all(measures[one.measure].excess(one.value) <= -1 for one in near)
    )


def _telling(id: str, location: str, spell: Spell, before: Told | None, limits: Limits, now: Millis) -> Told:
    peak = spell.peak
    start = before.alert.starts_at if before and before.alert.starts_at <= now else spell.start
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
        ends_at=spell.end,
    )
    return Told(alert, peak.measure, peak.value, spell.end, now)
