"""Which of many points lie in a warning's shapes. It runs in a thread, and NumPy leaves the GIL to the loop.

Coordinates are whole steps of about a metre, so the products below are exact, also for a point on an edge.
"""

from collections.abc import Mapping
from math import pi, sin

import numpy as np
from numpy.typing import NDArray

from core.weather.warnings.shapes import STEPS_PER_DEGREE, Point, unpack
from stores.locations.geometry import EARTH_KM, Box, Circle, unit_vector

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]

_TURN = 360 * STEPS_PER_DEGREE
# With this few points, or pairs of a point and an edge, testing every pair is quicker than splitting.
_FEW_POINTS, _FEW_PAIRS = 16, 40_000


class Area:
    def __init__(self, packed: bytes) -> None:
        polygons, circles = unpack(packed)
        # A ring is a row of latitudes and a row of longitudes.
        self._polygons = [[np.cumsum(ring, axis=1, dtype=np.float64) for ring in one] for one in polygons]
        self._circles = [Circle(north, _wrapped(east), radius) for north, east, radius in circles]
        boxes = [[*outline.min(axis=1), *outline.max(axis=1)] for outline, *_ in self._polygons]
        for south, west, north, east in (circle.bounds() for circle in self._circles):
            box = (south, west, north, east if west <= east else east + 360)
            boxes.append([degrees * STEPS_PER_DEGREE for degrees in box])
        # One step more on each side, for points that are rounded onto an edge.
        south, west = ((np.min(boxes, axis=0)[:2] - 1) / STEPS_PER_DEGREE).tolist()
        north, east = ((np.max(boxes, axis=0)[2:] + 1) / STEPS_PER_DEGREE).tolist()
        west, east = (-180, 180) if east - west >= 360 else (_wrapped(west), _wrapped(east))
        self.bounds = Box(max(south, -90), west, min(north, 90), east)

    def select(self, points: Mapping[str, Point]) -> set[str]:
        """An edge belongs to its polygon, also a hole's."""
        degrees = np.array(list(points.values()), dtype=np.float64).reshape(-1, 2)
        order = np.argsort(degrees[:, 0])
        degrees = degrees[order].T
        y, x = np.round(degrees * STEPS_PER_DEGREE)
        found = np.zeros(len(y), dtype=np.bool_)

        def not_found_between(south: float, north: float) -> NDArray[np.intp]:
            start, end = np.searchsorted(y, [south - 1, north + 2])
            return np.flatnonzero(~found[start:end]) + int(start)

        for outline, *holes in self._polygons:
            near = not_found_between(outline[0].min(), outline[0].max())
            inside, on_edge = _locate(outline, y[near], x[near])
            near = near[inside | on_edge]
            for hole in holes:
                inside, on_edge = _locate(hole, y[near], x[near])
                near = near[~inside | on_edge]
            found[near] = True
        up, around = np.radians(degrees)
        vectors = np.array([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
        for circle in self._circles:
            box = circle.bounds()
            near = not_found_between(box.south * STEPS_PER_DEGREE, box.north * STEPS_PER_DEGREE)
            offsets = vectors[:, near] - np.array(unit_vector(circle.latitude, circle.longitude))[:, None]
            chord = 2 * sin(min(pi, circle.radius_km / EARTH_KM) / 2)
            # The margin is a rounding error's worth, so that a circle holds its own centre.
            found[near] = np.linalg.norm(offsets, axis=0) <= chord + 1e-12
        ids = list(points)
        return {ids[index] for index in order[found].tolist()}


def _locate(ring: Numbers, y: Numbers, x: Numbers) -> tuple[Flags, Flags]:
    """Whether a ray to the east from each point crosses an odd number of edges, and whether it is on one.

    A jagged ring has thousands of edges at every latitude, which makes the usual index by latitude slow.
    So the points are halved again and again, and a group keeps only the edges that pass through its box.
    """
    x = (west := ring[1].min()) + (x - west) % _TURN
    odd, on_edge = np.zeros((2, len(y)), dtype=np.bool_)
    following = np.roll(ring, -1, axis=1)
    rises = ring[0] <= following[0]
    upwards = np.concatenate([np.where(rises, ring, following), np.where(rises, following, ring)])
    groups = [(np.flatnonzero(x <= ring[1].max()), upwards)]
    while groups:
        group, edges = groups.pop()
        if not (group.size and edges.size):
            continue
        py, px = y[group], x[group]
        south, north, west, east = py.min(), py.max(), px.min(), px.max()
        y0, x0, y1, x1 = edges
        side = _side(edges, (south + north) / 2, (west + east) / 2)
        # The most that `side` differs between the middle of the box and a corner.
        spread = (abs(x1 - x0) * (north - south) + (y1 - y0) * (east - west)) / 2
        matters = (y0 <= north) & (y1 >= south) & (side >= -spread) & (np.maximum(x0, x1) >= west)
        beyond = matters & ((side > spread) | (np.minimum(x0, x1) > east))
        # An edge east of the box is crossed from every latitude at which it has begun and not ended.
        ends = np.sort(np.concatenate([y0[beyond], y1[beyond]]))
        odd[group] ^= np.searchsorted(ends, py, side="right") % 2 == 1
        edges = edges.compress(matters & ~beyond, axis=1)
        if len(group) > _FEW_POINTS and len(group) * edges.shape[1] > _FEW_PAIRS:
            by_position = group[np.argsort(py if north - south > east - west else px)]
            groups += [(half, edges) for half in np.array_split(by_position, 2)]
            continue
        y0, x0, y1, x1 = edges
        py, px = py[:, None], px[:, None]
        side = _side(edges, py, px)
        odd[group] ^= np.logical_xor.reduce((side > 0) & (y0 <= py) & (py < y1), axis=1)
        if (in_line := side == 0).any():
            between = (y0 <= py) & (py <= y1) & (np.minimum(x0, x1) <= px) & (px <= np.maximum(x0, x1))
            on_edge[group] = (in_line & between).any(axis=1)
    return odd, on_edge


def _side(edges: Numbers, y: Numbers, x: Numbers) -> Numbers:
    """Positive where an edge's line passes east of a point."""
    y0, x0, y1, x1 = edges
    side: Numbers = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
    return side


def _wrapped(longitude: float) -> float:
    return (longitude + 180) % 360 - 180
