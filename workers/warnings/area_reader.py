"""Finds and loads watched areas in small reads, so that the event loop is never blocked for long."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from sqlalchemy import Connection

from core.database.base import Database
from core.weather.areas.records import Area, Shape
from core.weather.warnings.shapes import Bounds
from stores.alerts import areas, zones

if TYPE_CHECKING:
    from core.weather.areas.geometry import AreaShapes

AREAS_PER_BATCH = 100
VERTICES_PER_BATCH = 50_000
KEYS_PER_READ = 500

T = TypeVar("T")


async def in_chunks(items: Iterable[T], size: int = KEYS_PER_READ) -> AsyncIterator[list[T]]:
    """Yields the items a few at a time. Other tasks run in between, which a read of SQLite does not allow."""
    listed = list(items)
    for start in range(0, len(listed), size):
        yield listed[start : start + size]
        await asyncio.sleep(0)


async def ids_near(database: Database, boxes: Iterable[Bounds]) -> set[str]:
    """Returns the polygons and circles whose bounds touch any of the boxes."""
    searches = [search for box in boxes for search in areas.searches_for(box)]
    found: set[str] = set()
    while searches:
        found.update(await database.read(areas.continue_search, searches))
        await asyncio.sleep(0)
    return found


async def ids_in_zones(
    database: Database, codes: Iterable[str], origins: Collection[areas.Origin]
) -> set[str]:
    found: set[str] = set()
    async for chunk in in_chunks(codes, 20):
        found |= await database.read(areas.in_zones, chunk, origins)
    return found


async def batches(database: Database, ids: Iterable[str]) -> AsyncIterator[list[Area]]:
    """Yields those of the areas that exist, in batches that are small enough to load and write at once."""
    async for chunk in in_chunks(ids, AREAS_PER_BATCH):
        batch: list[Area] = []
        vertices = 0
        for area in (await database.read(areas.by_ids, chunk)).values():
            if batch and vertices + area.vertices > VERTICES_PER_BATCH:
                yield batch
                batch, vertices = [], 0
            batch.append(area)
            vertices += area.vertices
        if batch:
            yield batch


async def load_shapes(database: Database, batch: Sequence[Area]) -> "AreaShapes | None":
    """Returns None if all of the areas are zones."""
    shapes = await database.read(areas.shapes_of, batch)
    return await asyncio.to_thread(_build, shapes) if shapes else None


def _build(shapes: dict[str, Shape]) -> "AreaShapes":
    from core.weather.areas.geometry import AreaShapes

    return AreaShapes(shapes)


def locations_in_zone_areas(connection: Connection, batch: Iterable[Area]) -> dict[str, set[str]]:
    """Returns the ids of the locations in each area that was given as zones."""
    codes = {area.id: zones.location_spellings(area.zones) for area in batch if area.zones}
    by_code = zones.locations_by_code(connection, set[str]().union(*codes.values()))
    return {id: set[str]().union(*(by_code.get(code, ()) for code in own)) for id, own in codes.items()}
