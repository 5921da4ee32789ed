"""A search as Elasticsearch's queries, which score as SQL does."""

from collections.abc import Iterator
from typing import Any

from stores.locations.names import OWN_NAME, WHOLE_NAME
from stores.locations.search import Search

Json = dict[str, Any]

# The minimum text lengths for tolerating one typo and two typos. Shorter text is one edit away from too many
# names.
ONE_TYPO_MIN_LENGTH = 4
TWO_TYPOS_MIN_LENGTH = 7


def requests(search: Search) -> Iterator[Json]:
    """Yields the search requests to try in order until one has results. A fuzzy search comes last, because it
    costs as much as several plain ones.
    """
    if text := search.text:
        yield _request(search, _scored([("prefix", {"value": text}), ("term", {"value": text})]))
        if len(text) >= ONE_TYPO_MIN_LENGTH:
            edits = (2, 1) if len(text) >= TWO_TYPOS_MIN_LENGTH else (1,)
            fuzzy_matches = [
                ("fuzzy", {"value": text, "fuzziness": n, "rewrite": "constant_score"}) for n in edits
            ]
            yield _request(search, _scored(fuzzy_matches))
    else:
        yield _request(search, None)


def _request(search: Search, scored: Json | None) -> Json:
    query: Json = {"bool": {"filter": _filters(search)}}
    order: Json = {"standing": "desc"}
    if scored:
        query["bool"]["must"] = scored
        order = {"_score": "desc"}
    elif near := search.near:
        order = {"_geo_distance": {"point": [near.longitude, near.latitude], "order": "asc"}}
    return {"query": query, "sort": [order, {"id": "asc"}], "size": search.first, "track_total_hits": False}


def _scored(match_types: list[tuple[str, Json]]) -> Json:
    """Builds the scoring query from match types, ordered from worst to best. A better match type outweighs
    any location's rank.
    """
    matches = [
        {"constant_score": {"filter": {kind: {field: terms}}, "boost": tier * WHOLE_NAME + bonus}}
        for tier, (kind, terms) in enumerate(match_types, 1)
        for field, bonus in (("own", OWN_NAME), ("other", 0))
    ]
    return {
        "function_score": {
            "query": {"dis_max": {"queries": matches}},
            "field_value_factor": {"field": "standing"},
            "boost_mode": "sum",
        }
    }


def _filters(search: Search) -> list[Json]:
    filters: list[Json] = []
    if near := search.near:
        # A geo_point is rounded to about a centimetre, so the margin makes sure that a circle contains its
        # own centre.
        metres = near.radius_km * 1000 + 0.05
        filters.append({"geo_distance": {"distance": metres, "point": [near.longitude, near.latitude]}})
    if box := search.within:
        filters.append(_between("latitude", box.south, box.north))
        filters.append({"bool": {"should": [_between("longitude", *span) for span in box.spans()]}})
    if search.country:
        filters.append({"term": {"country": search.country}})
    return filters


def _between(field: str, lowest: float, highest: float) -> Json:
    return {"range": {field: {"gte": lowest, "lte": highest}}}
