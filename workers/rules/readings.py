"""Evaluates users' rules on the readings that the `alerts` worker consumes.

A source's series (see `core.weather.rules.series`) stay in memory between checkpoints. Its rules are loaded
only for a value that could change one of them, so rules that share a series add nothing to a reading's cost.
"""

from collections.abc import Collection, Iterable

import msgspec
from sqlalchemy import Connection

from core.weather.alerts import Change
from core.weather.batches import columns_of, unretracted
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.forecasts import Forecast
from core.weather.rules import readings
from core.weather.rules.records import Rule
from core.weather.rules.series import Series, Source
from core.weather.topics import WeatherEvent
from stores.alerts import rule_inputs, rules
from stores.current import SourceKey
from stores.history.spans import Origin
from stores.readings import retractions


class _FollowedSource:
    """The unsaved evaluation of one source's rules."""

    def __init__(self, key: SourceKey, encoded: bytes) -> None:
        self.key, self.encoded = key, encoded
        self.followed = rules.decode_series(encoded)
        self.changes: list[Change] = []
        self._rules: dict[str, list[Rule]] = {}
        self._loaded_states: dict[str, bytes] = {}

    def changed_rules(self) -> Iterable[Rule]:
        return (
            rule
            for loaded in self._rules.values()
            for rule in loaded
            if msgspec.msgpack.encode(rule.state) != self._loaded_states[rule.id]
        )

    def apply(
        self, connection: Connection, event: Reading | ReadingBatch | Retraction, retracted: list[Retraction]
    ) -> None:
        source = rule_inputs.source(connection, self.key, self.followed)
        if isinstance(event, Reading):
            if not any(retraction.covers(event) for retraction in retracted):
                for series in self.followed.series:
                    self._observe(connection, series, event, source)
        elif isinstance(event, ReadingBatch):
            batch = unretracted(columns_of(event), retracted)
            for series in self.followed.series:
                if len(batch) and not series.skip(batch, source):
                    for reading in series.inputs_of(batch).readings(event.source, event.location):
                        self._observe(connection, series, reading, source)
        else:
            for series in self.followed.series:
                affected = self._rules_of(connection, series)
                self.changes += readings.retract(series, affected, event, source)
                readings.set_quiet_range(series, affected)

    def _observe(self, connection: Connection, series: Series, reading: Reading, source: Source) -> None:
        previous = series.newest
        point = series.observe(reading, source)
        if point and readings.needs_rules(series, point, previous.time if previous else None):
            affected = self._rules_of(connection, series)
            for rule in affected:
                self.changes += readings.observe(rule, point)
            readings.set_quiet_range(series, affected)

    def _rules_of(self, connection: Connection, series: Series) -> list[Rule]:
        if (loaded := self._rules.get(series.measurement)) is None:
            loaded = self._rules[series.measurement] = rules.following(
                connection, self.key, series.measurement
            )
            self._loaded_states |= {rule.id: msgspec.msgpack.encode(rule.state) for rule in loaded}
        return [rule for rule in loaded if series.serves(rule.criterion)]


class RuleCache:
    """The rules' part of the consumer's in-memory state.

    With `backfill`, the events are imported history, which raises nothing but may belong to a total.
    """

    def __init__(self, backfill: bool) -> None:
        self._backfill = backfill
        self._events: list[WeatherEvent] = []
        self._seen: set[SourceKey] = set()
        self._sources: dict[SourceKey, _FollowedSource] = {}
        self.has_changes = False

    def add(self, connection: Connection, events: list[WeatherEvent]) -> None:
        keys = {(event.location, event.source) for event in events}
        self._evaluate(connection, keys, events)
        self._events += events
        self._seen |= keys

    def save(self, connection: Connection) -> list[Change]:
        """Stores the rules' states, and returns the alert changes for the caller to record."""
        # The consumer now holds the sources' locks, so this catches every change that it has not seen.
        self._evaluate(connection, self._seen, [])
        sources = self._sources.values()
        rules.put_series(connection, {source.key: source.followed for source in sources})
        rules.put(connection, [rule for source in sources for rule in source.changed_rules()])
        return [change for source in sources for change in source.changes]

    def _evaluate(
        self, connection: Connection, keys: Collection[SourceKey], events: list[WeatherEvent]
    ) -> None:
        """Applies the events. If a source's rules have changed in SQL, its unsaved events are repeated."""
        stored = rules.encoded_series(connection, keys)
        for key in [key for key in keys if key in self._sources and key not in stored]:
            del self._sources[key]
        if not stored:
            return
        outdated = set()
        for key, encoded in stored.items():
            if (source := self._sources.get(key)) is None or source.encoded != encoded:
                self._sources[key] = _FollowedSource(key, encoded)
                outdated.add(key)
        repeated = outdated & self._seen
        again = (
            [event for event in self._events if (event.location, event.source) in repeated]
            if repeated
            else []
        )
        pending = [event for event in (*again, *events) if (event.location, event.source) in stored]
        retracted = retractions.by_origin(connection, {event.location for event in pending})
        for event in pending:
            source = self._sources[event.location, event.source]
            if isinstance(event, Forecast):
                continue
            if self._backfill and not isinstance(event, Retraction):
                for series in source.followed.series:
                    series.amounts = None
            else:
                source.apply(connection, event, retracted.get(Origin(*source.key), []))
                self.has_changes |= bool(source.changes)
