"""Stores locations: towns, airports, and sites (locations created for a station).

`records` has the tables, `search` queries them, and `seeding` fills them. `geometry` and `names` have the
rules for distance and text matching.
"""

from stores.locations.records import Location, LocationKind, add, by_ids, site, time_zones
from stores.locations.seeding import seed, seeded_population

__all__ = ["Location", "LocationKind", "add", "by_ids", "seed", "seeded_population", "site", "time_zones"]
