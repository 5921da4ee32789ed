"""Finds the locations that an official warning covers, and makes its alerts match its bulletins.

An episode is one warning with all its bulletins (the original message, updates and cancellations). Each
bulletin lists hazards, whose area is given by shapes or by zones, such as counties. Reconciliation is
idempotent, and may run in two processes at once.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace
from sqlalchemy import Connection

from core.clock import DAY, Millis
from core.connections import Connections
from core.database.base import Database
from core.log.base import Message
from core.weather.alerts import Alert, AlertChange, AlertKind, Change, EndReason
from core.weather.warnings.hazards import ActiveHazard, early_end_reason, find_active_hazards
from core.weather.warnings.shapes import Point
from stores import alerts
from stores.alerts import warnings, zones
from stores.alerts.warnings import Bounds, Episode
from stores.locations import points, search

if TYPE_CHECKING:
    from workers.warnings.coverage import Area

# Locations are read in strips of a quarter of a degree of latitude. Reading only two degrees at a time keeps
# each read short, even for a warning that covers a continent.
STRIPS_PER_READ = 8

ALERTS_PER_BATCH = 100
# An episode is retained this long after it ends, so that a late copy of a cancelled warning raises no alert.
EPISODE_RETENTION = 7 * DAY


async def reconcile(connections: Connections, id: str, location_count: int, now: Millis) -> bool:
    """Raises, updates and ends the episode's alerts (one for each covered location) so that they match its
    active hazards.

    It also stores when the episode is next due to be reconciled. `location_count` is the total number of
    locations before this call. It is stored with an episode that has shapes, so that the episode becomes due
    again when locations are added. Returns False if the episode changed in the meantime, in which case it
    stays due.
    """
    database = connections.database
    if not (episode := await database.read(warnings.get_episode, id)):
        return True
    active_hazards = find_active_hazards(episode.bulletins, now)
    shapes = {active.hazard.shapes for active in active_hazards if active.hazard.shapes}
    bounds = await asyncio.to_thread(_bounds_of, shapes) if shapes else set()
    version = episode.version
    if not bounds <= episode.bounds or episode.due_at > now:
        if not await database.write(_begin, episode, bounds):
            return False
        version += 1
    hazard_by_location = await hazards_by_location(active_hazards, partial(covered_locations, database))
    current: list[Alert] = []
    alert_ids = await database.read(warnings.alert_ids, id)
    for start in range(0, len(alert_ids), ALERTS_PER_BATCH):
        current += (await database.read(alerts.by_ids, alert_ids[start : start + ALERTS_PER_BATCH])).values()
        await asyncio.sleep(0)
    changes = alert_changes(episode, current, hazard_by_location, now)
    # The episode is next due when its first hazard ends or, if none is active, when it is to be deleted.
    due_at = min(
        (active.until for active in active_hazards), default=_last_activity(episode) + EPISODE_RETENTION
    )

    def write(connection: Connection, version: int, batch: Sequence[Change], is_last: bool) -> bool:
        # The version is an optimistic lock: this fails if another writer has changed the episode.
        if not warnings.increment_version(connection, id, version):
            return False
        messages = record_changes(connection, id, batch, now)
        if is_last and due_at <= now:
            warnings.delete_episode(connection, id)
        elif is_last:
            matched_among = location_count if shapes else None
            warnings.mark_reconciled(connection, id, due_at, matched_among, has_ended=not active_hazards)
            if bounds != episode.bounds:
                warnings.set_bounds(connection, id, bounds)
        connections.log.stage(connection, messages)
        return True

    batch = list(islice(changes, ALERTS_PER_BATCH))
    while True:
        next_batch = list(islice(changes, ALERTS_PER_BATCH))
        is_written = await database.write(write, version, batch, not next_batch)
        if not (is_written and next_batch):
            return is_written
        version, batch = version + 1, next_batch


def _begin(connection: Connection, episode: Episode, bounds: set[Bounds]) -> bool:
    """Marks the episode as due and stores its bounds. Returns False if it has changed since it was read.

    This must commit before the locations are read. A point that comes into use later is then queued for a
    recheck, which waits until the episode is no longer due.
    """
    if is_unchanged := warnings.increment_version(connection, episode.id, episode.version):
        warnings.set_bounds(connection, episode.id, bounds)
    return is_unchanged


def record_changes(connection: Connection, id: str, changes: Sequence[Change], now: Millis) -> list[Message]:
    """Stores changes of the episode's alerts, and returns the messages to publish."""
    ended = {alert.id for _, alert in changes if alert.end_reason}
    warnings.update_alert_ids(connection, id, {alert.id for _, alert in changes} - ended, ended)
    return alerts.record(connection, changes, now)


async def hazards_by_location(
    active_hazards: Sequence[ActiveHazard], find_covered: Callable[[ActiveHazard], Awaitable[set[str]]]
) -> dict[str, ActiveHazard]:
    found: dict[str, ActiveHazard] = {}
    # The most severe hazard is first in the list, so it is applied last and wins at each location.
    for active in reversed(active_hazards):
        found |= dict.fromkeys(await find_covered(active), active)
        await asyncio.sleep(0)
    return found


async def covered_locations(database: Database, active: ActiveHazard) -> set[str]:
    in_shapes = await _locations_in_shapes(database, active.hazard.shapes) if active.hazard.shapes else set()
    return await with_zones(active, in_shapes, lambda codes: database.read(zones.locations_in, codes))


async def with_zones(
    active: ActiveHazard, in_shapes: set[str], locations_in: Callable[[Collection[str]], Awaitable[set[str]]]
) -> set[str]:
    """Returns the locations in the hazard's shapes or zones, except in the zones where a later bulletin has
    cancelled or replaced it (`lifted`). `locations_in` returns the locations in any of the given zones.
    """
    if in_shapes and active.lifted:
        still_covered = await locations_in(set(active.bulletin.zones) - active.lifted)
        in_shapes = in_shapes - (await locations_in(active.lifted) - still_covered)
    return in_shapes | await locations_in(set(active.hazard.zones) - active.lifted)


async def _locations_in_shapes(database: Database, packed: bytes) -> set[str]:
    area = await asyncio.to_thread(load_area, packed)
    strips = area.bounds.strips()
    near: dict[str, Point] = {}
    for start in range(0, len(strips), STRIPS_PER_READ):
        for query in (search.positions_in, points.positions_in):
            near |= await database.read(query, area.bounds, strips[start : start + STRIPS_PER_READ])
        await asyncio.sleep(0)
    return await asyncio.to_thread(area.select, near) if near else set()


def _bounds_of(shapes: Collection[bytes]) -> set[Bounds]:
    boxes = [load_area(packed).bounds for packed in shapes]
    return {(box.south, west, box.north, east) for box in boxes for west, east in box.spans()}


def load_area(packed: bytes) -> "Area":
    # This import is lazy, so that NumPy is loaded only when a warning has a shape.
    from workers.warnings.coverage import Area

    return Area(packed)


def alert_changes(
    episode: Episode, current: Sequence[Alert], hazard_by_location: Mapping[str, ActiveHazard], now: Millis
) -> Iterator[Change]:
    """Yields the changes that make the `current` alerts match the hazard at each location."""
    unmatched, early_reason = dict(hazard_by_location), early_end_reason(episode.bulletins, now)
    # A bulletin that links two episodes merges the newer one into the older, which may then have two alerts
    # at one location. The alert that already has this episode's id sorts first, so it is the one kept.
    for alert in sorted(current, key=lambda alert: (alert.episode_id != episode.id, alert.id)):
        if active := unmatched.pop(alert.location, None):
            if (updated := _build_alert(alert.id, episode.id, alert.location, active)) != alert:
                yield Change(AlertChange.UPDATED, updated)
        elif alert.ends_at is not None and alert.ends_at <= now:
            yield Change(AlertChange.ENDED, replace(alert, end_reason=EndReason.EXPIRED, updated_at=now))
        else:
            yield Change(
                AlertChange.ENDED, replace(alert, end_reason=early_reason, ends_at=now, updated_at=now)
            )
    for location, active in unmatched.items():
        yield Change(
            AlertChange.RAISED,
            _build_alert(warnings.short_id(episode.id, location), episode.id, location, active),
        )


def _build_alert(id: str, episode_id: str, location: str, active: ActiveHazard) -> Alert:
    hazard = active.hazard
    return Alert(
        id=id,
        episode_id=episode_id,
        location=location,
        kind=AlertKind.OFFICIAL,
        severity=hazard.severity,
        headline=hazard.headline,
        source=hazard.source,
        starts_at=hazard.starts_at,
        updated_at=active.bulletin.sent_at,
        description=hazard.description,
        ends_at=hazard.ends_at,
        event=hazard.event,
        instruction=hazard.instruction,
        area_description=hazard.area_description,
    )


def _last_activity(episode: Episode) -> Millis:
    """Returns the latest time at which one of the episode's bulletins arrived or one of its hazards ends."""
    return max(
        max([stored.received_at, *map(stored.end_of, stored.bulletin.hazards)])
        for stored in episode.bulletins
    )
