"""Each location's outlook, in one row that is ready to answer with, and the forecasts behind it."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import msgspec
from sqlalchemy import Column, Connection, LargeBinary, Table

from core.database import rows
from core.database.base import Key, metadata
from core.errors import BadInputError
from core.weather.forecasts import Forecast, worth_keeping
from core.weather.outlook import Outlook, compose
from stores import locations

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

_encode_msgpack = msgspec.msgpack.encode
_decode_forecasts = msgspec.msgpack.Decoder(list[Forecast]).decode
_decode_outlook = msgspec.msgpack.Decoder(Outlook).decode


def record(connection: Connection, forecasts: Iterable[Forecast]) -> set[str]:
    """Merges the forecasts into their locations' outlooks, and returns the locations whose outlook changed.

    The caller must hold the locks of these locations.
    """
    arrived: defaultdict[str, list[Forecast]] = defaultdict(list)
    for forecast in forecasts:
        arrived[forecast.location].append(forecast)
    stored = kept_at(connection, arrived)
    known_locations = locations.by_ids(connection, arrived)
    changed = {}
    for id, new in arrived.items():
        if id not in known_locations:
            raise BadInputError(f"there is no location {id}, which {new[0].source} forecasts for")
        before = stored.get(id, [])
        if (relevant := worth_keeping(before + new)) != before:
            changed[id] = relevant
    rows.put(
        connection, kept_forecasts, [(id, _encode_msgpack(relevant)) for id, relevant in changed.items()]
    )

    previous = by_locations(connection, changed)
    composed = {id: compose(relevant, known_locations[id].time_zone) for id, relevant in changed.items()}
    different = {
        id: _encode_msgpack(outlook) for id, outlook in composed.items() if outlook != previous.get(id)
    }
    rows.put(connection, outlooks, different.items())
    return set(different)


def forget(connection: Connection, location_ids: Collection[str]) -> None:
    for table in (kept_forecasts, outlooks):
        rows.remove(connection, table, _keys(location_ids))


def by_locations(connection: Connection, ids: Collection[str]) -> dict[str, Outlook]:
    return {id: _decode_outlook(outlook) for id, outlook in rows.get(connection, outlooks, _keys(ids))}


def kept_at(connection: Connection, ids: Collection[str]) -> dict[str, list[Forecast]]:
    """Returns the forecasts that each location's outlook is merged from, newest first."""
    return {
        id: _decode_forecasts(relevant) for id, relevant in rows.get(connection, kept_forecasts, _keys(ids))
    }


def _keys(ids: Iterable[str]) -> set[tuple[str]]:
    return {(id,) for id in ids}
