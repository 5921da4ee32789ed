"""The cache tags for the set of all locations, for a cell of the map grid, and for a location's history.

A tag names data that a cached response depends on. Publishing it on the `changes` topic makes the gateways
evict the responses that carry it. docs/internals/cache.md describes these tags and others.
"""

from core.clock import DAY
from core.events.changes import tag

SQL_LOCATIONS = tag("places", "sql")
"""Published when a location is added to SQL."""
INDEXED_LOCATIONS = tag("places", "index")
"""Published when the search index gains or loses a location, or can no longer be updated."""

PAST_HISTORY_AGE = 2 * DAY
"""A new reading publishes the tag `past` only if it is older than this. Responses about old history carry
that tag, so they stay cached when live readings arrive.
"""


def first_reading_in_cell(cell: int) -> str:
    """Returns the tag that is published when a location in this cell of the latitude/longitude grid gets its
    first reading.

    That location can then lend its reading to nearby locations that have no fresh reading of their own.
    """
    return tag("lenders", str(cell))


def forecast_in_cell(cell: int) -> str:
    """Returns the tag that is published when the forecast of any location in this grid cell changes.

    Responses for the locations that have no recent forecast of their own carry it, because they may show that
    one.
    """
    return tag("forecast-cell", str(cell))


def all_history(location: str) -> list[str]:
    """Returns the tags of both the recent and the older history of a location."""
    return [tag("history", location), tag("past", location)]
