"""Stores users' alert rules, and the series of each source (a station or an airport) that rules follow.

Two locks guard them. Every writer but the consumer of readings first takes `lock`. A rule that follows a
source is also changed only under the lock of that source's location, which the consumer holds when it saves.
"""

import secrets
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Index, Integer, LargeBinary, Row, Table, func, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.rules.readings import SourceSeries
from core.weather.rules.records import NO_SOURCE, Rule
from stores.current import SourceKey

MAX_RULES = 100
"""The limit for each user."""
CONSUMER = "alerts"
"""The name of the consumer of readings, which is also the scope of its locks."""

rules = Table(
    "alert_rules",
    metadata,
    Column("id", Key, primary_key=True),
    Column("user", Key, nullable=False, index=True),
    Column("body", LargeBinary, nullable=False),
    # The other columns repeat fields of `body`.
    Column("location", Key, nullable=False),
    Column("source_location", Key, nullable=False),
    Column("source", Key, nullable=False),
    Column("measurement", Key, nullable=False),
    Column("due_at", BigInteger, index=True),
    Index(None, "location", "source"),
    Index(None, "source_location", "source", "measurement"),
)
# The grid cell of each rule that selects its source among those nearby.
cells = Table(
    "alert_rule_cells",
    metadata,
    Column("rule", Key, primary_key=True),
    Column("cell", Integer, nullable=False),
    Column("measurement", Key, nullable=False),
    Index(None, "cell", "measurement"),
)
# A source has a row only while a rule follows it.
sources = Table(
    "alert_rule_sources",
    metadata,
    Column("location", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("series", LargeBinary, nullable=False),
)

_encode = msgspec.msgpack.Encoder().encode
_decode_rule = msgspec.msgpack.Decoder(Rule).decode
decode_series = msgspec.msgpack.Decoder(SourceSeries).decode


def lock(connection: Connection) -> None:
    rows.lock(connection, rules.name, [""])


def lock_sources(connection: Connection, keys: Iterable[SourceKey]) -> None:
    """Call it once in a transaction, after `lock`, because locks that are taken in two steps can deadlock."""
    if locations := {location for location, _ in keys}:
        rows.lock(connection, CONSUMER, locations)


def source_of(rule: Rule) -> SourceKey | None:
    state = rule.state
    return None if state.source == NO_SOURCE else (state.source_location, state.source)


def by_ids(connection: Connection, ids: Collection[str]) -> dict[str, Rule]:
    return {rule.id: rule for rule in _decoded(rows.get(connection, rules, {(id,) for id in ids}))}


def of_user(connection: Connection, user: str) -> list[Rule]:
    """Returns the user's rules, oldest first."""
    found = _decoded(rows.get(connection, rules, [(user,)], by=("user",)))
    return sorted(found, key=lambda rule: (rule.created_at, rule.id))


def count_of_user(connection: Connection, user: str) -> int:
    return connection.scalar(select(func.count()).where(rules.c.user == user)) or 0


def following(connection: Connection, source: SourceKey, measurement: str) -> list[Rule]:
    by = ("source_location", "source", "measurement")
    return _decoded(rows.get(connection, rules, [(*source, measurement)], by=by))


def reading_forecasts_of(connection: Connection, locations: Collection[str]) -> list[Rule]:
    """Returns the rules that follow no readings, and are at these locations or use their forecasts."""
    keys = {(id, NO_SOURCE) for id in locations}
    found = {
        row[0]: row
        for column in ("location", "source_location")
        for row in rows.get(connection, rules, keys, by=(column, "source"))
    }
    return _decoded(found.values())


def ids_in_cells(connection: Connection, keys: Collection[tuple[int] | tuple[int, str]]) -> set[str]:
    """Returns the rules that select their source. The keys are all (cell) or all (cell, measurement)."""
    by = ("cell", "measurement")[: max(map(len, keys), default=1)]
    return {row[0] for row in rows.get(connection, cells, keys, by=by)}


def due(connection: Connection, now: Millis, limit: int) -> list[Rule]:
    """Returns the rules that are due for a review, the longest overdue first."""
    query = select(rules).where(rules.c.due_at <= now).order_by(rules.c.due_at).limit(limit)
    return _decoded(connection.execute(query))


def all_locations(connection: Connection) -> set[str]:
    return set(connection.scalars(select(rules.c.location).distinct()))


def locations_among(connection: Connection, ids: Collection[str]) -> set[str]:
    """Returns those of the locations that have a rule."""
    return set(connection.scalars(select(rules.c.location).distinct().where(rules.c.location.in_(ids))))


def put(connection: Connection, changed: Iterable[Rule]) -> None:
    rows.put(
        connection,
        rules,
        [
            (
                rule.id,
                rule.user,
                _encode(rule),
                rule.location,
                rule.state.source_location,
                rule.state.source,
                rule.criterion.measurement,
                rule.state.due_at,
            )
            for rule in changed
        ],
    )


def put_cell(connection: Connection, rule: Rule, cell: int) -> None:
    rows.put(connection, cells, [(rule.id, cell, rule.criterion.measurement)])


def remove(connection: Connection, ids: Collection[str]) -> None:
    for table in (rules, cells):
        rows.remove(connection, table, [(id,) for id in ids])


def encoded_series(connection: Connection, keys: Collection[SourceKey]) -> dict[SourceKey, bytes]:
    return {(location, source): series for location, source, series in rows.get(connection, sources, keys)}


def series_by_source(connection: Connection, keys: Collection[SourceKey]) -> dict[SourceKey, SourceSeries]:
    return {key: decode_series(encoded) for key, encoded in encoded_series(connection, keys).items()}


def put_series(connection: Connection, by_source: Mapping[SourceKey, SourceSeries]) -> None:
    rows.put(connection, sources, [(*key, _encode(series)) for key, series in by_source.items()])


def revise_series(connection: Connection, by_source: Mapping[SourceKey, SourceSeries]) -> None:
    """Stores the series of sources whose rules have changed, so that the consumer loads those again."""
    for source in by_source.values():
        source.series = [series for series in source.series if series.rule_count]
        # A counter could repeat an earlier value after the row was deleted and created again.
        source.revision = secrets.randbits(32)
        for series in source.series:
            series.wake_at = 0
    put_series(connection, {key: source for key, source in by_source.items() if source.series})
    rows.remove(connection, sources, [key for key, source in by_source.items() if not source.series])


def release_series(by_source: Mapping[SourceKey, SourceSeries], rule: Rule) -> None:
    """Records that the rule no longer follows its source, if it had one."""
    if (key := source_of(rule)) and (series := by_source[key].series_of(rule)):
        series.rule_count -= 1


def forget_user(connection: Connection, user: str) -> None:
    # The user's lock keeps new rules out, so a user without rules need not wait for the other locks.
    if not count_of_user(connection, user):
        return
    lock(connection)
    owned = rows.get(connection, rules, [(user,)], by=("user",))
    keys = {(row.source_location, row.source) for row in owned if row.source != NO_SOURCE}
    lock_sources(connection, keys)
    by_source = series_by_source(connection, keys)
    for rule in _decoded(row for row in owned if (row.source_location, row.source) in by_source):
        release_series(by_source, rule)
    revise_series(connection, by_source)
    remove(connection, [row.id for row in owned])


def _decoded(rule_rows: Iterable[Row[*tuple[Any, ...]]]) -> list[Rule]:
    return sorted((_decode_rule(row[2]) for row in rule_rows), key=lambda rule: rule.id)
