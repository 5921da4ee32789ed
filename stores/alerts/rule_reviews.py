"""Starts, changes, stops and reviews alert rules: everything that happens to them other than by a reading.

A review selects the source (a station or an airport) that a location's rule follows, and evaluates the rules
that read a forecast or a model's estimate.
"""

from collections.abc import Collection

from sqlalchemy import Connection

from core.clock import HOUR, SECOND, Millis
from core.log.base import Message
from core.settings import Settings
from core.weather.alerts import Alert, AlertKind, Change, EndReason
from core.weather.current import STALE_AFTER
from core.weather.rules import forecasts, readings
from core.weather.rules.forecasts import EVALUATE_EVERY
from core.weather.rules.readings import SourceSeries
from core.weather.rules.records import NO_SOURCE, Rule, RuleState
from core.weather.rules.series import MAX_GAP, Series
from core.weather.storms.detector import MAX_READING_AGE, MIN_SILENCE
from stores import alerts, demand, locations
from stores.alerts import detector_state, rule_inputs, rules
from stores.alerts.rule_inputs import Candidate, Inputs
from stores.current import SourceKey
from stores.locations import geometry, points
from stores.stations import registry, uptime

MAX_CATCH_UP = 12 * HOUR
"""How far back a rule evaluates the readings of a source that appeared while the worker was down."""


class Review:
    """One transaction's changes to a set of rules. The transaction must hold `rules.lock`."""

    def __init__(
        self, connection: Connection, settings: Settings, now: Millis, involved: Collection[Rule]
    ) -> None:
        """Locks every source that the involved rules follow or may follow next. They may be stored or new."""
        self._connection, self._now = connection, now
        self._inputs = Inputs(connection, settings.forecast_alert_max_age_hours * HOUR, now)
        self._locations = locations.by_ids(connection, {rule.location for rule in involved})
        keys = {key for rule in involved for key in self._possible_sources(rule)}
        rules.lock_sources(connection, keys)
        self.stored = rules.by_ids(connection, [rule.id for rule in involved])
        """The involved rules as they are under the locks, since the consumer may have changed their state."""
        self._sources = rules.series_by_source(connection, keys)
        self._changed: dict[str, Rule] = {}
        self._changes: list[Change] = []
        self._revised: list[Alert] = []
        self._awaited: set[tuple[str, str]] = set()
        self._needs_air_quality: set[str] = set()
        self._started_at: set[str] = set()

    def start(self, rule: Rule) -> None:
        """Adds a rule, and raises its alert if its condition already holds."""
        rule.state = RuleState(rule.location, selected_at=self._now)
        self._started_at.add(rule.location)
        if rule.selects_source:
            rules.put_cell(self._connection, rule, geometry.cell(*self._locations[rule.location].point))
        elif rule.station and not rule.criterion.forecast_hours:
            self._follow(rule, Candidate((rule.location, rule.station), 0))
        self.review(rule, may_lose_source=False)

    def stop(self, rule: Rule) -> None:
        """Deletes a rule, and cancels its alert."""
        self._changes += rule.end_episode(self._now, EndReason.CANCELLED)
        rules.release_series(self._sources, rule)
        rules.remove(self._connection, [rule.id])

    def replace(self, old: Rule, new: Rule) -> None:
        """Updates a rule. Its alert stays active if only the name, the severity or the units changed."""
        if not new.watches_same_as(old):
            self.stop(old)
            self.start(new)
            return
        new.state, self._changed[new.id] = old.state, new
        if episode := new.state.episode:
            if new.severity is old.severity:
                self._revised.append(new.alert(episode))
            else:
                self._changes.append(new.update_episode(episode, self._now))

    def review(self, rule: Rule, *, may_lose_source: bool) -> None:
        """`may_lose_source` says that no reading is waiting in the event log, so a stale source is silent."""
        self._changed[rule.id] = rule
        if rule.criterion.forecast_hours:
            self._review_forecast(rule)
        elif rule.selects_source:
            self._select_source(rule, may_lose_source)

    def postpone(self, rule: Rule, due_at: Millis | None) -> None:
        rule.state.due_at, self._changed[rule.id] = due_at, rule

    def lose_source(self, rule: Rule) -> None:
        """Ends the alert of a rule whose station has stopped reporting."""
        self._changes += rule.end_episode(self._now, EndReason.SOURCE_LOST)
        self.postpone(rule, None)

    def series_of(self, rule: Rule) -> Series | None:
        key = rules.source_of(rule)
        return self._sources[key].series_of(rule) if key else None

    def save(self) -> list[Message]:
        """Stores everything, and returns the messages to publish. Call it last in the transaction."""
        connection, now = self._connection, self._now
        rules.put(connection, self._changed.values())
        rules.revise_series(connection, self._sources)
        rule_inputs.await_measurements(connection, self._awaited, now)
        demand.keep_fresh(connection, demand.Subject.AIR_QUALITY, self._needs_air_quality, now)
        points.mark_used(connection, [self._locations[id] for id in self._started_at], now)
        return [*alerts.revise(connection, self._revised), *alerts.record(connection, self._changes, now)]

    def _possible_sources(self, rule: Rule) -> list[SourceKey]:
        keys = [key] if (key := rules.source_of(rule)) else []
        if rule.selects_source:
            selection = self._inputs.select(self._locations[rule.location], rule.criterion.measurement)
            keys += [candidate.key for candidate in selection.nearest[:1]]
        elif rule.station and not rule.criterion.forecast_hours:
            keys.append((rule.location, rule.station))
        return keys

    def _review_forecast(self, rule: Rule) -> None:
        model, episode = self._inputs.model(self._locations[rule.location]), rule.state.episode
        rule.state.source_location = model.location
        before = episode and episode.finding
        changes = forecasts.evaluate_forecast(rule, model.steps, self._now)
        self._changes += changes
        if episode and not changes and episode.finding != before:
            self._revised.append(rule.alert(episode))

    def _select_source(self, rule: Rule, may_lose_source: bool) -> None:
        """Stays with the rule's source until that goes stale or a nearer one has a fresh value."""
        state, now, measurement = rule.state, self._now, rule.criterion.measurement
        nearest, passed_over = self._inputs.select(self._locations[rule.location], measurement)
        self._awaited.update((id, measurement) for id in passed_over)
        followed = rules.source_of(rule)
        is_among_nearest = any(candidate.key == followed for candidate in nearest)
        is_stale = bool(followed) and not is_among_nearest and now > self._stale_at(rule)
        is_lost = is_stale and may_lose_source
        if (
            nearest
            and not is_among_nearest
            and (is_lost or not followed or nearest[0].distance_km < state.distance_km)
        ):
            self._follow(rule, nearest[0], is_lost=is_lost)
        elif is_lost or not followed:
            self._estimate(rule, is_lost=is_lost)
        state.selected_at = now
        if rules.source_of(rule):
            stale_at = self._stale_at(rule)
            state.due_at = max(stale_at, now) + 1 if stale_at >= now or is_stale else now + EVALUATE_EVERY

    def _stale_at(self, rule: Rule) -> Millis:
        series = self.series_of(rule)
        stale_at = series.newest.time + STALE_AFTER if series and series.newest else 0
        if stale_at >= self._now or not rule.state.episode:
            return stale_at
        # After Barograph was down, the source gets time to report before its alert is given up.
        return max(stale_at, uptime.up_since(self._connection, self._now) + MIN_SILENCE)

    def _follow(self, rule: Rule, candidate: Candidate, *, is_lost: bool = False) -> None:
        """Moves the rule to a source, and evaluates that source's stored readings."""
        state, criterion, now, key = rule.state, rule.criterion, self._now, candidate.key
        # What this source measured while the location showed something else is not raised afterwards.
        evaluated_until = state.selected_at if state.has_model_data else 0
        if (previous := self.series_of(rule)) and previous.newest:
            evaluated_until = now if is_lost else previous.newest.time
        rules.release_series(self._sources, rule)
        (state.source_location, state.source), state.distance_km = key, candidate.distance_km
        if key not in self._sources:
            self._sources[key] = self._new_source(key)
        followed, replayed = self._sources[key], Series.for_criterion(criterion)
        source = rule_inputs.source(self._connection, key, followed)
        since = max(state.selected_at - MAX_READING_AGE, now - MAX_CATCH_UP)
        stored_points = readings.replay_for([rule], replayed, source, since, now + HOUR)
        # A series that exists stays where the consumer is, because its other rules have not seen the rest.
        if (series := followed.series_of(rule)) is None:
            followed.series.append(series := replayed)
        series.rule_count += 1
        if is_lost and (not stored_points or criterion.levels.is_calm(stored_points[-1].sample.value)):
            self._changes += rule.end_episode(now, EndReason.SOURCE_LOST)
        fresh_since = now - MAX_READING_AGE
        # The last value of a silent station would raise an alert that ends at once.
        detector = detector_state.get(self._connection, [key])[key]
        if rule.station and (silence := detector.episodes.get(AlertKind.STATION_SILENT)):
            fresh_since = max(fresh_since, silence.alert.starts_at - MIN_SILENCE + 1)
        limits = readings.CatchUp(state.selected_at, evaluated_until, fresh_since)
        self._changes += readings.catch_up(rule, stored_points, limits)

    def _new_source(self, key: SourceKey) -> SourceSeries:
        location, name = key
        station = registry.stations_by_code(self._connection, [name]).get(name)
        usual_gap = (station.expect_every or 0) * SECOND if station else 0
        zone = locations.by_ids(self._connection, [location])[location].time_zone
        return SourceSeries(zone, max(MAX_GAP, usual_gap * 3 // 2))

    def _estimate(self, rule: Rule, *, is_lost: bool) -> None:
        state, now, location = rule.state, self._now, self._locations[rule.location]
        rules.release_series(self._sources, rule)
        state.source, state.distance_km, state.replayed = NO_SOURCE, 0, None
        time = now - now % EVALUATE_EVERY
        state.due_at = time + EVALUATE_EVERY
        state.source_location = self._inputs.model(location).location
        if rule.criterion.measurement in rule_inputs.AIR_MEASUREMENTS:
            self._needs_air_quality.add(location.id)
        period = self._inputs.estimate(location, rule.criterion, time)
        state.has_model_data = period is not None
        if period is None or (is_lost and rule.criterion.levels.is_calm(period.value)):
            self._changes += rule.end_episode(now, EndReason.SOURCE_LOST)
        if period:
            follows_gap = is_lost or now - state.selected_at > MAX_GAP
            self._changes += forecasts.evaluate_estimate(rule, period, time, follows_gap=follows_gap)
