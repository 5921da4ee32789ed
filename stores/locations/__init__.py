"""Places, airports and sites. `search` finds them; `geometry` and `names` hold its rules."""

from stores.locations.records import Kind, Location, add, by_ids, time_zones
from stores.locations.seeding import seed, seeded_population
from stores.locations.sites import site

__all__ = ["Kind", "Location", "add", "by_ids", "seed", "seeded_population", "site", "time_zones"]
