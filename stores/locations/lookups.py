"""Looks up locations of every kind by id: towns, airports and sites in SQL, and points by computation."""

from collections.abc import Collection

from sqlalchemy import Connection

from stores.locations import points, records
from stores.locations.records import Location


def by_ids(connection: Connection, ids: Collection[str]) -> dict[str, Location]:
    """Looks up locations by their exact ids, as they are stored and as events carry them."""
    found = records.by_ids(connection, [id for id in ids if not id.startswith(points.ID_PREFIX)])
    if len(found) < len(ids):
        found |= {id: point for id in ids if (point := points.from_id(id)) and point.id == id}
    return found


def time_zones(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    return {id: location.time_zone for id, location in by_ids(connection, ids).items()}


def by_client_ids(connection: Connection, ids: Collection[str]) -> dict[str, Location]:
    """Looks up locations by ids as people type them, and leaves out those that are unknown or invalid.

    An upper-case id, such as an airport's code, may be typed in any letter case, unless that is exactly
    another location's id. A point's coordinates may have any number of decimals.
    """
    found = by_ids(connection, ids)
    found |= {id: point for id in ids if id not in found and (point := points.from_id(id))}
    upper_case = {id: id.upper() for id in ids if id not in found and id.isascii() and id != id.upper()}
    matches = records.by_ids(connection, upper_case.values())
    return found | {id: matches[code] for id, code in upper_case.items() if code in matches}


def by_client_id(connection: Connection, id: str) -> Location | None:
    """As `by_client_ids` for one id, but raises BadInputError for an invalid `geo:` id."""
    points.check_id(id)
    return by_client_ids(connection, [id]).get(id)
