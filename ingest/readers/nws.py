"""The GeoJSON of api.weather.gov/alerts: a collection, or one alert."""

import json
from typing import Any

import msgspec

from core.errors import BadInputError
from core.weather.warnings.shapes import Polygon, ShapeCounter, Shapes, TooLargeError, ring_of
from ingest.readers.bulletins import Envelope, Found, Info, check_size, interpret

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


def read_nws(body: bytes) -> list[Found]:
    check_size(body)
    try:
        document = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"this is not JSON ({error}); give NWS's reply as it was sent") from None
    features = None
    if isinstance(document, dict):
        features = [document] if document.get("type") == "Feature" else document.get("features")
    if not isinstance(features, list):
        raise BadInputError("this is not NWS's GeoJSON, since it has no `features`; check the format")
    if len(features) > MAX_WARNINGS:
        raise BadInputError(f"it has over {MAX_WARNINGS:,} warnings; give fewer at once")
    return [_found(f"feature {number}", feature) for number, feature in enumerate(features, 1)]


def _found(place: str, written: object) -> Found:
    try:
        return _read(place, msgspec.convert(written, _Feature))
    except (BadInputError, msgspec.ValidationError, UnicodeError, RecursionError) as error:
        return Found(place, None, [str(error)])


def _read(place: str, feature: _Feature) -> Found:
    given, faults = feature.properties, []
    try:
        polygons = _polygons(feature.geometry, ShapeCounter()) if feature.geometry else []
    except TooLargeError:
        raise
    except (BadInputError, msgspec.ValidationError) as error:
        polygons = []
        faults.append(f"its geometry is left out, and its zones are used: {error}")
    links = given.affected_zones or []
    zones = [code for codes in (given.geocode or {}).values() for code in codes]
    zones = zones or [link.rpartition("/")[2] for link in links]
    info = Info(
        event=given.event or "",
        severity=given.severity or "",
        urgency=given.urgency or "",
        responses=[given.response or ""],
        headline=given.headline or "",
        description=given.description or "",
        instruction=given.instruction or "",
        sender_name=given.sender_name or "",
        starts=given.onset or given.effective or "",
        ends=given.ends or given.expires or "",
        area_description=given.area_desc or "",
        shapes=Shapes(polygons, []),
        # Beside a polygon stand the counties that it touches, most of which are in no danger.
        covered_zones=[] if polygons else zones,
        named_zones=zones,
        vtec=[str(line) for line in (given.parameters or {}).get("VTEC", [])],
        fire_zones=any("/zones/fire/" in link for link in links),
    )
    references = [(one.sender or given.sender, one.identifier) for one in given.references or []]
    envelope = Envelope(
        given.sender, given.id, given.sent, given.status, given.message_type, given.scope or "", references
    )
    return interpret(place, envelope, [info], faults)


def _polygons(geometry: _Geometry, counter: ShapeCounter) -> list[Polygon]:
    if geometry.type == "GeometryCollection":
        return [polygon for one in geometry.geometries for polygon in _polygons(one, counter)]
    if geometry.type not in ("Polygon", "MultiPolygon"):
        raise BadInputError(f"a {geometry.type!r:.40} is no area")
    several = [geometry.coordinates] if geometry.type == "Polygon" else geometry.coordinates
    polygons = []
    for unread in msgspec.convert(several, list[list[list[Any]]]):
        counter.add(map(len, unread))
        written = msgspec.convert(unread, list[list[list[float]]], strict=False)
        if not written or any(len(position) < 2 for ring in written for position in ring):
            raise BadInputError("a polygon has no ring, or a position without two numbers")
        outline, *holes = (ring_of([(position[1], position[0]) for position in ring]) for ring in written)
        polygons.append(Polygon(outline, holes))
    return polygons
