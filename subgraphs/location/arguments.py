"""Input types and validation for location search, and the limits on the location subgraph's arguments."""

import re

import strawberry

from core import work
from core.errors import BadInputError
from stores.locations import Location, geometry, names, points
from stores.locations.search import Search
from subgraphs.shared.arguments import checked_range, checked_text

MAX_FIRST = 100
MAX_PAGE = 1000
MAX_SEARCH_LENGTH = 200
# The longest forecast that can be requested.
MAX_DAYS = 16
MAX_HOURS = 24 * MAX_DAYS
# This is just over the Earth's circumference, so a client can easily search everywhere.
MAX_RADIUS_KM = 40_100
# The charge to the request's CPU budget for finding a point's time zone, in units of about one microsecond.
POINT_WORK = 50


@strawberry.input(description="A circle around a point, whose coordinates are in degrees.")
class Near:
    latitude: float
    longitude: float
    radius_km: float = 50


@strawberry.input(
    description="A bounding box in degrees. If `west` is greater than `east`, it crosses the antimeridian."
)
class Box:
    south: float
    west: float
    north: float
    east: float


def checked_search(
    text: str | None,
    near: Near | None,
    within: Box | None,
    country: str | None,
    first: int,
    max_first: int = MAX_FIRST,
) -> Search | None:
    """Validates a search. Returns None if its text cannot match anything.

    Blank text, such as an empty search box sends, does not filter.
    """
    checked_range("first", first, 0, max_first)
    text = checked_text("search", text or "", MAX_SEARCH_LENGTH).strip()
    if country is not None and not re.fullmatch("[A-Za-z]{2}", country):
        raise BadInputError("`country` must be a two-letter ISO 3166-1 code, such as GB")
    search = Search(
        text=names.normalize(text) or None,
        near=_circle(near) if near else None,
        within=_box(within) if within else None,
        country=country and country.upper(),
        first=first,
        commas=names.comma_positions(text),
    )
    # Text that normalizes to nothing, such as only punctuation, matches no name.
    return None if text and not search.text else search


def checked_point(latitude: float, longitude: float) -> Location:
    checked_range("latitude", latitude, -90, 90)
    checked_range("longitude", longitude, -180, 180)
    work.spend(POINT_WORK)
    return points.point_at(latitude, longitude)


def _circle(near: Near) -> geometry.Circle:
    checked_range("near.latitude", near.latitude, -90, 90)
    checked_range("near.longitude", near.longitude, -180, 180)
    checked_range("near.radiusKm", near.radius_km, 0, MAX_RADIUS_KM)
    return geometry.Circle(near.latitude, near.longitude, near.radius_km)


def _box(box: Box) -> geometry.Box:
    for side, limit in (("south", 90), ("west", 180), ("north", 90), ("east", 180)):
        checked_range(f"within.{side}", getattr(box, side), -limit, limit)
    if box.south > box.north:
        raise BadInputError(f"`within.south` ({box.south}) is north of `within.north` ({box.north})")
    return geometry.Box(box.south, box.west, box.north, box.east)
