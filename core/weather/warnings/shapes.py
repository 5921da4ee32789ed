"""The polygons and circles of a warning. Points are (latitude, longitude), as everywhere else."""

import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec

from core.errors import BadInputError

Point = tuple[float, float]
Ring = list[Point]

# About a metre.
STEPS_PER_DEGREE = 100_000
# For one message. A real one that traces the borders of districts has some 30,000 vertices.
MAX_VERTICES = 250_000
MAX_SHAPES = 20_000


class Polygon(NamedTuple):
    """Its longitudes run on past ±180 where it crosses the antimeridian."""

    outline: Ring
    holes: list[Ring]


class Shapes(NamedTuple):
    polygons: list[Polygon]
    circles: list[tuple[float, float, float]]
    """Latitude, longitude and the radius in km."""


class Unpacked(NamedTuple):
    polygons: list[list[tuple[list[int], list[int]]]]
    """Each is its outline and then its holes, as steps north and steps east from vertex to vertex."""
    circles: list[tuple[float, float, float]]


class TooLargeError(BadInputError):
    """Refuses the whole message, where another error in a shape costs only that shape."""


class ShapeCounter:
    """Enforces the limits of one message. Readers count a shape before they do the work of reading it."""

    def __init__(self) -> None:
        self._shapes = self._vertices = 0

    def add(self, vertex_counts: Iterable[int]) -> None:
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
    # NWS writes the western Aleutians as below -180.
    if not (-90 <= latitude <= 90 and -360 <= longitude <= 360):
        raise BadInputError(
            f"latitude {latitude:g}, longitude {longitude:g} is not on Earth; are they swapped?"
        )
    return latitude, longitude


def ring_of(points: Sequence[Point]) -> Ring:
    """Each edge goes the short way round, but for one from -180 to 180."""
    if len(set(points)) < 3:
        raise BadInputError("a polygon has fewer than three corners")
    ring, turns = [checked_point(*points[0])], 0
    for (_, before), point in pairwise(points):
        latitude, longitude = checked_point(*point)
        if 180 < abs(longitude - before) != 360:
            turns -= round((longitude - before) / 360)
        ring.append((latitude, longitude + 360 * turns))
    return ring


def bounds(ring: Ring) -> tuple[float, float, float, float]:
    """South, west, north and east."""
    latitudes, longitudes = zip(*ring, strict=True)
    return min(latitudes), min(longitudes), max(latitudes), max(longitudes)


def pack(shapes: Shapes) -> bytes:
    """As steps from corner to corner, compressed, so that a coastline fits a message. Empty for none."""
    if not shapes.polygons and not shapes.circles:
        return b""
    polygons = [
        [[_steps(axis) for axis in zip(*ring, strict=True)] for ring in (outline, *holes)]
        for outline, holes in shapes.polygons
    ]
    return zlib.compress(msgspec.json.encode((polygons, shapes.circles)))


def unpack(packed: bytes) -> Unpacked:
    return msgspec.json.decode(zlib.decompress(packed), type=Unpacked) if packed else Unpacked([], [])


def _steps(degrees: Sequence[float]) -> list[int]:
    return [to - start for start, to in pairwise([0, *(round(one * STEPS_PER_DEGREE) for one in degrees)])]
