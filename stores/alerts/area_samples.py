"""Stores the sample locations of watched areas, at which the zones that an area overlaps are looked up.

Most warnings of the US National Weather Service (NWS) name only zones, and NWS can say which zones a point is
in. A sample is a town or a point in the area.
"""

from collections.abc import Collection, Iterable

from msgspec.structs import replace
from sqlalchemy import BigInteger, Column, Connection, Table, select

from core.clock import DAY, HOUR, Millis
from core.database import rows
from core.database.base import Key, metadata
from stores import demand
from stores.alerts import warnings
from stores.demand import Subject

# Zones are redrawn only now and then.
LOOK_UP_EVERY = 60 * DAY
# The fetcher forgets a request after a day, so one that is still unanswered is made again before that.
ASK_AGAIN_AFTER = 20 * HOUR

samples = Table(
    "area_samples",
    metadata,
    Column("area", Key, primary_key=True),
    Column("location", Key, primary_key=True, index=True),
    # When its zones must next be looked up.
    Column("due_at", BigInteger, nullable=False, index=True),
)


def add(connection: Connection, area: str, ids: Collection[str], known: Collection[str], now: Millis) -> None:
    """`known` are the locations whose zones have already been looked up."""
    rows.put_new(connection, samples, [(area, id, now + LOOK_UP_EVERY if id in known else now) for id in ids])


def of_areas(connection: Connection, ids: Iterable[str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for row in rows.get(connection, samples, {(id,) for id in ids}, by=("area",)):
        found.setdefault(row.area, set()).add(row.location)
    return found


def due(connection: Connection, now: Millis, limit: int) -> list[str]:
    """Returns locations to look up. The newest come first, so that failing ones cannot hold up a new area."""
    query = select(samples.c.location).where(samples.c.due_at <= now).order_by(samples.c.due_at.desc())
    return list(dict.fromkeys(connection.scalars(query.limit(limit))))


def ask_on_demand(connection: Connection, ids: Collection[str], now: Millis) -> None:
    """Has the zones fetched on demand, in the background, so that no client's query waits behind them."""
    asked = demand.lock(connection, [(id, Subject.WARNING_ZONES) for id in ids]).values()
    demand.put(connection, [replace(row, asked_at=now) for row in asked])
    _postpone(connection, ids, now + ASK_AGAIN_AFTER)


def record_look_up(connection: Connection, location: str, now: Millis) -> None:
    _postpone(connection, [location], now + LOOK_UP_EVERY)


def _postpone(connection: Connection, ids: Collection[str], until: Millis) -> None:
    warnings.lock(connection)
    connection.execute(samples.update().where(samples.c.location.in_(ids)).values(due_at=until))
