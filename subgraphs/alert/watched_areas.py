"""The GraphQL types and fields for watched areas, and the search for warning zones by name."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Self

import strawberry
from sqlalchemy import Connection

from core import clock, work
from core.clock import SECOND
from core.rates.rate import Rate
from core.security.identity import Identity
from core.weather.alerts import Alert as StoredAlert
from core.weather.areas import records
from stores import demand
from stores.alerts import active_of_user, area_samples, areas, zone_names, zones
from stores.alerts.areas import MAX_AREAS
from stores.alerts.zone_names import ZoneName
from stores.users import profiles
from subgraphs.alert.area_input import AreaInput, NewArea, checked_area, locate
from subgraphs.alert.loaders import CHARACTERS_PER_WORK, alert_work
from subgraphs.alert.types import Alert, Info
from subgraphs.shared.access import require_self, require_user, signed_in
from subgraphs.shared.alerts import Severity
from subgraphs.shared.arguments import checked_range, checked_text
from subgraphs.shared.errors import limit_exceeded, not_found
from subgraphs.shared.loaders import Loader
from subgraphs.shared.nodes import node_id, node_key
from subgraphs.shared.schema import assumed_size, sliced_by

MAX_SEARCH_LENGTH = 100
MAX_SEARCH_RESULTS = 100
# Each new area may cost two seconds of CPU time, and dozens of requests to the US National Weather Service.
NEW_AREAS = Rate(100, 3600)
# For this long after an area is created, a query for its alerts waits until the worker has matched it.
MAX_MATCHING_WAIT = 2 * SECOND
MATCHING_POLL_SECONDS = 0.05


@strawberry.type(description="A region for which a weather service issues warnings, such as a county.")
class WarningZone:
    code: str
    name: str | None = strawberry.field(description="Null if no warning has named this code yet.")
    source: str | None = strawberry.field(description="The weather service that uses the zone.")

    @classmethod
    def from_record(cls, code: str, known: ZoneName | None) -> Self:
        return cls(code=code, name=known.name if known else None, source=known.source if known else None)


@strawberry.type
class AreaCircle:
    latitude: float
    longitude: float
    radius_km: float


@strawberry.type(
    description="An area that a user watches. It gets one alert for each official warning that overlaps it, "
    "and one for each kind of storm at the stations in it. Only that user can see it."
)
class Area:
    id: strawberry.ID
    name: str
    min_severity: Severity
    near: AreaCircle | None = strawberry.field(description="Null unless the area is a circle.")
    record: strawberry.Private[records.Area]
    active_alerts: strawberry.Private[Loader[str, list[StoredAlert]]]

    @classmethod
    def from_records(cls, info: Info, user: str, found: Sequence[records.Area]) -> list[Self]:
        """The user's areas share one read of their alerts."""
        active_alerts = Loader(partial(_load_alerts, info, user))
        return [
            cls(
                id=strawberry.ID(area.id),
                name=area.name,
                min_severity=area.min_severity,
                near=AreaCircle(**area.circle._asdict()) if area.circle else None,
                record=area,
                active_alerts=active_alerts,
            )
            for area in found
        ]

    @strawberry.field(
        description="The text of a GeoJSON Polygon or MultiPolygon. It is null for a circle or zones. "
        "Longitudes continue past 180 where it crosses the antimeridian."
    )
    async def geo_json(self, info: Info) -> str | None:
        if not self.record.vertices:
            return None
        geojson = await info.context.database.read(areas.geojson_of, self.id)
        await work.checkpoint(len(geojson or "") // CHARACTERS_PER_WORK)
        return geojson

    @strawberry.field(description="Null unless the area was given as zones.", directives=[assumed_size(5)])
    async def zones(self, info: Info) -> list[WarningZone] | None:
        if not (codes := self.record.zones):
            return None
        names = await info.context.database.read(zone_names.by_codes, codes)
        return [WarningZone.from_record(code, names.get(code)) for code in codes]

    @strawberry.field(
        description="The area's alerts that have not ended, the most severe first.",
        directives=[assumed_size(10)],
    )
    async def alerts(self, info: Info) -> list[Alert] | None:
        deadline, read = self.record.created_at + MAX_MATCHING_WAIT, info.context.database.read
        while clock.now() < deadline and await read(areas.is_being_matched, self.id):  # noqa: ASYNC110
            await asyncio.sleep(MATCHING_POLL_SECONDS)
        active = await self.active_alerts.load(self.id) or ()
        work.spend(len(active))
        # End times are checked here too, because the worker that ends alerts may be late or down.
        now = info.context.now
        return [Alert.from_record(alert) for alert in active if alert.ends_at is None or alert.ends_at > now]


@strawberry.type
class UserAreas:
    id: strawberry.ID

    @strawberry.field(
        description="The areas that the user watches, the oldest first.",
        directives=[signed_in(), assumed_size(10)],
    )
    async def areas(self, info: Info) -> list[Area] | None:
        user = require_self(info, self.id).key
        return Area.from_records(info, user, await info.context.database.read(areas.of_user, user))


@strawberry.type
class AreaQueries:
    @strawberry.field(
        description="Finds warning zones by name or code, among those that warnings have named so far. "
        f"`first` is at most {MAX_SEARCH_RESULTS}.",
        directives=[sliced_by("first")],
    )
    async def warning_zones(self, info: Info, search: str, first: int = 20) -> list[WarningZone] | None:
        checked_text("search", search, MAX_SEARCH_LENGTH)
        checked_range("first", first, 1, MAX_SEARCH_RESULTS)
        found = await info.context.database.read(zone_names.search, search, first)
        return [WarningZone.from_record(zone.code, zone) for zone in found]


@strawberry.type
class AreaMutations:
    @strawberry.field(
        description="Has the caller notified of the official warnings and the storms in an area. "
        f"A user can watch {MAX_AREAS} areas.",
        directives=[signed_in()],
    )
    async def watch_area(self, info: Info, input: AreaInput) -> Area:
        identity, connections = require_user(info), info.context.connections
        area = checked_area(input, identity.key)
        # The attempt is counted before its polygons are read, because refusing them can be expensive too.
        await connections.database.write(_count_attempt, identity)
        new = await locate(info.context.database, area, input.geo_json or None)

        def write(connection: Connection) -> None:
            if profiles.ensure(connection, identity, clock.now()):
                profiles.stage_invalidation(connection, connections.log, identity.key)
            _require_room(connection, identity)
            _store(connection, new)

        await connections.database.write(write)
        return Area.from_records(info, identity.key, [new.area])[0]

    @strawberry.field(
        description="Deletes an area. Its alerts end without an event, since the danger has not passed.",
        directives=[signed_in()],
    )
    async def unwatch_area(self, info: Info, id: strawberry.ID) -> strawberry.ID:
        user, area_id = require_user(info).key, node_id("area", node_key("area", id))
        if not await info.context.connections.database.write(areas.remove, user, area_id, clock.now()):
            raise not_found("There is no area with this id; `me { areas { id } }` lists yours.")
        return area_id


async def _load_alerts(info: Info, user: str, _: list[str]) -> dict[str, list[StoredAlert]]:
    by_origin: dict[str, list[StoredAlert]] = {}
    for alert in await info.context.database.read(active_of_user, user):
        work.spend(alert_work(alert))
        assert alert.owner
        by_origin.setdefault(alert.owner.origin_id, []).append(alert)
    return by_origin


def _store(connection: Connection, new: NewArea) -> None:
    area = new.area
    areas.add(connection, area, new.bounds, zones.spellings(area.zones))
    if new.polygons:
        areas.add_polygons(connection, area.id, *new.polygons)
    known = zones.having_origin(connection, new.samples, zones.NWS)
    area_samples.add(connection, area.id, new.samples, known, area.created_at)


def _require_room(connection: Connection, identity: Identity) -> None:
    if len(areas.of_user(connection, identity.key)) >= MAX_AREAS:
        raise limit_exceeded(f"You can watch at most {MAX_AREAS} areas; unwatch one first.")


def _count_attempt(connection: Connection, identity: Identity) -> None:
    _require_room(connection, identity)
    demand.lock(connection, ())
    if not demand.take_from_limit(connection, f"areas {identity.id}", 1, NEW_AREAS, clock.now()):
        raise limit_exceeded(f"You can add at most {NEW_AREAS.requests} areas in an hour; try again later.")
