"""The locations that clients' ids stand for."""

from collections.abc import Collection

from sqlalchemy import Connection

from stores import locations
from stores.locations import Kind, Location
from subgraphs.shared.refusals import not_found


def by_given_ids(connection: Connection, ids: Collection[str]) -> dict[str, Location]:
    """Looks up locations by the ids that a client sent. An airport's ICAO code may be in any letter case."""
    exact = locations.by_ids(connection, ids)
    upper_case = {id: id.upper() for id in ids if id not in exact and id.isascii()}
    airports = locations.by_ids(connection, upper_case.values())
    return exact | {
        id: airports[code]
        for id, code in upper_case.items()
        if code in airports and airports[code].kind is Kind.AIRPORT
    }


def all_known(connection: Connection, ids: Collection[str]) -> list[Location]:
    """Returns the locations, or raises NOT_FOUND. Use it where ignoring a mistyped id would leave the client
    waiting for events that never come.
    """
    by_id = by_given_ids(connection, ids)
    for id in ids:
        if id not in by_id:
            raise not_found(f"There is no location {id!r:.80}; find its id with `locations(search:)`.")
    return [by_id[id] for id in ids]
