"""Stores each location's active forecast alerts (warnings of severe weather in its forecast), and when the
forecast-alerts worker next evaluates the location.

It also loads the outlooks that the worker evaluates. An outlook is a location's forecasts merged into one.
"""

from collections.abc import Collection, Mapping

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Integer, LargeBinary, Table, Text, select

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.forecast_alerts import Evaluation, IssuedAlert
from core.weather.outlook import Outlook, build_outlook
from stores import forecasts, locations

states = Table(
    "alerts_foretold",
    metadata,
    Column("location", Key, primary_key=True),
    Column("due_at", BigInteger, index=True),
    # The location's active forecast alerts, as a JSON list of `IssuedAlert`.
    Column("told", LargeBinary, nullable=False),
)
# Its single row holds a hash of the thresholds with which all stored forecasts are evaluated.
thresholds = Table(
    "forecast_alert_thresholds",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("fingerprint", Text, nullable=False),
)

_decode_issued = msgspec.json.Decoder(list[IssuedAlert]).decode


def get(connection: Connection, ids: Collection[str]) -> dict[str, list[IssuedAlert]]:
    return {
        row.location: _decode_issued(row.told) for row in rows.get(connection, states, {(id,) for id in ids})
    }


def put(connection: Connection, evaluations: Mapping[str, Evaluation]) -> None:
    # A location with no alert and no forecast needs no row. Storing one would outlast an expired point.
    idle = {
        id for id, evaluation in evaluations.items() if not evaluation.issued and evaluation.due_at is None
    }
    remove(connection, idle)
    rows.put(
        connection,
        states,
        [
            (id, evaluation.due_at, msgspec.json.encode(evaluation.issued))
            for id, evaluation in evaluations.items()
            if id not in idle
        ],
    )


def remove(connection: Connection, ids: Collection[str]) -> None:
    rows.remove(connection, states, [(id,) for id in ids])


def due(connection: Connection, now: Millis, limit: int) -> list[str]:
    """Returns the locations that are due for evaluation, the longest overdue first."""
    query = select(states.c.location).where(states.c.due_at <= now)
    return list(connection.scalars(query.order_by(states.c.due_at).limit(limit)))


def thresholds_fingerprint(connection: Connection) -> str | None:
    fingerprint: str | None = connection.scalar(select(thresholds.c.fingerprint))
    return fingerprint


def set_thresholds_fingerprint(connection: Connection, fingerprint: str) -> None:
    rows.put(connection, thresholds, [(1, fingerprint)])


def make_due(connection: Connection, after: str, limit: int, now: Millis) -> list[str]:
    """Makes the next locations that have a stored forecast due, and returns their ids in order."""
    location = forecasts.kept_forecasts.c.location
    ids = list(connection.scalars(select(location).where(location > after).order_by(location).limit(limit)))
    rows.lock(connection, states.name, ids)
    issued = get(connection, ids)
    put(connection, {id: Evaluation([], issued.get(id, []), now) for id in ids})
    return ids


def recent_outlooks(
    connection: Connection, ids: Collection[str], issued_since: Millis
) -> dict[str, tuple[Outlook, list[str]]]:
    """Returns each location's outlook and forecast ids, using only forecasts issued since `issued_since`.

    A forecast's `time` is when it was issued. If the stored outlook was merged from any forecast issued
    before `issued_since`, the outlook is recomputed from the recent forecasts alone.
    """
    stored, outlooks = forecasts.outlooks_by_location(connection, ids), {}
    for id, outlook_inputs in forecasts.kept_forecasts_at(connection, ids).items():
        recent = [forecast for forecast in outlook_inputs if forecast.time >= issued_since]
        if recent != outlook_inputs:
            stored[id] = build_outlook(recent, locations.by_ids(connection, [id])[id].time_zone)
        outlooks[id] = stored.get(id, Outlook()), sorted(forecast.id for forecast in recent)
    return outlooks
