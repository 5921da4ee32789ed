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

# Locations are read in strips of latitude. Eight strips are two degrees, which keeps each read short even for
# a warning that covers a continent.
STRIPS_PER_READ = 8


async def covered(database: Database, active: Standing) -> set[str]:
    """Returns the locations in the hazard's shapes or zones, except where it has been lifted."""
    in_shapes = await _locations_in_shapes(database, active.hazard.shapes) if active.hazard.shapes else set()
    if in_shapes and active.lifted:
        still_covered = await database.read(zones.locations_in, set(active.bulletin.zones) - active.lifted)
        in_shapes -= await database.read(zones.locations_in, active.lifted) - still_covered
    return in_shapes | await database.read(zones.locations_in, set(active.hazard.zones) - active.lifted)


async def _locations_in_shapes(database: Database, packed: bytes) -> set[str]:
    area = await asyncio.to_thread(_load_area, packed)
    strips = area.bounds.strips()
    near: dict[str, Point] = {}
    for start in range(0, len(strips), STRIPS_PER_READ):
        near |= await database.read(points_in, area.bounds, strips[start : start + STRIPS_PER_READ])
        await asyncio.sleep(0)
    return await asyncio.to_thread(area.select, near) if near else set()


def _load_area(packed: bytes) -> "Area":
    # This import is lazy, so that NumPy is loaded only when a warning has a shape.
    from workers.warnings.coverage import Area

    return Area(packed)
