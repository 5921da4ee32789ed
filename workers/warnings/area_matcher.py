"""Keeps watched areas up to date with storms, and matches the areas that are new or whose zones have changed.

For such an area it works out which zones it overlaps, sets its storm alerts, and queues a recheck for each
warning that may cover it.
"""

import asyncio
import logging
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Connection

from core import clock
from core.clock import SECOND, Millis
from core.connections import Connections
from core.errors import SqlError, UnavailableError
from core.weather.areas.records import Area
from core.weather.warnings.shapes import Bounds, Point
from stores import locations
from stores.alerts import area_samples, area_storms, areas, rechecks, zones
from stores.alerts.areas import Queued, Zones
from stores.bookkeeping import worker_errors
from stores.locations.geometry import Box
from workers.runtime.failures import describe_error
from workers.warnings import area_reader
from workers.warnings.area_storms import StormMatcher
from workers.warnings.reconciliation import STRIPS_PER_READ

if TYPE_CHECKING:
    from core.weather.areas.geometry import AreaShapes

NAME = "watched areas"
AREAS_PER_WRITE = 20
REVISION_INTERVAL = 15 * SECOND
# This is about what one area can have, and what the US National Weather Service is asked for in a minute.
SAMPLES_PER_AREA = 60
RETRY_SECONDS = 5
ERROR_TTL = 30 * SECOND

logger = logging.getLogger(__name__)


class _Reach(NamedTuple):
    """Where warnings for an area may be: in these zones, or with shapes in these boxes."""

    codes: set[str]
    boxes: Sequence[Bounds]


class AreaMatcher:
    def __init__(self, connections: Connections) -> None:
        self._database = connections.database
        self._storms = StormMatcher(connections)
        # Without on-demand fetching, the `nws-zones` crawler finds the due samples by itself.
        self._asks_for_zones = connections.settings.live and "nws" in connections.settings.providers
        self._samples_to_ask = SAMPLES_PER_AREA
        self._revised_at = 0

    async def run(self) -> None:
        """Catches up. A failure is reported and not raised, so that it cannot hold up any warning."""
        try:
            await self.catch_up(clock.now())
        except Exception as error:
            if isinstance(error, UnavailableError) and not isinstance(error, SqlError):
                return
            logger.exception("watched areas could not be matched, and will be retried")
            text = f"cannot be matched: {describe_error(error)}"
            await self._database.write(worker_errors.put, NAME, text, clock.now() + ERROR_TTL)
            await asyncio.sleep(RETRY_SECONDS)

    async def catch_up(self, now: Millis) -> None:
        offset = now - clock.now()
        while await self._step(clock.now() + offset):
            pass

    async def _step(self, now: Millis) -> bool:
        has_worked = await self._storms.step(now)
        if not has_worked and now - self._revised_at >= REVISION_INTERVAL:
            self._revised_at, has_worked = now, True
            await self._storms.take_revisions()
        entries = {entry.area: entry for entry in await self._database.read(areas.queued, AREAS_PER_WRITE)}
        async for batch in area_reader.batches(self._database, entries):
            await self._match(batch, entries, now)
        limit, self._samples_to_ask = self._samples_to_ask, 0
        if limit and self._asks_for_zones:
            async for chunk in area_reader.in_chunks(await self._database.read(area_samples.due, now, limit)):
                await self._database.write(area_samples.ask_on_demand, chunk, now)
        return has_worked or bool(entries)

    async def _match(self, batch: Sequence[Area], entries: Mapping[str, Queued], now: Millis) -> None:
        """Matches the areas, and takes them off the queue unless anything has changed meanwhile."""
        database, progress = self._database, self._storms.progress
        if not progress or progress.has_pending:
            return
        # An area must not get a storm that had ended before it was created.
        if not (batch := [area for area in batch if area.since_position <= progress.position]):
            return
        ids = [area.id for area in batch]
        shapes = await area_reader.load_shapes(database, batch)
        bounds = await database.read(areas.bounds_of, ids)
        found = await self._zones_inside(shapes, bounds) if shapes else {}
        reaches = await database.read(_reaches_of_zone_areas, batch)
        storms = await self._storms.storms_in(batch, shapes)

        def write(connection: Connection) -> None:
            if not area_storms.is_unchanged(connection, progress):
                return
            existing = areas.existing(connection, ids)
            matched = [area for area in batch if area.id in existing]
            areas.dequeue(connection, [entries[id] for id in existing])
            for area in matched:
                if area.zones:
                    reach = reaches[area.id]
                    active = areas.active_alerts(connection, area.user, [area.id])
                    rechecks.add_by_alerts(connection, area.id, [alert.id for alert in active])
                else:
                    changed = areas.update_zones(connection, area.id, found.get(area.id, set()))
                    reach = _Reach(changed, bounds[area.id] if entries[area.id].is_new else [])
                rechecks.add_by_zones(connection, area.id, reach.codes)
                rechecks.add_by_bounds(connection, area.id, reach.boxes)
            self._storms.record(connection, matched, storms, now)

        await database.write(write)
        self._samples_to_ask += SAMPLES_PER_AREA * sum(entries[id].is_new for id in bounds)

    async def _zones_inside(
        self, shapes: "AreaShapes", bounds: Mapping[str, list[Bounds]]
    ) -> dict[str, Zones]:
        """Returns the zones of the locations in each shape, and those of its samples."""
        from core.weather.areas.geometry import Points

        database, positions = self._database, dict[str, Point]()
        for box in (Box(*edges) for own in bounds.values() for edges in own):
            strips = box.strips()
            for start in range(0, len(strips), STRIPS_PER_READ):
                positions |= await database.read(
                    zones.positions_in, box, strips[start : start + STRIPS_PER_READ]
                )
                await asyncio.sleep(0)
        inside = await asyncio.to_thread(lambda: shapes.containing(Points(positions)))
        samples = await database.read(area_samples.of_areas, bounds)
        by_location: dict[str, Zones] = {}
        async for chunk in area_reader.in_chunks(set[str]().union(*inside.values(), *samples.values())):
            by_location |= await database.read(zones.with_origins, chunk)
        return {
            id: {
                zone
                for location in (*inside.get(id, ()), *samples.get(id, ()))
                for zone in by_location.get(location, ())
            }
            for id in bounds
        }


def _reaches_of_zone_areas(connection: Connection, batch: Collection[Area]) -> dict[str, _Reach]:
    inside = area_reader.locations_in_zone_areas(connection, batch)
    everywhere = set[str]().union(*inside.values())
    places, codes = locations.by_ids(connection, everywhere), zones.by_locations(connection, everywhere)
    reaches = {}
    for area in (area for area in batch if area.zones):
        boxes = []
        if points := [places[id].point for id in inside[area.id] if id in places]:
            latitudes, longitudes = zip(*points, strict=True)
            boxes.append((min(latitudes), min(longitudes), max(latitudes), max(longitudes)))
        own_codes = zones.spellings(area.zones).union(*(codes.get(id, ()) for id in inside[area.id]))
        reaches[area.id] = _Reach(own_codes, boxes)
    return reaches
