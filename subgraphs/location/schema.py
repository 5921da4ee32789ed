"""The location subgraph's root fields."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from operator import attrgetter

import strawberry

from core.weather import alerts
from subgraphs.location.arguments import MAX_PAGE, Box, Near, checked_point, checked_search
from subgraphs.location.converters import observed_point
from subgraphs.location.markers import MapMarkerConnection, MapMarkerKind, read_markers
from subgraphs.location.pages import LocationConnection, read_page
from subgraphs.location.search import gives_suggestions
from subgraphs.location.types import Alert, Info, Location, Post, Station, User
from subgraphs.shared.access import caller_identity, caller_user
from subgraphs.shared.arguments import MAX_ID_LENGTH, checked_text
from subgraphs.shared.lookups import require_locations
from subgraphs.shared.nodes import Node
from subgraphs.shared.schema import sliced_by, subgraph_schema
from subgraphs.shared.weather import DataPoint, Units

# For each id prefix that `Query.node` accepts: the entity type, whose fields another subgraph resolves, and
# the loader that checks whether the entity exists.
OTHER_NODES = {
    "station": (Station, attrgetter("stations")),
    "alert": (Alert, attrgetter("alerts")),
    "user": (User, attrgetter("users")),
    "post": (Post, attrgetter("posts")),
}


@strawberry.type
class Query:
    @strawberry.field(description="Finds a location, station, alert, user or post by its global id.")
    async def node(self, info: Info, id: strawberry.ID) -> Node | None:
        # A location's id has no prefix.
        prefix, colon, unprefixed_id = checked_text("id", id, MAX_ID_LENGTH).partition(":")
        if not colon or prefix not in OTHER_NODES:
            return await Location.resolve_reference(info, id)
        info.context.disable_caching()
        entity, loader = OTHER_NODES[prefix]
        # The caller's own user always resolves, because the user subgraph creates a missing profile.
        is_own = (identity := caller_identity(info)) is not None and identity.id == id
        found = is_own or await loader(info.context).load(unprefixed_id)
        if isinstance(found, alerts.Alert) and not found.is_visible_to(caller_user(info)):
            return None
        return entity(id=id) if found else None

    @strawberry.field(
        description="Finds a town by GeoNames id (`2643743`), an airport by ICAO code (`EGLL`), or any point "
        "by its coordinates (`geo:44.43,-110.59`). To find a location that was created for a station, pass "
        "the station's id without its prefix (`roof` for `station:roof`)."
    )
    async def location(self, info: Info, id: strawberry.ID) -> Location | None:
        return await Location.resolve_reference(info, id)

    @strawberry.field(
        description="Returns the point at these coordinates, in degrees, rounded to 0.01°. Its id, such as "
        "`geo:44.43,-110.59`, works wherever a location's does."
    )
    def location_at(self, latitude: float, longitude: float) -> Location | None:
        return Location.from_record(checked_point(latitude, longitude))

    @strawberry.field(
        description="Searches locations. A result must pass every filter. With `search`, the best match "
        "comes first; otherwise with `near`, the nearest; otherwise the largest. In `search`, a region or "
        "country may follow the name, as in `Portland, OR`. `first` is at most 100.",
        directives=[sliced_by("first")],
    )
    async def locations(
        self,
        info: Info,
        search: str | None = strawberry.UNSET,
        near: Near | None = strawberry.UNSET,
        within: Box | None = strawberry.UNSET,
        country: str | None = strawberry.UNSET,
        first: int = 10,
    ) -> list[Location] | None:
        checked = checked_search(search or None, near or None, within or None, country or None, first)
        if not checked or first == 0:
            return []
        # Each result is a stored location, with its weather if the search index returned that too.
        results = await info.context.searcher.find(checked, info.context, info.context.database)
        return [Location.from_record(*result, is_suggestion=gives_suggestions(checked)) for result in results]

    @strawberry.field(
        description="Returns the results of `locations` in pages of at most 1,000. For the next page, repeat "
        "the arguments and pass `endCursor` as `after`. `withStations` keeps only the locations that have a "
        "station that is not revoked. Typos in `search` are not tolerated.",
        directives=[sliced_by("first", "edges", "nodes")],
    )
    async def location_page(
        self,
        info: Info,
        search: str | None = strawberry.UNSET,
        near: Near | None = strawberry.UNSET,
        within: Box | None = strawberry.UNSET,
        country: str | None = strawberry.UNSET,
        with_stations: bool = False,
        first: int = 100,
        after: str | None = strawberry.UNSET,
    ) -> LocationConnection | None:
        checked = checked_search(
            search or None, near or None, within or None, country or None, first, MAX_PAGE
        )
        return await read_page(
            info.context, checked and checked._replace(with_stations=with_stations), after or None
        )

    @strawberry.field(
        description="Lists all stations or all places for a map, each with its current value of one "
        "measurement, such as `windGust`. `first` is at most 2,500. A page may be shorter even if more "
        "follow. It may be 5 seconds old, and causes no fetch.",
        directives=[sliced_by("first", "nodes")],
    )
    async def map_markers(
        self,
        info: Info,
        kind: MapMarkerKind,
        measurement: str = "temperature",
        units: Units = Units.METRIC,
        first: int = 1000,
        after: str | None = strawberry.UNSET,
    ) -> MapMarkerConnection | None:
        return await read_markers(info.context, kind, measurement, units, first, after or None)


@strawberry.type
class Subscription:
    @strawberry.subscription(
        description="Sends the current reading and then each newer one. A slow client skips to the latest. "
        "If the last reading is deleted, the previous one is sent or, if there is none, one without values."
    )
    async def conditions(
        self, info: Info, location_id: strawberry.ID, units: Units = Units.METRIC
    ) -> AsyncGenerator[DataPoint, None]:
        ids = [checked_text("locationId", location_id, MAX_ID_LENGTH)]
        (location,) = await info.context.database.read(require_locations, ids)
        async with (
            info.context.demand.subscription(info.context.caller, [location.id]),
            aclosing(info.context.feed.subscribe(location)) as readings,
        ):
            async for reading in readings:
                yield observed_point(reading, location, units)


schema = subgraph_schema(
    Query, subscription=Subscription, types=[entity for entity, _ in OTHER_NODES.values()]
)
