"""Raises and ends rules' alerts from the points of a series, and applies retractions (deleted readings)."""

from collections.abc import Iterable, Sequence
from math import inf, nextafter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from core.clock import MINUTE, Millis
from core.weather.alerts import Change, EndReason
from core.weather.events import Retraction
from core.weather.rules.records import Rule, RuleState
from core.weather.rules.series import MAX_GAP, Point, Series, Source
from core.weather.rules.wording import Basis, Finding
from core.weather.storms.detector import MAX_READING_AGE, MIN_SILENCE
from core.weather.storms.replay import REPLAY_PERIOD


class SourceSeries(msgspec.Struct, array_like=True):
    """The series of one source that rules follow. It is stored as an array."""

    time_zone: str
    max_gap: Millis = MAX_GAP
    series: list[Series] = []
    revision: int = 0
    """Changes whenever anything but the worker's consumer changes one of the source's rules."""

    def series_of(self, rule: Rule) -> Series | None:
        return next((series for series in self.series if series.serves(rule.criterion)), None)


def observe(rule: Rule, point: Point) -> list[Change]:
    """Applies the newest point of the rule's source."""
    state, sample = rule.state, point.sample
    if state.replayed and not sample.supersedes(state.replayed):
        return []
    state.replayed = None
    channel, episode = point.channels[0] if point.channels else "", state.episode
    finding = Finding(
        Basis.MEASURED, state.source, sample.time, sample.value, state.distance_km, channel=channel
    )
    # The reading that raised the alert was corrected before a newer one arrived.
    is_correction = episode and (episode.finding.source, episode.finding.time) == (
        finding.source,
        finding.time,
    )
    if is_correction and not rule.criterion.levels.is_breach(sample.value):
        return rule.end_episode(sample.time, EndReason.CANCELLED)
    may_raise = sample.received_at - sample.time <= MAX_READING_AGE
    changes = evaluate(rule, point, finding, rule.criterion.levels.settle_time, may_raise=may_raise)
    if changes and rule.station:
        # The review checks whether the station has gone silent.
        state.due_at = sample.received_at + MIN_SILENCE if state.episode else None
    return changes


def evaluate(
    rule: Rule, point: Point, finding: Finding, settle_time: Millis, *, may_raise: bool
) -> list[Change]:
    """Extends or breaks the rule's run of values, and raises or ends its alert if the run is long enough."""
    state, sample = rule.state, point.sample
    duration = track_run(rule, point)
    if duration is None:
        return []
    if state.episode:
        if duration < settle_time:
            return []
        # That the other sensors are dry says nothing about one that has stopped reporting.
        is_lost = point.channels and state.episode.finding.channel not in ("", *point.channels)
        return rule.end_episode(sample.time, EndReason.SOURCE_LOST if is_lost else EndReason.CLEARED)
    if may_raise and duration >= rule.criterion.for_minutes * MINUTE:
        return [rule.begin_episode(finding, sample.time)]
    return []


def track_run(rule: Rule, point: Point) -> Millis | None:
    """Updates `state.since`, and returns how long the run has lasted, or None if the point is not in one."""
    state, levels, sample = rule.state, rule.criterion.levels, point.sample
    if state.episode:
        is_in_run = levels.is_calm(sample.value)
    else:
        # A partial total can show that the real one is above a threshold, but not that it is below.
        is_in_run = levels.is_breach(sample.value) and (rule.criterion.is_above or not point.is_partial)
    if not is_in_run:
        state.since = None
        return None
    state.since = sample.time if state.since is None or point.follows_gap else min(state.since, sample.time)
    return sample.time - state.since


def needs_rules(series: Series, point: Point, previous_time: Millis | None) -> bool:
    """Returns whether the point could change one of the series' rules."""
    sample = point.sample
    return (
        not series.low <= sample.value <= series.high
        or sample.time >= series.wake_at
        or (point.follows_gap and series.wake_at < inf)
        # A correction, or the first reading after one from a clock that ran ahead.
        or (previous_time is not None and sample.time <= previous_time)
    )


def set_quiet_range(series: Series, rules: Iterable[Rule]) -> None:
    """Records on the series which values would change none of its rules, and until when."""
    series.low, series.high, series.wake_at = -inf, inf, inf
    for rule in rules:
        state, levels = rule.state, rule.criterion.levels
        level = levels.calm if state.episode else levels.threshold
        # The values must stay on the side of the level that they are on.
        is_past = (state.since is None) == bool(state.episode)
        bound = nextafter(level, levels.sign * inf) if is_past else level
        if is_past == rule.criterion.is_above:
            series.low = max(series.low, bound)
        else:
            series.high = min(series.high, bound)
        if state.replayed or (state.since is not None and series.sum_minutes and not rule.criterion.is_above):
            series.wake_at = 0
        elif state.since is not None:
            needed = levels.settle_time if state.episode else rule.criterion.for_minutes * MINUTE
            series.wake_at = min(series.wake_at, state.since + needed)


def replay_for(
    rules: Sequence[Rule], series: Series, source: Source, since: Millis, until: Millis
) -> list[Point]:
    """Rebuilds the series from the readings that were received by `until`.

    Returns its points from so long before `since` that the rules' runs are known from then on.
    """
    start = since - max(rule.criterion.for_minutes for rule in rules) * MINUTE - source.max_gap
    # A station's clock may be ahead.
    stored = source.read(start - series.look_back(source), until + MAX_READING_AGE)
    levels = {
        level for rule in rules for level in (rule.criterion.levels.threshold, rule.criterion.levels.calm)
    }
    return series.replay(stored.take(stored.received_at <= until), start, source, levels)


class CatchUp(NamedTuple):
    """Says which of a source's stored points may change the alert of a rule that starts to follow it."""

    received_since: Millis
    measured_after: Millis
    """The rule has been evaluated on other data up to this time."""
    fresh_since: Millis
    """The newest point counts in any case, unless it is older than this."""


def catch_up(rule: Rule, points: Sequence[Point], limits: CatchUp) -> list[Change]:
    """Starts the rule on a source's stored points. Those that do not count only show how long a run is."""
    changes = []
    rule.state.since = rule.state.replayed = None
    for point in points:
        sample = point.sample
        is_new = sample.received_at >= limits.received_since and sample.time > limits.measured_after
        is_current = point is points[-1] and sample.time >= limits.fresh_since
        if is_current or (is_new and sample.received_at - sample.time <= MAX_READING_AGE):
            changes += observe(rule, point)
        elif not rule.state.episode:
            track_run(rule, point)
    rule.state.replayed = points[-1].sample if points else None
    return changes


def retract(series: Series, rules: Sequence[Rule], retraction: Retraction, source: Source) -> list[Change]:
    """Evaluates the remaining readings again, and cancels the alerts that they do not justify."""
    seen = [sample for sample in (series.newest, *(rule.state.replayed for rule in rules)) if sample]
    if not (seen and rules):
        series.amounts = None
        return []
    # Readings that the worker has yet to reach are left out, or they would later be taken for duplicates.
    until = max(retraction.received_at, *(sample.received_at for sample in seen))
    since = max(sample.time for sample in seen) - REPLAY_PERIOD
    points = replay_for(rules, series, source, since, until)
    changes = []
    for rule in rules:
        state, criterion = rule.state, rule.criterion
        state.replayed = None
        again = replace(rule, state=RuleState(source=state.source))
        for point in points:
            observe(again, point)
        episode = state.episode
        if episode is None:
            # A deletion raises nothing. If the condition now holds for long enough, the next reading does.
            state.since = None
            for point in points:
                track_run(rule, point)
            continue
        first_relevant = episode.starts_at - (criterion.for_minutes + criterion.sum_minutes) * MINUTE
        if retraction.end <= first_relevant:
            continue
        if again.state.episode:
            state.since = again.state.since
        elif episode.starts_at >= since or retraction.start <= episode.starts_at:
            changes += rule.end_episode(retraction.received_at, EndReason.CANCELLED)
            state.since = again.state.since
    return changes
