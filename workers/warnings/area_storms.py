"""Gives each watched area one alert for each kind of storm at the stations in it.

It follows the alert events to keep a list of the active storms. An area's alerts are always worked out from
that whole list, so doing it twice changes nothing.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace
from sqlalchemy import Connection

from core.clock import Millis
from core.connections import Connections
from core.weather.alerts import Alert, AlertChange, AlertKind, Change, EndReason
from core.weather.areas.records import Area, storm_change
from core.weather.storms.detector import STORM_KINDS
from stores import alerts, locations
from stores.alerts import area_storms, areas, cursors, detector_state, zones
from stores.alerts.area_storms import Progress, Storm
from stores.alerts.areas import Origin
from workers.warnings import area_reader

if TYPE_CHECKING:
    from core.weather.areas.geometry import AreaShapes, Points

# A detector's state holds hours of readings, so only a few are decoded at a time.
STATES_PER_READ = 20


class StormMatcher:
    """Holds a copy of the stored storms. Every write first checks that `progress` is still the stored one."""

    def __init__(self, connections: Connections) -> None:
        self._database, self._log = connections.database, connections.log
        self.progress: Progress | None = None
        self._storms: dict[str, Storm] = {}
        self._at_location: dict[str, list[Storm]] = {}
        self._points: Points | None = None

    async def step(self, now: Millis) -> bool:
        """Takes the next alert events, and updates the areas. Returns False if there was nothing to do."""
        progress = await self._database.read(area_storms.get_progress)
        if progress != self.progress:
            await self._load(progress)
        if not progress:
            await self._start_from_active_alerts(now)
        elif not progress.has_pending and not await self._take_events(progress.position, now):
            return False
        if self.progress and self.progress.has_pending:
            await self._update_areas(now)
        return True

    async def take_revisions(self) -> None:
        """Picks up changes of the storms' texts, such as a higher gust, for which there is no event."""
        if not self.progress or self.progress.has_pending:
            return
        revised = []
        async for chunk in area_reader.in_chunks(self._storms.values()):
            stored = await self._database.read(alerts.by_ids, [storm.alert.id for storm in chunk])
            for old, position, _ in chunk:
                new = stored.get(old.id, old)
                if new != old and new.severity == old.severity and not new.end_reason:
                    revised.append(Storm(new, position))
        if revised:
            await self._save(revised, self.progress.position)

    async def storms_in(self, batch: Sequence[Area], shapes: "AreaShapes | None") -> dict[str, list[Storm]]:
        inside = {}
        if self._storms:
            inside = await self._database.read(area_reader.locations_in_zone_areas, batch)
            if shapes:
                inside |= await asyncio.to_thread(self._locations_in_shapes, shapes)
        return {
            area.id: [storm for id in inside.get(area.id, ()) for storm in self._at_location.get(id, ())]
            for area in batch
        }

    def record(
        self, connection: Connection, batch: Collection[Area], inside: Mapping[str, list[Storm]], now: Millis
    ) -> None:
        """Makes the areas' storm alerts match the storms in them. Call it last in the transaction."""
        current = area_storms.alerts_of(connection, [area.id for area in batch])
        changes, revised = list[Change](), list[Alert]()
        for area in batch:
            for kind in sorted(STORM_KINDS):
                alert = current.get((area.id, kind))
                if not (change := storm_change(area, alert, *_worst_and_ended(inside[area.id], kind), now)):
                    continue
                if alert and change.change is AlertChange.UPDATED and change.alert.severity == alert.severity:
                    revised.append(change.alert)
                else:
                    changes.append(change)
        area_storms.update_alerts(connection, changes)
        alerts.revise(connection, revised)
        self._log.stage(connection, alerts.record(connection, changes, now))

    def _locations_in_shapes(self, shapes: "AreaShapes") -> dict[str, set[str]]:
        from core.weather.areas.geometry import Points

        self._points = self._points or Points({id: at[0].position for id, at in self._at_location.items()})
        return shapes.containing(self._points)

    def _set(self, progress: Progress | None, storms: dict[str, Storm]) -> None:
        self.progress = progress
        if storms != self._storms:
            self._storms, self._points, self._at_location = storms, None, defaultdict(list)
            for storm in storms.values():
                self._at_location[storm.alert.location].append(storm)

    async def _load(self, progress: Progress | None) -> None:
        storms, after = dict[str, Storm](), ""
        while page := await self._database.read(area_storms.page, after, area_reader.KEYS_PER_READ):
            storms |= {storm.alert.episode_id: storm for storm in page}
            after = page[-1].alert.episode_id
            await asyncio.sleep(0)
        self._set(progress, storms)

    async def _save(self, changed: Sequence[Storm], position: int) -> None:
        expected, progress = self.progress, Progress(position, secrets.randbits(63), bool(changed))

        def write(connection: Connection) -> bool:
            if is_unchanged := area_storms.is_unchanged(connection, expected):
                area_storms.put(connection, changed, position, progress.version)
            return is_unchanged

        if await self._database.write(write):
            self._set(progress, self._storms | {storm.alert.episode_id: storm for storm in changed})

    async def _start_from_active_alerts(self, now: Millis) -> None:
        active, position = await self._database.read_heavy(area_storms.active_public_alerts)
        storms: dict[str, Storm] = {}
        async for chunk in area_reader.in_chunks(active, STATES_PER_READ):
            storms |= await self._database.read(_detected_storms, chunk)
        over = [storm for id, storm in self._storms.items() if id not in storms]
        stored = await self._database.read(alerts.by_ids, [storm.alert.id for storm in over])
        for alert, point, _ in over:
            deleted = replace(alert, end_reason=EndReason.CANCELLED, updated_at=now)
            storms[alert.episode_id] = Storm(stored.get(alert.id, deleted), point)
        await self._save(list(storms.values()), position)

    async def _take_events(self, after: int, now: Millis) -> bool:
        found, end = await self._database.read(area_storms.events_after, after)
        if end == after:
            return False
        if await self._database.read(cursors.is_trimmed_past, after):
            await self._start_from_active_alerts(now)
            return True
        # Only the location that measures a storm has a detector for its source, and its event comes first.
        sources = {(event.alert.location, event.alert.source) for event in found}
        places = await self._database.read(locations.by_ids, {location for location, _ in sources})
        detectors = await self._database.read(
            detector_state.get_encoded, {s for s in sources if s[0] in places}
        )
        changed: dict[str, Storm] = {}
        for event in found:
            alert = event.alert
            if known := changed.get(alert.episode_id) or self._storms.get(alert.episode_id):
                if alert.id != known.alert.id:
                    continue
                # Areas get each change in turn, so that they miss no storm that passed during an outage.
                if alert.episode_id in changed:
                    end = event.position - 1
                    break
                changed[alert.episode_id] = Storm(alert, known.position)
            elif not alert.end_reason and (alert.location, alert.source) in detectors:
                changed[alert.episode_id] = Storm(alert, places[alert.location].point)
        await self._save(list(changed.values()), end)
        return True

    async def _update_areas(self, now: Millis) -> None:
        """Updates the areas around the pending storms, and then marks those as done."""
        database, progress = self._database, self.progress
        assert progress
        pending = [storm for storm in self._storms.values() if storm.is_pending]
        ids = await area_reader.ids_near(database, {(*storm.position, *storm.position) for storm in pending})
        async for chunk in area_reader.in_chunks({storm.alert.location for storm in pending}):
            codes = set[str]().union(*(await database.read(zones.by_locations, chunk)).values())
            ids |= await area_reader.ids_in_zones(database, zones.spellings(codes), [Origin.CHOSEN])

        def write(connection: Connection, batch: list[Area], inside: dict[str, list[Storm]]) -> bool:
            if is_unchanged := area_storms.is_unchanged(connection, progress):
                existing = areas.existing(connection, [area.id for area in batch])
                self.record(connection, [area for area in batch if area.id in existing], inside, now)
            return is_unchanged

        async for batch in area_reader.batches(database, ids):
            inside = await self.storms_in(batch, await area_reader.load_shapes(database, batch))
            # An area that is newer than these events is still queued, and is matched once they are taken.
            affected = [
                area
                for area in batch
                if area.since_position <= progress.position and any(s.is_pending for s in inside[area.id])
            ]
            if affected and not await database.write(write, affected, inside):
                return
        ended = {storm.alert.episode_id for storm in pending if storm.alert.end_reason}

        def finish(connection: Connection) -> bool:
            if is_unchanged := area_storms.is_unchanged(connection, progress):
                area_storms.finish_pending(connection, ended)
            return is_unchanged

        if await database.write(finish):
            done = {storm.alert.episode_id: storm._replace(is_pending=False) for storm in pending}
            active = {id: storm for id, storm in (self._storms | done).items() if id not in ended}
            self._set(progress._replace(has_pending=False), active)


def _worst_and_ended(storms: Sequence[Storm], kind: AlertKind) -> tuple[Alert | None, list[Alert]]:
    """Returns the worst active alert of this kind, by severity and then by peak, and the ended ones."""
    of_kind = [storm.alert for storm in storms if storm.alert.kind is kind]
    worst = min(
        (alert for alert in of_kind if not alert.end_reason),
        key=lambda alert: (-alert.severity.rank, -alert.peak, alert.starts_at, alert.id),
        default=None,
    )
    return worst, [alert for alert in of_kind if alert.end_reason]


def _detected_storms(connection: Connection, active: Sequence[Alert]) -> dict[str, Storm]:
    """Returns the storms among the alerts, by episode id, leaving out the copies at nearby locations."""
    detectors = detector_state.get(connection, {(alert.location, alert.source) for alert in active})
    detected = {episode.alert.id for detector in detectors.values() for episode in detector.storms}
    places = locations.by_ids(connection, {alert.location for alert in active})
    return {
        alert.episode_id: Storm(alert, places[alert.location].point)
        for alert in active
        if alert.id in detected and alert.location in places
    }
