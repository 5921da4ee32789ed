"""Stores the warning zones that each location lies in.

Many official warnings list zone codes instead of a polygon. A code's origin says who assigned it to the
location: the operator, or the crawler of the US National Weather Service (NWS).
"""

from collections.abc import Collection

from sqlalchemy import Column, Connection, Table

from core import clock
from core.database import rows
from core.database.base import Key, metadata
from stores.alerts import rechecks, warnings
from stores.locations import Location, points
from stores.locations.geometry import Box

OPERATOR, NWS = "operator", "nws"
NWS_COUNTRIES = frozenset({"US", "PR", "VI", "GU", "MP", "AS"})
# A point or a station's site has no country, so it is matched against these boxes (south, west,
# north, east): the US mainland, Alaska, Hawaii, the Caribbean, the Marianas and Samoa.
NWS_REGIONS = (
    Box(24, -126, 50, -66),
    Box(51, 172, 72, -129),
    Box(18, -161, 23, -154),
    Box(17, -68, 19, -64),
    Box(13, 144, 21, 147),
    Box(-15, -172, -11, -168),
)

zones = Table(
    "location_zones",
    metadata,
    Column("location", Key, primary_key=True),
    Column("origin", Key, primary_key=True),
    Column("code", Key, primary_key=True, index=True),
)


def put(connection: Connection, location: str, origin: str, codes: Collection[str]) -> None:
    """Replaces the location's zones from one origin, and queues it for the warnings that mention them."""
    warnings.lock(connection)
    old_codes = {
        row.code for row in rows.get(connection, zones, [(location, origin)], by=("location", "origin"))
    }
    rows.remove(connection, zones, [(location, origin, code) for code in old_codes.difference(codes)])
    rows.put_new(connection, zones, {(location, origin, code) for code in codes})
    rechecks.add_by_zones(connection, location, old_codes.symmetric_difference(codes))
    if codes:
        points.mark_id_used(connection, location, clock.now())


def of_location(connection: Connection, location: str) -> list[tuple[str, str]]:
    """Returns the location's zones as (code, origin)."""
    return sorted(
        (row.code, row.origin) for row in rows.get(connection, zones, [(location,)], by=("location",))
    )


def by_locations(connection: Connection, ids: Collection[str]) -> dict[str, set[str]]:
    """Returns the zone codes of each location that has any."""
    codes: dict[str, set[str]] = {}
    for row in rows.get(connection, zones, {(id,) for id in ids}, by=("location",)):
        codes.setdefault(row.location, set()).add(row.code)
    return codes


def having_origin(connection: Connection, ids: Collection[str], origin: str) -> set[str]:
    """Returns those of the locations that have a zone from this origin."""
    keys = {(id, origin) for id in ids}
    return {row.location for row in rows.get(connection, zones, keys, by=("location", "origin"))}


def locations_in(connection: Connection, codes: Collection[str]) -> set[str]:
    return {row.location for row in rows.get(connection, zones, {(code,) for code in codes}, by=("code",))}


def is_covered_by_nws(location: Location) -> bool:
    if location.country:
        return location.country in NWS_COUNTRIES
    # `spans` splits a box that crosses the antimeridian into two ranges of longitude.
    return any(
        box.south <= location.latitude <= box.north and west <= location.longitude <= east
        for box in NWS_REGIONS
        for west, east in box.spans()
    )
