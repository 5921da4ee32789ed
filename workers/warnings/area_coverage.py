"""Works out which watched areas an official warning overlaps, and with which of its hazards.

Zones have no known outlines. So a polygon or circle overlaps a zone if it contains a location that has the
zone, whether it is the area's shape or the warning's.
"""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from core.database.base import Database
from core.weather.areas.records import Area
from core.weather.warnings.hazards import ActiveHazard
from core.weather.warnings.shapes import Bounds
from stores.alerts import areas, zones
from stores.alerts.areas import Origin
from workers.warnings import area_reader

if TYPE_CHECKING:
    from core.weather.areas.geometry import AreaShapes, WarningShape


class AreaCoverage:
    """The result of matching some or all areas against one warning's active hazards."""

    def __init__(self, database: Database, hazards: Sequence[ActiveHazard]) -> None:
        """`hazards` are in order of precedence, as `find_active_hazards` returns them."""
        self.areas: dict[str, Area] = {}
        self.hazard_by_area: dict[str, ActiveHazard] = {}
        self._database, self._hazards = database, hazards
        # For each hazard: the zones that it covers whole, those that it covers at least in part, and those of
        # its bulletin that were not cancelled.
        self._whole = [set(active.hazard.zones) - active.lifted for active in hazards]
        self._touched = [active.bulletin.zones_named_for(active.hazard) - active.lifted for active in hazards]
        self._remaining = [set(active.bulletin.zones) - active.lifted for active in hazards]
        self._shapes: dict[bytes, WarningShape] = {}

    async def add_locations(self, hazard_by_location: Mapping[str, ActiveHazard]) -> None:
        """Notes that each hazard touches the zones of the locations that it covers. Call this first."""
        numbers = {id(active): number for number, active in enumerate(self._hazards)}
        async for chunk in area_reader.in_chunks(hazard_by_location):
            for location, codes in (await self._database.read(zones.by_locations, chunk)).items():
                active = hazard_by_location[location]
                # A warning for a forecast zone must not reach the fire zone with the same bare code.
                touched = codes | zones.spellings(codes.difference(active.bulletin.zones))
                self._touched[numbers[id(active)]] |= touched - active.lifted

    async def match_all(self, bounds: Iterable[Bounds]) -> None:
        """`bounds` are those of the hazards' shapes."""
        database = self._database
        ids = await area_reader.ids_near(database, bounds)
        ids |= await area_reader.ids_in_zones(database, set[str]().union(*self._whole), list(Origin))
        ids |= await area_reader.ids_in_zones(database, set[str]().union(*self._touched), [Origin.CHOSEN])
        await self.match(ids)

    async def match(self, ids: Iterable[str]) -> None:
        has_shapes = any(active.hazard.shapes for active in self._hazards)
        async for batch in area_reader.batches(self._database, ids):
            known = await self._database.read(areas.zones_of, [area.id for area in batch])
            codes = {id: {code for _, code in pairs} for id, pairs in known.items()}
            shapes = await area_reader.load_shapes(self._database, batch) if has_shapes else None
            await asyncio.to_thread(self._match_batch, batch, codes, shapes)

    def _match_batch(
        self, batch: Sequence[Area], codes: Mapping[str, set[str]], shapes: "AreaShapes | None"
    ) -> None:
        unmatched = list(batch)
        for number, active in enumerate(self._hazards):
            packed = active.hazard.shapes
            overlapping = shapes.overlapping(self._shape(packed)) if shapes and packed else set()
            for area in unmatched:
                if self._covers(number, area, codes[area.id], area.id in overlapping):
                    self.areas[area.id], self.hazard_by_area[area.id] = area, active
            if not (unmatched := [area for area in unmatched if area.id not in self.areas]):
                return

    def _covers(self, number: int, area: Area, codes: set[str], overlaps_shape: bool) -> bool:
        if not codes.isdisjoint((self._touched if area.zones else self._whole)[number]):
            return True
        active = self._hazards[number]
        # A cancellation for some zones leaves the shape as it was, unless the hazard lists its areas.
        is_lifted = not (
            active.hazard.areas or codes.isdisjoint(active.lifted) or codes & self._remaining[number]
        )
        return overlaps_shape and not is_lifted

    def _shape(self, packed: bytes) -> "WarningShape":
        from core.weather.areas.geometry import WarningShape

        if packed not in self._shapes:
            self._shapes[packed] = WarningShape(packed)
        return self._shapes[packed]
