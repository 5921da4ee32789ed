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

# DWD's geocode for a hole.
HOLE = "EXCLUDE_POLYGON"
MAX_RADIUS_KM = 20_000
# In one area, where each is compared with every outline.
MAX_HOLES = 2000


class Areas(NamedTuple):
    description: str
    shapes: Shapes
    covered_zones: list[str]
    named_zones: list[str]
    digests: list[bytes]
    """Of its shapes, to find the translations that share them."""


class _Written(NamedTuple):
    outlines: tuple[str, ...]
    holes: tuple[str, ...]
    circles: tuple[str, ...]


class _Read(NamedTuple):
    shapes: Shapes
    digest: bytes
    is_whole: bool


class AreaReader:
    """For one message. Its translations repeat its shapes, which are read and counted only once."""

    def __init__(self, faults: list[str]) -> None:
        self._faults = faults
        self._counter = ShapeCounter()
        self._known: dict[_Written, _Read] = {}

    def read(self, info: Element) -> Areas:
        names = dict.fromkeys(text(area, "areaDesc") for area in info.iterfind("area"))
        areas = Areas("; ".join(filter(None, names)), Shapes([], []), [], [], [])
        for area in info.iterfind("area"):
            geocodes = pairs(area, "geocode")
            holes = tuple(value for name, value in geocodes if name == HOLE)
            written = _Written(tuple(texts(area, "polygon")), holes, tuple(texts(area, "circle")))
            if written not in self._known:
                self._known[written] = self._shapes(written)
            (polygons, circles), digest, is_whole = self._known[written]
            codes = [value for name, value in geocodes if name != HOLE]
            areas.shapes.polygons.extend(polygons)
            areas.shapes.circles.extend(circles)
            areas.named_zones.extend(codes)
            if polygons or circles:
                areas.digests.append(digest)
            # One shape is drawn around the danger, and the codes only say what it touches. Several trace the
            # zones themselves, and real files trace only some of them.
            if len(polygons) + len(circles) != 1 or not is_whole:
                areas.covered_zones.extend(codes)
        return areas

    def _shapes(self, written: _Written) -> _Read:
        if len(written.holes) > MAX_HOLES:
            raise TooLargeError(f"an area has over {MAX_HOLES:,} holes; split it into several areas")
        self._counter.add(ring.count(",") for ring in (*written.outlines, *written.holes))
        self._counter.add(0 for _ in written.circles)
        faults_before = len(self._faults)
        outlines = _readable(_ring, written.outlines, self._faults)
        circles = _readable(_circle, written.circles, self._faults)
        holes = _readable(_ring, written.holes, self._faults)
        shapes = Shapes(list(_with_holes(outlines, holes)), circles)
        return _Read(
            shapes, sha256(msgspec.msgpack.encode(shapes)).digest(), len(self._faults) == faults_before
        )


def _readable(read: Callable[[str], T], written: Iterable[str], faults: list[str]) -> list[T]:
    found = []
    for one in written:
        try:
            found.append(read(re.sub(r", +", ",", one)))
        except BadInputError as error:
            faults.append(f"a shape is left out: {error}")
    return found


def _with_holes(outlines: list[Ring], holes: list[Ring]) -> Iterable[Polygon]:
    boxed = [(hole, bounds(hole)) for hole in holes]
    # Overlapping outlines each get a copy of a hole.
    copies = ShapeCounter()
    for outline in outlines:
        south, west, north, east = bounds(outline)
        own = [
            hole
            for hole, (s, w, n, e) in boxed
            # A hole is smaller than its polygon, which spares an island that lies in it.
            if south <= s and n <= north and e - w <= east - west
            if (w - west) % 360 <= east - west or (west - w) % 360 <= e - w
        ]
        copies.add(map(len, own))
        yield Polygon(outline, own)


def _ring(written: str) -> Ring:
    return ring_of([_point(pair) for pair in written.split()])


def _circle(written: str) -> tuple[float, float, float]:
    try:
        centre, radius = written.split()
        if 0 <= float(radius) <= MAX_RADIUS_KM:
            return *_point(centre), float(radius)
    except ValueError:
        pass
    raise BadInputError(f"a circle is `latitude,longitude radius`, in km, unlike {written!r:.60}")


def _point(pair: str) -> Point:
    try:
        latitude, longitude = map(float, pair.split(","))
    except ValueError:
        raise BadInputError(f"a point is `latitude,longitude`, unlike {pair!r:.40}") from None
    return checked_point(latitude, longitude)
