"""Tests which watched areas overlap a warning's shapes, and which locations they contain.

Polygons are flat, with the longitude as x and the latitude as y, as in GeoJSON. One that crosses the
antimeridian continues past 180, and is also tested as a copy on the other side. Call this module in a
thread: Shapely releases the GIL.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import ceil, floor
from typing import Any

import numpy as np
import shapely  # type: ignore[import-untyped]
from numpy.typing import NDArray

from core.weather.areas.records import Circle, Shape
from core.weather.warnings.shapes import STEPS_PER_DEGREE, Bounds, Point, unpack

Polygons = NDArray[np.object_]

# A warning's coordinates are rounded to about a metre, which turns a shared border into slivers of overlap.
# An area's polygons are therefore shrunk by this many degrees, about 2 metres, before they are stored.
BORDER_WIDTH = 2 / STEPS_PER_DEGREE
# A location this close to a shrunk polygon is on or inside its real border.
_BORDER_REACH = 1.5 * BORDER_WIDTH
_KM_PER_DEGREE = 111.19508
# A circle becomes a polygon with two vertices at each of this many latitudes.
_CIRCLE_ANGLES = np.linspace(0, np.pi, 65)
# The grids for sample points, from coarse to fine: the spacing in hundredths of a degree, and the most points
# that an area may have at that spacing. Each grid is part of the finer ones, so that areas share points.
_SAMPLE_GRIDS = (*((2**power, 40) for power in range(13, 2, -1)), (4, 12), (2, 12))
_MAX_TESTED_SAMPLES = 20_000
_MAX_SAMPLED_PARTS = 5


class WarningShape:
    """The polygons and circles of one hazard, from the result of `shapes.pack`."""

    def __init__(self, packed: bytes) -> None:
        encoded, circles = unpack(packed)
        polygons = [_circle_polygon(Circle(*circle)) for circle in circles]
        for rings in encoded:
            outline, *holes = (np.cumsum(ring, axis=1)[::-1].T / STEPS_PER_DEGREE for ring in rings)
            polygon = shapely.Polygon(outline, [align_hole(hole, outline) for hole in holes])
            # Holes may overlap each other or the outline's edge, and would then count as inside.
            if holes and not polygon.is_valid:
                polygon = shapely.make_valid(polygon, method="structure", keep_collapsed=False)
            polygons.append(polygon)
        self.polygons = _wrapped(shapely.get_parts(polygons))[0]
        shapely.prepare(self.polygons)


class AreaShapes:
    """The shapes of some areas, by their ids."""

    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        geometries = np.array([_geometry(shape) for shape in shapes.values()], dtype=np.object_)
        parts, owners = shapely.get_parts(geometries, return_index=True)
        self._polygons, originals = _wrapped(parts)
        self._ids = np.array(list(shapes), dtype=np.object_)[owners[originals]]
        self._tree = shapely.STRtree(self._polygons)

    def overlapping(self, warning: WarningShape) -> set[str]:
        _, found = self._tree.query(warning.polygons, predicate="intersects")
        return set(self._ids[found])

    def containing(self, points: "Points") -> dict[str, set[str]]:
        """Returns the ids of the points in each area that has any. A point on a border is inside."""
        parts, found = points.tree.query(self._polygons, predicate="dwithin", distance=_BORDER_REACH)
        inside = defaultdict(set)
        for area, point in zip(self._ids[parts], points.ids[found], strict=True):
            inside[area].add(point)
        return dict(inside)

    def bounds(self) -> list[Bounds]:
        """Returns one box around all shapes, or one on each side of the antimeridian."""
        boxes = shapely.bounds(self._polygons) + np.array([-1, -1, 1, 1]) * _BORDER_REACH
        boxes = np.clip(boxes, [-180, -90, -180, -90], [180, 90, 180, 90])
        is_western = boxes[:, 0] + boxes[:, 2] < 0
        is_wide = boxes[:, 2].max() - boxes[:, 0].min() > 180
        groups = (boxes[is_western], boxes[~is_western]) if is_wide else (boxes,)
        corners = (
            [*group.min(axis=0)[:2].tolist(), *group.max(axis=0)[2:].tolist()]
            for group in groups
            if group.size
        )
        return [(south, west, north, east) for west, south, east, north in corners]

    def inner_points(self) -> list[Point]:
        """Returns a point in each of the largest polygons, starting with the very largest."""
        largest = self._polygons[
            np.argsort(-shapely.area(self._polygons), kind="stable")[:_MAX_SAMPLED_PARTS]
        ]
        inner = shapely.get_coordinates(shapely.point_on_surface(largest))
        return [(y, (x + 180) % 360 - 180) for x, y in inner.tolist()]

    def grid_points(self) -> list[Point]:
        """Returns a few dozen points at most, which are spread evenly over the shapes."""
        bounds, found = self.bounds(), list[Point]()
        for spacing, limit in _SAMPLE_GRIDS:
            axes = [
                (_multiples(south, north, spacing), _multiples(west, east, spacing))
                for south, west, north, east in bounds
            ]
            if sum(len(rows) * len(columns) for rows, columns in axes) > _MAX_TESTED_SAMPLES:
                break
            grid = {f"{y} {x}": (y / 100, x / 100) for rows, columns in axes for y in rows for x in columns}
            inside = set[str]().union(*self.containing(Points(grid)).values())
            if len(inside) > limit:
                break
            found = sorted(grid[id] for id in inside)
        return found


class Points:
    """Positions by their ids, indexed for `AreaShapes.containing`."""

    def __init__(self, positions: Mapping[str, Point]) -> None:
        self.ids = np.array(list(positions), dtype=np.object_)
        coordinates = np.array(list(positions.values()), dtype=np.float64).reshape(-1, 2)
        self.tree = shapely.STRtree(shapely.points(coordinates[:, ::-1]))


def shrunk(polygons: Iterable[Any]) -> bytes | None:
    """Returns the polygons without their borders, as an area's `Shape`, or None if nothing is left."""
    # They are not merged, because that can take very long, and testing them one by one gives the same result.
    parts = shapely.get_parts(shapely.buffer(list(polygons), -BORDER_WIDTH, join_style="bevel"))
    parts = parts[~shapely.is_empty(parts)]
    return shapely.multipolygons(parts).wkb if parts.size else None


def align_hole(hole: NDArray[np.float64], outline: NDArray[np.float64]) -> NDArray[np.float64]:
    """Moves a hole by whole turns to its outline, which may give longitudes past the antimeridian."""
    turns = round(((outline[:, 0].min() + outline[:, 0].max()) / 2 - hole[0, 0]) / 360)
    aligned: NDArray[np.float64] = hole + np.array([360 * turns, 0])
    return aligned


def _geometry(shape: Shape) -> Any:
    return shapely.from_wkb(shape) if isinstance(shape, bytes) else _circle_polygon(shape)


def _circle_polygon(circle: Circle) -> Any:
    """Traces the circle northward on its east side and back on its west side, which also works at a pole."""
    # A warning's circle may have no radius, and then stands for its centre.
    degrees = min(max(circle.radius_km / _KM_PER_DEGREE, 1 / STEPS_PER_DEGREE), 180)
    south, north = max(circle.latitude - degrees, -90), min(circle.latitude + degrees, 90)
    y = (south + north) / 2 - (north - south) / 2 * np.cos(_CIRCLE_ANGLES)
    centre, latitudes = np.radians(circle.latitude), np.radians(y)
    # This is the haversine formula, solved for the difference in longitude.
    haversines = np.sin(np.radians(degrees) / 2) ** 2 - np.sin((latitudes - centre) / 2) ** 2
    haversines /= np.cos(centre) * np.cos(latitudes)
    half_widths = np.degrees(2 * np.arcsin(np.sqrt(np.clip(haversines, 0, 1))))
    x = circle.longitude + np.concatenate([half_widths, -half_widths[::-1]])
    return shapely.polygons(np.column_stack([x, np.concatenate([y, y[::-1]])]))


def _wrapped(polygons: Polygons) -> tuple[Polygons, NDArray[np.intp]]:
    """Moves or copies polygons to longitudes within ±180. Also returns the index of each one's original."""
    west, _, east, _ = shapely.bounds(polygons).T
    moved, originals = [polygons[:0]], [np.empty(0, dtype=np.intp)]
    for shift in (0, -360, 360):
        indexes = np.flatnonzero((west + shift < 180) & (east + shift > -180))
        offset = np.array([shift, 0])
        moved.append(shapely.transform(polygons[indexes], offset.__add__) if shift else polygons[indexes])
        originals.append(indexes)
    return np.concatenate(moved), np.concatenate(originals)


def _multiples(start: float, end: float, spacing: int) -> range:
    """Returns the multiples of `spacing` between two coordinates, in hundredths of a degree."""
    return range(ceil(start * 100 / spacing) * spacing, floor(end * 100) + 1, spacing)
