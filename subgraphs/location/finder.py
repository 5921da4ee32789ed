"""Answers a search from Elasticsearch when it can, and from SQL when it cannot."""

import logging
from math import log

from core import work
from core.breaker import Breaker
from core.clock import SECOND
from core.connections import Connections
from core.errors import UnavailableError
from stores import tags
from stores.locations import Location
from stores.locations.search import FIRST_RADIUS_KM, RADIUS_GROWTH, Search, find
from stores.search_index.documents import Answer
from subgraphs.shared.caching import Cacheable
from subgraphs.shared.loading import MeteredDatabase

# Nothing announces that the index is back, and only the index forgives typing errors.
FALLBACK_LIFE = SECOND
SEARCH_WORK = 1_200
FILTER_WORK = 1_500
"""For each filter that SQL applies, and for each wider circle that it may have to try."""
RESULT_WORK = 15
INDEXED_RESULT_WORK = 100
"""The index sends each place's weather along."""

logger = logging.getLogger(__name__)


class Finder:
    def __init__(self, connections: Connections) -> None:
        self._breaker = Breaker()
        self._falling_back = False
        self._index = None
        if connections.elasticsearch is not None:
            from stores.search_index.index import SearchIndex

            self._index = SearchIndex(connections.elasticsearch, connections.settings.namespace)

    async def find(
        self, search: Search, context: Cacheable, database: MeteredDatabase
    ) -> list[tuple[Location, Answer | None]]:
        """The weather comes along only from the index."""
        context.depends_on(tags.SQL_PLACES)
        if self._index and self._breaker.allows():
            try:
                async with database.turn(SEARCH_WORK + INDEXED_RESULT_WORK * search.first):
                    answers = await self._index.find(search)
            except UnavailableError as error:
                self._breaker.failed()
                if not self._falling_back:
                    logger.warning("SQL answers searches for now: %s", error)
                self._falling_back = True
            else:
                self._breaker.succeeded()
                self._falling_back = False
                context.depends_on(tags.INDEXED_PLACES)
                return [(answer.location, answer) for answer in answers]
        if self._index:
            context.holds_until(context.now + FALLBACK_LIFE)
        work.spend(_work_in_sql(search))
        return [(location, None) for location in await database.read(find, search)]


def _work_in_sql(search: Search) -> int:
    filters = sum(map(bool, (search.near, search.within, search.country)))
    if search.near and not search.text:
        filters += round(log(max(1, search.near.radius_km / FIRST_RADIUS_KM), RADIUS_GROWTH))
    return SEARCH_WORK + FILTER_WORK * filters + RESULT_WORK * search.first
