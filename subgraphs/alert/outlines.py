"""Turns a warning's polygons and circles into a GeoJSON MultiPolygon that is small enough for a map.

Here, as in GeoJSON, a vertex is a longitude and then a latitude, in degrees.
"""

from itertools import chain
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from core.weather.warnings.shapes import STEPS_PER_DEGREE, DeltaEncodedShapes, unpack
from stores.locations.geometry import EARTH_RADIUS_KM

MAX_OUTLINE_VERTICES = 2000
# A circle has two vertices at each of this many latitudes, or fewer if a warning has very many circles.
CIRCLE_LATITUDES = 33
# The charges to the request's CPU budget, in units of about one microsecond.
OUTLINE_WORK = 300
RING_WORK = 4
VERTICES_PER_WORK = 2

Vertices = NDArray[np.float64]
Indexes = NDArray[np.intp]


class Outline(NamedTuple):
    geojson: str
    work: int
    """What it cost to build."""


class _Rings(NamedTuple):
    """The rings of all polygons in flat arrays, because a warning may have 20,000 of them."""

    vertices: Vertices
    sizes: Indexes
    """Each ring's number of vertices."""
    is_hole: NDArray[np.bool_]
    """A polygon is an outer ring, and the holes that follow it."""

    @property
    def starts(self) -> Indexes:
        return np.cumsum(self.sizes) - self.sizes


def build_outline(packed: bytes) -> Outline:
    shapes = unpack(packed)
    polygons, circles = _polygon_rings(shapes), _circle_rings(shapes)
    rings = _Rings._make(
        np.concatenate([first, second]) for first, second in zip(polygons, circles, strict=True)
    )
    geometry = {"type": "MultiPolygon", "coordinates": _simplified(rings)}
    work = OUTLINE_WORK + RING_WORK * len(rings.sizes) + len(rings.vertices) // VERTICES_PER_WORK
    return Outline(msgspec.json.encode(geometry).decode(), work)


def _polygon_rings(shapes: DeltaEncodedShapes) -> _Rings:
    rings = list(chain.from_iterable(shapes.polygons))
    sizes = np.array([len(latitudes) for latitudes, _ in rings], dtype=np.intp)
    deltas = [np.fromiter(chain.from_iterable(ring[axis] for ring in rings), np.int64) for axis in (1, 0)]
    # Each ring's deltas start from zero, so the total of the rings before it is subtracted.
    totals = np.vstack([[0, 0], np.cumsum(np.column_stack(deltas), axis=0)])
    steps = totals[1:] - np.repeat(totals[np.cumsum(sizes) - sizes], sizes, axis=0)
    is_hole = [index > 0 for polygon in shapes.polygons for index in range(len(polygon))]
    return _Rings(steps / STEPS_PER_DEGREE, sizes, np.array(is_hole, dtype=np.bool_))


def _circle_rings(shapes: DeltaEncodedShapes) -> _Rings:
    """Traces each circle northward on its east side, and back on its west side. That also works at a pole."""
    count = len(shapes.circles)
    latitudes, longitudes, radii = np.array(shapes.circles, dtype=np.float64).reshape(-1, 3).T[:, :, None]
    centre, angle = np.radians(latitudes), np.minimum(radii / EARTH_RADIUS_KM, np.pi)
    south, north = np.maximum(centre - angle, -np.pi / 2), np.minimum(centre + angle, np.pi / 2)
    rows = int(np.clip(MAX_OUTLINE_VERTICES // (2 * count + 1), 3, CIRCLE_LATITUDES))
    y = (south + north) / 2 - (north - south) / 2 * np.cos(np.linspace(0, np.pi, rows))
    cosines = (np.cos(angle) - np.sin(centre) * np.sin(y)) / (np.cos(centre) * np.cos(y))
    half_widths = np.degrees(np.arccos(np.clip(cosines, -1, 1)))
    x = longitudes + np.hstack([half_widths, -half_widths[:, ::-1]])
    vertices = np.stack([x, np.degrees(np.hstack([y, y[:, ::-1]]))], axis=-1).reshape(-1, 2)
    return _Rings(vertices, np.full(count, 2 * rows, dtype=np.intp), np.zeros(count, dtype=np.bool_))


def _simplified(rings: _Rings) -> list[list[list[list[float]]]]:
    """Keeps one vertex each time that a ring enters a cell of a grid, which grows until few enough remain.

    An outer ring that is left with too few vertices becomes the cells that it touches, so that no warned
    area vanishes. Such a hole is filled.
    """
    starts = rings.starts
    ring_of = np.repeat(np.arange(len(starts)), rings.sizes)
    is_kept, is_whole = np.ones(len(ring_of), dtype=np.bool_), np.ones(len(starts), dtype=np.bool_)
    outer_of = np.maximum.accumulate(np.where(rings.is_hole, 0, np.arange(len(starts))))
    squares = np.empty(0, dtype=np.complex128)
    cell = max(float(np.ptp(rings.vertices, axis=0).max()) / MAX_OUTLINE_VERTICES, 1 / STEPS_PER_DEGREE)
    while is_kept.sum() + is_whole.sum() + 5 * len(squares) > MAX_OUTLINE_VERTICES:
        cell *= 2
        # A cell is a complex number, so that one comparison covers both of its coordinates.
        cells = np.floor(rings.vertices / cell).view(np.complex128).ravel()
        enters_cell = cells != np.roll(cells, 1)
        enters_cell[starts] = True
        is_whole = np.add.reduceat(enters_cell, starts) >= np.minimum(rings.sizes, 5)
        is_whole &= is_whole[outer_of]
        is_kept = enters_cell & is_whole[ring_of]
        squares = np.unique(cells[enters_cell & (~is_whole & ~rings.is_hole)[ring_of]])

    polygons: list[list[list[list[float]]]] = []
    for index in np.flatnonzero(is_whole):
        span = slice(starts[index], starts[index] + rings.sizes[index])
        if not rings.is_hole[index]:
            polygons.append([])
        polygons[-1].append(_closed(rings.vertices[span][is_kept[span]], rings.is_hole[index]))
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    return polygons + [[_closed((corners + np.array([at.real, at.imag])) * cell, False)] for at in squares]


def _closed(ring: Vertices, is_hole: bool) -> list[list[float]]:
    """GeoJSON's rings end where they start. Outer rings run anticlockwise, and holes clockwise."""
    x, y = ring[:, 0], np.clip(ring[:, 1], -90, 90)
    is_clockwise = x @ np.roll(y, -1) < y @ np.roll(x, -1)
    vertices: list[list[float]] = np.column_stack([x, y]).round(5).tolist()
    if vertices[-1] != vertices[0]:
        vertices.append(vertices[0])
    return vertices if is_clockwise == is_hole else vertices[::-1]
