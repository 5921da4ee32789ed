"""Expected access to the fields and routes of the trending subgraph. `../table.py` explains the columns."""

from core import clock
from core.events.traffic import Totals, TrendKind
from stores import trending
from tests.support.sample_data import LOCATION_ID

PARENT_FIELDS = {"Trend": "Query.trendingTags", "TrendingLocation": "Query.trendingLocations"}

FIELDS = """
Query.trendingLocations    anyone    last: {length: 1, unit: DAYS}
Query.trendingTags         anyone    last: {length: 1, unit: DAYS}
Query.trendingOperations   operator  last: {length: 1, unit: DAYS}
Trend.name                 anyone
Trend.count                anyone
TrendingLocation.location  anyone
TrendingLocation.count     anyone
"""

ROUTES = """
POST  /v1/requests      401 403 403 403 201  {"requestId": "1", "operation": "Checkout"}
GET   /v1/requests/top  401 403 403 403 200
POST    /subgraphs/trending       401 401 401 401 401  {"query": "{ __typename }"}
"""


async def prepare(world):
    now = clock.now()
    events = [Totals(kind, now, kind, {LOCATION_ID: 1}) for kind in TrendKind]
    await world.site.connections.database.write(trending.add, events, now, 1_000)
