"""Stores the current state of each alert, which is its state after its latest event.

An alert is stored under its audience: the id of its location or, if it is private, of its owner. So no query
for a location can find a private alert.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Connection, Index, Integer, LargeBinary, Table, Text

from core.clock import Millis
from core.database import rows
from core.database.base import Key, metadata
from core.weather.alerts import Alert, AlertKind, Severity, user_audience

alerts = Table(
    "alerts",
    metadata,
    Column("id", Key, primary_key=True),
    # The alert's audience.
    Column("location", Key, nullable=False),
    Column("ended", Boolean, nullable=False),
    # `reach` and `revision` are explained in `Progress`. `body` is the alert as JSON.
    Column("reach", Integer, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("revision", Integer, nullable=False, server_default="0"),
    # The next four repeat fields of `body`, for listing past alerts. `place` is the alert's location.
    Column("place", Key, nullable=False, server_default=""),
    Column("kind", Text, nullable=False, server_default=""),
    Column("starts_at", BigInteger, nullable=False, server_default="0"),
    Column("ends_at", BigInteger),
    Index(None, "location", "ended"),
    Index(None, "location", "starts_at"),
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
    """Returns each location's active public alerts, the most severe first and then the newest."""
    grouped: dict[str, list[Alert]] = {}
    for alert in _active(connection, locations):
        # An id that was never looked up, such as one from another subgraph, could be a user's audience.
        if not alert.owner:
            grouped.setdefault(alert.location, []).append(alert)
    return grouped


def active_of_user(connection: Connection, user: str) -> list[Alert]:
    """Returns the user's private alerts that have not ended, in the same order."""
    return _active(connection, [user_audience(user)])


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
            alert.audience,
            alert.end_reason is not None,
            reach,
            msgspec.json.encode(alert),
            revision,
            alert.location,
            alert.kind.value,
            alert.starts_at,
            alert.ends_at,
        )
        for alert, (reach, revision) in changed
    }
    rows.put(connection, alerts, by_id.values())


def remove_at(connection: Connection, locations: Collection[str]) -> list[str]:
    """Deletes all alerts at these locations, and returns their ids."""
    return list(
        connection.scalars(alerts.delete().where(alerts.c.location.in_(locations)).returning(alerts.c.id))
    )


def _active(connection: Connection, audiences: Collection[str]) -> list[Alert]:
    keys = {(audience, False) for audience in audiences}
    alert_rows = rows.get(connection, alerts, keys, by=("location", "ended"))
    return sorted((decode_alert(row.body) for row in alert_rows), key=_display_order)


def _display_order(alert: Alert) -> tuple[int, int, str]:
    return -alert.severity.rank, -alert.starts_at, alert.id
