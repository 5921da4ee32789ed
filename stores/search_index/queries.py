"""Builds the Elasticsearch requests for a location search.

They score exact and prefix matches as the SQL search does, and also tolerate typos. In a document, `own`
holds the primary name and codes, `other` the alternate names, and `standing` the rank (a score that grows
with population).
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from stores.locations import interpretations
from stores.locations.interpretations import Attempt
from stores.locations.names import EXACT_MATCH_BONUS, PRIMARY_NAME_BONUS
from stores.locations.search import Search

Json = dict[str, Any]

# The minimum text lengths for tolerating one typo and two. Shorter text is too similar to too many names.
ONE_TYPO_MIN_LENGTH = 4
TWO_TYPOS_MIN_LENGTH = 7


class _Match(NamedTuple):
    """One way for a location's name to match. A higher tier outweighs any rank."""

    tier: int
    query_type: str
    parameters: Json
    areas: frozenset[str]


def search_requests(search: Search) -> Iterator[Json]:
    """Yields the search requests to try in order until one has results.

    A fuzzy search comes last, because it costs as much as several plain ones.
    """
    if not search.text:
        yield _search_request(search, None)
        return
    for attempt in interpretations.attempts(search.text, search.commas):
        yield _search_request(search, _scoring_query(_plain_matches(attempt)))
    names = [(search.text, frozenset[str]()), *interpretations.names_in_areas(search.text, search.commas)]
    if fuzzy_matches := [match for name, areas in names for match in _fuzzy_matches(name, areas)]:
        yield _search_request(search, _scoring_query(fuzzy_matches))


def _plain_matches(attempt: Attempt) -> list[_Match]:
    return [
        _Match(tier, query_type, {"value": name}, areas)
        for name, areas, exact_tier, prefix_tier in attempt
        for query_type, tier in (("term", exact_tier), ("prefix", prefix_tier))
        if tier
    ]


def _fuzzy_matches(name: str, areas: frozenset[str]) -> list[_Match]:
    return [
        _Match(tier, "fuzzy", {"value": name, "fuzziness": typos, "rewrite": "constant_score"}, areas)
        for tier, typos, min_length in ((2, 1, ONE_TYPO_MIN_LENGTH), (1, 2, TWO_TYPOS_MIN_LENGTH))
        if len(name) >= min_length
    ]


def _search_request(search: Search, scoring_query: Json | None) -> Json:
    query: Json = {"bool": {"filter": _filters(search)}}
    order: Json = {"standing": "desc"}
    if scoring_query:
        query["bool"]["must"] = scoring_query
        order = {"_score": "desc"}
    elif near := search.near:
        order = {"_geo_distance": {"point": [near.longitude, near.latitude], "order": "asc"}}
    return {"query": query, "sort": [order, {"id": "asc"}], "size": search.first, "track_total_hits": False}


def _scoring_query(matches: list[_Match]) -> Json:
    queries = []
    for tier, query_type, parameters, areas in matches:
        in_areas = [{"terms": {"areas": sorted(areas)}}] if areas else []
        for field, bonus in (("own", PRIMARY_NAME_BONUS), ("other", 0)):
            condition = {"bool": {"filter": [{query_type: {field: parameters}}, *in_areas]}}
            queries.append(
                {"constant_score": {"filter": condition, "boost": tier * EXACT_MATCH_BONUS + bonus}}
            )
    return {
        "function_score": {
            "query": {"dis_max": {"queries": queries}},
            "field_value_factor": {"field": "standing"},
            "boost_mode": "sum",
        }
    }


def _filters(search: Search) -> list[Json]:
    filters: list[Json] = []
    if near := search.near:
        # A geo_point is rounded to about a centimetre. The margin ensures that a circle contains its centre.
        metres = near.radius_km * 1000 + 0.05
        filters.append({"geo_distance": {"distance": metres, "point": [near.longitude, near.latitude]}})
    if box := search.within:
        filters.append(_between("latitude", box.south, box.north))
        # A box that crosses the antimeridian has two spans of longitude.
        filters.append({"bool": {"should": [_between("longitude", *span) for span in box.spans()]}})
    if search.country:
        filters.append({"term": {"country": search.country}})
    return filters


def _between(field: str, lowest: float, highest: float) -> Json:
    return {"range": {field: {"gte": lowest, "lte": highest}}}
