"""Stores weather providers' forecasts, and each location's outlook: its forecasts merged into one.

Each forecast is stored once, as an event whose version is its sequence number within its location. When an
old event is deleted, a hash of its id (its fingerprint) remains, so that duplicates are still detected. If
the event is still relevant (not fully superseded by newer forecasts, so it can affect the outlook), a copy
also remains in the location's snapshot.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Double, Integer, LargeBinary, Table, Text, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.errors import BadInputError
from core.events.changes import tag
from core.weather.forecasts import Forecast, relevant_forecasts
from core.weather.outlook import Outlook, build_outlook
from core.weather.sharing import TERRAIN_RADIUS_KM, NearbyForecast
from stores import cache_tags, locations
from stores.locations import Location, geometry
from stores.readings import fingerprints

events = Table(
    "forecast_events",
    metadata,
    Column("location", Key, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("received_at", BigInteger, nullable=False),
    Column("event", LargeBinary, nullable=False),
)
# Each location's latest version. It has its own table, so versions keep increasing after events are deleted.
streams = Table(
    "streams",
    metadata,
    Column("location", Key, primary_key=True),
    Column("version", BigInteger, nullable=False),
)
# The deleted forecast events that still affect each location's outlook.
snapshots = Table(
    "forecast_snapshots",
    metadata,
    Column("location", Key, primary_key=True),
    Column("events", LargeBinary, nullable=False),
)

# For each location, the forecasts that its outlook is merged from.
kept_forecasts = Table(
    "forecasts_kept",
    metadata,
    Column("location", Key, primary_key=True),
    Column("forecasts", LargeBinary, nullable=False),
)
outlooks = Table(
    "forecast_outlooks",
    metadata,
    Column("location", Key, primary_key=True),
    Column("outlook", LargeBinary, nullable=False),
)
# The position of each location that has an outlook, so that a search for nearby forecasts scans only those.
# `elevation` and `issued_at` are those of its newest forecast.
forecast_locations = Table(
    "forecast_locations",
    metadata,
    Column("location", Key, primary_key=True),
    Column("cell", Integer, nullable=False, index=True),
    Column("latitude", Double, nullable=False),
    Column("longitude", Double, nullable=False),
    Column("time_zone", Text, nullable=False),
    Column("elevation", Double),
    Column("issued_at", BigInteger, nullable=False),
)

_encode_json = msgspec.json.encode
_decode_event = msgspec.json.Decoder(Forecast).decode
_decode_snapshot = msgspec.json.Decoder(list[Forecast]).decode

_encode_msgpack = msgspec.msgpack.encode
_decode_forecasts = msgspec.msgpack.Decoder(list[Forecast]).decode
_decode_outlook = msgspec.msgpack.Decoder(Outlook).decode


def append_events(connection: Connection, forecasts: Sequence[Forecast]) -> list[Forecast | None]:
    """Stores the forecasts that are new. Returns each one with its new version, or None for a duplicate."""
    seen = {
        row.id
        for row in rows.get(connection, events, {(forecast.location, forecast.id) for forecast in forecasts})
    }
    seen |= fingerprints.known_forecasts(
        connection, [forecast for forecast in forecasts if forecast.id not in seen]
    )
    location_keys = {(forecast.location,) for forecast in forecasts if forecast.id not in seen}
    versions = {row.location: row.version for row in rows.get(connection, streams, location_keys)}
    added: list[Forecast | None] = []
    for forecast in forecasts:
        if forecast.id in seen:
            added.append(None)
        else:
            seen.add(forecast.id)
            version = versions[forecast.location] = versions.get(forecast.location, 0) + 1
            added.append(msgspec.structs.replace(forecast, version=version))
    put_events(connection, [forecast for forecast in added if forecast])
    rows.put(connection, streams, versions.items())
    return added


def put_events(connection: Connection, forecasts: Sequence[Forecast]) -> None:
    """Stores forecasts that already have their versions."""
    rows.put_new(
        connection,
        events,
        [
            (forecast.location, forecast.id, forecast.received_at, _encode_json(forecast))
            for forecast in forecasts
        ],
    )


def events_at(connection: Connection, location: str) -> list[Forecast]:
    """Returns all stored forecasts of a location, including those in its snapshot.

    The snapshot is read last, so a forecast that is moved there between the two reads is not missed.
    """
    stored = [
        _decode_event(row.event) for row in rows.get(connection, events, [(location,)], by=("location",))
    ]
    return [*stored, *_read_snapshot(connection, location)]


def trim_events(connection: Connection, location: str, before: Millis, limit: int) -> bool:
    """Deletes up to `limit` events received before `before`, and returns whether there were any."""
    old = select(events.c.event).where(events.c.location == location, events.c.received_at < before)
    if not (trimmed := [_decode_event(event) for event in connection.scalars(old.limit(limit))]):
        return False
    add_to_snapshot(connection, location, trimmed)
    fingerprints.add_forecasts(connection, trimmed)
    rows.remove(connection, events, [(location, forecast.id) for forecast in trimmed])
    return True


def add_to_snapshot(connection: Connection, location: str, forecasts: Sequence[Forecast]) -> None:
    relevant = relevant_forecasts([*_read_snapshot(connection, location), *forecasts])
    rows.put(connection, snapshots, [(location, _encode_json(relevant))])


def update_outlooks(connection: Connection, forecasts: Iterable[Forecast]) -> set[str]:
    """Merges the forecasts into their locations' outlooks, and returns the cache tags to evict.

    The caller must hold the locks of these locations.
    """
    arrived: defaultdict[str, list[Forecast]] = defaultdict(list)
    for forecast in forecasts:
        arrived[forecast.location].append(forecast)
    stored = kept_forecasts_at(connection, arrived)
    known_locations = locations.by_ids(connection, arrived)
    changed = {}
    for id, new in arrived.items():
        if id not in known_locations:
            raise BadInputError(f"there is no location {id}, which {new[0].source} forecasts for")
        before = stored.get(id, [])
        if (relevant := relevant_forecasts(before + new)) != before:
            changed[id] = relevant
    rows.put(
        connection, kept_forecasts, [(id, _encode_msgpack(relevant)) for id, relevant in changed.items()]
    )

    previous = outlooks_by_location(connection, changed)
    rebuilt = {id: build_outlook(relevant, known_locations[id].time_zone) for id, relevant in changed.items()}
    changed_outlooks = {
        id: _encode_msgpack(outlook) for id, outlook in rebuilt.items() if outlook != previous.get(id)
    }
    rows.put(connection, outlooks, changed_outlooks.items())
    positions = []
    for id, (newest, *_) in changed.items():
        location = known_locations[id]
        cell = geometry.cell(*location.point)
        positions.append((id, cell, *location.point, location.time_zone, newest.elevation, newest.time))
    rows.put(connection, forecast_locations, positions)
    return {
        *(tag("forecast", id) for id in changed_outlooks),
        *(cache_tags.forecast_in_cell(cell) for id, cell, *_ in positions if id in changed_outlooks),
    }


def delete_outlooks(connection: Connection, location_ids: Collection[str]) -> None:
    for table in (kept_forecasts, outlooks, forecast_locations):
        rows.remove(connection, table, _keys(location_ids))


def forget_location(connection: Connection, id: str) -> None:
    """Deletes a location's forecasts, with the events from which they could be rebuilt."""
    delete_outlooks(connection, [id])
    for table in (events, snapshots, streams):
        rows.remove(connection, table, [(id,)], by=("location",))


def issue_times(connection: Connection, ids: Collection[str]) -> dict[str, Millis]:
    """Returns when each location's newest forecast was issued."""
    return {row[0]: row[-1] for row in rows.get(connection, forecast_locations, _keys(ids))}


def terrain_cells(location: Location) -> list[int]:
    """Returns the grid cells whose forecasts can affect which one the location shows."""
    return geometry.Circle(*location.point, TERRAIN_RADIUS_KM).bounds().cells()


def near(connection: Connection, targets: Collection[Location]) -> dict[Location, list[NearbyForecast]]:
    """Returns the forecasts within TERRAIN_RADIUS_KM of each location, including its own."""
    cells = {location: terrain_cells(location) for location in targets}
    cell_keys = {(cell,) for location_cells in cells.values() for cell in location_cells}
    in_cell = defaultdict(list)
    for id, cell, latitude, longitude, *others in rows.get(
        connection, forecast_locations, cell_keys, by=("cell",)
    ):
        in_cell[cell].append((id, (latitude, longitude), others))
    return {
        location: [
            NearbyForecast(km, id, *others)
            for cell in location_cells
            for id, point, others in in_cell.get(cell, ())
            if (km := geometry.distance_km(location.point, point)) <= TERRAIN_RADIUS_KM
        ]
        for location, location_cells in cells.items()
    }


def outlooks_by_location(connection: Connection, ids: Collection[str]) -> dict[str, Outlook]:
    return {id: _decode_outlook(outlook) for id, outlook in rows.get(connection, outlooks, _keys(ids))}


def kept_forecasts_at(connection: Connection, ids: Collection[str]) -> dict[str, list[Forecast]]:
    """Returns the forecasts that each location's outlook is merged from, newest first."""
    return {
        id: _decode_forecasts(relevant) for id, relevant in rows.get(connection, kept_forecasts, _keys(ids))
    }


def _read_snapshot(connection: Connection, location: str) -> list[Forecast]:
    return [
        forecast
        for row in rows.get(connection, snapshots, [(location,)])
        for forecast in _decode_snapshot(row.events)
    ]


def _keys(ids: Iterable[str]) -> set[tuple[str]]:
    return {(id,) for id in ids}
