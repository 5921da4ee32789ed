"""Parses official warnings in the Common Alerting Protocol (CAP) 1.1 and 1.2, and feeds that link to them.

An `<alert>` has an `<info>` block for each hazard and language. Each `<info>` has `<area>` blocks, with
polygons, circles and the codes of zones, such as counties. A feed is in Atom or RSS.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple, TypeVar
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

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
from ingest.parsers.bulletins import Envelope, HazardInfo, ParsedWarning, build_warning, check_size

MAX_DEPTH = 32
MAX_ELEMENTS = 500_000

MAX_RADIUS_KM = 20_000
# The limit for one area. It is needed because each hole is compared with every outline.
MAX_HOLES = 2000

# The geocode with which the German Weather Service (DWD) describes a hole in a polygon.
HOLE_GEOCODE = "EXCLUDE_POLYGON"

T = TypeVar("T")


class FeedLink(NamedTuple):
    """A feed entry's link to a CAP document."""

    url: str
    version: str
    """The entry's id and dates, which change when the document at the URL changes."""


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


class _RawShapes(NamedTuple):
    outlines: tuple[str, ...]
    holes: tuple[str, ...]
    circles: tuple[str, ...]


class _ParsedShapes(NamedTuple):
    shapes: Shapes
    digest: bytes
    all_valid: bool


def read_cap(body: bytes, languages: Sequence[str]) -> list[ParsedWarning]:
    """Parses every `<alert>` in a document, in the best available of the preferred `languages`."""
    root = parse_xml(body)
    if warnings := _parse_alerts(root, languages):
        return warnings
    if root.tag in ("feed", "rss"):
        raise BadInputError(
            "this is a list of CAP documents; give one of them, or put it in BAROGRAPH_CAP_FEEDS"
        )
    raise BadInputError(f"this is not CAP, since it has <{root.tag:.40}> and no <alert>; check the format")


def read_cap_feed(body: bytes, languages: Sequence[str]) -> tuple[list[ParsedWarning], list[FeedLink]]:
    """Returns the alerts that a feed contains, and its links to other CAP documents."""
    root = parse_xml(body)
    if root.tag not in ("alert", "feed", "rss"):
        raise BadInputError(f"<{root.tag:.40}> is not CAP, Atom or RSS")
    return _parse_alerts(root, languages), _feed_links(root)


def _parse_alerts(root: Element, languages: Sequence[str]) -> list[ParsedWarning]:
    """Parses the root if it is an `<alert>`, or else every `<alert>` below it."""
    warnings = []
    for number, alert in enumerate(root.iter("alert"), 1):
        try:
            warnings.append(_parse_alert(f"alert {number}", alert, languages))
        except BadInputError as error:
            warnings.append(ParsedWarning(f"alert {number}", None, [str(error)]))
    return warnings


def _parse_alert(position: str, alert: Element, languages: Sequence[str]) -> ParsedWarning:
    sender = _child_text(alert, "sender")
    # A reference to an earlier alert is `sender,identifier,sent`, or only an identifier. Each becomes
    # (sender, identifier).
    reference_parts = (reference.split(",") for reference in _child_text(alert, "references").split())
    references = [(parts[0], parts[1]) if len(parts) > 1 else (sender, parts[0]) for parts in reference_parts]
    names = ("identifier", "sent", "status", "msgType", "scope")
    identifier, sent, status, message_type, scope = (_child_text(alert, name) for name in names)
    errors: list[str] = []
    # Translations of a hazard have the same area, so a language is chosen for each area. An area is included
    # even if it is described in none of the preferred languages.
    by_area: defaultdict[str, dict[str, list[HazardInfo]]] = defaultdict(dict)
    reader = AreaReader(errors)
    for element in alert.iterfind("info"):
        info = _parse_info(element, areas := reader.read(element))
        area_key = repr((areas.digests, sorted(areas.named_zones)))
        by_area[area_key].setdefault(_child_text(element, "language").lower() or "en-us", []).append(info)
    infos = [
        info
        for translations in by_area.values()
        for info in translations[_best_language(list(translations), languages)]
    ]
    envelope = Envelope(sender, identifier, sent, status, message_type, scope, references)
    return build_warning(position, envelope, infos, list(dict.fromkeys(errors)))


def _best_language(available: list[str], preferred: Sequence[str]) -> str:
    for preferred_language in map(str.lower, preferred):
        if preferred_language in available:
            return preferred_language
        for language in available:
            if language.partition("-")[0] == preferred_language.partition("-")[0]:
                return language
    return available[0]


def _parse_info(info: Element, areas: Areas) -> HazardInfo:
    parameters = _name_value_pairs(info, "parameter")
    return HazardInfo(
        event=_child_text(info, "event"),
        severity=_child_text(info, "severity"),
        urgency=_child_text(info, "urgency"),
        responses=_child_texts(info, "responseType"),
        headline=_child_text(info, "headline"),
        description=_child_text(info, "description"),
        instruction=_child_text(info, "instruction"),
        sender_name=_child_text(info, "senderName"),
        starts=_child_text(info, "onset") or _child_text(info, "effective"),
        # In messages of the US National Weather Service (NWS), `expires` is when the next message is due, not
        # when the hazard ends.
        ends=dict(parameters).get("eventEndingTime") or _child_text(info, "expires"),
        area_description=areas.description,
        shapes=areas.shapes,
        covered_zones=areas.covered_zones,
        named_zones=areas.named_zones,
        # VTEC is the NWS code that identifies one warning across its messages.
        vtec=[value for name, value in parameters if name == "VTEC"],
    )


def _feed_links(root: Element) -> list[FeedLink]:
    """Returns the links of an Atom or RSS feed, except those of entries that contain their alert inline."""
    links = []
    for entry in (*root.iterfind("entry"), *root.iterfind("channel/item")):
        link_elements = [element for element in entry if element.tag in ("link", "enclosure")]
        cap_links = [element for element in link_elements if "cap" in element.get("type", "")]
        plain_links = [
            element
            for element in link_elements
            if element.tag == "link" and element.get("rel", "alternate") == "alternate"
        ]
        urls = [
            element.get("href") or element.get("url") or (element.text or "").strip()
            for element in cap_links + plain_links
        ]
        if (url := next(filter(None, urls), None)) and entry.find(".//alert") is None:
            version = " ".join(
                [
                    *_child_texts(entry, "id"),
                    *_child_texts(entry, "guid"),
                    _child_text(entry, "updated"),
                    _child_text(entry, "pubDate"),
                ]
            )
            links.append(FeedLink(url, version))
    return links


class AreaReader:
    """Parses the areas of one message. A shape that its translations repeat is parsed once, and counts once
    against the limits on shapes and vertices.
    """

    def __init__(self, errors: list[str]) -> None:
        self._errors = errors
        self._counter = ShapeCounter()
        self._cache: dict[_RawShapes, _ParsedShapes] = {}

    def read(self, info: Element) -> Areas:
        names = dict.fromkeys(_child_text(area, "areaDesc") for area in info.iterfind("area"))
        areas = Areas("; ".join(filter(None, names)), Shapes([], []), [], [], [])
        for area in info.iterfind("area"):
            geocodes = _name_value_pairs(area, "geocode")
            holes = tuple(value for name, value in geocodes if name == HOLE_GEOCODE)
            raw = _RawShapes(tuple(_child_texts(area, "polygon")), holes, tuple(_child_texts(area, "circle")))
            if raw not in self._cache:
                self._cache[raw] = self._parse_shapes(raw)
            (polygons, circles), digest, all_valid = self._cache[raw]
            codes = [value for name, value in geocodes if name != HOLE_GEOCODE]
            areas.shapes.polygons.extend(polygons)
            areas.shapes.circles.extend(circles)
            areas.named_zones.extend(codes)
            if polygons or circles:
                areas.digests.append(digest)
            # If an area has one shape, that shape outlines the hazard, and the zone codes only list the zones
            # that it touches. If it has several, they are the outlines of its zones, and real files omit some
            # of those. So unless there is exactly one shape and no invalid one, the listed zones count as
            # covered.
            if len(polygons) + len(circles) != 1 or not all_valid:
                areas.covered_zones.extend(codes)
        return areas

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


def parse_xml(body: bytes) -> Element:
    """Parses untrusted XML, with limits on size and depth. Namespaces are removed from element names."""
    check_size(body)
    builder, depth, count = TreeBuilder(), 0, 0

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth, count
        depth, count = depth + 1, count + 1
        if depth > MAX_DEPTH or count > MAX_ELEMENTS:
            raise BadInputError(
                f"the XML is over {MAX_DEPTH} levels deep or has over {MAX_ELEMENTS:,} elements"
            )
        builder.start(name.rpartition(" ")[2], attributes)

    def end(name: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(name.rpartition(" ")[2])

    def reject_doctype(*_: object) -> None:
        # Without a DOCTYPE, a document cannot define entities that would be expanded or fetched.
        raise BadInputError("it has a DOCTYPE, which CAP never has; is it a web page?")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, reject_doctype
    try:
        parser.Parse(body.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise BadInputError(
            f"this is not XML in the encoding that it declares ({error}); use the document unchanged"
        ) from None
    return builder.close()


def _child_text(element: Element, name: str) -> str:
    return element.findtext(name, "").strip()


def _child_texts(element: Element, name: str) -> list[str]:
    return [content for child in element.iterfind(name) if (content := (child.text or "").strip())]


def _name_value_pairs(element: Element, name: str) -> list[tuple[str, str]]:
    """Returns the `valueName` and `value` of each child element with this name."""
    return [
        (_child_text(child, "valueName"), _child_text(child, "value")) for child in element.iterfind(name)
    ]
