"""The `<area>` blocks of one `<info>`."""

import re
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import NamedTuple, TypeVar
from xml.etree.ElementTree import Element

import msgspec

from core.errors import BadInputError
from core.weather.warnings.shapes import (
    Point,
    Polygon,
    Ring,
    ShapeCounter,
    Shapes,
    TooLargeError,
    bounds,
    checked_point,
    ring_of,
)
from ingest.readers.cap.document import pairs, text, texts

T = TypeVar("T")

# The geocode with which the German Weather Service (DWD) describes a hole in a polygon.
HOLE = "EXCLUDE_POLYGON"
MAX_RADIUS_KM = 20_000
# The limit for one area. It is needed because each hole is compared with every outline.
MAX_HOLES = 2000


class Areas(NamedTuple):
    """The combined `<area>` blocks of one `<info>`."""

    description: str
    shapes: Shapes
    covered_zones: list[str]
    named_zones: list[str]
    digests: list[bytes]
    """Hashes of the shapes, used to find the translations that share them."""


class _RawShapes(NamedTuple):
    outlines: tuple[str, ...]
    holes: tuple[str, ...]
    circles: tuple[str, ...]


class _ParsedShapes(NamedTuple):
    shapes: Shapes
    digest: bytes
    all_valid: bool


class AreaReader:
    """Parses the areas of one message. A shape that its translations repeat is parsed and counted once."""

    def __init__(self, faults: list[str]) -> None:
        self._errors = faults
        self._counter = ShapeCounter()
        self._cache: dict[_RawShapes, _ParsedShapes] = {}

    def read(self, info: Element) -> Areas:
        names = dict.fromkeys(text(area, "areaDesc") for area in info.iterfind("area"))
        areas = Areas("; ".join(filter(None, names)), Shapes([], []), [], [], [])
        for area in info.iterfind("area"):
            geocodes = pairs(area, "geocode")
            holes = tuple(value for name, value in geocodes if name == HOLE)
            raw = _RawShapes(tuple(texts(area, "polygon")), holes, tuple(texts(area, "circle")))
            if raw not in self._cache:
                self._cache[raw] = self._parse_shapes(raw)
            (polygons, circles), digest, all_valid = self._cache[raw]
            codes = [value for name, value in geocodes if name != HOLE]
            areas.shapes.polygons.extend(polygons)
            areas.shapes.circles.extend(circles)
            areas.named_zones.extend(codes)
            if polygons or circles:
                areas.digests.append(digest)
            # A single shape outlines the hazard itself, and the zone codes only list the zones that it
            # touches. Several shapes trace the zones, and real files trace only some of them. In that case,
            # or if a shape is invalid, the listed zones count as covered.
            if len(polygons) + len(circles) != 1 or not all_valid:
                areas.covered_zones.extend(codes)
        return areas

    def _parse_shapes(self, raw: _RawShapes) -> _ParsedShapes:
        if len(raw.holes) > MAX_HOLES:
            raise TooLargeError(f"an area has over {MAX_HOLES:,} holes; split it into several areas")
        self._counter.add(ring.count(",") for ring in (*raw.outlines, *raw.holes))
        self._counter.add(0 for _ in raw.circles)
        errors_before = len(self._errors)
        outlines = _parse_each(_parse_ring, raw.outlines, self._errors)
        circles = _parse_each(_parse_circle, raw.circles, self._errors)
        holes = _parse_each(_parse_ring, raw.holes, self._errors)
        shapes = Shapes(list(_with_holes(outlines, holes)), circles)
        return _ParsedShapes(
            shapes, sha256(msgspec.msgpack.encode(shapes)).digest(), len(self._errors) == errors_before
        )


def _parse_each(parse: Callable[[str], T], raw: Iterable[str], faults: list[str]) -> list[T]:
    """Parses each shape. An invalid one is skipped, and recorded in `errors`."""
    shapes = []
    for raw_shape in raw:
        try:
            shapes.append(parse(re.sub(r", +", ",", raw_shape)))
        except BadInputError as error:
            faults.append(f"a shape is left out: {error}")
    return shapes


def _with_holes(outlines: list[Ring], holes: list[Ring]) -> Iterable[Polygon]:
    """Assigns each hole to the outlines that it lies in, going by bounding boxes."""
    boxed = [(hole, bounds(hole)) for hole in holes]
    # Overlapping outlines each get a copy of a hole, so the copies count against the size limit too.
    copies = ShapeCounter()
    for outline in outlines:
        south, west, north, east = bounds(outline)
        own_holes = [
            hole
            for hole, (s, w, n, e) in boxed
            # A hole must be smaller than its outline. This keeps a hole from being cut out of an island that
            # lies inside it.
            if south <= s and n <= north and e - w <= east - west
            if (w - west) % 360 <= east - west or (west - w) % 360 <= e - w
        ]
        copies.add(map(len, own_holes))
        yield Polygon(outline, own_holes)


def _parse_ring(raw: str) -> Ring:
    return ring_of([_parse_point(pair) for pair in raw.split()])


def _parse_circle(raw: str) -> tuple[float, float, float]:
    try:
        centre, radius = raw.split()
        if 0 <= float(radius) <= MAX_RADIUS_KM:
            return *_parse_point(centre), float(radius)
    except ValueError:
        pass
    raise BadInputError(f"a circle is `latitude,longitude radius`, in km, unlike {raw!r:.60}")


def _parse_point(pair: str) -> Point:
    try:
        latitude, longitude = map(float, pair.split(","))
    except ValueError:
        raise BadInputError(f"a point is `latitude,longitude`, unlike {pair!r:.40}") from None
    return checked_point(latitude, longitude)
