"""Validates the input of `watchArea`, and works out everything that is stored about the area."""

import asyncio
import secrets
from typing import NamedTuple

import strawberry
from msgspec.structs import replace

from core import clock, work
from core.errors import BadInputError
from core.text import check_visible, has_control_character
from core.weather.areas.records import ID_PREFIX, Area, Circle, Shape
from core.weather.warnings.bulletins import zone_code
from core.weather.warnings.shapes import Bounds
from stores import locations
from stores.alerts import zones
from stores.locations import Location, points, search
from stores.locations.geometry import Box
from stores.locations.records import time_zone_at
from subgraphs.shared.alerts import Severity
from subgraphs.shared.arguments import checked_range
from subgraphs.shared.loaders import MeteredDatabase

MAX_NAME = 100
MAX_ZONES = 100
MIN_RADIUS_KM, MAX_RADIUS_KM = 0.01, 1000
# The largest towns in an area's bounds that are tested, and how many of those inside it become samples.
TESTED_TOWNS, SAMPLED_TOWNS = 50, 10
# The charges to the request's CPU budget, in units of about one microsecond.
SHAPE_WORK = 5000
CHARACTERS_PER_WORK = 4


@strawberry.input(description="A circle around a point, whose coordinates are in degrees.")
class Near:
    latitude: float
    longitude: float
    radius_km: float = 50


@strawberry.input(description="Give one of `geoJson`, `near` and `zones`.")
class AreaInput:
    name: str
    geo_json: str | None = strawberry.field(
        default=strawberry.UNSET,
        description="GeoJSON text: a Polygon or MultiPolygon, or a Feature or FeatureCollection of them.",
    )
    near: Near | None = strawberry.UNSET
    zones: list[str] | None = strawberry.field(
        default=strawberry.UNSET,
        description="The codes of warning zones, which `warningZones` finds by name.",
    )
    min_severity: Severity = Severity.MINOR


class NewArea(NamedTuple):
    area: Area
    bounds: list[Bounds]
    samples: set[str]
    """The ids of the locations at which to look up its zones."""
    polygons: tuple[bytes, str] | None = None
    """Its shape and its GeoJSON."""


def checked_area(given: AreaInput, user: str) -> Area:
    """Makes the quick checks. The area still lacks its time zone, and its polygons are not read yet."""
    has_geojson, has_zones = isinstance(given.geo_json, str), isinstance(given.zones, list)
    if has_geojson + has_zones + isinstance(given.near, Near) != 1:
        raise BadInputError("give exactly one of `geoJson`, `near` and `zones`")
    return Area(
        ID_PREFIX + secrets.token_hex(12),
        user,
        _checked_name(given.name),
        given.min_severity,
        clock.now(),
        circle=_checked_circle(given.near) if given.near else None,
        zones=_checked_zones(given.zones or []) if has_zones else (),
    )


async def locate(database: MeteredDatabase, area: Area, geojson: str | None) -> NewArea:
    if area.zones:
        known = await database.read(zones.any_location_in, zones.location_spellings(area.zones))
        place = (await database.read(locations.by_ids, [known])).get(known) if known else None
        return NewArea(replace(area, time_zone=place.time_zone if place else None), [], set())
    await work.checkpoint(SHAPE_WORK + min(len(geojson or ""), 10**6) // CHARACTERS_PER_WORK)
    new, shape = await asyncio.to_thread(_read_shape, area, geojson or "")
    if new.samples:
        for box in new.bounds:
            towns = await database.read(search.find, search.Search(within=Box(*box), first=TESTED_TOWNS))
            new.samples.update(await asyncio.to_thread(_towns_to_sample, shape, towns))
    return new


def _read_shape(area: Area, geojson: str) -> tuple[NewArea, Shape]:
    from core.weather.areas.geojson import read_outline
    from core.weather.areas.geometry import AreaShapes

    shape: Shape
    if area.circle:
        shape, polygons = area.circle, None
    else:
        outline = read_outline(geojson)
        shape, polygons = outline.shape, (outline.shape, outline.geojson)
        area = replace(area, vertices=outline.vertices)
    shapes = AreaShapes({area.id: shape})
    inner = shapes.inner_points()
    spread = (points.point_at(*point) for point in (*inner, *shapes.grid_points()))
    samples = {point.id for point in spread if zones.is_covered_by_nws(point)}
    area = replace(area, time_zone=time_zone_at(*inner[0]))
    return NewArea(area, shapes.bounds(), samples, polygons), shape


def _towns_to_sample(shape: Shape, largest_first: list[Location]) -> list[str]:
    from core.weather.areas.geometry import AreaShapes, Points

    covered = {town.id: town.point for town in largest_first if zones.is_covered_by_nws(town)}
    inside = AreaShapes({"": shape}).containing(Points(covered)).get("", ())
    return [id for id in covered if id in inside][:SAMPLED_TOWNS]


def _checked_name(text: str) -> str:
    name = text.strip()
    if not 0 < len(name) <= MAX_NAME or has_control_character(name):
        raise BadInputError(
            f"`name` must be one line of 1 to {MAX_NAME} characters, without control characters"
        )
    check_visible("`name`", name)
    return name


def _checked_circle(near: Near) -> Circle:
    checked_range("near.latitude", near.latitude, -90, 90)
    checked_range("near.longitude", near.longitude, -180, 180)
    checked_range("near.radiusKm", near.radius_km, MIN_RADIUS_KM, MAX_RADIUS_KM)
    return Circle(near.latitude, near.longitude, near.radius_km)


def _checked_zones(given: list[str]) -> tuple[str, ...]:
    if not 0 < len(given) <= MAX_ZONES:
        raise BadInputError(f"`zones` has {len(given):,} codes; give 1 to {MAX_ZONES}")
    codes = []
    for text in given:
        if not (code := zone_code(text)):
            raise BadInputError(
                f"{text!r:.80} is no zone's code; give one such as MOZ034, 029105 or FR821, "
                "or find it by name with `warningZones`"
            )
        codes.append(code)
    return tuple(dict.fromkeys(codes))
