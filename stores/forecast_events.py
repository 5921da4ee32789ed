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
# Kept apart from the events, so that versions go on rising after those are trimmed.
streams = Table(
    "streams",
    metadata,
    Column("location", Key, primary_key=True),
    Column("version", BigInteger, nullable=False),
)
snapshots = Table(
    "forecast_snapshots",
    metadata,
    Column("location", Key, primary_key=True),
    Column("events", LargeBinary, nullable=False),
)

_encode = msgspec.json.encode
_decode = msgspec.json.Decoder(Forecast).decode
_decode_all = msgspec.json.Decoder(list[Forecast]).decode


def append(connection: Connection, arrivals: Sequence[Forecast]) -> list[Forecast | None]:
    """Stores those that are new, and returns each with its version, or None for a repeat."""
    seen = {row.id for row in rows.get(connection, events, {(one.location, one.id) for one in arrivals})}
    seen |= fingerprints.known_forecasts(connection, [one for one in arrivals if one.id not in seen])
    locations = {(one.location,) for one in arrivals if one.id not in seen}
    versions = {row.location: row.version for row in rows.get(connection, streams, locations)}
    added: list[Forecast | None] = []
    for one in arrivals:
        if one.id in seen:
            added.append(None)
        else:
            seen.add(one.id)
            version = versions[one.location] = versions.get(one.location, 0) + 1
            added.append(msgspec.structs.replace(one, version=version))
    put(connection, [one for one in added if one])
    rows.put(connection, streams, versions.items())
    return added


def put(connection: Connection, forecasts: Sequence[Forecast]) -> None:
    rows.put_new(
        connection, events, [(one.location, one.id, one.received_at, _encode(one)) for one in forecasts]
    )


def at(connection: Connection, location: str) -> list[Forecast]:
    """The snapshot is read after the events, so that a trim in between hides nothing."""
    stored = [_decode(row.event) for row in rows.get(connection, events, [(location,)], by=("location",))]
    return [*stored, *_snapshot(connection, location)]


def trim(connection: Connection, location: str, before: Millis, limit: int) -> bool:
    """Trims some of those received earlier. Returns whether there were any."""
    old = select(events.c.event).where(events.c.location == location, events.c.received_at < before)
    if not (trimmed := [_decode(event) for event in connection.scalars(old.limit(limit))]):
        return False
    add_to_snapshot(connection, location, trimmed)
    fingerprints.add_forecasts(connection, trimmed)
    rows.remove(connection, events, [(location, one.id) for one in trimmed])
    return True


def add_to_snapshot(connection: Connection, location: str, forecasts: Sequence[Forecast]) -> None:
    kept = worth_keeping([*_snapshot(connection, location), *forecasts])
    rows.put(connection, snapshots, [(location, _encode(kept))])


def _snapshot(connection: Connection, location: str) -> list[Forecast]:
    return [one for row in rows.get(connection, snapshots, [(location,)]) for one in _decode_all(row.events)]
