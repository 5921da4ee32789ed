"""Stores locations: towns, airports, sites (locations created for a station), and points on the map.

`records` has the tables of the first three, `search` queries them, and `seeding` fills them. `points`
computes a point from its coordinates, and `lookups` finds a location of any kind by its id. `geometry` and
`names` have the rules for distance and text matching.
"""

from stores.locations.lookups import by_client_id, by_client_ids, by_ids, time_zones
from stores.locations.records import Location, LocationKind, add, site
from stores.locations.seeding import seed, seeded_population

__all__ = [
    "Location",
    "LocationKind",
    "add",
    "by_client_id",
    "by_client_ids",
    "by_ids",
    "seed",
    "seeded_population",
    "site",
    "time_zones",
]
