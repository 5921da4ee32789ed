"""Eight bytes of each event that is no longer stored whole, so that a repeat of it is still recognised.

They are kept of trimmed forecasts, and of readings that a correction has superseded. Formats 1 and 2 kept one
of every trimmed reading too. Writers hold the history worker's lock on the location.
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
from stores import retractions
from stores.history.spans import Origin, Span

SIZE = 8
# A station whose clock is stuck supersedes a reading with every report. Its oldest are forgotten.
MOST_IN_AN_HOUR = 20_000

table = Table(
    "event_fingerprints",
    metadata,
    Column("location", Key, primary_key=True),
    Column("hour", BigInteger, primary_key=True),
    Column("fingerprints", LargeBinary, nullable=False),
)

Buckets = dict[tuple[str, int], dict[bytes, None]]
"""By location and hour, the oldest first."""


def of(id: str) -> bytes:
    return blake2b(id.encode(), digest_size=SIZE).digest()


def add_forecasts(connection: Connection, forecasts: Iterable[Forecast]) -> None:
    _add(connection, [(one.location, one.time, one.id) for one in forecasts])


def known_forecasts(connection: Connection, forecasts: Sequence[Forecast]) -> set[str]:
    """The ids of those that were stored once."""
    stored = _stored(connection, {(one.location, one.time // HOUR) for one in forecasts})
    return {one.id for one in forecasts if of(one.id) in stored.get((one.location, one.time // HOUR), ())}


def add_readings(connection: Connection, by_origin: Mapping[Origin, Columns]) -> None:
    retracted = retractions.by_origin(connection, {origin.location for origin in by_origin})
    _add(
        connection,
        [
            (origin.location, one.time, _id(one, retracted[origin]))
            for origin, own in by_origin.items()
            for one in own.readings(origin.source, origin.location)
            if not any(each.covers(one) for each in retracted[origin])
        ],
    )


def within(connection: Connection, wanted: Iterable[Span]) -> Buckets:
    """Those of the spans' locations and times."""
    hours: set[tuple[str, int]] = set()
    for location, _, start, stop in wanted:
        first, last = start // HOUR, (stop - 1) // HOUR
        if last - first < 24:
            hours.update((location, hour) for hour in range(first, last + 1))
        else:
            stored = select(table.c.hour).where(
                table.c.location == location, table.c.hour.between(first, last)
            )
            hours.update((location, hour) for hour in connection.scalars(stored))
    return _stored(connection, hours)


def found_in(
    known: Buckets, origin: Origin, readings: Columns, retracted: Sequence[Retraction]
) -> NDArray[np.bool_]:
    """Which of the readings have a fingerprint there."""
    found = np.isin(readings.times // HOUR, [hour for location, hour in known if location == origin.location])
    found[found] = [
        of(_id(one, retracted)) in known[origin.location, one.time // HOUR]
        for one in readings.take(found).readings(origin.source, origin.location)
    ]
    return found


def expire(connection: Connection, location: str, before: Millis, limit: int) -> bool:
    """Drops those of events about earlier times. Returns whether there were any."""
    old = select(table.c.location, table.c.hour).where(
        table.c.location == location, table.c.hour < before // HOUR
    )
    keys = [tuple(row) for row in connection.execute(old.limit(limit))]
    rows.remove(connection, table, keys)
    return bool(keys)


def _id(reading: Reading, retracted: Sequence[Retraction]) -> str:
    return id_after_retractions(content_id(reading), reading, retracted)


def _add(connection: Connection, events: Sequence[tuple[str, Millis, str]]) -> None:
    stored = defaultdict(
        dict, _stored(connection, {(location, time // HOUR) for location, time, _ in events})
    )
    for location, time, id in events:
        stored[location, time // HOUR][of(id)] = None
    newest = -SIZE * MOST_IN_AN_HOUR
    rows.put(connection, table, [(*bucket, b"".join(own)[newest:]) for bucket, own in stored.items()])


def _stored(connection: Connection, buckets: Collection[tuple[str, int]]) -> Buckets:
    return {
        (location, hour): dict.fromkeys(joined[at : at + SIZE] for at in range(0, len(joined), SIZE))
        for location, hour, joined in rows.get(connection, table, buckets)
    }
