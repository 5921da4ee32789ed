"""The part of the `trimming` worker that deletes unused points, with their forecasts, zones and alerts.

A point's history and posts stay, and its id keeps working, because a point is computed from its id.
"""

from collections.abc import Collection

from msgspec.structs import replace
from sqlalchemy import Connection, select

from core.clock import DAY, Millis
from core.connections import Connections
from core.database import rows
from core.events.changes import change_messages, tag
from core.log.base import EventLog, Message
from core.weather.alerts import AlertChange, AlertKind, Change, EndReason
from stores import alerts, cache_tags, forecasts, locations
from stores.alerts import forecast_state, latest, rules, subscriptions, warnings, zones
from stores.locations import geometry, points
from stores.readings import fingerprints, streams
from stores.stations import registry
from stores.users import saved_locations
from workers import forecasts as forecast_worker
from workers import pipeline

KEEP_UNUSED = 7 * DAY
POINTS_PER_WRITE = 20


async def expire_points(connections: Connections, now: Millis) -> None:
    database = connections.database
    # A forecast can arrive for a point that is not in use: from an import, or late, after the point expired.
    # Counting that as a use makes the forecast expire in its turn.
    while unlisted := await database.read(_unlisted_with_forecasts):
        await database.write(points.mark_used, unlisted, now)
    while ids := await database.read(points.unused_since, now - KEEP_UNUSED, POINTS_PER_WRITE):
        await database.write(_expire, connections.log, ids, now)


def _unlisted_with_forecasts(connection: Connection) -> list[locations.Location]:
    location, listed = forecasts.outlooks.c.location, points.used_points.c.id
    query = select(location).where(
        location.startswith(points.ID_PREFIX), ~select(listed).where(listed == location).exists()
    )
    return list(
        locations.by_ids(connection, connection.scalars(query.limit(POINTS_PER_WRITE)).all()).values()
    )


def _expire(connection: Connection, log: EventLog, ids: list[str], now: Millis) -> None:
    for scope in (pipeline.NAME, forecast_worker.NAME, forecast_state.states.name):
        rows.lock(connection, scope, ids)
    points.lock(connection)
    # A point may have been used since the ids were read.
    unused = set(ids).intersection(points.unused_since(connection, now - KEEP_UNUSED, POINTS_PER_WRITE))
    needed = _still_needed(connection, unused)
    points.mark_used(connection, points.in_use(connection, needed), now)
    expired = points.in_use(connection, unused - needed)
    tags = []
    for point in expired:
        zones.put(connection, point.id, zones.NWS, [])
        forecasts.forget_location(connection, point.id)
        # Trimming visits only locations with readings or forecasts, so it would never reach these rows again.
        if not streams.origins_at(connection, point.id):
            rows.remove(connection, fingerprints.table, [(point.id,)], by=("location",))
        tags += [tag("forecast", point.id), cache_tags.forecast_in_cell(geometry.cell(*point.point))]
    points.remove(connection, expired)
    messages = _delete_alerts(connection, [point.id for point in expired], now)
    log.stage(connection, [*messages, *change_messages(tags)])


def _still_needed(connection: Connection, ids: Collection[str]) -> set[str]:
    """Returns the points that must stay even though nobody asks for their weather."""
    # The storm detector remembers where it has raised an alert, and would bring a deleted one back.
    with_detector_alert = {
        id
        for id, active in alerts.active_by_location(connection, ids).items()
        if any(alert.kind not in (AlertKind.OFFICIAL, AlertKind.FORECAST) for alert in active)
    }
    return with_detector_alert.union(
        registry.stations_by_location(connection, ids),
        saved_locations.saved_among(connection, ids),
        subscriptions.subscribed_among(connection, ids),
        rules.locations_among(connection, ids),
        zones.having_origin(connection, ids, zones.OPERATOR),
    )


def _delete_alerts(connection: Connection, ids: Collection[str], now: Millis) -> list[Message]:
    """Deletes the locations' alerts, and returns the messages to publish.

    Active ones are ended first, so that a client that resumes its stream of alert events sees them end.
    """
    changes = [
        Change(AlertChange.ENDED, replace(alert, end_reason=EndReason.CANCELLED, ends_at=now, updated_at=now))
        for active in alerts.active_by_location(connection, ids).values()
        for alert in active
    ]
    forecast_state.remove(connection, ids)
    warnings.forget_alerts(connection, [alert.id for _, alert in changes])
    messages = alerts.record(connection, changes, now)
    return [*messages, *change_messages(tag("alert", id) for id in latest.remove_at(connection, ids))]
