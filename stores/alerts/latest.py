"""Stores the current state of each alert, which is its state after its latest event."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import Boolean, Column, Connection, Index, Integer, LargeBinary, Table

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.alerts import Alert, AlertKind, Severity

alerts = Table(
    "alerts",
    metadata,
    Column("id", Key, primary_key=True),
    Column("location", Key, nullable=False),
    Column("ended", Boolean, nullable=False),
    # `reach` and `revision` are explained in `Progress`. `body` is the alert as JSON.
    Column("reach", Integer, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("revision", Integer, nullable=False, server_default="0"),
    Index(None, "location", "ended"),
)


class AlertSummary(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """The fields of an `Alert` that say what it is, without its long texts."""

    location: str
    kind: AlertKind
    severity: Severity
    starts_at: Millis
    ends_at: Millis | None = None
    event: str | None = None


decode_alert = msgspec.json.Decoder(Alert).decode
_decode_summary = msgspec.json.Decoder(AlertSummary).decode


class Progress(NamedTuple):
    """The values that accumulate over an alert's events."""

    reach: int = 0
    """The highest severity that the alert has had, from 1 (minor) to 4 (extreme). An unknown severity counts
    as 4.
    """
    revision: int = 0
    """The number of events that the alert has had."""


def by_ids(connection: Connection, ids: Collection[str]) -> dict[str, Alert]:
    return {row.id: decode_alert(row.body) for row in rows.get(connection, alerts, {(id,) for id in ids})}


def active_by_location(connection: Connection, locations: Collection[str]) -> dict[str, list[Alert]]:
    """Returns each location's alerts that have not ended, the most severe first and then the newest."""
    alert_rows = rows.get(
        connection, alerts, {(location, False) for location in locations}, by=("location", "ended")
    )
    grouped: dict[str, list[Alert]] = {}
    for alert in sorted((decode_alert(row.body) for row in alert_rows), key=_display_order):
        grouped.setdefault(alert.location, []).append(alert)
    return grouped


def active_summaries(connection: Connection, locations: Collection[str]) -> list[AlertSummary]:
    """Returns the locations' alerts that have not ended, in no particular order."""
    keys = {(location, False) for location in locations}
    return [_decode_summary(row.body) for row in rows.get(connection, alerts, keys, by=("location", "ended"))]


def progress(connection: Connection, ids: Iterable[str]) -> dict[str, Progress]:
    alert_rows = rows.get(connection, alerts, {(id,) for id in ids})
    return {row.id: Progress(row.reach, row.revision) for row in alert_rows}


def put(connection: Connection, changed: Iterable[tuple[Alert, Progress]]) -> None:
    """Stores the alerts. If several have the same id, the last one is stored."""
    by_id = {
        alert.id: (
            alert.id,
            alert.location,
            alert.end_reason is not None,
            reach,
            msgspec.json.encode(alert),
            revision,
        )
        for alert, (reach, revision) in changed
    }
    rows.put(connection, alerts, by_id.values())


def remove_at(connection: Connection, locations: Collection[str]) -> list[str]:
    """Deletes all alerts at these locations, and returns their ids."""
    return list(
        connection.scalars(alerts.delete().where(alerts.c.location.in_(locations)).returning(alerts.c.id))
    )


def _display_order(alert: Alert) -> tuple[int, int, str]:
    return -alert.severity.rank, -alert.starts_at, alert.id
