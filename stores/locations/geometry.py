"""Circles and boxes on a spherical Earth, and the grid that indexes locations.

The grid's cells are a quarter of a degree on each side. A strip is one row of cells, that is, a band of
latitude.
"""

from math import acos, asin, cos, degrees, dist, floor, pi, radians, sin
from typing import NamedTuple

# The Earth's mean radius. Elasticsearch uses the same value.
EARTH_RADIUS_KM = 6371.0088
# A cell is 28 km from south to north, so a search around one location touches only a few cells.
CELLS_PER_DEGREE = 4
# The extra column is for longitude 180 exactly.
_COLUMNS = 360 * CELLS_PER_DEGREE + 1
# A ring is covered with boxes in at most this many bands of latitude. More bands fit it more closely, but
# make a longer query.
RING_BANDS = 16
# In radians, about 6 metres. A ring is widened by this much on both sides, to cover rounding errors.
_RING_MARGIN = 1e-6


class Box(NamedTuple):
    """A bounding box, including its edges. If `west` is greater than `east`, it crosses the antimeridian."""

    south: float
    west: float
    north: float
    east: float

    def spans(self) -> list[tuple[float, float]]:
        """Returns the box's longitudes as one or two ranges that do not cross the antimeridian."""
        return [(self.west, self.east)] if self.west <= self.east else [(self.west, 180), (-180, self.east)]

    def intersection(self, other: "Box") -> list["Box"]:
        """Returns the area that both boxes cover, as boxes that do not cross the antimeridian."""
        south, north = max(self.south, other.south), min(self.north, other.north)
        overlaps = (
            Box(south, max(west, other_west), north, min(east, other_east))
            for west, east in self.spans()
            for other_west, other_east in other.spans()
        )
        return [box for box in overlaps if box.south <= box.north and box.west <= box.east]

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

    def ring_bounds(self, inner_radius_km: float) -> list[Box]:
        """Returns boxes that cover the part of the circle that is at least that far from its centre."""
        outer = min(pi, self.radius_km / EARTH_RADIUS_KM + _RING_MARGIN)
        inner = max(0, inner_radius_km / EARTH_RADIUS_KM - _RING_MARGIN)
        first, last = (strip(max(-90, min(90, self.latitude + side * degrees(outer)))) for side in (-1, 1))
        step = (last - first) // RING_BANDS + 1
        boxes = []
        for start in range(first, last + 1, step):
            south, north = (min(90, n / CELLS_PER_DEGREE - 90) for n in (start, start + step))
            nearest = min(self._half_widths(inner, south, north))
            farthest = max(self._half_widths(outer, south, north))
            if nearest > farthest:
                continue
            for west, east in ((-farthest, -nearest), (nearest, farthest)):
                west, east = self.longitude + west, self.longitude + east
                # A span that reaches the antimeridian continues on its other side.
                boxes += [
                    Box(south, max(-180, west + turn), north, min(180, east + turn))
                    for turn in (-360, 0, 360)
                    if west + turn <= 180 and east + turn >= -180
                ]
        return boxes

    def _half_widths(self, angle: float, south: float, north: float) -> list[float]:
        """Returns how many degrees of longitude a circle of this angular radius reaches from the centre.

        The values include the least and the greatest between the two latitudes.
        """
        centre, latitudes = radians(self.latitude), [radians(south), radians(north)]
        # The width has one turning point, where the circle runs along a meridian.
        if abs(sin(centre)) < abs(cos(angle)):
            turning_point = asin(sin(centre) / cos(angle))
            latitudes.append(max(latitudes[0], min(latitudes[1], turning_point)))
        cosines = ((cos(angle) - sin(centre) * sin(lat)) / (cos(centre) * cos(lat)) for lat in latitudes)
        return [degrees(acos(max(-1, min(1, cosine)))) for cosine in cosines]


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
