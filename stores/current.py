"""The newest values of each source, and the newest observation of each location."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import msgspec
from sqlalchemy import Column, Connection, Double, Integer, LargeBinary, Table

from core.changes import tag
from core.database import rows
from core.database.base import Key, metadata
from core.errors import BadInputError
from core.weather import current
from core.weather.current import BORROW_WITHIN_KM, Conditions, Latest, Observation
from core.weather.events import Reading
from stores import locations, tags
from stores.locations import Location, geometry

current_sources = Table(
    "latest_readings",
    metadata,
    Column("location", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("latest", LargeBinary, nullable=False),
)
# It has coordinates of its own, so that a look around a place meets only the locations that have readings.
current_locations = Table(
    "current_locations",
    metadata,
    Column("location", Key, primary_key=True),
    Column("cell", Integer, nullable=False, index=True),
    Column("latitude", Double, nullable=False),
    Column("longitude", Double, nullable=False),
    Column("observation", LargeBinary, nullable=False),
)

_encode = msgspec.json.encode
_pack = msgspec.msgpack.Encoder().encode
_latest = msgspec.msgpack.Decoder(Latest).decode
_observation = msgspec.json.Decoder(Observation).decode

Source = tuple[str, str]
"""A location's id and a source's name."""


def record(connection: Connection, readings: Iterable[Reading]) -> set[str]:
    """Returns the tags to announce. The caller keeps other writers of them waiting."""
    arrived: defaultdict[Source, list[Reading]] = defaultdict(list)
    for reading in readings:
        arrived[reading.location, reading.source].append(reading)
    sources = by_sources(connection, arrived)
    shown = {row[0]: row for row in rows.get(connection, current_locations, {(id,) for id, _ in arrived})}
    places = locations.by_ids(
        connection, {key[0] for key in arrived if key not in sources or key[0] not in shown}
    )
    changed = []
    observed: dict[str, Observation] = {}
    for (id, source), new in arrived.items():
        if (latest := sources.get((id, source))) is None:
            if id not in places:
                raise BadInputError(f"there is no location {id}, which {source} reports for")
            latest = Latest(places[id].time_zone)
        has_changed, seen = latest.add(new, source)
        if has_changed:
            changed.append((id, source, _pack(latest)))
            if seen:
                observed[id] = max(observed[id], seen, key=current.recency) if id in observed else seen
    rows.put(connection, current_sources, changed)

    newer: list[rows.Values] = []
    firsts = []
    for id, seen in observed.items():
        if (row := shown.get(id)) is None:
            cell = geometry.cell(*places[id].point)
            newer.append((id, cell, *places[id].point, _encode(seen)))
            firsts.append(tags.lenders(cell))
        # An equal one is written too: a late reading may have added a field to it.
        elif current.recency(seen) >= current.recency(_observation(row[-1])):
            newer.append((*row[:-1], _encode(seen)))
    rows.put(connection, current_locations, newer)
    return {*(tag("current", id) for id, _, _ in changed), *firsts}


def replace(connection: Connection, id: str, readings: Iterable[Reading]) -> set[str]:
    """Makes the location's conditions anew, from these readings alone. Returns the tags to announce."""
    for table in (current_sources, current_locations):
        rows.remove(connection, table, [(id,)], by=("location",))
    return {tag("current", id), *record(connection, readings)}


def by_sources(connection: Connection, sources: Collection[Source]) -> dict[Source, Latest]:
    return {
        (id, source): _latest(latest) for id, source, latest in rows.get(connection, current_sources, sources)
    }


def sizes(connection: Connection, sources: Collection[Source]) -> dict[Source, int]:
    """The bytes that each source's newest values take, which grow with the number of its measurements."""
    return {row[:2]: len(row.latest) for row in rows.get(connection, current_sources, sources)}


def own(connection: Connection, ids: Collection[str]) -> dict[str, Observation]:
    found = rows.get(connection, current_locations, {(id,) for id in ids})
    return {row.location: _observation(row.observation) for row in found}


def around(connection: Connection, places: Collection[Location]) -> dict[str, Conditions]:
    """Each location's own newest reading, with those that it may borrow."""
    return {place.id: conditions_among(place, near) for place, near in neighbours(connection, places).items()}


def conditions_among(place: Location, near: dict[str, Observation]) -> Conditions:
    return current.conditions(near.get(place.id), near.values())


def neighbours(
    connection: Connection, places: Collection[Location]
) -> dict[Location, dict[str, Observation]]:
    """The newest reading of each location within reach, the place itself included, nearest first."""
    cells = {place.id: reach(place).bounds().cells() for place in places}
    wanted = {(cell,) for some in cells.values() for cell in some}
    in_cell = defaultdict(list)
    newest = {}
    for id, cell, latitude, longitude, observation in rows.get(
        connection, current_locations, wanted, by=("cell",)
    ):
        in_cell[cell].append((id, (latitude, longitude)))
        newest[id] = _observation(observation)

    def near(place: Location) -> dict[str, Observation]:
        others = (other for cell in cells[place.id] for other in in_cell.get(cell, ()))
        ranked = sorted((geometry.distance_km(place.point, point), id) for id, point in others)
        return {id: newest[id] for km, id in ranked if km <= BORROW_WITHIN_KM}

    return {place: near(place) for place in places}


def reach(place: Location) -> geometry.Circle:
    """Where the location borrows readings from, and lends its own to."""
    return geometry.Circle(*place.point, BORROW_WITHIN_KM)
