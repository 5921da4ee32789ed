"""Circles and boxes on a spherical Earth, and the grid that indexes locations.

The grid's cells are a quarter of a degree on each side. A strip is one row of cells, that is, a band of
latitude.
"""

from math import asin, cos, degrees, dist, floor, radians, sin
from typing import NamedTuple

# The Earth's mean radius. Elasticsearch uses the same value.
EARTH_RADIUS_KM = 6371.0088
# A cell is 28 km from south to north, so a search around one location touches only a few cells.
CELLS_PER_DEGREE = 4
# The extra column is for longitude 180 exactly.
_COLUMNS = 360 * CELLS_PER_DEGREE + 1


class Box(NamedTuple):
    """A bounding box, including its edges. If `west` is greater than `east`, it crosses the antimeridian."""

    south: float
    west: float
    north: float
    east: float

    def spans(self) -> list[tuple[float, float]]:
        """Returns the box's longitudes as one or two ranges that do not cross the antimeridian."""
        return [(self.west, self.east)] if self.west <= self.east else [(self.west, 180), (-180, self.east)]

    def strips(self) -> range:
        return range(strip(self.south), strip(self.north) + 1)

    def cells(self) -> list[int]:
        """Returns the numbers of the grid cells that the box touches."""
        columns = [n for west, east in self.spans() for n in range(_column(west), _column(east) + 1)]
        return [strip_number * _COLUMNS + column for strip_number in self.strips() for column in columns]


class Circle(NamedTuple):
    latitude: float
    longitude: float
    radius_km: float

    def contains(self, latitude: float, longitude: float) -> bool:
        return distance_km((self.latitude, self.longitude), (latitude, longitude)) <= self.radius_km

    def bounds(self) -> Box:
        angle = self.radius_km / EARTH_RADIUS_KM
        south, north = self.latitude - degrees(angle), self.latitude + degrees(angle)
        if south <= -90 or north >= 90:
            return Box(max(south, -90), -180, min(north, 90), 180)
        half_width = degrees(asin(min(1, sin(angle) / cos(radians(self.latitude)))))
        west, east = self.longitude - half_width, self.longitude + half_width
        return Box(south, west + 360 if west <= -180 else west, north, east - 360 if east >= 180 else east)


def strip(latitude: float) -> int:
    return floor((latitude + 90) * CELLS_PER_DEGREE)


def cell(latitude: float, longitude: float) -> int:
    return strip(latitude) * _COLUMNS + _column(longitude)


def unit_vector(latitude: float, longitude: float) -> tuple[float, float, float]:
    """Returns the point on the unit sphere.

    With it, SQL can compare distances without trigonometric functions, which some SQLite builds lack.
    """
    lat, lon = radians(latitude), radians(longitude)
    return cos(lat) * cos(lon), cos(lat) * sin(lon), sin(lat)


def distance_km(start: tuple[float, float], end: tuple[float, float]) -> float:
    return 2 * EARTH_RADIUS_KM * asin(min(1, dist(unit_vector(*start), unit_vector(*end)) / 2))


def _column(longitude: float) -> int:
    return floor((longitude + 180) * CELLS_PER_DEGREE)
