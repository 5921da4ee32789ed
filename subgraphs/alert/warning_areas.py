"""The types and pages of `Query.warningAreas`.

An episode is one warning with all its bulletins (the original message, updates and cancellations). Each
active hazard of a bulletin is an area, if it has polygons or circles.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from hashlib import blake2b

import strawberry

from core import work
from core.weather.warnings.hazards import ActiveHazard, StoredBulletin, find_active_hazards
from stores.alerts import warnings
from subgraphs.alert.loaders import Loaders
from subgraphs.alert.outlines import MAX_OUTLINE_VERTICES, build_outline
from subgraphs.shared.alerts import Severity
from subgraphs.shared.arguments import checked_range
from subgraphs.shared.map_pages import CACHE_TTL, decode_cursor, encode_cursor, must_end_page
from subgraphs.shared.nodes import PageInfo, page_info
from subgraphs.shared.schema import DateTime
from subgraphs.shared.selection import may_select

MAX_PAGE = 1000
EPISODES_PER_READ = 20
# The charges to the request's CPU budget, in units of about one microsecond.
HAZARD_WORK = 30
BYTES_PER_WORK = 200

_LIST_NAME = "area"
_GEOMETRY = frozenset({"WarningArea.geometry"})


@strawberry.type(description="The area of an official warning that has not ended.")
class WarningArea:
    id: strawberry.ID = strawberry.field(
        description="An area never changes. When its warning is updated, one with another id replaces it."
    )
    episode_id: strawberry.ID = strawberry.field(description="The `episodeId` of the warning's alerts.")
    event: str = strawberry.field(description="The warning's name, such as `Tornado Warning`.")
    severity: Severity
    headline: str
    area_description: str | None
    source: str = strawberry.field(description="The office that issued the warning.")
    starts_at: DateTime
    ends_at: DateTime | None
    geometry: str = strawberry.field(
        description=f"The area as the text of a GeoJSON MultiPolygon, simplified to {MAX_OUTLINE_VERTICES:,} "
        "vertices if it has more. Longitudes continue past ±180 where it crosses the antimeridian."
    )


@strawberry.type
class WarningAreaConnection:
    nodes: list[WarningArea]
    page_info: PageInfo


async def read_areas(context: Loaders, first: int, after: str | None) -> WarningAreaConnection:
    checked_range("first", first, 1, MAX_PAGE)
    context.expire_at(context.now + CACHE_TTL)
    nodes: list[WarningArea] = []
    has_more = False
    async with aclosing(_hazards_after(context, decode_cursor(_LIST_NAME, after))) as hazards:
        async for id, active in hazards:
            if has_more := bool(nodes) and (len(nodes) == first or must_end_page()):
                break
            context.expire_at(active.until)
            nodes.append(await _area(context, id, active))
    cursors = [encode_cursor(_LIST_NAME, node.id) for node in nodes[:1] + nodes[-1:]]
    return WarningAreaConnection(nodes=nodes, page_info=page_info(cursors, has_more, after))


async def _hazards_after(context: Loaders, after: str) -> AsyncGenerator[tuple[str, ActiveHazard], None]:
    """Yields the active hazards that have shapes, each with its area's id, in the order of those ids."""
    # An area's id begins with its episode's. A prefix of that sorts just before the episode.
    last_episode = after.partition("-")[0][:-1]
    while episodes := await context.database.read(warnings.with_shapes, last_episode, EPISODES_PER_READ):
        for last_episode, bulletins in episodes.items():
            await work.checkpoint(sum(map(_bulletin_work, bulletins)))
            by_id = {
                _area_id(last_episode, active): active
                for active in find_active_hazards(bulletins, context.now)
                if active.hazard.shapes
            }
            for id in sorted(by_id):
                if id > after:
                    yield id, by_id[id]


def _bulletin_work(stored: StoredBulletin) -> int:
    hazards = stored.bulletin.hazards
    size = sum(len(hazard.shapes) + len(hazard.description or "") for hazard in hazards)
    return HAZARD_WORK * max(1, len(hazards)) + size // BYTES_PER_WORK


def _area_id(episode: str, active: ActiveHazard) -> str:
    number = active.bulletin.hazards.index(active.hazard)
    return f"{episode}-{warnings.short_id(active.bulletin.id, str(number))}"


async def _area(context: Loaders, id: str, active: ActiveHazard) -> WarningArea:
    hazard = active.hazard
    return WarningArea(
        id=strawberry.ID(id),
        episode_id=strawberry.ID(id.partition("-")[0]),
        event=hazard.event,
        severity=hazard.severity,
        headline=hazard.headline,
        area_description=hazard.area_description,
        source=hazard.source,
        starts_at=DateTime(hazard.starts_at),
        ends_at=None if hazard.ends_at is None else DateTime(hazard.ends_at),
        geometry=await _geometry(context, hazard.shapes) if may_select(context, _GEOMETRY) else "",
    )


async def _geometry(context: Loaders, shapes: bytes) -> str:
    if (geojson := context.outlines.get(key := blake2b(shapes).digest())) is None:
        # The largest shapes take a tenth of a second, which is too long for the event loop.
        geojson, cost = await asyncio.to_thread(build_outline, shapes)
        context.outlines[key] = geojson
        await work.checkpoint(cost)
    return geojson
