"""Stores the warning zones that each location lies in.

Many official warnings list zone codes instead of a polygon. A code's origin says who assigned it to the
location: the operator, or the crawler of the US National Weather Service (NWS).
"""

import re
from collections.abc import Collection, Iterable
from functools import cache

import msgspec
from sqlalchemy import Column, Connection, Table, exists, select

from core import clock
from core.database import rows
from core.database.base import Key, metadata
from core.weather.warnings.bulletins import qualify_zone_code
from stores.alerts import areas, rechecks, warnings
from stores.alerts.areas import Origin
from stores.locations import Location, by_ids, points, records
from stores.locations.geometry import Box
from stores.locations.region_names import read_geonames

OPERATOR, NWS = Origin.OPERATOR.value, Origin.NWS.value
# Points are rounded to this many degrees, so the sample point of a very small area may lie just outside it.
SAMPLE_REACH = 0.01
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
_COUNTY_CODE = re.compile(r"([A-Z]{2}C|0\d\d)(\d{3})")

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
    if old_codes != set(codes) and areas.any_stored(connection):
        _requeue_areas(connection, location, origin, old_codes, set(codes))
    if codes:
        points.mark_id_used(connection, location, clock.now())


def _requeue_areas(connection: Connection, id: str, origin: str, old: set[str], new: set[str]) -> None:
    """Queues the watched areas whose zones or stations may change with the location's zones."""
    codes = old.union(*by_locations(connection, [id]).values())
    affected = areas.in_zones(connection, spellings(codes), [Origin.CHOSEN])
    if location := by_ids(connection, [id]).get(id):
        y, x = location.point
        searches = areas.searches_for(
            (y - SAMPLE_REACH, x - SAMPLE_REACH, y + SAMPLE_REACH, x + SAMPLE_REACH)
        )
        # An area keeps the zones from NWS, because they stay true when the point that had them expires.
        has_lost_zones = origin != NWS and bool(old - new)
        given = {(origin, code) for code in new}
        while searches:
            nearby = areas.zones_of(connection, areas.continue_search(connection, searches))
            affected.update(area for area, known in nearby.items() if has_lost_zones or given - known)
    areas.requeue(connection, affected)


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


def locations_by_code(connection: Connection, codes: Collection[str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for row in rows.get(connection, zones, {(code,) for code in codes}, by=("code",)):
        found.setdefault(row.code, set()).add(row.location)
    return found


def any_location_in(connection: Connection, codes: Collection[str]) -> str | None:
    found: str | None = connection.scalar(select(zones.c.location).where(zones.c.code.in_(codes)).limit(1))
    return found


def with_origins(connection: Connection, ids: Collection[str]) -> dict[str, areas.Zones]:
    found: dict[str, areas.Zones] = {}
    for location, origin, code in rows.get(connection, zones, {(id,) for id in ids}, by=("location",)):
        found.setdefault(location, set()).add((origin, code))
    return found


def positions_in(connection: Connection, box: Box, strips: range) -> dict[str, tuple[float, float]]:
    """As `search.positions_in`, but only for locations that have a zone, and including points."""
    column = records.locations.c
    query = select(column.id, column.latitude, column.longitude).where(
        column.strip.in_(strips),
        column.longitude.between(box.west, box.east),
        exists().where(zones.c.location == column.id),
    )
    stored = {id: (latitude, longitude) for id, latitude, longitude in connection.execute(query)}
    return stored | points.positions_in(connection, box, strips)


def spellings(codes: Iterable[str]) -> set[str]:
    """Returns the codes with which a warning may name these zones."""
    found = set(codes)
    for code in list(found):
        # An NWS zone without a prefix stands for both the forecast zone and the fire zone.
        found |= {qualify_zone_code(code, fire) for fire in (False, True)}
        # NWS names a county by its UGC code (MOC077) in some warnings, and by its SAME code (029077) in all.
        if county := _COUNTY_CODE.fullmatch(code):
            prefix, number = county.groups()
            if other_prefix := _county_prefixes().get(prefix):
                found.add(other_prefix + number)
    return found


def location_spellings(codes: Iterable[str]) -> set[str]:
    """Returns the codes that a location in one of these zones may have."""
    found = spellings(codes)
    return found | {code.removeprefix("FIRE:").removeprefix("FORECAST:") for code in found}


@cache
def _county_prefixes() -> dict[str, str]:
    """Maps the start of each state's UGC county codes to that of its SAME codes, and the reverse."""
    states = msgspec.json.decode(read_geonames("us_states.json"))
    territories = {"AS": "60", "GU": "66", "MP": "69", "PR": "72", "VI": "78"}
    numbers = {code: state["fips"] for code, state in states.items()} | territories
    same_by_ugc = {f"{code}C": f"0{number}" for code, number in numbers.items()}
    return same_by_ugc | {same: ugc for ugc, same in same_by_ugc.items()}


def is_covered_by_nws(location: Location) -> bool:
    if location.country:
        return location.country in NWS_COUNTRIES
    # `spans` splits a box that crosses the antimeridian into two ranges of longitude.
    return any(
        box.south <= location.latitude <= box.north and west <= location.longitude <= east
        for box in NWS_REGIONS
        for west, east in box.spans()
    )
