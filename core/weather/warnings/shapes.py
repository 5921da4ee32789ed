"""The polygons and circles of an official warning's area, with their size limits and compressed form.

Points are (latitude, longitude), as everywhere else in the project.
"""

import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec

from core.errors import BadInputError

Point = tuple[float, float]
Bounds = tuple[float, float, float, float]
"""A box's south, west, north and east edges, in degrees."""
Ring = list[Point]

# Coordinates are stored as integer steps of about one metre.
STEPS_PER_DEGREE = 100_000
# The limits for one warning message. A real message that traces district borders has about 30,000 vertices.
MAX_VERTICES = 250_000
MAX_SHAPES = 20_000


class Polygon(NamedTuple):
    """An outline with optional holes. Its longitudes continue past ±180 if it crosses the antimeridian."""

    outline: Ring
    holes: list[Ring]


class Shapes(NamedTuple):
    polygons: list[Polygon]
    circles: list[tuple[float, float, float]]
    """Latitude, longitude and the radius in km."""


class DeltaEncodedShapes(NamedTuple):
    """The shapes as `unpack` returns them, with the polygons still delta-encoded."""

    polygons: list[list[tuple[list[int], list[int]]]]
    """Each polygon is its outline followed by its holes. Each ring is a list of latitude deltas and a list of
    longitude deltas, in units of 1 / `STEPS_PER_DEGREE`.
    """
    circles: list[tuple[float, float, float]]


class TooLargeError(BadInputError):
    """A warning message exceeds a size limit, so all of it is rejected.

    After any other error in a shape, the warning is kept, and only some or all of its shapes are discarded.
    """


class ShapeCounter:
    """Enforces the limits for one message. Parsers count each shape before they spend time parsing it."""

    def __init__(self) -> None:
        self._shapes = self._vertices = 0

    def add(self, vertex_counts: Iterable[int]) -> None:
        """Counts one shape for each item, which is that shape's number of vertices."""
        for count in vertex_counts:
            self._shapes += 1
            self._vertices += count
            if self._vertices > MAX_VERTICES:
                raise TooLargeError(
                    f"its polygons have over {MAX_VERTICES:,} vertices; simplify them, or split the warning"
                )
            if self._shapes > MAX_SHAPES:
                raise TooLargeError(
                    f"it has over {MAX_SHAPES:,} polygons, holes and circles; merge some, or split it"
                )


def checked_point(latitude: float, longitude: float) -> Point:
    # The US National Weather Service gives the western Aleutians longitudes below -180.
    if not (-90 <= latitude <= 90 and -360 <= longitude <= 360):
        raise BadInputError(
            f"latitude {latitude:g}, longitude {longitude:g} is not on Earth; are they swapped?"
        )
    return latitude, longitude


def ring_of(points: Sequence[Point]) -> Ring:
    """Validates the points, and shifts longitudes by 360 so that they do not jump at the antimeridian.

    Each edge takes the shorter way around the globe, except for an edge from -180 to 180.
    """
    if len(set(points)) < 3:
        raise BadInputError("a polygon has fewer than three corners")
    ring, turns = [checked_point(*points[0])], 0
    for (_, previous_longitude), point in pairwise(points):
        latitude, longitude = checked_point(*point)
        if 180 < abs(longitude - previous_longitude) != 360:
            turns -= round((longitude - previous_longitude) / 360)
        ring.append((latitude, longitude + 360 * turns))
    return ring


def bounds(ring: Ring) -> Bounds:
    latitudes, longitudes = zip(*ring, strict=True)
    return min(latitudes), min(longitudes), max(latitudes), max(longitudes)


def pack(shapes: Shapes) -> bytes:
    """Delta-encodes and compresses the shapes, so that even a coastline fits in an event log message.

    Returns empty bytes if there are no shapes.
    """
    polygons = [[_delta_encode(ring) for ring in (outline, *holes)] for outline, holes in shapes.polygons]
    return repack(DeltaEncodedShapes(polygons, shapes.circles))


def repack(shapes: DeltaEncodedShapes) -> bytes:
    """The inverse of `unpack`."""
    return zlib.compress(msgspec.json.encode(shapes)) if shapes.polygons or shapes.circles else b""


def unpack(packed: bytes) -> DeltaEncodedShapes:
    return (
        msgspec.json.decode(zlib.decompress(packed), type=DeltaEncodedShapes)
        if packed
        else DeltaEncodedShapes([], [])
    )


def _delta_encode(ring: Ring) -> tuple[list[int], list[int]]:
    latitudes, longitudes = zip(*ring, strict=True)
    return _deltas(latitudes), _deltas(longitudes)


def _deltas(degrees: Sequence[float]) -> list[int]:
    return [
        end - start
        for start, end in pairwise([0, *(round(coordinate * STEPS_PER_DEGREE) for coordinate in degrees)])
    ]
