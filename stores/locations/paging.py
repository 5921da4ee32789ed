"""Reads the results of a location search one page at a time, in the order of `search.find`.

A page starts after the position of the previous page's last result. A position is a sort key and an id, and
not an offset, so adding locations never makes a result repeat or go missing, and no page has to read the
pages before it. `search` explains the tables' columns.
"""

from collections.abc import Sequence
from itertools import chain, repeat
from math import acos, cos, pi
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, or_, select

from core.events.changes import tag
from stores.locations import geometry, interpretations, records
from stores.locations.geometry import Circle
from stores.locations.interpretations import Attempt, Interpretation, Tier
from stores.locations.names import EXACT_MATCH_BONUS, TENFOLD_SCORE
from stores.locations.records import SCORE_BANDS, Location, SearchEntry, location_terms, locations
from stores.locations.search import (
    MAX_CHARACTER,
    Search,
    closeness,
    filters,
    has_term_starting_with,
    is_common_prefix,
    on_grid,
    selective_condition,
    term_filters,
)

LOCATIONS_WITH_STATIONS = tag("places", "stations")
"""The cache tag that is published when a station is registered, revoked or reactivated."""

# Reading in rank order passes over the locations that a filter rejects, and the larger the page, the more of
# them. So a large page scans a filter's locations instead if there are at most this many for each result.
SCANNED_PER_RESULT = 15
# A nearest-first page searches rings around the centre, starting at the previous page's last result. These
# are the widths of the first rings, and of all later ones. A wider ring could hold a whole continent.
FIRST_RINGS_KM = (60, 240, 700)
FAR_RING_KM = 1000
# If the first rings do not fill the page, a filter's locations are probably far away. They are then scanned
# if there are at most this many, which is more than any country has by default.
MAX_SCANNED_FAR = 50_000
# A location can match by several terms, of which only the best counts, so more terms than results are read.
TERMS_PER_RESULT = 2
MIN_TERMS_READ = 200

_location, _term = locations.c, location_terms.c
_LOCATION_COLUMNS = [_location[name] for name in Location.__struct_fields__]


class Position(NamedTuple):
    """A result's place in the order: the highest key comes first, and then the lowest id."""

    key: float
    """The score of a text match, or else the closeness to the centre, or else the rank."""
    id: str
    attempt: int = 0
    """Which of `interpretations.attempts` found the text. Later pages keep to it."""


Results = list[tuple[Position, Location]]


def page(connection: Connection, search: Search, after: Position | None) -> Results:
    """Returns the `search.first` results that follow the position."""
    if search.text:
        for number, attempt in enumerate(interpretations.attempts(search.text, search.commas)):
            if not after or after.attempt == number:
                results = _best_matches(connection, search, attempt, after)
                if results:
                    return [(position._replace(attempt=number), location) for position, location in results]
        return []
    if search.near:
        return _nearest(connection, search, search.near, after)
    return _largest(connection, search, after)


def _largest(connection: Connection, search: Search, after: Position | None) -> Results:
    # Postgres can use the index on the rank only if it is compared with an integer.
    after = after and after._replace(key=int(after.key))
    candidates = selective_condition(connection, search, max_scanned=SCANNED_PER_RESULT * search.first)
    if candidates is not None:
        # Adding 0 stops the query planner from using the rank index.
        return _read(connection, _ordered(search, _location.standing + 0, after).where(candidates))
    query = _ordered(search, _location.standing, after)
    return _read(connection, query.where(_location.country == search.country) if search.country else query)


def _nearest(connection: Connection, search: Search, near: Circle, after: Position | None) -> Results:
    key = closeness(near)
    query = _ordered(search, key, after)
    if (candidates := selective_condition(connection, search)) is not None:
        return _read(connection, query.where(candidates))
    results: Results = []
    last_km = min(near.radius_km, pi * geometry.EARTH_RADIUS_KM)
    inner_km = acos(max(-1, min(1, after.key))) * geometry.EARTH_RADIUS_KM if after else 0
    remaining = query
    for number, width_km in enumerate(chain(FIRST_RINGS_KM, repeat(FAR_RING_KM))):
        if number == len(FIRST_RINGS_KM):
            candidates = selective_condition(connection, search, max_scanned=MAX_SCANNED_FAR)
            if candidates is not None:
                return _read(connection, query.where(candidates))
        outer_km = min(inner_km + width_km, last_km)
        # The boxes of neighbouring rings overlap, so this value decides which ring a location belongs to.
        edge = cos(outer_km / geometry.EARTH_RADIUS_KM)
        boxes = near._replace(radius_km=outer_km).ring_bounds(inner_km)
        if search.within:
            boxes = [part for box in boxes for part in box.intersection(search.within)]
        if boxes:
            ring = remaining.where(or_(*map(on_grid, boxes))).limit(search.first - len(results))
            results += _read(connection, ring if outer_km == last_km else ring.where(key >= edge))
        if len(results) == search.first or outer_km == last_km:
            break
        inner_km, remaining = outer_km, query.where(key < edge)
    return results


def _ordered(search: Search, key: ColumnElement[Any], after: Position | None) -> Select[*tuple[Any, ...]]:
    query = select(*_LOCATION_COLUMNS, key).where(*filters(search))
    if after:
        query = query.where(_follows(key, after.key, _location.id, after.id))
    return query.order_by(key.desc(), _location.id).limit(search.first)


def _follows(
    key: ColumnElement[Any], last_key: float, id: ColumnElement[str], last_id: str
) -> ColumnElement[bool]:
    # The first comparison is separate so that an index on the key can serve it.
    return (key <= last_key) & ((key < last_key) | (id > last_id))


def _read(connection: Connection, query: Select[*tuple[Any, ...]]) -> Results:
    return [(Position(row[-1], row[0]), records.location_from_row(row)) for row in connection.execute(query)]


def _best_matches(
    connection: Connection, search: Search, attempt: Attempt, after: Position | None
) -> Results:
    # A location always gets its best score, so it has one position however many interpretations match it.
    results = {
        result
        for interpretation in attempt
        for result in _matches(
            connection, search._replace(areas=interpretation.areas), interpretation, attempt, after
        )
    }
    return sorted(results, key=lambda result: _order(result[0]))[: search.first]


def _matches(
    connection: Connection,
    search: Search,
    interpretation: Interpretation,
    attempt: Attempt,
    after: Position | None,
) -> Results:
    """Returns at least the first `search.first` of one interpretation's matches that follow the position."""
    if (
        interpretation.prefix_tier
        and filters(search)
        and is_common_prefix(connection, interpretation.name)
        and (candidates := selective_condition(connection, search)) is not None
    ):
        query = select(locations).where(
            candidates, *filters(search), has_term_starting_with(interpretation.name)
        )
        scored = (_scored(records.entry_from_row(row), attempt) for row in connection.execute(query))
        return [result for result in scored if not after or _order(result[0]) > _order(after)]
    name, _, exact_tier, prefix_tier = interpretation
    exact = [_term.band.in_(SCORE_BANDS) & (_term.term == name)]
    results = _by_terms(connection, search, attempt, exact_tier, exact, after)
    if prefix_tier:
        # The terms in higher bands were on earlier pages.
        top_band = (after.key - prefix_tier * EXACT_MATCH_BONUS) // TENFOLD_SCORE if after else SCORE_BANDS[0]
        prefixes = [
            (_term.band == band) & (_term.term > name) & (_term.term < name + MAX_CHARACTER)
            for band in SCORE_BANDS
            if band <= max(top_band, SCORE_BANDS[-1])
        ]
        results += _by_terms(connection, search, attempt, prefix_tier, prefixes, after)
    return results


def _by_terms(
    connection: Connection,
    search: Search,
    attempt: Attempt,
    tier: Tier,
    term_ranges: Sequence[ColumnElement[bool]],
    after: Position | None,
) -> Results:
    """Reads the ranges of terms in order, until they have given a page of locations with their best score."""
    tier_score = tier * EXACT_MATCH_BONUS
    if after and after.key < tier_score:
        return []
    batch_size = max(TERMS_PER_RESULT * search.first, MIN_TERMS_READ)
    ranked = select(_term.score, _term.location).distinct().order_by(_term.score.desc(), _term.location)
    ranked = ranked.where(*term_filters(search)).limit(batch_size)
    results: Results = []
    for terms in term_ranges:
        while len(results) < search.first:
            query = ranked.where(terms)
            if after:
                query = query.where(
                    _follows(_term.score, int(after.key) - tier_score, _term.location, after.id)
                )
            batch = [Position(tier_score + score, id) for score, id in connection.execute(query)]
            entries = records.entries(connection, {position.id for position in batch})
            best = dict(_scored(entry, attempt) for entry in entries)
            results += [(position, best[position]) for position in batch if position in best]
            if len(batch) < batch_size:
                break
            after = batch[-1]
    return results


def _scored(entry: SearchEntry, attempt: Attempt) -> tuple[Position, Location]:
    return Position(interpretations.score(entry, attempt), entry.location.id), entry.location


def _order(position: Position) -> tuple[float, str]:
    return -position.key, position.id
