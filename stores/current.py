"""Stores current conditions: the newest values of each source, and the newest observation of each location.

A source is a station or a weather provider. An observation is one source's newest readings merged together. A
location without a fresh observation of its own shows one from a nearby location.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

import msgspec
from sqlalchemy import Column, Connection, Double, Integer, LargeBinary, Table

from core.database import rows
from core.database.base import Key, metadata
from core.errors import BadInputError
from core.events.changes import tag
from core.weather import current
from core.weather.current import NEARBY_RADIUS_KM, Conditions, Observation, Sample, SourceState
from core.weather.events import Reading
from stores import cache_tags, locations
from stores.locations import Location, geometry

current_sources = Table(
    "latest_readings",
    metadata,
    Column("location", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    Column("latest", LargeBinary, nullable=False),
)
# This table repeats each location's coordinates and grid cell, so that a search for nearby observations scans
# only the locations that have readings.
current_locations = Table(
    "current_locations",
    metadata,
    Column("location", Key, primary_key=True),
    Column("cell", Integer, nullable=False, index=True),
    Column("latitude", Double, nullable=False),
    Column("longitude", Double, nullable=False),
    Column("observation", LargeBinary, nullable=False),
)


class _StateStart(msgspec.Struct, array_like=True):
    """The first fields of a `SourceState`. The others can hold thousands of values in a storm."""

    zone: str
    values: dict[str, Sample]


_encode_json = msgspec.json.encode
_encode_msgpack = msgspec.msgpack.Encoder().encode
_decode_state = msgspec.msgpack.Decoder(SourceState).decode
_decode_state_start = msgspec.msgpack.Decoder(_StateStart).decode
_decode_observation = msgspec.json.Decoder(Observation).decode

SourceKey = tuple[str, str]
"""A location's id and a source's name."""


def record(connection: Connection, readings: Iterable[Reading]) -> set[str]:
    """Merges the readings into the current conditions, and returns the cache tags to evict.

    The caller must hold a lock on the readings' locations.
    """
    incoming: defaultdict[SourceKey, list[Reading]] = defaultdict(list)
    for reading in readings:
        incoming[reading.location, reading.source].append(reading)
    states = by_sources(connection, incoming)
    # These rows are read by position, which is many times faster than by column name.
    location_rows = {
        row[0]: row for row in rows.get(connection, current_locations, {(id,) for id, _ in incoming})
    }
    # A location's record is needed only to create a row: for its time zone or its coordinates.
    locations_by_id = locations.by_ids(
        connection, {id for id, source in incoming if (id, source) not in states or id not in location_rows}
    )
    changed_sources = []
    observed: dict[str, Observation] = {}
    for (id, source), new_readings in incoming.items():
        if (latest := states.get((id, source))) is None:
            if id not in locations_by_id:
                raise BadInputError(f"there is no location {id}, for which {source} sent a reading")
            latest = SourceState(locations_by_id[id].time_zone)
        has_changed, observation = latest.add(new_readings, source)
        if has_changed:
            changed_sources.append((id, source, _encode_msgpack(latest)))
            # `recency` ranks observations by time, with a penalty for those that come from a forecast model.
            if observation:
                observed[id] = (
                    max(observed[id], observation, key=current.recency) if id in observed else observation
                )
    rows.put(connection, current_sources, changed_sources)

    updated_rows: list[rows.Values] = []
    first_reading_tags = []
    for id, observation in observed.items():
        if (row := location_rows.get(id)) is None:
            cell = geometry.cell(*locations_by_id[id].point)
            updated_rows.append((id, cell, *locations_by_id[id].point, _encode_json(observation)))
            # Nearby locations may now fall back on this one, so their cached conditions are evicted too.
            first_reading_tags.append(cache_tags.first_reading_in_cell(cell))
        # An equally recent observation is written too, because a late reading may have added a field to it.
        elif current.recency(observation) >= current.recency(_decode_observation(row[-1])):
            updated_rows.append((*row[:-1], _encode_json(observation)))
    rows.put(connection, current_locations, updated_rows)
    return {*(tag("current", id) for id, _, _ in changed_sources), *first_reading_tags}


def replace(connection: Connection, id: str, readings: Iterable[Reading]) -> set[str]:
    """Rebuilds the location's conditions from only these readings, and returns the cache tags to evict."""
    for table in (current_sources, current_locations):
        rows.remove(connection, table, [(id,)], by=("location",))
    return {tag("current", id), *record(connection, readings)}


def by_sources(connection: Connection, sources: Collection[SourceKey]) -> dict[SourceKey, SourceState]:
    """Returns the stored newest values of each source that has any."""
    return {
        (id, source): _decode_state(latest)
        for id, source, latest in rows.get(connection, current_sources, sources)
    }


def samples_by_sources(
    connection: Connection, sources: Collection[SourceKey]
) -> dict[SourceKey, dict[str, Sample]]:
    """Returns each source's `SourceState.values`, faster than `by_sources` does."""
    return {
        (id, source): _decode_state_start(latest).values
        for id, source, latest in rows.get(connection, current_sources, sources)
    }


def sizes(connection: Connection, sources: Collection[SourceKey]) -> dict[SourceKey, int]:
    """Returns the stored size in bytes of each source's newest values, which grows with its measurements."""
    return {row[:2]: len(row.latest) for row in rows.get(connection, current_sources, sources)}


def own_observations(connection: Connection, ids: Collection[str]) -> dict[str, Observation]:
    """Returns each location's own newest observation, ignoring nearby locations."""
    location_rows = rows.get(connection, current_locations, {(id,) for id in ids})
    return {row.location: _decode_observation(row.observation) for row in location_rows}


def conditions_at(connection: Connection, targets: Collection[Location]) -> dict[str, Conditions]:
    """Returns each location's own newest observation, and the nearby ones that it may fall back on."""
    return {
        location.id: conditions_among(location, near)
        for location, near in nearby_observations(connection, targets).items()
    }


def conditions_among(location: Location, near: dict[str, Observation]) -> Conditions:
    """Builds the location's conditions from its entry in the result of `nearby_observations`."""
    return current.build_conditions(near.get(location.id), near.values())


def nearby_observations(
    connection: Connection, targets: Collection[Location]
) -> dict[Location, dict[str, Observation]]:
    """For each location, returns the newest observations within 25 km, including its own, nearest first."""
    cells = {location.id: nearby_area(location).bounds().cells() for location in targets}
    cell_keys = {(cell,) for location_cells in cells.values() for cell in location_cells}
    in_cell = defaultdict(list)
    newest = {}
    for id, cell, latitude, longitude, observation in rows.get(
        connection, current_locations, cell_keys, by=("cell",)
    ):
        in_cell[cell].append((id, (latitude, longitude)))
        newest[id] = _decode_observation(observation)

    def near(location: Location) -> dict[str, Observation]:
        others = (other for cell in cells[location.id] for other in in_cell.get(cell, ()))
        ranked = sorted((geometry.distance_km(location.point, point), id) for id, point in others)
        return {
            id: newest[id]
            if id == location.id
            else msgspec.structs.replace(newest[id], distance_km=round(km, 1))
            for km, id in ranked
            if km <= NEARBY_RADIUS_KM
        }

    return {location: near(location) for location in targets}


def nearby_area(location: Location) -> geometry.Circle:
    """Returns the area in which locations can show this location's readings, and it can show theirs."""
    return geometry.Circle(*location.point, NEARBY_RADIUS_KM)
