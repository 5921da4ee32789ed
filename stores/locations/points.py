"""Points: locations that are given by coordinates alone, rounded to 0.01°, with ids like `geo:44.43,-110.59`.

Everything about a point is computed from its id, so its weather and history never depend on a stored row. The
`points` table only lists those that are in use, because alerts are raised for them alone.
"""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from sqlalchemy import BigInteger, Column, Connection, Double, Integer, Table, or_, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.errors import BadInputError
from stores.alerts import rechecks, warnings
from stores.locations import geometry
from stores.locations.geometry import Box, Circle
from stores.locations.records import Location, LocationKind, check_coordinates, time_zone_at

ID_PREFIX = "geo:"

# The exponent is accepted because that is how most languages print a coordinate very close to zero.
_NUMBER = r"[+-]?(?:[0-9]{1,3}(?:\.[0-9]{0,24})?|\.[0-9]{1,24})(?:e[+-]?[0-9]{1,2})?"
_CLIENT_ID = re.compile(f"{ID_PREFIX}({_NUMBER}), ?({_NUMBER})", re.IGNORECASE | re.ASCII)

used_points = Table(
    "points",
    metadata,
    Column("id", Key, primary_key=True),
    # The cell of the latitude/longitude grid.
    Column("cell", Integer, nullable=False, index=True),
    Column("latitude", Double, nullable=False),
    Column("longitude", Double, nullable=False),
    Column("used_at", BigInteger, nullable=False, index=True),
)
_column = used_points.c


def point_at(latitude: float, longitude: float) -> Location:
    """Returns the nearest point, or raises BadInputError if a coordinate is out of range."""
    check_coordinates(latitude, longitude)
    # Adding 0.0 turns -0.0 into 0.0, and -180 is the same meridian as 180, so each point has only one id.
    latitude, longitude = round(latitude, 2) + 0.0, round(longitude, 2) + 0.0
    return _point(latitude, 180.0 if longitude == -180 else longitude)


def is_point_id(id: str) -> bool:
    """Returns whether the id is meant as a point's, valid or not. No other location's id has a colon."""
    return id[: len(ID_PREFIX)].lower() == ID_PREFIX


def parse_id(id: str) -> Location:
    """Returns the point for an id in any spelling, such as `geo:44.4312,-110`, or raises BadInputError."""
    if not (match := _CLIENT_ID.fullmatch(id)):
        raise BadInputError(
            f"{id[:80]!r} is not a point's id; write geo:LATITUDE,LONGITUDE in decimal degrees, "
            "as in geo:44.43,-110.59"
        )
    return point_at(float(match[1]), float(match[2]))


def coordinates_of(id: str) -> tuple[float, float]:
    """Returns the latitude and longitude in a stored point's id. It needs no look-up of a time zone."""
    latitude, longitude = id.removeprefix(ID_PREFIX).split(",")
    return float(latitude), float(longitude)


def check_id(id: str) -> None:
    """Raises BadInputError for a `geo:` id that is malformed or out of range. Any other id passes."""
    if is_point_id(id):
        parse_id(id)


def from_id(id: str) -> Location | None:
    """As `parse_id`, but returns None for an id that is not a valid point's."""
    try:
        return parse_id(id) if is_point_id(id) else None
    except BadInputError:
        return None


def mark_used(connection: Connection, locations: Iterable[Location], now: Millis) -> None:
    """Records that these points are in use, so that they get alerts. Other kinds of location are ignored."""
    used = {location.id: location.point for location in locations if location.kind is LocationKind.POINT}
    if not used:
        return
    lock(connection)
    last_use = {row.id: row.used_at for row in rows.get(connection, used_points, {(id,) for id in used})}
    rows.put(
        connection,
        used_points,
        [(id, geometry.cell(*point), *point, max(now, last_use.get(id, now))) for id, point in used.items()],
    )
    rechecks.add_by_position(connection, {id: point for id, point in used.items() if id not in last_use})


def mark_id_used(connection: Connection, id: str, now: Millis) -> None:
    """As `mark_used`, for the id of a location of any kind."""
    if point := from_id(id):
        mark_used(connection, [point], now)


def lock(connection: Connection) -> None:
    """Blocks other changes to the set of points in use, until the transaction ends."""
    # This is the warnings' lock, so that a point and a warning that arrive together cannot miss each other.
    warnings.lock(connection)


def awaiting_warnings(connection: Connection, ids: Collection[str]) -> set[str]:
    """Returns the locations that an active warning may cover, but has not been matched against yet.

    Those are new points, and locations of any kind whose zones have just changed.
    """
    return rechecks.waiting_locations(connection, ids)


def in_use(connection: Connection, ids: Collection[str]) -> list[Location]:
    found = rows.get(connection, used_points, {(id,) for id in ids})
    return [_point(row.latitude, row.longitude) for row in found]


def within(connection: Connection, circle: Circle) -> list[Location]:
    """Returns the points in use that lie inside the circle."""
    found = rows.get(connection, used_points, {(cell,) for cell in circle.bounds().cells()}, by=("cell",))
    return [
        _point(row.latitude, row.longitude) for row in found if circle.contains(row.latitude, row.longitude)
    ]


def positions_in(connection: Connection, box: Box, strips: range) -> dict[str, tuple[float, float]]:
    """Returns the coordinates, by id, of the points in use in those grid strips and the box's longitudes."""
    south, north = (strip / geometry.CELLS_PER_DEGREE - 90 for strip in (strips[0], strips[-1]))
    query = select(_column.id, _column.latitude, _column.longitude).where(
        _column.cell.between(geometry.cell(south, -180), geometry.cell(north, 180)),
        or_(*(_column.longitude.between(west, east) for west, east in box.spans())),
    )
    return {id: (latitude, longitude) for id, latitude, longitude in connection.execute(query)}


def unused_since(connection: Connection, time: Millis, limit: int) -> list[str]:
    query = select(_column.id).where(_column.used_at < time).order_by(_column.used_at, _column.id)
    return list(connection.scalars(query.limit(limit)))


def remove(connection: Connection, unused: Collection[Location]) -> None:
    lock(connection)
    rows.remove(connection, used_points, [(point.id,) for point in unused])
    # The warnings worker may have just read these points, and be about to raise alerts for them.
    rechecks.add_by_position(connection, {point.id: point.point for point in unused})


@lru_cache(maxsize=4096)
def _point(latitude: float, longitude: float) -> Location:
    north_south = f"{abs(latitude):.2f}° {'S' if latitude < 0 else 'N'}"
    east_west = f"{abs(longitude):.2f}° {'W' if longitude < 0 else 'E'}"
    return Location(
        id=f"{ID_PREFIX}{latitude:.2f},{longitude:.2f}",
        name=f"{north_south}, {east_west}",
        kind=LocationKind.POINT,
        country=None,
        region=None,
        latitude=latitude,
        longitude=longitude,
        time_zone=time_zone_at(latitude, longitude),
    )
