"""Each location's forecast alerts in force, when to look at it again, and the outlook to judge."""

from collections.abc import Collection, Mapping

import msgspec
from sqlalchemy import BigInteger, Column, Connection, LargeBinary, Table, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.outlook import Outlook, compose
from core.weather.severe.judging import Told, Verdict
from stores import forecasts, locations

foretold = Table(
    "alerts_foretold",
    metadata,
    Column("location", Key, primary_key=True),
    Column("due_at", BigInteger, index=True),
    Column("told", LargeBinary, nullable=False),
)

_told = msgspec.json.Decoder(list[Told]).decode


def get(connection: Connection, ids: Collection[str]) -> dict[str, list[Told]]:
    return {row.location: _told(row.told) for row in rows.get(connection, foretold, {(id,) for id in ids})}


def put(connection: Connection, verdicts: Mapping[str, Verdict]) -> None:
    rows.put(
        connection,
        foretold,
        [(id, one.due_at, msgspec.json.encode(one.told)) for id, one in verdicts.items()],
    )


def due(connection: Connection, now: Millis, limit: int) -> list[str]:
    waiting = select(foretold.c.location).where(foretold.c.due_at <= now)
    return list(connection.scalars(waiting.order_by(foretold.c.due_at).limit(limit)))


def recent_outlooks(
    connection: Connection, ids: Collection[str], issued_since: Millis
) -> dict[str, tuple[Outlook, list[str]]]:
    """Each with the ids of its forecasts.

    A stored outlook goes on showing an old forecast wherever no newer one reaches; these do not.
    """
    stored, found = forecasts.by_locations(connection, ids), {}
    for id, kept in forecasts.kept_at(connection, ids).items():
        if (recent := [one for one in kept if one.time >= issued_since]) != kept:
            stored[id] = compose(recent, locations.by_ids(connection, [id])[id].time_zone)
        found[id] = stored.get(id, Outlook()), sorted(one.id for one in recent)
    return found
