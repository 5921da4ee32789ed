"""Matches single locations and watched areas against the active warnings, when they or their zones are new.

An episode is one warning with its updates. A recheck gives way whenever its episode is due to be reconciled
as a whole, so that no stream of new points can delay a warning.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from sqlalchemy import Connection

from core import clock
from core.clock import SECOND, Millis
from core.connections import Connections
from core.database.base import Database
from core.errors import UnavailableError
from core.runtime.tasks import stop
from core.weather.alerts import Change
from core.weather.areas.records import ID_PREFIX
from core.weather.warnings.hazards import ActiveHazard, find_active_hazards
from core.weather.warnings.shapes import Point
from stores import alerts
from stores.alerts import areas, rechecks, warnings, zones
from stores.alerts.rechecks import Recheck
from stores.alerts.warnings import Episode
from stores.locations import points, records
from workers.warnings import area_reader
from workers.warnings.area_coverage import AreaCoverage
from workers.warnings.area_matcher import AreaMatcher
from workers.warnings.reconciliation import (
    ALERTS_PER_BATCH,
    alert_changes,
    hazards_by_location,
    load_area,
    record_changes,
    with_zones,
)

NAME = "warning-rechecks"
# A client's first query for a point's alerts waits for its rechecks, so the queue is polled often. A run of a
# job costs two database writes for its lease, so one run polls many times.
POLL_SECONDS = 0.15
RUN_LENGTH = 60 * SECOND
# Without any warning there is nothing to match, and an idle server should use little CPU.
IDLE_POLL_SECONDS = 0.8
RECHECKS_PER_POLL = 2000

logger = logging.getLogger(__name__)


async def poll(connections: Connections, _: Millis) -> None:
    end = time.monotonic() + RUN_LENGTH / SECOND
    # Watched areas share this job and its poll, so that they cost nothing while there are none.
    matcher, matching = AreaMatcher(connections), None
    try:
        while time.monotonic() < end:
            has_warnings, has_areas = await connections.database.read(areas.any_warnings_and_areas)
            if has_areas and (matching is None or matching.done()):
                matching = asyncio.create_task(matcher.run())
            if has_warnings:
                await recheck_queued(connections, clock.now())
            await asyncio.sleep(POLL_SECONDS if has_warnings else IDLE_POLL_SECONDS)
    finally:
        await stop(matching)


async def recheck_queued(connections: Connections, now: Millis, limit: int = RECHECKS_PER_POLL) -> None:
    by_episode = defaultdict(list)
    for recheck in await connections.database.read(rechecks.ready, now, limit):
        by_episode[recheck.episode].append(recheck)
    for id, queued in by_episode.items():
        try:
            for start in range(0, len(queued), ALERTS_PER_BATCH):
                await _recheck(connections, id, queued[start : start + ALERTS_PER_BATCH], now)
        except UnavailableError:
            raise
        except Exception:
            logger.exception("the warning %s could not be matched to new locations, and will be retried", id)
            # Reconciling the whole episode covers these locations too, and reports the error if it persists.
            await connections.database.write(warnings.make_due, [id])


async def _recheck(connections: Connections, id: str, queued: Sequence[Recheck], now: Millis) -> None:
    """Updates the episode's alerts for these rechecks. They stay queued if the episode changes meanwhile."""
    database = connections.database
    episode = await database.read(warnings.get_episode, id)
    if not episode or episode.due_at <= now:
        return
    hazards, targets = find_active_hazards(episode.bulletins, now), {recheck.location for recheck in queued}
    area_ids = {target for target in targets if target.startswith(ID_PREFIX)}
    changes: list[Change] = []
    if ids := targets - area_ids:
        hazard_by_location = await _hazards_at(database, hazards, ids)
        active_alerts = (await database.read(alerts.active_by_location, ids)).values()
        current = [alert for at_location in active_alerts for alert in at_location if alert.episode_id == id]
        changes += alert_changes(episode, current, hazard_by_location, now)
    if area_ids:
        changes += await _area_changes(database, episode, hazards, area_ids, now)

    def write(connection: Connection) -> None:
        if rechecks.complete(connection, episode.version, queued):
            connections.log.stage(connection, record_changes(connection, id, changes, now))

    await database.write(write)


async def _area_changes(
    database: Database, episode: Episode, hazards: Sequence[ActiveHazard], ids: set[str], now: Millis
) -> Iterator[Change]:
    watched = (await database.read(areas.by_ids, ids)).values()
    inside = await database.read(area_reader.locations_in_zone_areas, watched)
    coverage = AreaCoverage(database, hazards)
    async for chunk in area_reader.in_chunks(set[str]().union(*inside.values())):
        await coverage.add_locations(await _hazards_at(database, hazards, chunk))
    await coverage.match(ids)
    current = []
    for user in {area.user for area in watched}:
        active = await database.read(areas.active_alerts, user, ids)
        current += [alert for alert in active if alert.episode_id == episode.id]
        await asyncio.sleep(0)
    return alert_changes(episode, current, coverage.hazard_by_area, now, coverage.areas)


async def _hazards_at(
    database: Database, hazards: Sequence[ActiveHazard], ids: Collection[str]
) -> dict[str, ActiveHazard]:
    positions, codes = await database.read(_positions, ids), await database.read(zones.by_locations, ids)
    return await hazards_by_location(hazards, partial(_covered_among, positions, codes))


def _positions(connection: Connection, ids: Collection[str]) -> dict[str, Point]:
    """Returns the locations' coordinates, leaving out the points that are no longer in use."""
    found = [*records.by_ids(connection, ids).values(), *points.in_use(connection, ids)]
    return {location.id: location.point for location in found}


async def _covered_among(
    positions: Mapping[str, Point], codes: Mapping[str, set[str]], active: ActiveHazard
) -> set[str]:
    async def locations_in(wanted: Collection[str]) -> set[str]:
        return {id for id, own in codes.items() if not own.isdisjoint(wanted)}

    in_shapes: set[str] = set()
    if active.hazard.shapes and positions:
        in_shapes = await asyncio.to_thread(lambda: load_area(active.hazard.shapes).select(positions))
    return await with_zones(active, in_shapes, locations_in)
