"""Reads back what a view is made from, without the readings that have been taken back.

The snapshot is always read after the events, so that a trim in between hides nothing.
"""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, exists, func, select

from core.clock import MINUTE, Millis
from core.database import rows
from core.database.distinct import distinct_values
from core.weather import rain
from core.weather.events import Reading
from core.weather.forecasts import Forecast
from core.weather.topics import LIVE_FOR, WeatherEvent
from stores import retractions
from stores.events import snapshots
from stores.events.tables import STORED_AT, Kind, decode, events, streams

_event, _retraction = events.c, retractions.table.c
_READINGS = (Kind.READING, Kind.COUNT)
_STANDING = ~exists().where(
    _retraction.location == _event.location,
    _retraction.source == _event.source,
    _retraction.starts_at <= _event.time,
    _retraction.ends_at > _event.time,
    _retraction.received_at >= _event.received_at,
)


def locations_after(connection: Connection, after: str, limit: int) -> list[str]:
    """Those that ever had an event."""
    ids = select(streams.c.location).where(streams.c.location > after).order_by(streams.c.location)
    return list(connection.scalars(ids.limit(limit)))


def versions_stored(
    connection: Connection, since: Millis, backfill: bool
) -> tuple[dict[str, range], Millis | None]:
    """The versions of each location that were stored in the first minute from then on that has any.

    Also returns the end of that minute, or None if nothing has been stored since.
    """
    start = connection.scalar(select(func.min(STORED_AT)).where(since <= STORED_AT))
    if start is None:
        return {}, None
    spans = select(_event.location, func.min(_event.version), func.max(_event.version))
    on_route = _event.backfill.is_not(not backfill)
    spans = spans.where(STORED_AT.between(start, start + MINUTE - 1), on_route)
    found = connection.execute(spans.group_by(_event.location))
    return {location: range(first, last + 1) for location, first, last in found}, start + MINUTE


def by_versions(connection: Connection, keys: list[tuple[str, int]], backfill: bool) -> list[WeatherEvent]:
    """Those that took the backfill topics, or the live ones, in the order of location and version."""
    found = sorted(rows.get(connection, events, keys), key=lambda row: row[:2])
    return [decode(row.event) for row in found if _is_backfill(row) == backfill]


def _is_backfill(row: Row[*tuple[Any, ...]]) -> bool:
    if row.backfill is None:  # Release 1 did not record it, so this goes by the rule of imports.
        return bool(row.kind != Kind.RETRACTION and row.received_at - row.time > LIVE_FOR)
    return bool(row.backfill)


def sources(connection: Connection, location: str) -> set[str]:
    """Those with readings among the stored events."""
    return {
        source
        for kind in _READINGS
        for source in distinct_values(
            connection, _event.source, _event.location == location, _event.kind == kind
        )
    }


def newest_readings(connection: Connection, location: str) -> list[Reading]:
    """All that bear on the location's current conditions, and a few more."""
    found = []
    for source in sources(connection, location):
        for kind in _READINGS:
            own = _of(location, source, kind)
            newest = select(_event.time).distinct().where(*own, _STANDING).order_by(_event.time.desc())
            if times := connection.scalars(newest.limit(rain.LOOK_BACK + 1)).all():
                found += _read(connection, select(_event.event).where(*own, _event.time.in_(times)))
    return retractions.standing(connection, [*found, *snapshots.get(connection, location)])


def forecasts(connection: Connection, location: str) -> list[Forecast]:
    stored = select(_event.event).where(_event.location == location, _event.kind == Kind.FORECAST)
    found = [*_read(connection, stored), *snapshots.get(connection, location)]
    return [event for event in found if isinstance(event, Forecast)]


def time_reached(
    connection: Connection, location: str, source: str, start: Millis, limit: int
) -> Millis | None:
    """How far about that many readings reach from `start`. None if there are no more."""
    times: list[Millis] = []
    for kind in _READINGS:
        later = select(_event.time).where(*_of(location, source, kind), _event.time >= start)
        times += connection.scalars(later.order_by(_event.time).limit(limit))
    return max(sorted(times)[:limit], default=None)


def readings(
    connection: Connection, location: str, source: str, start: Millis, stop: Millis
) -> list[Reading]:
    within = (_event.time >= start, _event.time < stop)
    queries = [select(_event.event).where(*_of(location, source, kind), *within) for kind in _READINGS]
    return retractions.standing(connection, [event for one in queries for event in _read(connection, one)])


def _of(location: str, source: str, kind: Kind) -> tuple[ColumnElement[bool], ...]:
    return _event.location == location, _event.kind == kind, _event.source == source


def _read(connection: Connection, query: Select[Any]) -> list[object]:
    return [decode(event) for event in connection.scalars(query)]
