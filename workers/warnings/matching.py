"""Finds the locations that a hazard covers."""

import asyncio
from typing import TYPE_CHECKING

from core.database.base import Database
from core.weather.warnings.shapes import Point
from core.weather.warnings.standing import Standing
from stores import zones
from stores.locations.areas import points_in

if TYPE_CHECKING:
    from workers.warnings.coverage import Area

# Two degrees of latitude, so that a warning for a continent is no long read.
STRIPS_AT_ONCE = 8


async def covered(database: Database, one: Standing) -> set[str]:
    found = await _within(database, one.hazard.shapes) if one.hazard.shapes else set()
    if found and one.lifted:
        spared = await database.read(zones.locations_in, set(one.bulletin.zones) - one.lifted)
        found -= await database.read(zones.locations_in, one.lifted) - spared
    return found | await database.read(zones.locations_in, set(one.hazard.zones) - one.lifted)


async def _within(database: Database, packed: bytes) -> set[str]:
    area = await asyncio.to_thread(_area, packed)
    strips = area.bounds.strips()
    near: dict[str, Point] = {}
    for start in range(0, len(strips), STRIPS_AT_ONCE):
        near |= await database.read(points_in, area.bounds, strips[start : start + STRIPS_AT_ONCE])
        await asyncio.sleep(0)
    return await asyncio.to_thread(area.select, near) if near else set()


def _area(packed: bytes) -> "Area":
    # NumPy is loaded only once a warning has a shape.
    from workers.warnings.coverage import Area

    return Area(packed)
