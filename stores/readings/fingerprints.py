"""Stores a fingerprint (an 8-byte hash) of each deleted event, so that its duplicates are still detected.

Fingerprints are stored for forecasts that retention has deleted, and for readings that a correction has
superseded. Older releases (storage formats 1 and 2) also stored one for every reading that retention deleted.
Writers must hold the history worker's lock on the location.

An origin is a location and a source (a station or a weather provider). A retraction deletes an origin's
readings in a time range.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table, select

from core.clock import HOUR, Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.columns import Columns
from core.weather.events import Reading, Retraction, content_id, id_after_retractions
from core.weather.forecasts import Forecast
from stores.history.spans import Origin, Span
from stores.readings import retractions

FINGERPRINT_BYTES = 8
# A station whose clock is stuck supersedes a reading with every report. Beyond this limit, the oldest
# fingerprints of the location and hour are deleted.
MAX_PER_HOUR = 20_000

table = Table(
    "event_fingerprints",
    metadata,
    Column("location", Key, primary_key=True),
    Column("hour", BigInteger, primary_key=True),
    Column("fingerprints", LargeBinary, nullable=False),
)

Buckets = dict[tuple[str, int], dict[bytes, None]]
"""Fingerprints by location and hour. Each inner dict is an ordered set, oldest first."""


def fingerprint(id: str) -> bytes:
    return blake2b(id.encode(), digest_size=FINGERPRINT_BYTES).digest()


def add_forecasts(connection: Connection, forecasts: Iterable[Forecast]) -> None:
    _add(connection, [(forecast.location, forecast.time, forecast.id) for forecast in forecasts])


def known_forecasts(connection: Connection, forecasts: Sequence[Forecast]) -> set[str]:
    """Returns the ids of the forecasts that have a fingerprint, which means that they were stored before."""
    stored = _load_buckets(connection, {(forecast.location, forecast.time // HOUR) for forecast in forecasts})
    return {
        forecast.id
        for forecast in forecasts
        if fingerprint(forecast.id) in stored.get((forecast.location, forecast.time // HOUR), ())
    }


def add_readings(connection: Connection, by_origin: Mapping[Origin, Columns]) -> None:
    """Stores the readings' fingerprints, except for readings that a retraction has deleted."""
    retractions_by_origin = retractions.by_origin(connection, {origin.location for origin in by_origin})
    _add(
        connection,
        [
            (origin.location, reading.time, _reading_id(reading, retractions_by_origin[origin]))
            for origin, readings in by_origin.items()
            for reading in readings.readings(origin.source, origin.location)
            if not any(retraction.covers(reading) for retraction in retractions_by_origin[origin])
        ],
    )


def within(connection: Connection, spans: Iterable[Span]) -> Buckets:
    """Returns the fingerprints for the locations and hours that the spans cover."""
    hours: set[tuple[str, int]] = set()
    for location, _, start, stop in spans:
        first, last = start // HOUR, (stop - 1) // HOUR
        # A short span's hours are all looked up. For a longer one, SQL first lists the hours with a row.
        if last - first < 24:
            hours.update((location, hour) for hour in range(first, last + 1))
        else:
            stored = select(table.c.hour).where(
                table.c.location == location, table.c.hour.between(first, last)
            )
            hours.update((location, hour) for hour in connection.scalars(stored))
    return _load_buckets(connection, hours)


def known_mask(
    buckets: Buckets, origin: Origin, readings: Columns, origin_retractions: Sequence[Retraction]
) -> NDArray[np.bool_]:
    """Returns a mask of the readings whose fingerprint is in `buckets`."""
    mask = np.isin(
        readings.times // HOUR, [hour for location, hour in buckets if location == origin.location]
    )
    mask[mask] = [
        fingerprint(_reading_id(reading, origin_retractions))
        in buckets[origin.location, reading.time // HOUR]
        for reading in readings.take(mask).readings(origin.source, origin.location)
    ]
    return mask


def expire(connection: Connection, location: str, before: Millis, limit: int) -> bool:
    """Deletes up to `limit` hours of fingerprints from before that time. Returns whether there were any."""
    old = select(table.c.location, table.c.hour).where(
        table.c.location == location, table.c.hour < before // HOUR
    )
    keys = [tuple(row) for row in connection.execute(old.limit(limit))]
    rows.remove(connection, table, keys)
    return bool(keys)


def _reading_id(reading: Reading, origin_retractions: Sequence[Retraction]) -> str:
    """Returns a hash of the reading's content. A retraction of its time changes the hash, so that a
    retracted reading can be sent again.
    """
    return id_after_retractions(content_id(reading), reading, origin_retractions)


def _add(connection: Connection, events: Sequence[tuple[str, Millis, str]]) -> None:
    """Stores a fingerprint for each (location, time, event id)."""
    stored = defaultdict(
        dict, _load_buckets(connection, {(location, time // HOUR) for location, time, _ in events})
    )
    for location, time, id in events:
        stored[location, time // HOUR][fingerprint(id)] = None
    first_kept_byte = -FINGERPRINT_BYTES * MAX_PER_HOUR
    rows.put(
        connection,
        table,
        [(*bucket, b"".join(hashes)[first_kept_byte:]) for bucket, hashes in stored.items()],
    )


def _load_buckets(connection: Connection, buckets: Collection[tuple[str, int]]) -> Buckets:
    return {
        (location, hour): dict.fromkeys(
            joined[offset : offset + FINGERPRINT_BYTES] for offset in range(0, len(joined), FINGERPRINT_BYTES)
        )
        for location, hour, joined in rows.get(connection, table, buckets)
    }
