"""Lists the stations and places that a map shows, with their newest values. Anyone may read these lists."""

from typing import NamedTuple

from sqlalchemy import Connection, Select, Table, exists, func, select

from stores import current, forecasts
from stores.locations import LocationKind, points
from stores.locations.records import locations
from stores.stations.registry import stations

# This condition alone decides which stations are on the map. A revoked station has no key.
_IS_LISTED = stations.c.key_hash.is_not(None)


class Marker(NamedTuple):
    key: str
    """A station's code, or a place's id. Each list is ordered by it."""
    location: str
    name: str
    latitude: float
    longitude: float


def list_stations(connection: Connection, after: str, limit: int) -> list[Marker]:
    """A station has its location's coordinates and, if it has no name of its own, its location's name."""
    name = func.coalesce(stations.c.name, locations.c.name, stations.c.code)
    query = (
        select(stations.c.code, stations.c.location, name, locations.c.latitude, locations.c.longitude)
        .outerjoin(locations, locations.c.id == stations.c.location)
        .where(_IS_LISTED, stations.c.code > after)
        .order_by(stations.c.code)
        .limit(limit)
    )
    # A point has no row in `locations`.
    return [
        Marker(*row) if row[3] is not None else Marker(row[0], row[1], row[2], *points.coordinates_of(row[1]))
        for row in connection.execute(query).all()
    ]


def list_places(connection: Connection, after: str, limit: int) -> list[Marker]:
    """Lists the towns and airports that have readings or a forecast of their own, and no listed station.

    Points are left out, because one that has a forecast is usually the home of whoever asked for it.
    """
    found = {
        Marker(*row)
        for table in (current.current_locations, forecasts.forecast_locations)
        for row in connection.execute(_places_in(table, after).limit(limit)).all()
    }
    return sorted(found)[:limit]


def _places_in(table: Table, after: str) -> Select[str, str, str, float, float]:
    id, column = table.c.location, locations.c
    return (
        select(id, column.id, column.name, column.latitude, column.longitude)
        .join(locations, column.id == id)
        .where(id > after, column.kind != LocationKind.SITE.value)
        .where(~exists().where(_IS_LISTED, stations.c.location == id))
        .order_by(id)
    )
