"""Search on SQL. Each way of searching stops once it has enough, so more places cost little more."""

from collections.abc import Collection, Sequence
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
    select,
)

from core.database import rows
from stores.locations import records
from stores.locations.areas import between_meridians, closeness, inside, on_grid
from stores.locations.geometry import Box, Circle
from stores.locations.names import OWN_NAME, TENFOLD, WHOLE_NAME
from stores.locations.records import BANDS, Location, location_terms, locations

# When a filter leaves no more locations than this, reading them all beats looking for them in order.
FEW = 3000
# The standing of 10,000 people. A gazetteer grows by smaller places, so these stay as many.
TOWN = 4 * TENFOLD
# A text that begins no more of the towns' names than this is quickest found by name.
FEW_NAMES = 100
FIRST_RADIUS_KM = 15
RADIUS_GROWTH = 3
# A wider circle holds more locations than most countries do.
CONTINENT_KM = 1500

Filters = list[ColumnElement[bool]]
_place, _term = locations.c, location_terms.c
_LAST = "\U0010ffff"
_BEYOND_FEW_NAMES = (
    select(literal(1))
    .where(_term.band.in_([band for band in BANDS if band * TENFOLD >= TOWN + OWN_NAME]))
    .where(_term.term >= bindparam("text"), _term.term < bindparam("end"))
    .offset(bindparam("few"))
    .limit(1)
)
# Building an expression takes longer than running most of these, so what never changes is built once.
_OWN, _OTHER = ("\n" + terms + "\n" for terms in (_place.own_terms, _place.other_terms))
_WHOLE, _START = bindparam("whole", type_=Text), bindparam("start", type_=Text)
_BONUS = case(
    (_OWN.like(_WHOLE), WHOLE_NAME + OWN_NAME),
    (_OTHER.like(_WHOLE), WHOLE_NAME),
    (_OWN.like(_START), OWN_NAME),
    else_=0,
)
_BY_MATCH = (
    select(_place.id)
    .where(_OWN.like(_START) | ((_place.standing >= bindparam("least_by_other")) & _OTHER.like(_START)))
    .order_by((_place.standing + _BONUS).desc(), _place.id)
)
_BY_STANDING = select(_place.id).order_by((_place.standing + 0).desc(), _place.id)


class Search(NamedTuple):
    text: str | None = None
    """Folded, and not empty."""
    near: Circle | None = None
    within: Box | None = None
    country: str | None = None
    first: int = 10


def find(connection: Connection, search: Search) -> list[Location]:
    """With text, the best match first; else with `near`, the nearest; else the largest. Ties go by id."""
    if search.near and not search.text:
        ids = _nearest(connection, search, search.near)
    elif search.text:
        ids = _best_matches(connection, search, search.text)
    else:
        ids = _largest(connection, search)
    found = records.by_ids(connection, ids)
    return [found[id] for id in ids if id in found]


def ids_within(connection: Connection, circles: Collection[Circle]) -> set[str]:
    """The locations inside any of the circles, in one query."""
    in_cell: dict[int, list[Circle]] = {}
    for circle in circles:
        for cell in circle.bounds().cells():
            in_cell.setdefault(cell, []).append(circle)
    return {
        row.id
        for row in rows.get(connection, locations, [(cell,) for cell in in_cell], by=("cell",))
        if any(circle.holds(row.latitude, row.longitude) for circle in in_cell[row.cell])
    }


def _largest(connection: Connection, search: Search) -> Sequence[str]:
    for least in (TOWN, 0) if search.within else ():
        if (few := _few(connection, search, least)) is None:
            break
        ids = _best_among(connection, search, few)
        if len(ids) == search.first or not least:
            return ids
    largest = _ids(*_filters(search)).order_by(_place.standing.desc(), _place.id)
    if search.country:
        largest = largest.where(_place.country == search.country)
    return connection.scalars(largest.limit(search.first)).all()


def _best_matches(connection: Connection, search: Search, text: str) -> Sequence[str]:
    is_filtered = search.near or search.within or search.country
    if is_filtered and _is_common(connection, text) and (towns := _few(connection, search, TOWN)) is not None:
        # These all score at least TOWN + OWN_NAME, which any other location beats only by a whole name.
        ids = _best_among(connection, search, towns, least_by_other=TOWN + OWN_NAME)
        if len(ids) == search.first:
            return list(dict.fromkeys([*_best_named(connection, search, text, bands=()), *ids]))[
                : search.first
            ]
        if (few := _few(connection, search)) is not None:
            return _best_among(connection, search, few)
    return _best_named(connection, search, text)


def _is_common(connection: Connection, text: str) -> bool:
    return (
        connection.scalar(_BEYOND_FEW_NAMES, {"text": text, "end": text + _LAST, "few": FEW_NAMES})
        is not None
    )


def _few(connection: Connection, search: Search, least: int = 0) -> ColumnElement[bool] | None:
    """An indexed form of one of the filters, if that alone leaves few locations of at least that standing."""
    ways = [on_grid(box, least) for box in (search.within, search.near and search.near.bounds()) if box]
    if search.country:
        ways.append(and_(_place.country == search.country, _place.standing >= least))
    for way in ways:
        if connection.scalar(select(literal(1)).where(way).offset(FEW).limit(1)) is None:
            return way
    return None


def _best_among(
    connection: Connection, search: Search, few: ColumnElement[bool], least_by_other: int = 0
) -> Sequence[str]:
    """A location that matches only by another name needs a standing of `least_by_other`."""
    query = (_BY_MATCH if search.text else _BY_STANDING).where(few, *_filters(search)).limit(search.first)
    if not search.text:
        return connection.scalars(query).all()
    # Folded text holds none of LIKE's wildcards.
    whole, start = f"%\n{search.text}\n%", f"%\n{search.text}%"
    return connection.scalars(query, {"whole": whole, "start": start, "least_by_other": least_by_other}).all()


def _best_named(
    connection: Connection, search: Search, text: str, bands: Sequence[int] = BANDS
) -> Sequence[str]:
    """Whole names, and then the starts of names in these bands."""
    ranked = select(_term.location).group_by(_term.location).limit(search.first)
    ranked = ranked.order_by(func.max(_term.score).desc(), _term.location)
    if filters := _filters(search):
        ranked = ranked.where(_ids(_place.id == _term.location, *filters).exists())
    whole = ranked.where(_term.band.in_(BANDS), _term.term == text)
    start = ranked.where(_term.band == bindparam("band"), _term.term > text, _term.term < text + _LAST)
    found = dict.fromkeys(connection.scalars(whole).all())
    for band in bands:
        if len(found) < search.first:
            found |= dict.fromkeys(connection.scalars(start, {"band": band}).all())
    return list(found)[: search.first]


def _nearest(connection: Connection, search: Search, near: Circle) -> Sequence[str]:
    ranked = select(_place.id).order_by(closeness(near).desc(), _place.id).limit(search.first)
    if (few := _few(connection, search._replace(near=None))) is not None:
        return connection.scalars(ranked.where(few, *_filters(search))).all()
    radius: float = FIRST_RADIUS_KM
    while True:
        if search.country and radius > CONTINENT_KM:
            return connection.scalars(ranked.where(_place.country == search.country, *_filters(search))).all()
        circle = near._replace(radius_km=min(radius, near.radius_km))
        query = ranked.where(on_grid(circle.bounds()), *_filters(search._replace(near=circle)))
        ids = connection.scalars(query).all()
        if len(ids) == search.first or circle == near:
            return ids
        radius *= RADIUS_GROWTH


def _ids(*conditions: ColumnElement[bool]) -> Select[str]:
    return select(_place.id).where(*conditions)


def _filters(search: Search) -> Filters:
    """No index serves these, so the caller's choice of one stands."""
    filters = [inside(search.near)] if search.near else []
    if box := search.within:
        filters.append(_place.latitude.between(box.south, box.north))
        filters.append(between_meridians(box))
    if search.country:
        filters.append(_place.country.concat("") == search.country)
    return filters
