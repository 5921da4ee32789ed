"""Each forecast once, with a version that rises within its location.

A trimmed forecast leaves its fingerprint and, while it still shows, a copy in its location's snapshot.
"""

from collections.abc import Sequence

import msgspec
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.forecasts import Forecast, worth_keeping
from stores import fingerprints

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

_encode_json = msgspec.json.encode
_decode_event = msgspec.json.Decoder(Forecast).decode
_decode_snapshot = msgspec.json.Decoder(list[Forecast]).decode


def append(connection: Connection, arrivals: Sequence[Forecast]) -> list[Forecast | None]:
    """Stores the forecasts that are new. Returns each one with its new version, or None for a duplicate."""
    seen = {
        row.id
        for row in rows.get(connection, events, {(forecast.location, forecast.id) for forecast in arrivals})
    }
    seen |= fingerprints.known_forecasts(
        connection, [forecast for forecast in arrivals if forecast.id not in seen]
    )
    location_keys = {(forecast.location,) for forecast in arrivals if forecast.id not in seen}
    versions = {row.location: row.version for row in rows.get(connection, streams, location_keys)}
    added: list[Forecast | None] = []
    for forecast in arrivals:
        if forecast.id in seen:
            added.append(None)
        else:
            seen.add(forecast.id)
            version = versions[forecast.location] = versions.get(forecast.location, 0) + 1
            added.append(msgspec.structs.replace(forecast, version=version))
    put(connection, [forecast for forecast in added if forecast])
    rows.put(connection, streams, versions.items())
    return added


def put(connection: Connection, forecasts: Sequence[Forecast]) -> None:
    rows.put_new(
        connection,
        events,
        [
            (forecast.location, forecast.id, forecast.received_at, _encode_json(forecast))
            for forecast in forecasts
        ],
    )


def at(connection: Connection, location: str) -> list[Forecast]:
    """Returns all stored forecasts of a location, including those in its snapshot.

    The snapshot is read last, so a forecast that is moved there between the two reads is not missed.
    """
    stored = [
        _decode_event(row.event) for row in rows.get(connection, events, [(location,)], by=("location",))
    ]
    return [*stored, *_snapshot(connection, location)]


def trim(connection: Connection, location: str, before: Millis, limit: int) -> bool:
    """Deletes up to `limit` events received before `before`, and returns whether there were any."""
    old = select(events.c.event).where(events.c.location == location, events.c.received_at < before)
    if not (trimmed := [_decode_event(event) for event in connection.scalars(old.limit(limit))]):
        return False
    add_to_snapshot(connection, location, trimmed)
    fingerprints.add_forecasts(connection, trimmed)
    rows.remove(connection, events, [(location, forecast.id) for forecast in trimmed])
    return True


def add_to_snapshot(connection: Connection, location: str, forecasts: Sequence[Forecast]) -> None:
    relevant = worth_keeping([*_snapshot(connection, location), *forecasts])
    rows.put(connection, snapshots, [(location, _encode_json(relevant))])


def _snapshot(connection: Connection, location: str) -> list[Forecast]:
    return [
        forecast
        for row in rows.get(connection, snapshots, [(location,)])
        for forecast in _decode_snapshot(row.events)
    ]
