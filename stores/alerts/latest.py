"""Each alert as its latest event left it."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import Boolean, Column, Connection, Index, Integer, LargeBinary, Table

from core.database import rows
from core.database.base import Key, metadata
from core.weather.alerts import Alert

alerts = Table(
    "alerts",
    metadata,
    Column("id", Key, primary_key=True),
    Column("location", Key, nullable=False),
    Column("ended", Boolean, nullable=False),
    Column("reach", Integer, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("revision", Integer, nullable=False, server_default="0"),
    Index(None, "location", "ended"),
)

decode_alert = msgspec.json.Decoder(Alert).decode


class Progress(NamedTuple):
    """What an alert's events add up to. `AlertEvent` explains both."""

    reach: int = 0
    revision: int = 0


def by_ids(connection: Connection, keys: Collection[str]) -> dict[str, Alert]:
    return {row.id: decode_alert(row.body) for row in rows.get(connection, alerts, {(k,) for k in keys})}


def in_force(connection: Connection, locations: Collection[str]) -> dict[str, list[Alert]]:
    """Each location's alerts that have not ended: the most severe first, and then the newest."""
    found = rows.get(connection, alerts, {(at, False) for at in locations}, by=("location", "ended"))
    grouped: dict[str, list[Alert]] = {}
    for alert in sorted((decode_alert(row.body) for row in found), key=_prominence):
        grouped.setdefault(alert.location, []).append(alert)
    return grouped


def progress(connection: Connection, keys: Iterable[str]) -> dict[str, Progress]:
    found = rows.get(connection, alerts, {(key,) for key in keys})
    return {row.id: Progress(row.reach, row.revision) for row in found}


def put(connection: Connection, changed: Iterable[tuple[Alert, Progress]]) -> None:
    """Of several with one id, the last stays."""
    by_id = {
        one.id: (one.id, one.location, one.end_reason is not None, reach, msgspec.json.encode(one), revision)
        for one, (reach, revision) in changed
    }
    rows.put(connection, alerts, by_id.values())


def _prominence(alert: Alert) -> tuple[int, int, str]:
    return -alert.severity.rank, -alert.starts_at, alert.id
