"""Reads and validates the GeoJSON (RFC 7946) of a watched area.

A position is a longitude and then a latitude. A ring is a closed line, and a polygon is an outer ring
followed by the rings of its holes.
"""

import json
import re
from collections.abc import Iterable, Iterator
from math import isclose
from typing import Any, NamedTuple, NoReturn

import msgspec
import numpy as np
import shapely  # type: ignore[import-untyped]
from numpy.typing import NDArray

from core.errors import BadInputError
from core.weather.areas.geometry import BORDER_WIDTH, align_hole, shrunk

MAX_CHARACTERS = 1_000_000
MAX_VERTICES = 25_000
MAX_RINGS = 1000
MAX_COLLECTION_DEPTH = 4
# Checking and shrinking a polygon take time for each pair of edges whose bounding boxes are within 4 metres.
# A real border has a few such pairs for each edge, but a star of spikes or a fine zigzag has thousands.
MAX_CLOSE_EDGE_PAIRS = 125_000
# A polygon that crosses itself is repaired if that changes its area by no more than this fraction.
MAX_REPAIRED_SHARE = 0.0001
# Repairing takes time for each crossing, and a few hundred edges can cross 100,000 times.
MAX_CROSSINGS = 1000
# About 10 cm.
DECIMALS = 6

_EDGES_PER_QUERY = 50
_ACCEPTED = "give a Polygon or MultiPolygon, or a Feature or FeatureCollection of them"
_PROBLEM = re.compile(r"(.*)\[(\S+) (\S+)\]")
# The problems that Shapely finds, in its words and in ours.
_PROBLEMS = {
    "Self-intersection": "crosses itself",
    "Ring Self-intersection": "crosses itself",
    "Hole lies outside shell": "has a hole outside its outer ring",
    "Holes are nested": "has a hole inside another hole",
}

Ring = NDArray[np.float64]


class Outline(NamedTuple):
    geojson: str
    """A Polygon or MultiPolygon, with closed rings in the standard's winding."""
    shape: bytes
    vertices: int


def read_outline(text: str) -> Outline:
    """Raises BadInputError with the cause, unless the text is one or more valid polygons."""
    raw_polygons = list(_raw_polygons(_parse_json(text), 0))
    if not raw_polygons:
        _refuse(f"has no polygon; {_ACCEPTED}")
    if (rings := sum(map(len, raw_polygons))) > MAX_RINGS:
        _refuse(f"has {rings:,} polygons and holes; give at most {MAX_RINGS:,}")
    if (vertices := sum(len(ring) for polygon in raw_polygons for ring in polygon)) > MAX_VERTICES:
        _refuse(f"has {vertices:,} vertices; simplify it to at most {MAX_VERTICES:,}")
    polygons = [[_ring(ring) for ring in polygon] for polygon in raw_polygons]
    # Longitudes may continue past ±180 only for an area that crosses the antimeridian.
    if all(abs(position[0]) > 180 for polygon in raw_polygons for position in polygon[0]):
        _refuse(f"has longitude {raw_polygons[0][0][0][0]:g}, which must be from -180 to 180")
    aligned = [_aligned(*polygon) for polygon in polygons]
    _check_complexity(aligned)
    valid = shapely.orient_polygons(shapely.get_parts([_valid(polygon) for polygon in aligned]))
    if (shape := shrunk(valid)) is None:
        _refuse("is too small; an area must be at least 5 metres wide")
    geometry = valid[0] if len(valid) == 1 else shapely.multipolygons(valid)
    return Outline(shapely.to_geojson(geometry), shape, vertices)


def _refuse(problem: str) -> NoReturn:
    raise BadInputError(f"`geoJson` {problem}") from None


def _parse_json(text: str) -> object:
    if len(text) > MAX_CHARACTERS:
        _refuse(f"is longer than {MAX_CHARACTERS:,} characters; simplify it, or round its coordinates")
    try:
        # A file that was saved on Windows may start with a byte order mark.
        return json.loads(text.removeprefix("\ufeff"), parse_int=float)
    except RecursionError:
        _refuse("is nested too deeply")
    except ValueError as error:
        _refuse(f"is not JSON ({error})")


def _raw_polygons(node: object, depth: int) -> Iterator[list[list[list[float]]]]:
    if not isinstance(node, dict) or not isinstance(kind := node.get("type"), str):
        _refuse(f"has a value that is not an object with a `type`; {_ACCEPTED}")
    if kind == "Feature":
        if not isinstance(geometry := node.get("geometry"), dict) or geometry.get("type") == "Feature":
            _refuse("has a Feature without a geometry")
        yield from _raw_polygons(geometry, depth)
    elif key := {"FeatureCollection": "features", "GeometryCollection": "geometries"}.get(kind):
        if depth == MAX_COLLECTION_DEPTH:
            _refuse(f"is nested too deeply; collections may be at most {MAX_COLLECTION_DEPTH} deep")
        if not isinstance(members := node.get(key), list):
            _refuse(f"has a {kind} without a list of `{key}`")
        for member in members:
            yield from _raw_polygons(member, depth + 1)
    elif kind in ("Polygon", "MultiPolygon"):
        coordinates = [node.get("coordinates")] if kind == "Polygon" else node.get("coordinates")
        try:
            polygons = msgspec.convert(coordinates, list[list[list[list[float]]]])
        except msgspec.ValidationError:
            layout = "rings" if kind == "Polygon" else "polygons, each a list of rings"
            _refuse(
                f"has a {kind} whose `coordinates` are not a list of {layout}, "
                "each a list of [longitude, latitude] in numbers"
            )
        if not all(polygons):
            _refuse("has a polygon without a ring")
        yield from polygons
    else:
        _refuse(f"has a {kind!r:.40}, which is not an area; {_ACCEPTED}")


def _ring(positions: list[list[float]]) -> Ring:
    """Returns the ring closed, without altitudes, repeated vertices or a jump at the antimeridian."""
    if any(len(position) < 2 for position in positions):
        _refuse("has a position without both a longitude and a latitude")
    ring = np.array([position[:2] for position in (*positions, *positions[:1])]).reshape(-1, 2)
    if not np.isfinite(ring).all():
        _refuse("has a coordinate that is NaN or infinite")
    if (is_outside := (abs(ring) > [360, 90]).any(axis=1)).any():
        _refuse_position(*ring[is_outside][0])
    ring = ring.round(DECIMALS)
    if len(np.unique(ring, axis=0)) < 3:
        _refuse("has a ring with fewer than three corners")
    ring = ring[np.append(True, np.diff(ring, axis=0).any(axis=1))]
    x = ring[:, 0]
    # Each edge takes the shorter way around the Earth, except one that runs from -180 to 180.
    steps = np.diff(x)
    jumps = np.where((abs(steps) > 180) & (abs(steps) != 360), np.round(steps / 360), 0)
    if jumps.any() and abs(x).max() > 180:
        _refuse(f"has longitude {x[abs(x).argmax()]:g}, which must be from -180 to 180")
    x[1:] -= 360 * np.cumsum(jumps)
    if jumps.sum() or np.ptp(x) > 360:
        _refuse("has a ring that goes around the Earth; add vertices to any edge that spans over 180 degrees")
    return np.asarray(ring, dtype=np.float64)


def _refuse_position(x: float, y: float) -> NoReturn:
    if abs(x) <= 90 and abs(y) <= 180:
        _refuse(f"has latitude {y:g}; are the coordinates swapped? A position is [longitude, latitude]")
    if max(abs(x), abs(y)) > 1000:
        _refuse(f"has [{x:.10g}, {y:.10g}], which looks projected; convert it to degrees (WGS 84, EPSG:4326)")
    _refuse(f"has [{x:g}, {y:g}]; a longitude must be from -180 to 180, and a latitude from -90 to 90")


def _aligned(outline: Ring, *holes: Ring) -> list[Ring]:
    """Moves the rings by whole turns, so that the polygon's west end is from -180 to 180."""
    outline = outline - np.array([360 * ((outline[:, 0].min() + 180) // 360), 0])
    return [ring.round(DECIMALS) for ring in (outline, *(align_hole(hole, outline) for hole in holes))]


def _check_complexity(polygons: list[list[Ring]]) -> None:
    ends = _edges(ring for rings in polygons for ring in rings)
    boxes = shapely.box(*(ends.min(axis=1) - BORDER_WIDTH).T, *(ends.max(axis=1) + BORDER_WIDTH).T)
    if _has_more_pairs(boxes, MAX_CLOSE_EDGE_PAIRS):
        _refuse("has too many edges that cross or run close together; simplify it")


def _edges(rings: Iterable[Ring]) -> NDArray[np.float64]:
    return np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1) for ring in rings])


def _has_more_pairs(geometries: Any, limit: int, predicate: str | None = None) -> bool:
    """Returns whether over `limit` pairs meet the predicate, by default that their bounding boxes touch."""
    tree, pairs = shapely.STRtree(geometries), 0
    for start in range(0, len(geometries), _EDGES_PER_QUERY):
        pairs += tree.query(geometries[start : start + _EDGES_PER_QUERY], predicate).shape[1]
        # Each pair is found from both of its sides.
        if pairs > 2 * limit:
            return True
    return False


def _valid(rings: list[Ring]) -> Any:
    polygon = shapely.Polygon(rings[0], rings[1:])
    if not (found := _PROBLEM.fullmatch(shapely.is_valid_reason(polygon))):
        return polygon
    problem, x, y = found.groups()
    if polygon.convex_hull.area == 0:
        _refuse("has a polygon whose corners all lie on one line")
    # Real outlines often touch themselves at a vertex, or have a tiny loop where they were rounded.
    is_repairable = problem in ("Self-intersection", "Ring Self-intersection", "Interior is disconnected")
    if is_repairable and not _has_more_pairs(shapely.linestrings(_edges(rings)), MAX_CROSSINGS, "crosses"):
        repaired = shapely.make_valid(polygon, method="structure", keep_collapsed=False)
        if isclose(repaired.area, polygon.area, rel_tol=MAX_REPAIRED_SHARE):
            return repaired
    words = _PROBLEMS.get(problem, f"is invalid ({problem.lower()})")
    _refuse(f"has a polygon that {words} near longitude {float(x):.5f}, latitude {float(y):.5f}")
