"""Works out whether a location's alerts are complete, so that an empty list never hides a real warning.

A point gets alerts only once it is recorded as in use. A location in the United States gets the warnings that
name zones only once its zones have been looked up. Both happen when a client first asks about the location.
"""

from collections.abc import Collection
from enum import Enum, auto

from graphql import GraphQLError
from sqlalchemy import Connection

from stores import demand
from stores.alerts import warnings, zones
from stores.demand import Subject
from stores.locations import Location, LocationKind, points
from subgraphs.shared.errors import limit_exceeded, unavailable


class Gap(Enum):
    """Why some of a location's alerts may be missing."""

    REFUSED = auto()
    """The caller's limit on new locations kept the location from being recorded."""
    PENDING = auto()

    def error(self) -> GraphQLError:
        if self is Gap.REFUSED:
            return limit_exceeded(
                "You have asked about too many new locations, so the alerts of this one are unknown. Try "
                "again later, save the location, or have BAROGRAPH_RATE_LIMIT_FETCHES raised."
            )
        return unavailable("The official warnings for this location are not known yet. Try again shortly.")


def awaiting_warnings(connection: Connection, ids: set[str]) -> set[str]:
    """Returns the locations whose zones are being looked up, or that warnings are being matched against."""
    zone_rows = demand.get(connection, [(id, Subject.WARNING_ZONES) for id in ids]).values()
    return {row.location for row in zone_rows if row.wanted_at} | points.awaiting_warnings(connection, ids)


def incomplete(connection: Connection, locations: Collection[Location], looks_up_zones: bool) -> set[str]:
    """Returns the ids of the locations that may lack an alert."""
    point_ids = {location.id for location in locations if location.kind is LocationKind.POINT}
    lacking = point_ids - {point.id for point in points.in_use(connection, point_ids)}
    if looks_up_zones:
        ids = {location.id for location in locations if zones.is_covered_by_nws(location)}
        rows = demand.get(connection, [(id, Subject.WARNING_ZONES) for id in ids]).values()
        unknown = ids - {row.location for row in rows if row.fetched_at}
        unknown -= zones.having_origin(connection, unknown, zones.NWS)
        if unknown and warnings.any_names_zones(connection):
            lacking |= unknown
    # This is read last, because storing a location's zones is what makes it wait.
    return lacking | points.awaiting_warnings(connection, [location.id for location in locations])
