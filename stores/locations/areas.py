"""Boxes and circles as conditions on the table of locations."""

from math import cos, pi

from sqlalchemy import ColumnElement, Connection, and_, or_, select

from stores.locations import geometry
from stores.locations.geometry import Box, Circle
from stores.locations.records import locations

_location = locations.c
# Adding 0 stops the query planner from using the longitude index, which would scan every small village.
_UNINDEXED_LONGITUDE = _location.longitude + 0


def on_grid(box: Box, min_rank: int = 0) -> ColumnElement[bool]:
    """Returns an indexed condition for the box's grid strips and longitudes, and a minimum rank."""
    if min_rank:
        return and_(_location.strip.in_(box.strips()), _location.standing >= min_rank, between_meridians(box))
    return and_(_location.strip.in_(box.strips()), between_meridians(box, _location.longitude))


def between_meridians(
    box: Box, longitude: ColumnElement[float] = _UNINDEXED_LONGITUDE
) -> ColumnElement[bool]:
    return or_(*(longitude.between(west, east) for west, east in box.spans()))


def points_in(connection: Connection, box: Box, strips: range) -> dict[str, tuple[float, float]]:
    """Returns the coordinates, by id, of the locations in those grid strips and within the
    box's longitudes.
    """
    query = select(_location.id, _location.latitude, _location.longitude).where(
        _location.strip.in_(strips), between_meridians(box, _location.longitude)
    )
    return {id: (latitude, longitude) for id, latitude, longitude in connection.execute(query)}


def inside(circle: Circle) -> ColumnElement[bool]:
    # The margin covers rounding errors, so that a circle always contains its centre, and a whole-Earth circle
    # the antipode.
    return closeness(circle) >= cos(min(pi, circle.radius_km / geometry.EARTH_KM)) - 1e-15


def closeness(circle: Circle) -> ColumnElement[float]:
    """Returns the cosine of the angle between a location and the circle's centre. It is larger for nearer
    locations.
    """
    x, y, z = geometry.unit_vector(circle.latitude, circle.longitude)
    return _location.x * x + _location.y * y + _location.z * z
