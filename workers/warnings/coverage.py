"""Tests which of many points lie inside a weather warning's polygons and circles.

It runs in a thread, and NumPy releases the GIL, so the event loop is not blocked. Polygons' coordinates are
integer steps of about one metre, so the cross products below are exact, even for a point on an edge. `y` is a
latitude and `x` a longitude, in those steps.
"""

from collections.abc import Mapping
from math import pi, sin

import numpy as np
from numpy.typing import NDArray

from core.weather.warnings.shapes import STEPS_PER_DEGREE, Point, unpack
from stores.locations.geometry import EARTH_RADIUS_KM, Box, Circle, unit_vector

FloatArray = NDArray[np.float64]
Mask = NDArray[np.bool_]

_FULL_CIRCLE = 360 * STEPS_PER_DEGREE
# With this few points, or this few (point, edge) pairs, testing every pair is faster than splitting further.
_FEW_POINTS, _FEW_PAIRS = 16, 40_000


class Area:
    """The polygons and circles of one warning, unpacked, and their bounding box in `bounds`."""

    def __init__(self, packed: bytes) -> None:
        polygons, circles = unpack(packed)
        # A polygon is a list of rings: its outline, then its holes. Each ring is an array with latitudes in
        # row 0 and longitudes in row 1. They are packed as differences, which `cumsum` undoes.
        self._polygons = [
            [np.cumsum(ring, axis=1, dtype=np.float64) for ring in polygon] for polygon in polygons
        ]
        self._circles = [
            Circle(latitude, _wrap_longitude(longitude), radius_km)
            for latitude, longitude, radius_km in circles
        ]
        # Each box is (south, west, north, east).
        boxes = [[*outline.min(axis=1), *outline.max(axis=1)] for outline, *_ in self._polygons]
        for south, west, north, east in (circle.bounds() for circle in self._circles):
            box = (south, west, north, east if west <= east else east + 360)
            boxes.append([degrees * STEPS_PER_DEGREE for degrees in box])
        # The box is one step larger on each side, to include points that are rounded onto an edge.
        south, west = ((np.min(boxes, axis=0)[:2] - 1) / STEPS_PER_DEGREE).tolist()
        north, east = ((np.max(boxes, axis=0)[2:] + 1) / STEPS_PER_DEGREE).tolist()
        west, east = (-180, 180) if east - west >= 360 else (_wrap_longitude(west), _wrap_longitude(east))
        self.bounds = Box(max(south, -90), west, min(north, 90), east)

    def select(self, points: Mapping[str, Point]) -> set[str]:
        """Returns the ids of the points inside the area. A point on an edge, even a hole's, is inside.

        Each point is a latitude and a longitude, in degrees.
        """
        degrees = np.array(list(points.values()), dtype=np.float64).reshape(-1, 2)
        order = np.argsort(degrees[:, 0])
        degrees = degrees[order].T
        y, x = np.round(degrees * STEPS_PER_DEGREE)
        covered = np.zeros(len(y), dtype=np.bool_)

        def uncovered_between(south: float, north: float) -> NDArray[np.intp]:
            """Returns the indexes of the uncovered points between two latitudes, or within a step of them."""
            start, end = np.searchsorted(y, [south - 1, north + 2])
            return np.flatnonzero(~covered[start:end]) + int(start)

        for outline, *holes in self._polygons:
            near = uncovered_between(outline[0].min(), outline[0].max())
            inside, on_edge = _locate_in_ring(outline, y[near], x[near])
            near = near[inside | on_edge]
            for hole in holes:
                inside, on_edge = _locate_in_ring(hole, y[near], x[near])
                near = near[~inside | on_edge]
            covered[near] = True
        latitudes, longitudes = np.radians(degrees)
        vectors = np.array(
            [
                np.cos(latitudes) * np.cos(longitudes),
                np.cos(latitudes) * np.sin(longitudes),
                np.sin(latitudes),
            ]
        )
        for circle in self._circles:
            box = circle.bounds()
            near = uncovered_between(box.south * STEPS_PER_DEGREE, box.north * STEPS_PER_DEGREE)
            offsets = vectors[:, near] - np.array(unit_vector(circle.latitude, circle.longitude))[:, None]
            chord = 2 * sin(min(pi, circle.radius_km / EARTH_RADIUS_KM) / 2)
            # The margin allows for rounding error, so that a circle of radius 0 contains its own centre.
            covered[near] = np.linalg.norm(offsets, axis=0) <= chord + 1e-12
        ids = list(points)
        return {ids[index] for index in order[covered].tolist()}


def _locate_in_ring(ring: FloatArray, y: FloatArray, x: FloatArray) -> tuple[Mask, Mask]:
    """Returns two masks: the points that are inside the ring, and the points that are on one of its edges.

    It uses ray casting: a point is inside if a ray to the east crosses an odd number of edges. A jagged ring
    has thousands of edges at every latitude, which makes the usual index by latitude slow. The points are
    therefore split in half recursively, and each group keeps only the edges that cross its bounding box.
    """
    # Longitudes are shifted to lie east of the ring's west end, as a ring may cross the antimeridian.
    x = (west := ring[1].min()) + (x - west) % _FULL_CIRCLE
    inside, on_edge = np.zeros((2, len(y)), dtype=np.bool_)
    following = np.roll(ring, -1, axis=1)
    rises = ring[0] <= following[0]
    # Each edge as (y0, x0, y1, x1), directed from south to north.
    northward_edges = np.concatenate([np.where(rises, ring, following), np.where(rises, following, ring)])
    groups = [(np.flatnonzero(x <= ring[1].max()), northward_edges)]
    while groups:
        group, edges = groups.pop()
        if not (group.size and edges.size):
            continue
        py, px = y[group], x[group]
        south, north, west, east = py.min(), py.max(), px.min(), px.max()
        y0, x0, y1, x1 = edges
        side = _side(edges, (south + north) / 2, (west + east) / 2)
        # The largest difference in `side` between the centre of the box and one of its corners.
        spread = (abs(x1 - x0) * (north - south) + (y1 - y0) * (east - west)) / 2
        relevant = (y0 <= north) & (y1 >= south) & (side >= -spread) & (np.maximum(x0, x1) >= west)
        east_of_box = relevant & ((side > spread) | (np.minimum(x0, x1) > east))
        # A point's ray crosses an edge that lies east of the box if the point's latitude is within the edge's
        # span. The number of such edges is odd if an odd number of their ends are at or south of the point.
        ends = np.sort(np.concatenate([y0[east_of_box], y1[east_of_box]]))
        inside[group] ^= np.searchsorted(ends, py, side="right") % 2 == 1
        edges = edges.compress(relevant & ~east_of_box, axis=1)
        if len(group) > _FEW_POINTS and len(group) * edges.shape[1] > _FEW_PAIRS:
            by_position = group[np.argsort(py if north - south > east - west else px)]
            groups += [(half, edges) for half in np.array_split(by_position, 2)]
            continue
        y0, x0, y1, x1 = edges
        py, px = py[:, None], px[:, None]
        side = _side(edges, py, px)
        inside[group] ^= np.logical_xor.reduce((side > 0) & (y0 <= py) & (py < y1), axis=1)
        if (collinear := side == 0).any():
            between = (y0 <= py) & (py <= y1) & (np.minimum(x0, x1) <= px) & (px <= np.maximum(x0, x1))
            on_edge[group] = (collinear & between).any(axis=1)
    return inside, on_edge


def _side(edges: FloatArray, y: FloatArray, x: FloatArray) -> FloatArray:
    """Returns a cross product that is positive where an edge's line passes east of the point."""
    y0, x0, y1, x1 = edges
    side: FloatArray = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
    return side


def _wrap_longitude(longitude: float) -> float:
    return (longitude + 180) % 360 - 180
