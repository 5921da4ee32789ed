"""A site is a station's own location, away from any known place."""

import re
import unicodedata
from zoneinfo import available_timezones

from core.errors import BadInputError
from stores.locations.records import Kind, Location

MAX_SITE_NAME = 200
# The pattern for station codes. Site ids use it too, because a station's site has the station's code as its
# id.
CODE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def site(code: str, name: str, latitude: float, longitude: float, time_zone: str | None = None) -> Location:
    """Validates and builds a site. Without `time_zone`, the zone is looked up from the coordinates."""
    if not CODE.fullmatch(code):
        raise BadInputError(
            f"{code[:80]!r} cannot be a site's id: use 1 to 64 letters, digits, '.', '_' and '-', "
            "starting with a letter or digit"
        )
    if code.isdigit():
        raise BadInputError(f"{code} looks like a GeoNames id; add a letter, as in site-{code}")
    name = name.strip()
    if not 0 < len(name) <= MAX_SITE_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise BadInputError(f"a site's name must be 1 to {MAX_SITE_NAME} characters of text on one line")
    if not -90 <= latitude <= 90:
        raise BadInputError(f"latitude must be from -90 to 90, not {latitude}")
    if not -180 <= longitude <= 180:
        raise BadInputError(f"longitude must be from -180 to 180, not {longitude}")
    if time_zone is None:
        time_zone = _zone_at(latitude, longitude)
    # "localtime" is listed among the zones, but it would mean a different zone on each machine.
    elif time_zone not in available_timezones() - {"localtime"}:
        raise BadInputError(f"{time_zone[:80]!r} is not a time zone; give an IANA name such as Europe/London")
    return Location(code, name, Kind.SITE, None, None, float(latitude), float(longitude), time_zone)


def _zone_at(latitude: float, longitude: float) -> str:
    from tzfpy import get_tz

    if zone := get_tz(longitude, latitude):
        return zone
    raise BadInputError(f"no time zone is known at {latitude}, {longitude}; give one, such as Etc/UTC")
