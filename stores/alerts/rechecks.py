"""Stores the queue of single locations to match against an official warning again, each called a recheck.

A location needs one when its zones change, or when it is a point that has come into use or expired. Matching
the warning's whole area again for each of them would be slow, and would keep interrupting a large warning.
A watched area is queued in the same way, with its id in place of a location's.
"""

import secrets
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from core.clock import Millis
from core.database import rows
from core.weather.warnings.shapes import Bounds
from stores.alerts import warnings
from stores.alerts.warnings import bounds, episode_alerts, episodes, named_zones, rechecks


class Recheck(NamedTuple):
    episode: str
    location: str
    token: int


_READY = (
    select(rechecks)
    .where(
        select(episodes.c.due_at).where(episodes.c.id == rechecks.c.episode).scalar_subquery()
        > bindparam("now")
    )
    .limit(bindparam("limit"))
)
_TOUCHING = select(bounds.c.episode).where(
    bounds.c.north >= bindparam("south"),
    bounds.c.east >= bindparam("west"),
    bounds.c.south <= bindparam("north"),
    bounds.c.west <= bindparam("east"),
)


def add_by_position(connection: Connection, positions: Mapping[str, tuple[float, float]]) -> None:
    """Queues each location for the episodes that have a shape whose bounding box contains it."""
    if not positions:
        return
    warnings.lock(connection)
    latitudes = [latitude for latitude, _ in positions.values()]
    boxes = bounds.select().where(bounds.c.south <= max(latitudes), bounds.c.north >= min(latitudes))
    _add(
        connection,
        {
            (episode, id)
            for episode, south, west, north, east in connection.execute(boxes)
            for id, (latitude, longitude) in positions.items()
            if south <= latitude <= north and west <= longitude <= east
        },
    )


def add_by_zones(connection: Connection, location: str, codes: Collection[str]) -> None:
    """Queues the location for the episodes that mention any of these zones and have not ended."""
    warnings.lock(connection)
    zone_rows = rows.get(connection, named_zones, {(code,) for code in codes}, by=("code",))
    mentioning = rows.get(connection, episodes, {(row.episode,) for row in zone_rows})
    _add(connection, {(row.id, location) for row in mentioning if not row.has_ended})


def add_by_bounds(connection: Connection, area: str, boxes: Collection[Bounds]) -> None:
    """Queues the area for the episodes that have a shape whose bounding box touches one of these."""
    warnings.lock(connection)
    for south, west, north, east in boxes:
        edges = {"south": south, "west": west, "north": north, "east": east}
        _add(connection, {(episode, area) for episode in connection.scalars(_TOUCHING, edges)})


def add_by_alerts(connection: Connection, area: str, alert_ids: Collection[str]) -> None:
    """Queues the area for the episodes that these active alerts belong to."""
    warnings.lock(connection)
    alert_rows = rows.get(connection, episode_alerts, [(id,) for id in alert_ids])
    _add(connection, {(row.episode, area) for row in alert_rows})


def waiting_locations(connection: Connection, ids: Collection[str]) -> set[str]:
    return {row.location for row in rows.get(connection, rechecks, {(id,) for id in ids}, by=("location",))}


def ready(connection: Connection, now: Millis, limit: int) -> list[Recheck]:
    """Returns queued rechecks, except those whose episode is due to be reconciled as a whole first."""
    return [Recheck(*row) for row in connection.execute(_READY, {"now": now, "limit": limit})]


def complete(connection: Connection, version: int, done: Collection[Recheck]) -> bool:
    """Removes one episode's rechecks from the queue, except those queued again since they were read.

    Returns False, and changes nothing, if the episode's version is no longer `version`.
    """
    warnings.lock(connection)
    [id] = {recheck.episode for recheck in done}
    update = episodes.update().where(episodes.c.id == id, episodes.c.version == version)
    if not connection.execute(update.values(version=version + 1)).rowcount:
        return False
    rows.remove(connection, rechecks, done, by=Recheck._fields)
    return True


def _add(connection: Connection, keys: Collection[tuple[str, str]]) -> None:
    token = secrets.randbits(63)
    rows.put(connection, rechecks, [(*key, token) for key in keys])
