"""Evaluates rules on a weather model's output: its forecast, or its estimate of the present.

An outlook is a location's forecasts merged into one.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from core.clock import HOUR, MINUTE, Millis
from core.weather.alerts import Change, EndReason
from core.weather.forecast_alerts import SIGNIFICANT_MARGINS, SIGNIFICANT_SHIFT, SOURCE_PRECEDENCE
from core.weather.forecasts import Step
from core.weather.outlook import Outlook
from core.weather.rules import readings
from core.weather.rules.criteria import SUMMABLE_KINDS, Criterion
from core.weather.rules.records import Episode, Rule
from core.weather.rules.series import Point
from core.weather.rules.values import instant_value, sent_value
from core.weather.rules.wording import Basis, Finding
from core.weather.storms.samples import Sample
from core.weather.summary import higher, lower

EVALUATE_EVERY = 15 * MINUTE
"""How often a rule is evaluated while the forecast stays the same. Estimates change at the same interval."""
ESTIMATE_SETTLE_TIME = HOUR
"""How long estimates must stay calm to end an alert, because they jump between model runs."""


class Period(NamedTuple):
    """A model's value for a span of time. A total applies to the last step of its window."""

    start: Millis
    end: Millis
    value: float
    source: str
    is_partial: bool = False


def steps_of(outlook: Outlook) -> list[Step]:
    """Returns the outlook's steps. A day that has only daily figures becomes one step."""
    steps = []
    for entry in outlook.days:
        day = entry.day
        whole_day = Step(
            day.start,
            minutes_after=(day.end - day.start) // MINUTE,
            high=day.high,
            low=day.low,
            precipitation=day.precipitation,
            snowfall=day.snowfall,
            wind_speed=day.wind_speed,
            wind_gust=day.wind_gust,
            uv_index=day.uv_index,
            source=entry.source or outlook.sources[0],
        )
        steps += entry.steps() or [whole_day]
    return steps


def forecast_periods(
    criterion: Criterion, steps: Sequence[Step], start: Millis, stop: Millis
) -> list[Period]:
    """Returns the values that a criterion compares, for the periods that overlap `start` to `stop`."""
    is_amount = criterion.measurement in SUMMABLE_KINDS
    periods = []
    for step in steps:
        span = step.period if is_amount else (step.time, max(step.time + HOUR, step.period[1]))
        if span[1] > start and span[0] <= stop and (value := _value(criterion, step)) is not None:
            periods.append(Period(*span, value, step.source))
    return list(_totals(periods, criterion.sum_minutes * MINUTE)) if criterion.sum_minutes else periods


def _value(criterion: Criterion, step: Step) -> float | None:
    if criterion.measurement == "temperature":
        # A period's extreme shows that a threshold is passed, but not for how long.
        if criterion.for_minutes:
            return step.temperature
        return (
            higher(step.temperature, step.high) if criterion.is_above else lower(step.temperature, step.low)
        )
    return instant_value(step.measurements(), criterion.measurement, step.source)


def _totals(periods: Sequence[Period], window: Millis) -> Iterator[Period]:
    """Yields the total of the window that ends with each period. A period counts in proportion to its share
    of the window, so that the rain of 6 hours is not taken for that of one.
    """
    for index, last in enumerate(periods):
        start, total, covered = last.end - window, 0.0, 0
        for period in reversed(periods[: index + 1]):
            if period.end <= start:
                break
            overlap = period.end - max(start, period.start)
            total += period.value * (overlap / (period.end - period.start) if overlap else 1)
            covered += overlap
        yield last._replace(value=round(total, 3), is_partial=covered < window)


def evaluate_forecast(rule: Rule, steps: Sequence[Step], now: Millis) -> list[Change]:
    """Raises, updates or ends a forecast rule's alert. Its finding may also change without an event."""
    criterion, state = rule.criterion, rule.state
    horizon = now + criterion.forecast_hours * HOUR
    # An active alert looks further ahead, so that weather at the edge of the horizon does not make it flap.
    stop = horizon + SIGNIFICANT_SHIFT if state.episode else horizon
    start = now
    if state.episode:
        # What has already happened still counts towards an active alert's total and duration.
        start -= (criterion.sum_minutes + criterion.for_minutes) * MINUTE
    periods = forecast_periods(criterion, steps, start, stop)
    finding = _finding(criterion, periods, now)
    periods = [period for period in periods if period.end > now]
    state.has_model_data, state.due_at = bool(periods), now + EVALUATE_EVERY
    episode = state.episode
    if episode is None:
        if finding is None:
            return []
        change = rule.begin_episode(finding, now)
        state.since = now
        return [change]
    # `since` is when the alert's own provider last confirmed it. Until that is long ago, another provider
    # cannot take the alert back, or two that disagree would raise and clear it in turn.
    is_own = all(period.source == episode.finding.source for period in periods)
    may_weaken = is_own or now - (state.since or 0) >= SOURCE_PRECEDENCE
    if finding and _is_next_spell(criterion, episode, finding, periods, now):
        return [*rule.end_episode(now, EndReason.EXPIRED), *evaluate_forecast(rule, steps, now)]
    if finding:
        state.since = now
        return _update(rule, episode, finding, now)
    levels, end = criterion.levels, episode.finding.end
    is_calm = all(levels.is_calm(period.value) or _is_unknown(criterion, period) for period in periods)
    if now >= end + (0 if is_calm else SIGNIFICANT_SHIFT):
        return rule.end_episode(now, EndReason.EXPIRED)
    # A forecast that stops before the weather was due says nothing about it.
    if is_calm and may_weaken and periods and periods[-1].end >= min(end, stop):
        return rule.end_episode(now, EndReason.CLEARED)
    return []


def _is_next_spell(
    criterion: Criterion, episode: Episode, finding: Finding, periods: Sequence[Period], now: Millis
) -> bool:
    """Returns whether the alert's weather is over, so that the finding is news, like a second frost."""
    has_lull = any(criterion.levels.is_calm(period.value) for period in periods if period.end <= finding.time)
    return has_lull and episode.starts_at <= now <= finding.time - SIGNIFICANT_SHIFT


def _is_unknown(criterion: Criterion, period: Period) -> bool:
    return period.is_partial and not criterion.is_above


def _finding(criterion: Criterion, periods: Sequence[Period], now: Millis) -> Finding | None:
    """Describes the runs of breaches that last for long enough and are not over, if there are any."""
    levels, breaches = criterion.levels, []
    runs = groupby(
        periods, lambda period: levels.is_breach(period.value) and not _is_unknown(criterion, period)
    )
    for is_breach, grouped in runs:
        run = list(grouped)
        lasts = sum(period.end - period.start for period in run) >= criterion.for_minutes * MINUTE
        if is_breach and lasts:
            breaches += [period for period in run if period.end > now]
    if not breaches:
        return None
    worst = max(breaches, key=lambda period: levels.sign * period.value)
    return Finding(Basis.FORECAST, worst.source, breaches[0].start, worst.value, end=breaches[-1].end)


def _update(rule: Rule, episode: Episode, finding: Finding, now: Millis) -> list[Change]:
    """Adopts the finding, with an event only if the weather is much worse or much sooner than was said."""
    levels, notified = rule.criterion.levels, episode.notified
    episode.finding = finding
    if episode.starts_at > now:
        episode.starts_at = finding.time
    worse_by = levels.sign * (finding.value - notified.value)
    is_worse = levels.margin > 0 and round(worse_by, 6) >= SIGNIFICANT_MARGINS * levels.margin
    is_sooner = notified.time - max(finding.time, now) >= SIGNIFICANT_SHIFT
    return [rule.update_episode(episode, now)] if is_worse or is_sooner else []


def estimate(criterion: Criterion, outlook: Outlook, steps: Sequence[Step], time: Millis) -> Period | None:
    """Returns the forecast's value for a moment, as `Location.current` shows it if nothing is measured."""
    name = criterion.measurement
    if name not in SUMMABLE_KINDS and name != "rainRate":
        step = outlook.estimate_at(time)
        value = instant_value(step.measurements(), name, step.source) if step else None
        return None if step is None or value is None else Period(time, time, value, step.source)
    # The rain rate is taken to be the same throughout a step.
    amount_name, minutes = ("precipitation", 60) if name == "rainRate" else (name, criterion.sum_minutes)
    periods = [
        Period(*step.period, amount, step.source)
        for step in steps
        if step.period[0] < time and (amount := sent_value(step.measurements(), amount_name)) is not None
    ]
    if not periods or periods[-1].end < time:
        return None
    last = periods[-1]
    if name == "rainRate":
        return last._replace(value=round(last.value * HOUR / (last.end - last.start), 3))
    if minutes:
        elapsed = last._replace(end=time, value=last.value * (time - last.start) / (last.end - last.start))
        *_, last = _totals([*periods[:-1], elapsed], minutes * MINUTE)
    return last


def evaluate_estimate(rule: Rule, period: Period, time: Millis, *, follows_gap: bool) -> list[Change]:
    point = Point(Sample(period.value, time, time, 0), follows_gap, period.is_partial)
    finding = Finding(Basis.ESTIMATED, period.source, time, period.value)
    return readings.evaluate(rule, point, finding, ESTIMATE_SETTLE_TIME, may_raise=True)
