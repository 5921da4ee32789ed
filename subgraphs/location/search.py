"""Searches locations in Elasticsearch when it is configured and available, and in SQL otherwise.

The `*_WORK` constants are charges to the request's CPU budget, in units of about one microsecond.
"""

import logging
from math import log

from core import work
from core.clock import SECOND
from core.connections import Connections
from core.errors import UnavailableError
from core.runtime.circuit_breaker import CircuitBreaker
from stores import cache_tags
from stores.locations import Location, interpretations
from stores.locations.search import FIRST_RADIUS_KM, RADIUS_GROWTH, Search, find
from stores.search_index.documents import SearchHit
from subgraphs.shared.caching import CacheableContext
from subgraphs.shared.loaders import MeteredDatabase

# Results from the SQL fallback are cached only briefly. They lack the index's tolerance of typos, and no
# invalidation is sent when the index recovers.
FALLBACK_TTL = SECOND
SEARCH_WORK = 1_200
FILTER_WORK = 1_500
"""Charged for each filter that SQL applies, and for each wider radius that it may have to try."""
AREA_KEY_WORK = 4
"""Charged for each region or country that a location may be in."""
AREA_WORK = 100
"""Charged for each word of a text at which the name of a region or country could start."""
RESULT_WORK = 15
"""Charged for each requested result, of which there are `search.first`."""
INDEXED_RESULT_WORK = 100
"""A result from the index costs more, because it includes the location's weather."""

logger = logging.getLogger(__name__)


class LocationSearcher:
    def __init__(self, connections: Connections) -> None:
        self._breaker = CircuitBreaker()
        self._falling_back = False
        self._index = None
        if connections.elasticsearch is not None:
            from stores.search_index.index import SearchIndex

            self._index = SearchIndex(connections.elasticsearch, connections.settings.namespace)

    async def find(
        self, search: Search, context: CacheableContext, database: MeteredDatabase
    ) -> list[tuple[Location, SearchHit | None]]:
        """Returns each location with its indexed weather, which is None if the result came from SQL."""
        context.depends_on(cache_tags.SQL_LOCATIONS)
        text_work = work_of_text(search)
        if self._index and self._breaker.allows():
            try:
                # The limit on a request's concurrent database reads also covers Elasticsearch.
                async with database.read_slot(text_work + SEARCH_WORK + INDEXED_RESULT_WORK * search.first):
                    hits = await self._index.find(search)
            except UnavailableError as error:
                self._breaker.failed()
                if not self._falling_back:
                    logger.warning("Searches use SQL until the index is available again: %s", error)
                self._falling_back = True
            else:
                self._breaker.succeeded()
                self._falling_back = False
                context.depends_on(cache_tags.INDEXED_LOCATIONS)
                return [(hit.location, hit) for hit in hits]
        if self._index:
            context.expire_at(context.now + FALLBACK_TTL)
        work.spend(text_work + work_in_sql(search))
        return [(location, None) for location in await database.read(find, search)]


def gives_suggestions(search: Search) -> bool:
    """Returns whether the results are several matches for a text, which someone may still be typing."""
    return bool(search.text) and search.first > 1


def work_of_text(search: Search) -> int:
    """Returns the charge for reading the text as a name and an area. Each way to do so is another search."""
    if not search.text:
        return 0
    tried = [each for attempt in interpretations.attempts(search.text, search.commas) for each in attempt]
    areas = sum(len(each.areas) for each in tried)
    words = min(search.text.count(" "), interpretations.MAX_AREA_WORDS)
    return AREA_WORK * words + SEARCH_WORK * (len(tried) - 1) + AREA_KEY_WORK * areas


def work_in_sql(search: Search) -> int:
    filters = sum(map(bool, (search.near, search.within, search.country, search.with_stations)))
    if search.near and not search.text:
        # A nearest-first search multiplies its radius by `RADIUS_GROWTH` until it finds enough locations.
        filters += round(log(max(1, search.near.radius_km / FIRST_RADIUS_KM), RADIUS_GROWTH))
    return SEARCH_WORK + FILTER_WORK * filters + RESULT_WORK * search.first
