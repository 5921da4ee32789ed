"""Parses official warnings of the US National Weather Service (NWS), from api.weather.gov/alerts.

The document is GeoJSON, and holds a collection of alerts or a single one. An alert's properties follow the
Common Alerting Protocol (CAP). A zone is a named area, such as a county.
"""

import json
from typing import Any

import msgspec

from core.errors import BadInputError
from core.weather.warnings.shapes import Polygon, ShapeCounter, Shapes, TooLargeError, ring_of
from ingest.parsers.bulletins import (
    Envelope,
    HazardInfo,
    ParsedWarning,
    build_warning,
    check_size,
    is_fire_weather,
)
from ingest.parsers.zone_names import merge_translations, name_zones

MAX_WARNINGS = 20_000


class _Reference(msgspec.Struct):
    identifier: str
    sender: str | None = None


class _Properties(msgspec.Struct, rename="camel"):
    id: str
    sent: str
    status: str
    message_type: str
    sender: str = "w-nws.webmaster@noaa.gov"
    sender_name: str | None = None
    scope: str | None = None
    references: list[_Reference] | None = None
    event: str | None = None
    severity: str | None = None
    urgency: str | None = None
    response: str | None = None
    headline: str | None = None
    description: str | None = None
    instruction: str | None = None
    effective: str | None = None
    onset: str | None = None
    expires: str | None = None
    ends: str | None = None
    area_desc: str | None = None
    geocode: dict[str, list[str]] | None = None
    affected_zones: list[str] | None = None
    parameters: dict[str, list[Any]] | None = None


class _Geometry(msgspec.Struct):
    type: str
    coordinates: Any = None
    geometries: list["_Geometry"] = []


class _Feature(msgspec.Struct):
    properties: _Properties
    geometry: _Geometry | None = None


def read_nws(body: bytes) -> list[ParsedWarning]:
    check_size(body)
    try:
        document = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"this is not JSON ({error}); use NWS's response unchanged") from None
    features = None
    if isinstance(document, dict):
        features = [document] if document.get("type") == "Feature" else document.get("features")
    if not isinstance(features, list):
        raise BadInputError("this is not NWS's GeoJSON, since it has no `features`; check the format")
    if len(features) > MAX_WARNINGS:
        raise BadInputError(f"the document has over {MAX_WARNINGS:,} warnings; split it into smaller ones")
    return [_try_parse_feature(f"feature {number}", feature) for number, feature in enumerate(features, 1)]


def _try_parse_feature(label: str, raw_feature: object) -> ParsedWarning:
    """Parses one alert, or returns only its error. `label` identifies it in messages, as in `feature 2`."""
    try:
        return _parse_feature(label, msgspec.convert(raw_feature, _Feature))
    except (BadInputError, msgspec.ValidationError, UnicodeError, RecursionError) as error:
        return ParsedWarning(label, None, [str(error)])


def _parse_feature(label: str, feature: _Feature) -> ParsedWarning:
    properties, errors = feature.properties, []
    try:
        polygons = _parse_polygons(feature.geometry, ShapeCounter()) if feature.geometry else []
    except TooLargeError:
        raise
    except (BadInputError, msgspec.ValidationError) as error:
        polygons = []
        errors.append(f"its geometry is left out, and its zones are used: {error}")
    links = properties.affected_zones or []
    zones = [code for codes in (properties.geocode or {}).values() for code in codes]
    zones = zones or [link.rpartition("/")[2] for link in links]
    info = HazardInfo(
        event=properties.event or "",
        severity=properties.severity or "",
        urgency=properties.urgency or "",
        responses=[properties.response or ""],
        headline=properties.headline or "",
        description=properties.description or "",
        instruction=properties.instruction or "",
        sender_name=properties.sender_name or "",
        starts=properties.onset or properties.effective or "",
        ends=properties.ends or properties.expires or "",
        area_description=properties.area_desc or "",
        shapes=Shapes(polygons, []),
        # An alert with a polygon also lists the counties that the polygon touches, but most of their area is
        # not in danger.
        covered_zones=[] if polygons else zones,
        named_zones=zones,
        # NWS tracks a warning across messages by its Valid Time Event Codes (VTEC).
        vtec=[str(line) for line in (properties.parameters or {}).get("VTEC", [])],
        fire_zones=any("/zones/fire/" in link for link in links),
    )
    references = [
        (reference.sender or properties.sender, reference.identifier)
        for reference in properties.references or []
    ]
    envelope = Envelope(
        properties.sender,
        properties.id,
        properties.sent,
        properties.status,
        properties.message_type,
        properties.scope or "",
        references,
    )
    geocodes = [("UGC", code) for code in (properties.geocode or {}).get("UGC", [])]
    names = name_zones(info.area_description, geocodes, info.fire_zones or is_fire_weather(info.vtec))
    named_zones = merge_translations([(info.sender_name or properties.sender, names)])
    return build_warning(label, envelope, [info], errors, named_zones)


def _parse_polygons(geometry: _Geometry, counter: ShapeCounter) -> list[Polygon]:
    """Returns the geometry's polygons. `counter` raises TooLargeError if the alert has too many shapes or
    vertices.
    """
    if geometry.type == "GeometryCollection":
        return [polygon for member in geometry.geometries for polygon in _parse_polygons(member, counter)]
    if geometry.type not in ("Polygon", "MultiPolygon"):
        raise BadInputError(f"a {geometry.type!r:.40} is not an area")
    raw_polygons = [geometry.coordinates] if geometry.type == "Polygon" else geometry.coordinates
    polygons = []
    for raw_rings in msgspec.convert(raw_polygons, list[list[list[Any]]]):
        counter.add(map(len, raw_rings))
        rings = msgspec.convert(raw_rings, list[list[list[float]]], strict=False)
        if not rings or any(len(position) < 2 for ring in rings for position in ring):
            raise BadInputError("a polygon has no ring, or a position without two numbers")
        # A GeoJSON position is (longitude, latitude), and `ring_of` takes (latitude, longitude).
        outline, *holes = (ring_of([(position[1], position[0]) for position in ring]) for ring in rings)
        polygons.append(Polygon(outline, holes))
    return polygons
