"""Finds the locations and watched areas that an official warning covers, and updates their alerts.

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
from core.weather.alerts import (
    NO_LOCATION,
    Alert,
    AlertChange,
    AlertKind,
    Change,
    EndReason,
    Owner,
    private_alert_id,
)
from core.weather.areas.records import Area as WatchedArea
from core.weather.warnings.hazards import ActiveHazard, early_end_reason, find_active_hazards
from core.weather.warnings.shapes import Bounds, Point
from stores import alerts
from stores.alerts import areas, warnings, zones
from stores.alerts.warnings import Episode
from stores.locations import points, search
from workers.warnings.area_coverage import AreaCoverage
from workers.warnings.area_reader import in_chunks

if TYPE_CHECKING:
    from workers.warnings.coverage import Area

# Locations are read in strips of a quarter of a degree of latitude. Reading only two degrees at a time keeps
# each read short, even for a warning that covers a continent.
STRIPS_PER_READ = 8

ALERTS_PER_BATCH = 100
# An episode is retained this long after it ends, so that a late copy of a cancelled warning raises no alert.
EPISODE_RETENTION = 7 * DAY


async def reconcile(connections: Connections, id: str, location_count: int, now: Millis) -> bool:
    """Raises, updates and ends the episode's alerts (one for each covered location or area) so that they
    match its active hazards.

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
    current = await _active_alerts(database, id)

    def write(connection: Connection, version: int, batch: Sequence[Change], is_last: bool) -> bool:
        # The version is an optimistic lock: this fails if another writer has changed the episode.
        if not warnings.increment_version(connection, id, version):
            return False
        messages = record_changes(connection, id, batch, now)
        if is_last:
            _finish(connection, episode, active_hazards, bounds, location_count, now)
        connections.log.stage(connection, messages)
        return True

    async def write_all(changes: Iterator[Change], is_final: bool) -> bool:
        nonlocal version
        for batch, is_last in _batches(changes):
            if not await database.write(write, version, batch, is_final and is_last):
                return False
            version += 1
        return True

    # Locations are written first, so that no number of watched areas can delay their alerts.
    public = [alert for alert in current if not alert.owner]
    has_areas = await database.read(areas.any_stored)
    is_written = await write_all(alert_changes(episode, public, hazard_by_location, now), not has_areas)
    if is_written and has_areas:
        coverage = AreaCoverage(database, active_hazards)
        await coverage.add_locations(hazard_by_location)
        await coverage.match_all(bounds)
        private = [alert for alert in current if alert.owner]
        changes = alert_changes(episode, private, coverage.hazard_by_area, now, coverage.areas)
        is_written = await write_all(changes, is_final=True)
    return is_written


def _batches(changes: Iterator[Change]) -> Iterator[tuple[list[Change], bool]]:
    """Yields at least one batch, each with whether it is the last."""
    batch = list(islice(changes, ALERTS_PER_BATCH))
    while next_batch := list(islice(changes, ALERTS_PER_BATCH)):
        yield batch, False
        batch = next_batch
    yield batch, True


async def _active_alerts(database: Database, id: str) -> list[Alert]:
    active: list[Alert] = []
    async for ids in in_chunks(await database.read(warnings.alert_ids, id), ALERTS_PER_BATCH):
        active += (await database.read(alerts.by_ids, ids)).values()
    return active


def _begin(connection: Connection, episode: Episode, bounds: set[Bounds]) -> bool:
    """Marks the episode as due and stores its bounds. Returns False if it has changed since it was read.

    This must commit before the locations are read. A point that comes into use later is then queued for a
    recheck, which waits until the episode is no longer due.
    """
    if is_unchanged := warnings.increment_version(connection, episode.id, episode.version):
        warnings.set_bounds(connection, episode.id, bounds)
    return is_unchanged


def _finish(
    connection: Connection,
    episode: Episode,
    active_hazards: Sequence[ActiveHazard],
    bounds: set[Bounds],
    location_count: int,
    now: Millis,
) -> None:
    # The episode is next due when its first hazard ends or, if none is active, when it is to be deleted.
    due_at = min(
        (active.until for active in active_hazards), default=_last_activity(episode) + EPISODE_RETENTION
    )
    if due_at <= now:
        warnings.delete_episode(connection, episode.id)
        return
    matched_among = location_count if bounds else None
    warnings.mark_reconciled(connection, episode.id, due_at, matched_among, has_ended=not active_hazards)
    if bounds != episode.bounds:
        warnings.set_bounds(connection, episode.id, bounds)


def record_changes(connection: Connection, id: str, changes: Sequence[Change], now: Millis) -> list[Message]:
    """Stores changes of the episode's alerts, and returns the messages to publish."""
    # An area may have been deleted since it was matched.
    existing = areas.existing(connection, (alert.owner.origin_id for _, alert in changes if alert.owner))
    changes = [
        change for change in changes if not (owner := change.alert.owner) or owner.origin_id in existing
    ]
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
    episode: Episode,
    current: Sequence[Alert],
    hazard_by_target: Mapping[str, ActiveHazard],
    now: Millis,
    watched: Mapping[str, WatchedArea] = {},
) -> Iterator[Change]:
    """Yields the changes that make the `current` alerts match the hazard at each target.

    A target is the id of a location, or of one of the `watched` areas.
    """
    unmatched, early_reason = dict(hazard_by_target), early_end_reason(episode.bulletins, now)
    # A bulletin that links two episodes merges the newer one into the older, which may then have two alerts
    # for one target. The alert that already has this episode's id sorts first, so it is the one kept.
    for alert in sorted(current, key=lambda alert: (alert.episode_id != episode.id, alert.id)):
        if active := unmatched.pop(alert.owner.origin_id if alert.owner else alert.location, None):
            if (updated := _build_alert(alert.id, episode.id, alert.location, alert.owner, active)) != alert:
                yield Change(AlertChange.UPDATED, updated)
        elif alert.ends_at is not None and alert.ends_at <= now:
            yield Change(AlertChange.ENDED, replace(alert, end_reason=EndReason.EXPIRED, updated_at=now))
        else:
            yield Change(
                AlertChange.ENDED, replace(alert, end_reason=early_reason, ends_at=now, updated_at=now)
            )
    for target, active in unmatched.items():
        if not (area := watched.get(target)):
            id = warnings.short_id(episode.id, target)
            yield Change(AlertChange.RAISED, _build_alert(id, episode.id, target, None, active))
        elif area.wants(active.hazard.severity):
            id = private_alert_id(episode.id, target)
            yield Change(AlertChange.RAISED, _build_alert(id, episode.id, NO_LOCATION, area.owner, active))


def _build_alert(id: str, episode_id: str, location: str, owner: Owner | None, active: ActiveHazard) -> Alert:
    hazard = active.hazard
    return Alert(
        id=id,
        episode_id=episode_id,
        location=location,
        owner=owner,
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
