"""Location with its weather, and the current conditions and sensors of a Station."""

from typing import Self

import strawberry

from core import work
from core.changes import tag
from core.weather.current import Observation, Sample
from core.weather.events import CONDITION
from core.weather.local_time import local_day
from core.weather.measurements import kind_of, label_of
from core.weather.outlook import Outlook
from core.weather.providers import credits_for
from stores import locations, tags
from stores.history.days import Observed
from stores.search_index.documents import Answer
from subgraphs.location.answers import UNPACK_WORK, forecast_day, forecast_point, joined_today, observed_point
from subgraphs.location.arguments import MAX_DAYS, MAX_HOURS
from subgraphs.location.loaders import LATEST_WORK, Loaders
from subgraphs.location.validity import coming_hours, note_freshness
from subgraphs.shared.days import Weather
from subgraphs.shared.nodes import MAX_ID, Node, checked_range, checked_text, node_key
from subgraphs.shared.scalars import DateTime
from subgraphs.shared.sizes import about, sliced_by
from subgraphs.shared.weather import DataPoint, Units

Info = strawberry.Info[Loaders, None]

SENSOR_WORK = 4

strawberry.enum(
    locations.Kind, name="LocationKind", description="A town, an airport, or a station's own site."
)


@strawberry.type
class Coordinates:
    latitude: float
    longitude: float


@strawberry.federation.type(keys=["id"])
class Location(Node):
    name: str
    kind: locations.Kind
    country: str | None = strawberry.field(description="ISO 3166-1 alpha-2.")
    region: str | None
    coordinates: Coordinates
    time_zone: str = strawberry.field(description="IANA name.")
    stored: strawberry.Private[locations.Location]
    indexed: strawberry.Private[Answer | None]

    @classmethod
    def of(cls, location: locations.Location, indexed: Answer | None = None) -> Self:
        return cls(
            id=strawberry.ID(location.id),
            name=location.name,
            kind=location.kind,
            country=location.country,
            region=location.region,
            coordinates=Coordinates(latitude=location.latitude, longitude=location.longitude),
            time_zone=location.time_zone,
            stored=location,
            indexed=indexed,
        )

    @classmethod
    async def resolve_reference(cls, info: Info, id: strawberry.ID) -> Self | None:
        location = await info.context.by_id.load(checked_text("id", id, MAX_ID))
        info.context.depends_on(tag("location", id) if location else tags.SQL_PLACES)
        return cls.of(location) if location else None

    @strawberry.field(
        description="The newest reading here, else, if that is missing or over 2 hours old, "
        "a fresher one from the nearest station within 25 km."
    )
    async def current(self, info: Info, units: Units = Units.METRIC) -> DataPoint | None:
        seen = await self._current(info.context)
        return observed_point(seen, units) if seen else None

    @strawberry.field(description="Today's high and low: observed so far and forecast.")
    async def today(self, info: Info, units: Units = Units.METRIC) -> Weather | None:
        outlook, observed = await self._outlook(info.context), await self._observed(info.context)
        self._note_midnight(info.context)
        return joined_today(info.context, self.stored, outlook, observed, units)

    @strawberry.field(description="From today on, at most 16 days.", directives=[sliced_by("days")])
    async def forecast(self, info: Info, days: int = 7, units: Units = Units.METRIC) -> list[Weather] | None:
        checked_range("days", days, 0, MAX_DAYS)
        found = (await self._outlook(info.context)).days_from(info.context.now, days, self.time_zone)
        self._note_midnight(info.context)
        return [forecast_day(one, self.time_zone, units) for one in found]

    @strawberry.field(
        description="The forecast from this hour on, at most 384 hours.", directives=[sliced_by("hours")]
    )
    async def hourly(
        self, info: Info, hours: int = 24, units: Units = Units.METRIC
    ) -> list[DataPoint] | None:
        checked_range("hours", hours, 0, MAX_HOURS)
        work.spend(UNPACK_WORK * (hours // 24 + 2))
        found = coming_hours(await self._outlook(info.context), hours, info.context)
        return [forecast_point(step, units) for step in found]

    @strawberry.field(description="The credits that this location's sources ask for.", directives=[about(3)])
    async def attributions(self, info: Info) -> list[str] | None:
        outlook, observed = await self._outlook(info.context), await self._observed(info.context)
        seen = await self._current(info.context)
        return credits_for([*outlook.sources, *observed.sources, *([seen.source] if seen else [])])

    async def _current(self, loaders: Loaders) -> Observation | None:
        self._note_view(loaders, "current")
        if self.indexed:
            seen = self.indexed.conditions.at(loaders.now)
            if not (seen and seen is self.indexed.conditions.own and seen.is_fresh(loaders.now)):
                loaders.depends_on(tag("search-nearby", self.id))
        else:
            seen = await loaders.current.load(self.stored)
        note_freshness(seen, loaders)
        return seen

    async def _outlook(self, loaders: Loaders) -> Outlook:
        self._note_view(loaders, "forecast")
        return self.indexed.outlook if self.indexed else await loaders.outlook.load(self.id) or Outlook()

    async def _observed(self, loaders: Loaders) -> Observed:
        self._note_view(loaders, "history")
        return self.indexed.observed if self.indexed else await loaders.observed.load(self.id) or Observed()

    def _note_view(self, loaders: Loaders, subject: str) -> None:
        # SQL's tag counts for an answer from the index too, since the index may go down and fall behind.
        loaders.depends_on(tag(subject, self.id))
        if self.indexed:
            loaders.depends_on(tag("search", self.id))

    def _note_midnight(self, loaders: Loaders) -> None:
        loaders.holds_until(local_day(loaders.now, self.time_zone).end)


@strawberry.type(description="The latest value of one measurement.")
class SensorValue:
    name: str = strawberry.field(description="A kind, or a kind and a channel, such as `soilMoisture.2`.")
    label: str = strawberry.field(description="The name for people, in English, such as `Soil moisture 2`.")
    value: float
    unit: str | None
    time: DateTime

    @classmethod
    def of(cls, name: str, sample: Sample, units: Units) -> Self:
        kind, (time, _, _, value) = kind_of(name), sample
        return cls(
            name=name,
            label=label_of(name),
            value=units.convert(kind.quantity, value),
            unit=units.symbol(kind),
            time=DateTime(time),
        )


@strawberry.federation.type(keys=["id"])
class Station(Node):
    @strawberry.field(description="As a location's, from this station alone.")
    async def current(self, info: Info, units: Units = Units.METRIC) -> DataPoint | None:
        latest = await info.context.station_latest.load(code := node_key("station", self.id))
        work.spend(LATEST_WORK)
        seen = latest.observation(code) if latest else None
        return observed_point(seen, units) if seen else None

    @strawberry.field(
        description="The latest value of everything that the station has sent, in order of name.",
        directives=[about(20)],
    )
    async def sensors(self, info: Info, units: Units = Units.METRIC) -> list[SensorValue] | None:
        latest = await info.context.station_latest.load(node_key("station", self.id))
        samples = sorted(latest.values.items()) if latest else []
        work.spend(SENSOR_WORK * len(samples))
        return [SensorValue.of(name, sample, units) for name, sample in samples if name != CONDITION]


@strawberry.federation.type(keys=["id"])
class Alert(Node):
    pass


@strawberry.federation.type(keys=["id"])
class User(Node):
    pass


@strawberry.federation.type(keys=["id"])
class Post(Node):
    pass
