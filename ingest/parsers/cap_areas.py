"""Parses the `<area>` blocks of a warning in the Common Alerting Protocol (CAP).

An area has polygons, circles and geocodes. A geocode is usually the code of a zone, such as a county.
"""

import re
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import NamedTuple, TypeVar
from xml.etree.ElementTree import Element

import msgspec

from core.errors import BadInputError
from core.weather.warnings.bulletins import SHAPE_KEY_PREFIX, HazardArea, zone_code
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
from ingest.parsers.xml_tree import child_text, child_texts, name_value_pairs

MAX_RADIUS_KM = 20_000
# The limit for one area. It is needed because each hole is compared with every outline.
MAX_HOLES = 2000

# The geocode with which the German Weather Service (DWD) describes a hole in a polygon.
HOLE_GEOCODE = "EXCLUDE_POLYGON"
# Environment Canada draws the path of a tornado or thunderstorm as areas with this geocode, followed by a
# version. Its value is `issued`, `continued`, `ended` or `cancelled`.
THREAT_GEOCODE = "layer:EC-MSC-SMC:DLC"
# Environment Canada's code for a forecast zone. Its area's polygon is the outline of the whole zone.
CANADIAN_ZONE_SUFFIX = ":CLC"

T = TypeVar("T")


class Areas(NamedTuple):
    """The combined `<area>` blocks of one `<info>`."""

    description: str
    shapes: Shapes
    covered_zones: list[str]
    """The zones that the hazard applies to in full."""
    named_zones: list[str]
    """All listed zones, including those that a shape only touches."""
    digests: list[bytes]
    """Hashes of the shapes, used to find the translations that share them."""
    parts: list[HazardArea]
    described_zones: list[tuple[str, list[tuple[str, str]]]]
    """The description and geocodes of each area that has zones."""
    threat_has_ended: bool
    """Whether there are threat areas, and all of them have ended."""


class _RawShapes(NamedTuple):
    outlines: tuple[str, ...]
    holes: tuple[str, ...]
    circles: tuple[str, ...]


class _ParsedShapes(NamedTuple):
    shapes: Shapes
    digest: bytes
    all_valid: bool


class _Area(NamedTuple):
    description: str
    geocodes: list[tuple[str, str]]
    """The scheme and code of each zone."""
    threat: str | None
    """The status of a threat area. None for any other area."""
    parsed: _ParsedShapes

    @property
    def shape_count(self) -> int:
        return len(self.parsed.shapes.polygons) + len(self.parsed.shapes.circles)

    @property
    def covered_zones(self) -> list[str]:
        # If an area has one shape, that shape outlines the hazard, and the zone codes only list the zones
        # that it touches. If it has several, they are the outlines of its zones, and real files omit some
        # of those. So unless there is exactly one shape and no invalid one, the listed zones count as
        # covered.
        only_touched = self.shape_count == 1 and self.parsed.all_valid
        return [
            code
            for scheme, code in self.geocodes
            if not only_touched or scheme.endswith(CANADIAN_ZONE_SUFFIX)
        ]

    @property
    def part(self) -> HazardArea:
        (polygons, circles), digest, _ = self.parsed
        keys = tuple(filter(None, (zone_code(code) for _, code in self.geocodes)))
        if not keys and self.shape_count:
            keys = (SHAPE_KEY_PREFIX + digest.hex()[:24],)
        return HazardArea(keys, len(polygons), len(circles))


class AreaReader:
    """Parses the areas of one message. A shape that its translations repeat is parsed once, and counts once
    against the limits on shapes and vertices.
    """

    def __init__(self, errors: list[str]) -> None:
        self._errors = errors
        self._counter = ShapeCounter()
        self._cache: dict[_RawShapes, _ParsedShapes] = {}

    def read(self, info: Element) -> Areas:
        areas = [self._read_area(area) for area in info.iterfind("area")]
        ordinary = [area for area in areas if area.threat is None]
        threats = [area for area in areas if area.threat not in (None, "ended", "cancelled")]
        # Beside threat areas, the ordinary areas only list the zones that the threat touches. They are still
        # used if a threat area is unreadable, so that the warning is not lost.
        is_drawn = bool(threats) and all(area.shape_count and area.parsed.all_valid for area in threats)
        in_effect = threats if is_drawn else ordinary + threats
        return Areas(
            description="; ".join(dict.fromkeys(area.description for area in ordinary if area.description)),
            shapes=Shapes(
                [polygon for area in in_effect for polygon in area.parsed.shapes.polygons],
                [circle for area in in_effect for circle in area.parsed.shapes.circles],
            ),
            covered_zones=[code for area in in_effect for code in area.covered_zones],
            named_zones=[code for area in areas for _, code in area.geocodes],
            digests=[area.parsed.digest for area in areas if area.shape_count],
            parts=[area.part for area in in_effect],
            described_zones=[(area.description, area.geocodes) for area in ordinary if area.geocodes],
            threat_has_ended=not threats and len(ordinary) < len(areas),
        )

    def _read_area(self, area: Element) -> _Area:
        holes, geocodes, threat = [], [], None
        for name, value in name_value_pairs(area, "geocode"):
            if name == HOLE_GEOCODE:
                holes.append(value)
            elif name.startswith(THREAT_GEOCODE):
                threat = value.lower()
            else:
                geocodes.append((name, value))
        raw = _RawShapes(
            tuple(child_texts(area, "polygon")), tuple(holes), tuple(child_texts(area, "circle"))
        )
        if raw not in self._cache:
            self._cache[raw] = self._parse_shapes(raw)
        return _Area(child_text(area, "areaDesc"), geocodes, threat, self._cache[raw])

    def _parse_shapes(self, raw: _RawShapes) -> _ParsedShapes:
        if len(raw.holes) > MAX_HOLES:
            raise TooLargeError(f"an area has over {MAX_HOLES:,} holes; split it into several areas")
        # Each vertex has one comma.
        self._counter.add(ring.count(",") for ring in (*raw.outlines, *raw.holes))
        self._counter.add(0 for _ in raw.circles)  # A circle counts as a shape with no vertices.
        errors_before = len(self._errors)
        outlines = _parse_each(_parse_ring, raw.outlines, self._errors)
        circles = _parse_each(_parse_circle, raw.circles, self._errors)
        holes = _parse_each(_parse_ring, raw.holes, self._errors)
        shapes = Shapes(list(_with_holes(outlines, holes)), circles)
        return _ParsedShapes(
            shapes, sha256(msgspec.msgpack.encode(shapes)).digest(), len(self._errors) == errors_before
        )


def _parse_each(parse: Callable[[str], T], raw: Iterable[str], errors: list[str]) -> list[T]:
    """Parses each shape. An invalid one is skipped, and recorded in `errors`."""
    shapes = []
    for raw_shape in raw:
        try:
            shapes.append(parse(re.sub(r", +", ",", raw_shape)))
        except BadInputError as error:
            errors.append(f"a shape is left out: {error}")
    return shapes


def _with_holes(outlines: list[Ring], holes: list[Ring]) -> Iterable[Polygon]:
    """Assigns each hole to the outlines that it lies in, going by bounding boxes."""
    holes_with_bounds = [(hole, bounds(hole)) for hole in holes]
    # Overlapping outlines each get a copy of a hole, so the copies count against the size limit too.
    copies = ShapeCounter()
    for outline in outlines:
        south, west, north, east = bounds(outline)
        inner_holes = [
            hole
            for hole, (s, w, n, e) in holes_with_bounds
            # A hole must be smaller than its outline. Otherwise, if an island lies inside a hole, the hole
            # would be cut out of the island too.
            if south <= s and n <= north and e - w <= east - west
            # The longitudes must overlap, also across the antimeridian.
            if (w - west) % 360 <= east - west or (west - w) % 360 <= e - w
        ]
        copies.add(map(len, inner_holes))
        yield Polygon(outline, inner_holes)


def _parse_ring(raw: str) -> Ring:
    return ring_of([_parse_point(pair) for pair in raw.split()])


def _parse_circle(raw: str) -> tuple[float, float, float]:
    try:
        centre, radius = raw.split()
        if 0 <= float(radius) <= MAX_RADIUS_KM:
            return *_parse_point(centre), float(radius)
    except ValueError:
        pass
    raise BadInputError(f"a circle must be `latitude,longitude radius`, in km, not {raw!r:.60}")


def _parse_point(pair: str) -> Point:
    try:
        latitude, longitude = map(float, pair.split(","))
    except ValueError:
        raise BadInputError(f"a point must be `latitude,longitude`, not {pair!r:.40}") from None
    return checked_point(latitude, longitude)
