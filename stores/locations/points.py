"""Points: locations that are given by coordinates alone, rounded to 0.01°, with ids like `geo:44.43,-110.59`.

Everything about a point is computed from its id, so its weather and history never depend on a stored row.
"""

import re
from functools import lru_cache

from core.errors import BadInputError
from stores.locations.records import Location, LocationKind, check_coordinates, time_zone_at

ID_PREFIX = "geo:"

# The exponent is accepted because that is how most languages print a coordinate very close to zero.
_NUMBER = r"[+-]?(?:[0-9]{1,3}(?:\.[0-9]{0,24})?|\.[0-9]{1,24})(?:e[+-]?[0-9]{1,2})?"
_CLIENT_ID = re.compile(f"{ID_PREFIX}({_NUMBER}), ?({_NUMBER})", re.IGNORECASE | re.ASCII)


def point_at(latitude: float, longitude: float) -> Location:
    """Returns the nearest point, or raises BadInputError if a coordinate is out of range."""
    check_coordinates(latitude, longitude)
    # Adding 0.0 turns -0.0 into 0.0, and -180 is the same meridian as 180, so each point has only one id.
    latitude, longitude = round(latitude, 2) + 0.0, round(longitude, 2) + 0.0
    return _point(latitude, 180.0 if longitude == -180 else longitude)


def is_point_id(id: str) -> bool:
    """Returns whether the id is meant as a point's, valid or not. No other location's id has a colon."""
    return id[: len(ID_PREFIX)].lower() == ID_PREFIX


def parse_id(id: str) -> Location:
    """Returns the point for an id in any spelling, such as `geo:44.4312,-110`, or raises BadInputError."""
    if not (match := _CLIENT_ID.fullmatch(id)):
        raise BadInputError(
            f"{id[:80]!r} is not a point's id; write geo:LATITUDE,LONGITUDE in decimal degrees, "
            "as in geo:44.43,-110.59"
        )
    return point_at(float(match[1]), float(match[2]))


def check_id(id: str) -> None:
    """Raises BadInputError for a `geo:` id that is malformed or out of range. Any other id passes."""
    if is_point_id(id):
        parse_id(id)


def from_id(id: str) -> Location | None:
    """As `parse_id`, but returns None for an id that is not a valid point's."""
    try:
        return parse_id(id) if is_point_id(id) else None
    except BadInputError:
        return None


@lru_cache(maxsize=4096)
def _point(latitude: float, longitude: float) -> Location:
    north_south = f"{abs(latitude):.2f}° {'S' if latitude < 0 else 'N'}"
    east_west = f"{abs(longitude):.2f}° {'W' if longitude < 0 else 'E'}"
    return Location(
        id=f"{ID_PREFIX}{latitude:.2f},{longitude:.2f}",
        name=f"{north_south}, {east_west}",
        kind=LocationKind.POINT,
        country=None,
        region=None,
        latitude=latitude,
        longitude=longitude,
        time_zone=time_zone_at(latitude, longitude),
    )
