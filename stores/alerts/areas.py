"""Stores users' watched areas, their indexes by position and by zone, and the queue of those to match again.

Every write takes the warnings' lock. So an area and a warning that arrive together cannot miss each other,
and no alert is raised for an area that is being deleted.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable
from enum import StrEnum
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    bindparam,
    exists,
    select,
    tuple_,
)

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.alerts import Alert, EndReason
from core.weather.areas.records import Area, Shape
from core.weather.warnings.shapes import Bounds
from stores.alerts import area_samples, area_storms, events, latest, warnings

MAX_AREAS = 25
BOXES_PER_READ = 1000
# Boxes are indexed by their south edge, in classes of at most these heights in degrees. A search then only
# has to start one such height further south.
_HEIGHTS = (1, 8, 180)

areas = Table(
    "areas",
    metadata,
    Column("id", Key, primary_key=True),
    Column("user", Key, nullable=False, index=True),
    Column("body", LargeBinary, nullable=False),
)
polygons = Table(
    "area_polygons",
    metadata,
    Column("area", Key, primary_key=True),
    Column("shape", LargeBinary, nullable=False),
    Column("geojson", Text, nullable=False),
)
boxes = Table(
    "area_bounds",
    metadata,
    Column("height", Integer, primary_key=True, autoincrement=False),
    Column("south", Double, primary_key=True),
    Column("area", Key, primary_key=True, index=True),
    Column("west", Double, primary_key=True),
    Column("north", Double, nullable=False),
    Column("east", Double, nullable=False),
    sqlite_with_rowid=False,
)
area_zones = Table(
    "area_zones",
    metadata,
    Column("area", Key, primary_key=True),
    Column("origin", Key, primary_key=True),
    Column("code", Key, primary_key=True),
    Index(None, "code", "origin"),
)
queue = Table(
    "area_queue",
    metadata,
    Column("area", Key, primary_key=True),
    Column("is_new", Boolean, nullable=False, index=True),
    # It changes each time that the area is queued.
    Column("token", BigInteger, nullable=False),
)

_decode = msgspec.json.Decoder(Area).decode
_ANY_STORED = select(exists().select_from(areas))
_ANY_WARNINGS_AND_AREAS = select(exists().select_from(warnings.episodes), exists().select_from(areas))
_QUEUED = select(queue).order_by(queue.c.is_new.desc()).limit(bindparam("limit"))
_BOXES_AFTER = (
    select(boxes.c.south, boxes.c.area)
    .where(
        boxes.c.height == bindparam("height"),
        tuple_(boxes.c.south, boxes.c.area)
        > tuple_(bindparam("after_south", type_=Double), bindparam("after_area", type_=Text)),
        boxes.c.south <= bindparam("north"),
        boxes.c.north >= bindparam("south"),
        boxes.c.west <= bindparam("east"),
        boxes.c.east >= bindparam("west"),
    )
    .order_by(boxes.c.south, boxes.c.area)
    .limit(bindparam("limit"))
)


class Origin(StrEnum):
    """Why an area has a zone. The values are stored."""

    CHOSEN = "chosen"
    """The user named it, so the area is the whole zone."""
    OPERATOR = "operator"
    NWS = "nws"
    """With this and OPERATOR, a location in the area has the zone from that origin."""


Zones = set[tuple[str, str]]
"""Pairs of an origin and a code."""


class Queued(NamedTuple):
    area: str
    is_new: bool
    token: int


class BoxSearch(NamedTuple):
    """The state of a search for the areas whose bounds touch a box."""

    box: Bounds
    height: int
    after_south: float
    after_area: str = ""


def add(connection: Connection, area: Area, bounds: Collection[Bounds], codes: Collection[str]) -> None:
    """Stores the area, and queues it to be matched. `codes` are all spellings of the zones that it names."""
    warnings.lock(connection)
    if not any_stored(connection):
        area_storms.restart(connection)
    area = replace(area, since_position=events.head(connection))
    rows.put_new(connection, areas, [(area.id, area.user, msgspec.json.encode(area))])
    for south, west, north, east in bounds:
        height = next(height for height in _HEIGHTS if north - south <= height)
        rows.put_new(connection, boxes, [(height, south, area.id, west, north, east)])
    rows.put_new(connection, area_zones, [(area.id, Origin.CHOSEN.value, code) for code in codes])
    rows.put_new(connection, queue, [(area.id, True, 0)])


def add_polygons(connection: Connection, id: str, shape: bytes, geojson: str) -> None:
    rows.put_new(connection, polygons, [(id, shape, geojson)])


def remove(connection: Connection, user: str, id: str, now: Millis) -> bool:
    """Deletes the user's area and ends its alerts. Returns False if they have no such area."""
    warnings.lock(connection)
    if id not in _ids_of_user(connection, user):
        return False
    # The alerts end without an event, because a notice of their end would be read as an all-clear.
    ended = [
        replace(alert, end_reason=EndReason.CANCELLED, ends_at=now, updated_at=now)
        for alert in _delete(connection, user, [id])
    ]
    events.revise(connection, ended)
    return True


def forget_user(connection: Connection, user: str) -> None:
    if ids := _ids_of_user(connection, user):
        warnings.lock(connection)
        _delete(connection, user, ids)


def _ids_of_user(connection: Connection, user: str) -> list[str]:
    return list(connection.scalars(select(areas.c.id).where(areas.c.user == user)))


def _delete(connection: Connection, user: str, ids: Collection[str]) -> list[Alert]:
    """Deletes all rows about the areas, and returns their active alerts."""
    keys = [(id,) for id in ids]
    rows.remove(connection, areas, keys)
    for table in (polygons, boxes, area_zones, queue, area_samples.samples, area_storms.area_alerts):
        rows.remove(connection, table, keys, by=("area",))
    rows.remove(connection, warnings.rechecks, keys, by=("location",))
    active = active_alerts(connection, user, ids)
    warnings.forget_alerts(connection, [alert.id for alert in active])
    return active


def any_stored(connection: Connection) -> bool:
    return bool(connection.scalar(_ANY_STORED))


def any_warnings_and_areas(connection: Connection) -> tuple[bool, bool]:
    """Returns whether any warning is stored, and whether any area is. An idle worker polls with this."""
    has_warnings, has_areas = connection.execute(_ANY_WARNINGS_AND_AREAS).one()
    return bool(has_warnings), bool(has_areas)


def by_ids(connection: Connection, ids: Iterable[str]) -> dict[str, Area]:
    return {row.id: _decode(row.body) for row in rows.get(connection, areas, {(id,) for id in ids})}


def existing(connection: Connection, ids: Iterable[str]) -> set[str]:
    return {row.id for row in rows.get(connection, areas, {(id,) for id in ids})}


def of_user(connection: Connection, user: str) -> list[Area]:
    """Returns the user's areas, the oldest first."""
    found = (_decode(row.body) for row in rows.get(connection, areas, [(user,)], by=("user",)))
    return sorted(found, key=lambda area: (area.created_at, area.id))


def active_alerts(connection: Connection, user: str, ids: Collection[str]) -> list[Alert]:
    active = latest.active_of_user(connection, user)
    return [alert for alert in active if alert.owner and alert.owner.origin_id in ids]


def geojson_of(connection: Connection, id: str) -> str | None:
    geojson: str | None = connection.scalar(select(polygons.c.geojson).where(polygons.c.area == id))
    return geojson


def shapes_of(connection: Connection, wanted: Collection[Area]) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {area.id: area.circle for area in wanted if area.circle}
    if ids := [area.id for area in wanted if area.vertices]:
        query = select(polygons.c.area, polygons.c.shape).where(polygons.c.area.in_(ids))
        shapes |= {row.area: row.shape for row in connection.execute(query)}
    return shapes


def bounds_of(connection: Connection, ids: Iterable[str]) -> dict[str, list[Bounds]]:
    found = defaultdict(list)
    for row in rows.get(connection, boxes, {(id,) for id in ids}, by=("area",)):
        found[row.area].append((row.south, row.west, row.north, row.east))
    return dict(found)


def searches_for(box: Bounds) -> list[BoxSearch]:
    return [BoxSearch(box, height, box[0] - height) for height in _HEIGHTS]


def continue_search(connection: Connection, searches: list[BoxSearch]) -> list[str]:
    """Returns some of the areas that the last search finds, and advances it or removes it from the list."""
    search = searches.pop()
    edges = dict(zip(("south", "west", "north", "east"), search.box, strict=True))
    found = connection.execute(_BOXES_AFTER, edges | search._asdict() | {"limit": BOXES_PER_READ}).all()
    if len(found) == BOXES_PER_READ:
        searches.append(BoxSearch(search.box, search.height, *found[-1]))
    return [id for _, id in found]


def zones_of(connection: Connection, ids: Iterable[str]) -> dict[str, Zones]:
    found: dict[str, Zones] = {id: set() for id in ids}
    for area, origin, code in rows.get(connection, area_zones, [(id,) for id in found], by=("area",)):
        found[area].add((origin, code))
    return found


def update_zones(connection: Connection, id: str, found: Zones) -> set[str]:
    """Stores the zones that were found in a polygon or circle, and returns the codes that have changed."""
    old = zones_of(connection, [id])[id]
    # Zones from NWS are kept, because they stay true when the point that had them expires.
    lost = {(origin, code) for origin, code in old - found if origin == Origin.OPERATOR}
    rows.remove(connection, area_zones, [(id, *zone) for zone in lost])
    rows.put_new(connection, area_zones, [(id, *zone) for zone in found - old])
    return {code for _, code in lost | (found - old)}


def in_zones(connection: Connection, codes: Iterable[str], origins: Collection[Origin]) -> set[str]:
    keys = {(code, origin.value) for code in codes for origin in origins}
    return {row.area for row in rows.get(connection, area_zones, keys, by=("code", "origin"))}


def watched_zones(connection: Connection, codes: Collection[str]) -> set[str]:
    """Returns those of the codes that a user has chosen, or whose zone is known to overlap an area."""
    wanted, watched = list(codes), set[str]()
    for start in range(0, len(wanted), BOXES_PER_READ):
        query = select(area_zones.c.code).where(area_zones.c.code.in_(wanted[start : start + BOXES_PER_READ]))
        watched.update(connection.scalars(query.distinct()))
    return watched


def requeue(connection: Connection, ids: Collection[str]) -> None:
    """Queues the areas to have their zones worked out again, and to be matched again."""
    new = {row.area for row in rows.get(connection, queue, [(id,) for id in ids]) if row.is_new}
    token = secrets.randbits(63)
    rows.put(connection, queue, [(id, id in new, token) for id in ids])


def queued(connection: Connection, limit: int) -> list[Queued]:
    """Returns entries of the queue, starting with new areas, whose users may be waiting."""
    return [Queued(id, bool(new), token) for id, new, token in connection.execute(_QUEUED, {"limit": limit})]


def dequeue(connection: Connection, entries: Collection[Queued]) -> None:
    """Removes the entries, except those that were queued again since they were read."""
    rows.remove(connection, queue, [(entry.area, entry.token) for entry in entries], by=("area", "token"))


def is_being_matched(connection: Connection, id: str) -> bool:
    # The queue is read first, because an area leaves it in the transaction that adds its rechecks.
    return bool(
        rows.get(connection, queue, [(id,)])
        or rows.get(connection, warnings.rechecks, [(id,)], by=("location",))
    )
