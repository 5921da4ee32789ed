"""Searches locations in SQL by name, distance, bounding box and country. `interpretations` explains how a
text can also name a region or country.

Each strategy stops once it has enough results, so more locations cost little more. The `standing` column is a
location's rank, which grows by `TENFOLD_SCORE` for each tenfold population. A term is a normalized name or
code (such as an airport's LHR) by which a location can be found. Its score is the rank, plus a bonus if it is
the primary name or a code. A band groups the terms by `score // TENFOLD_SCORE`. A strip is one row of the
grid that indexes coordinates.
"""

from collections.abc import Collection, Sequence
from math import cos, pi
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Text,
    and_,
    bindparam,
    case,
    func,
    literal,
    or_,
    select,
)

from core.database import rows
from stores.locations import geometry, interpretations, records
from stores.locations.geometry import Box, Circle
from stores.locations.interpretations import Attempt
from stores.locations.names import EXACT_MATCH_BONUS, PRIMARY_NAME_BONUS, TENFOLD_SCORE
from stores.locations.records import SCORE_BANDS, Location, location_terms, locations
from stores.stations.registry import stations

# If a filter leaves at most this many locations, scanning them all is faster than searching in rank order.
MAX_SCANNED = 3000
# The rank of a town of 10,000 people. Loading more of the GeoNames data set only adds smaller towns, so the
# number of locations above this rank is stable.
TOWN_RANK = 4 * TENFOLD_SCORE
# If the text is a prefix of at most this many town names, searching by name is fastest.
MAX_NAME_MATCHES = 100
# A nearest-first search starts with this radius, and multiplies it by RADIUS_GROWTH until it finds enough.
FIRST_RADIUS_KM = 15
RADIUS_GROWTH = 3
# A circle wider than this contains more locations than most countries do, so a country filter is then the
# better index.
CONTINENT_KM = 1500

Filters = list[ColumnElement[bool]]

_location = locations.c
# Adding 0 stops the query planner from using the longitude index, which would scan every small village.
_UNINDEXED_LONGITUDE = _location.longitude + 0

_term = location_terms.c
MAX_CHARACTER = "\U0010ffff"
_HAS_MANY_NAME_MATCHES = (
    select(literal(1))
    .where(
        _term.band.in_(
            [band for band in SCORE_BANDS if band * TENFOLD_SCORE >= TOWN_RANK + PRIMARY_NAME_BONUS]
        )
    )
    .where(_term.term >= bindparam("text"), _term.term < bindparam("end"))
    .offset(bindparam("skipped"))
    .limit(1)
)
# Building a SQLAlchemy expression takes longer than running most of these queries, so the constant parts are
# built once. `own_terms` and `other_terms` hold a location's primary and alternate terms, one per line.
_PRIMARY_TERMS, _ALTERNATE_TERMS = (
    "\n" + terms + "\n" for terms in (_location.own_terms, _location.other_terms)
)
_EXACT_PATTERN, _PREFIX_PATTERN = bindparam("exact", type_=Text), bindparam("prefix", type_=Text)
_BONUS = case(
    (_PRIMARY_TERMS.like(_EXACT_PATTERN), EXACT_MATCH_BONUS + PRIMARY_NAME_BONUS),
    (_ALTERNATE_TERMS.like(_EXACT_PATTERN), EXACT_MATCH_BONUS),
    (_PRIMARY_TERMS.like(_PREFIX_PATTERN), PRIMARY_NAME_BONUS),
    else_=0,
)
_BY_MATCH = (
    select(_location.id)
    .where(
        _PRIMARY_TERMS.like(_PREFIX_PATTERN)
        | ((_location.standing >= bindparam("min_alternate_rank")) & _ALTERNATE_TERMS.like(_PREFIX_PATTERN))
    )
    .order_by((_location.standing + _BONUS).desc(), _location.id)
)
_ACTIVE_STATIONS = select(stations.c.location).where(stations.c.key_hash.is_not(None))
# Adding 0 stops the query planner from using the rank index. The WHERE clause that `_best_among` adds to this
# query has a more selective index.
_BY_RANK = select(_location.id).order_by((_location.standing + 0).desc(), _location.id)


class Search(NamedTuple):
    text: str | None = None
    """Normalized with `names.normalize`, and never empty."""
    near: Circle | None = None
    within: Box | None = None
    country: str | None = None
    first: int = 10
    """The most results to return."""
    commas: frozenset[int] = frozenset()
    """Where the text had commas before it was normalized, from `names.comma_positions`."""
    with_stations: bool = False
    """Whether a location needs a station that is not revoked. The search index does not support this."""
    areas: frozenset[str] = frozenset()
    """Set internally, for one interpretation of the text. See `Interpretation.areas`."""


def find(connection: Connection, search: Search) -> list[Location]:
    """Returns the best matches for `text`, or else the nearest to `near`, or else the largest locations.

    Ties are ordered by id.
    """
    if search.text:
        for attempt in interpretations.attempts(search.text, search.commas):
            if found := _find_text(connection, search, attempt):
                return found
        return []
    ids = _nearest(connection, search, search.near) if search.near else _largest(connection, search)
    by_id = records.by_ids(connection, ids)
    return [by_id[id] for id in ids if id in by_id]


def ids_within(connection: Connection, circles: Collection[Circle]) -> set[str]:
    """Returns the ids of the locations inside any of the circles, using one query."""
    in_cell: dict[int, list[Circle]] = {}
    for circle in circles:
        for cell in circle.bounds().cells():
            in_cell.setdefault(cell, []).append(circle)
    return {
        row.id
        for row in rows.get(connection, locations, [(cell,) for cell in in_cell], by=("cell",))
        if any(circle.contains(row.latitude, row.longitude) for circle in in_cell[row.cell])
    }


def positions_in(connection: Connection, box: Box, strips: range) -> dict[str, tuple[float, float]]:
    """Returns the coordinates, by id, of the locations in those strips and within the box's longitudes."""
    query = select(_location.id, _location.latitude, _location.longitude).where(
        _location.strip.in_(strips), between_meridians(box, _location.longitude)
    )
    return {id: (latitude, longitude) for id, latitude, longitude in connection.execute(query)}


def on_grid(box: Box, min_rank: int = 0) -> ColumnElement[bool]:
    """Returns an indexed condition for the box's grid strips and longitudes, and a minimum rank."""
    if min_rank:
        return and_(_location.strip.in_(box.strips()), _location.standing >= min_rank, between_meridians(box))
    return and_(_location.strip.in_(box.strips()), between_meridians(box, _location.longitude))


def between_meridians(
    box: Box, longitude: ColumnElement[float] = _UNINDEXED_LONGITUDE
) -> ColumnElement[bool]:
    return or_(*(longitude.between(west, east) for west, east in box.spans()))


def inside(circle: Circle) -> ColumnElement[bool]:
    # The margin covers rounding errors, so that a circle always contains its centre, and a whole-Earth circle
    # the antipode.
    return closeness(circle) >= cos(min(pi, circle.radius_km / geometry.EARTH_RADIUS_KM)) - 1e-15


def closeness(circle: Circle) -> ColumnElement[float]:
    """Returns the cosine of a location's angle from the circle's centre, which is larger for nearer ones."""
    # The columns x, y and z hold the location's point on the unit sphere.
    x, y, z = geometry.unit_vector(circle.latitude, circle.longitude)
    return _location.x * x + _location.y * y + _location.z * z


def has_term_starting_with(text: str) -> ColumnElement[bool]:
    # Normalized text contains no LIKE wildcards, so it needs no escaping.
    return _PRIMARY_TERMS.like(f"%\n{text}%") | _ALTERNATE_TERMS.like(f"%\n{text}%")


def _find_text(connection: Connection, search: Search, attempt: Attempt) -> list[Location]:
    ids: set[str] = set()
    for name, areas, _, prefix_tier in attempt:
        in_areas = search._replace(text=name, areas=areas)
        if prefix_tier:
            ids.update(_best_matches(connection, in_areas, name))
        else:
            ids.update(_best_by_name(connection, in_areas, name, bands=()))
    entries = records.entries(connection, ids)
    entries.sort(key=lambda entry: (-interpretations.score(entry, attempt), entry.location.id))
    return [entry.location for entry in entries[: search.first]]


def _largest(connection: Connection, search: Search) -> Sequence[str]:
    # In a box, the towns alone are tried first, and then locations of every size.
    for min_rank in (TOWN_RANK, 0) if search.within else ():
        if (candidates := selective_condition(connection, search, min_rank)) is None:
            break
        ids = _best_among(connection, search, candidates)
        if len(ids) == search.first or not min_rank:
            return ids
    largest = _select_ids(*filters(search)).order_by(_location.standing.desc(), _location.id)
    if search.country:
        largest = largest.where(_location.country == search.country)
    return connection.scalars(largest.limit(search.first)).all()


def _best_matches(connection: Connection, search: Search, text: str) -> Sequence[str]:
    is_filtered = search.near or search.within or search.country or search.areas
    if (
        is_filtered
        and is_common_prefix(connection, text)
        and (towns := selective_condition(connection, search, TOWN_RANK)) is not None
    ):
        # Every town found here scores at least TOWN_RANK + PRIMARY_NAME_BONUS. A smaller location can beat
        # that only by an exact match.
        ids = _best_among(connection, search, towns, min_alternate_rank=TOWN_RANK + PRIMARY_NAME_BONUS)
        if len(ids) == search.first:
            # Exact matches go first. With `bands=()`, `_best_by_name` returns only those.
            return list(dict.fromkeys([*_best_by_name(connection, search, text, bands=()), *ids]))[
                : search.first
            ]
        if (candidates := selective_condition(connection, search)) is not None:
            return _best_among(connection, search, candidates)
    return _best_by_name(connection, search, text)


def is_common_prefix(connection: Connection, text: str) -> bool:
    """Returns whether the text is a prefix of more than MAX_NAME_MATCHES town names."""
    return (
        connection.scalar(
            _HAS_MANY_NAME_MATCHES, {"text": text, "end": text + MAX_CHARACTER, "skipped": MAX_NAME_MATCHES}
        )
        is not None
    )


def selective_condition(
    connection: Connection, search: Search, min_rank: int = 0, max_scanned: int = 0
) -> ColumnElement[bool] | None:
    """Returns an indexed condition for one of the filters, or None if none is selective enough.

    The condition must leave at most MAX_SCANNED locations of `min_rank` or higher, or `max_scanned` of them
    if that is more.
    """
    conditions = [
        on_grid(box, min_rank) for box in (search.within, search.near and search.near.bounds()) if box
    ]
    if search.country:
        conditions.append(and_(_location.country == search.country, _location.standing >= min_rank))
    if search.areas:
        countries = sorted({key.partition(":")[0] for key in search.areas})
        conditions.append(and_(_location.country.in_(countries), _location.standing >= min_rank))
    limit = max(MAX_SCANNED, max_scanned)
    if search.with_stations and connection.scalar(_ACTIVE_STATIONS.offset(limit).limit(1)) is None:
        return _location.id.in_(_ACTIVE_STATIONS)
    for condition in conditions:
        if connection.scalar(select(literal(1)).where(condition).offset(limit).limit(1)) is None:
            return condition
    return None


def _best_among(
    connection: Connection, search: Search, candidates: ColumnElement[bool], min_alternate_rank: int = 0
) -> Sequence[str]:
    """Returns the ids of the best candidates.

    A candidate that matches only by an alternate name needs a rank of at least `min_alternate_rank`.
    """
    query = (_BY_MATCH if search.text else _BY_RANK).where(candidates, *filters(search)).limit(search.first)
    if not search.text:
        return connection.scalars(query).all()
    # Normalized text contains no LIKE wildcards, so it needs no escaping.
    exact, prefix = f"%\n{search.text}\n%", f"%\n{search.text}%"
    return connection.scalars(
        query, {"exact": exact, "prefix": prefix, "min_alternate_rank": min_alternate_rank}
    ).all()


def _best_by_name(
    connection: Connection, search: Search, text: str, bands: Sequence[int] = SCORE_BANDS
) -> Sequence[str]:
    """Searches the table of terms: exact matches first, and then prefix matches in the given bands."""
    ranked = select(_term.location).group_by(_term.location).limit(search.first)
    ranked = ranked.order_by(func.max(_term.score).desc(), _term.location).where(*term_filters(search))
    exact = ranked.where(_term.band.in_(SCORE_BANDS), _term.term == text)
    prefix = ranked.where(
        _term.band == bindparam("band"), _term.term > text, _term.term < text + MAX_CHARACTER
    )
    ids = dict.fromkeys(connection.scalars(exact).all())
    for band in bands:
        if len(ids) < search.first:
            ids |= dict.fromkeys(connection.scalars(prefix, {"band": band}).all())
    return list(ids)[: search.first]


def _nearest(connection: Connection, search: Search, near: Circle) -> Sequence[str]:
    ranked = select(_location.id).order_by(closeness(near).desc(), _location.id).limit(search.first)
    if (candidates := selective_condition(connection, search._replace(near=None))) is not None:
        return connection.scalars(ranked.where(candidates, *filters(search))).all()
    radius: float = FIRST_RADIUS_KM
    while True:
        if search.country and radius > CONTINENT_KM:
            return connection.scalars(
                ranked.where(_location.country == search.country, *filters(search))
            ).all()
        circle = near._replace(radius_km=min(radius, near.radius_km))
        query = ranked.where(on_grid(circle.bounds()), *filters(search._replace(near=circle)))
        ids = connection.scalars(query).all()
        if len(ids) == search.first or circle == near:
            return ids
        radius *= RADIUS_GROWTH


def _select_ids(*conditions: ColumnElement[bool]) -> Select[str]:
    return select(_location.id).where(*conditions)


def filters(search: Search) -> Filters:
    """Returns the filters in forms that cannot use an index, so that the caller's choice of index is used."""
    conditions = [inside(search.near)] if search.near else []
    if box := search.within:
        conditions.append(_location.latitude.between(box.south, box.north))
        conditions.append(between_meridians(box))
    if search.country:
        conditions.append(_location.country.concat("") == search.country)
    if search.areas:
        # These two expressions are the location's `interpretations.area_keys`.
        country, region = _location.country.concat(""), _location.country + ":" + _location.region
        keys = sorted(search.areas)
        conditions.append(
            country.in_([key for key in keys if ":" not in key])
            | region.in_([key for key in keys if ":" in key])
        )
    if search.with_stations:
        conditions.append(_ACTIVE_STATIONS.where(stations.c.location == _location.id).exists())
    return conditions


def term_filters(search: Search) -> Filters:
    """Returns the filters as conditions on the table of terms."""
    conditions = filters(search)
    return [_select_ids(_location.id == _term.location, *conditions).exists()] if conditions else []
