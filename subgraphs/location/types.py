"""The location subgraph's GraphQL types: Location with its weather, and a Station's conditions and sensors.

`depends_on` and `expire_at` say when a cached response becomes invalid. `work.spend` charges the request's
CPU budget, and the `_WORK` constants are in its units of about one microsecond. An outlook is a location's
forecasts merged into one.
"""

from contextlib import suppress
from typing import Annotated, Self

import strawberry

from core import work
from core.clock import HOUR
from core.errors import UnavailableError
from core.events.changes import tag
from core.weather.current import Observation, Sample
from core.weather.events import CONDITION
from core.weather.local_time import local_day
from core.weather.measurements import kind_of, label_of
from core.weather.providers import OPEN_METEO_AIR, credits_for
from stores import cache_tags, locations
from stores.air_quality import AirQualityHour
from stores.demand import Subject
from stores.history.days import ObservedDays
from stores.locations import points
from stores.search_index.documents import SearchHit
from subgraphs.location.air import AirQuality
from subgraphs.location.arguments import MAX_DAYS, MAX_HOURS
from subgraphs.location.converters import (
    UNPACK_WORK,
    coming_hours,
    expire_when_stale,
    forecast_day,
    forecast_point,
    observed_point,
    station_point,
    today_weather,
)
from subgraphs.location.forecasts import ESTIMATE_INTERVAL, OUTDATED_TTL, ForecastStatus, ShownForecast
from subgraphs.location.loaders import LATEST_WORK, Loaders
from subgraphs.shared.arguments import MAX_ID_LENGTH, checked_range, checked_text
from subgraphs.shared.nodes import Node, node_key
from subgraphs.shared.schema import DateTime, assumed_size, sliced_by
from subgraphs.shared.weather import DataPoint, Units, Weather

Info = strawberry.Info[Loaders, None]
Fetch = Annotated[
    bool,
    strawberry.argument(description="If false, this field uses only stored weather, and causes no fetch."),
]

SENSOR_WORK = 4

strawberry.enum(
    locations.LocationKind,
    name="LocationKind",
    description="PLACE is a town, AIRPORT an airport, SITE a location created for a station, and "
    "POINT any other spot on earth.",
)


@strawberry.type
class Coordinates:
    latitude: float
    longitude: float


@strawberry.federation.type(
    keys=["id"], description="A town, an airport, the site of a weather station, or any point on earth."
)
class Location(Node):
    name: str
    kind: locations.LocationKind
    country: str | None = strawberry.field(description="The ISO 3166-1 alpha-2 country code.")
    region: str | None = strawberry.field(description="The state or province, if known.")
    population: int | None = strawberry.field(description="A town's population. Null for other kinds.")
    coordinates: Coordinates
    time_zone: str = strawberry.field(description="The IANA time zone name, such as `Europe/London`.")
    stored: strawberry.Private[locations.Location]
    indexed: strawberry.Private[SearchHit | None]
    """The weather from the search index, if the location was found there. It saves reading SQL."""
    is_suggestion: strawberry.Private[bool]
    """Whether the location is one of several matches for a text, which someone may still be typing."""

    @classmethod
    def from_record(
        cls, location: locations.Location, indexed: SearchHit | None = None, *, is_suggestion: bool = False
    ) -> Self:
        return cls(
            id=strawberry.ID(location.id),
            name=location.name,
            kind=location.kind,
            country=location.country,
            region=location.region,
            population=location.population or None,
            coordinates=Coordinates(latitude=location.latitude, longitude=location.longitude),
            time_zone=location.time_zone,
            stored=location,
            indexed=indexed,
            is_suggestion=is_suggestion,
        )

    @classmethod
    async def resolve_reference(cls, info: Info, id: strawberry.ID) -> Self | None:
        points.check_id(checked_text("id", id, MAX_ID_LENGTH))
        location = await info.context.by_id.load(id)
        # A "not found" response is cached until any location is added, which invalidates `SQL_LOCATIONS`.
        info.context.depends_on(tag("location", id) if location else cache_tags.SQL_LOCATIONS)
        return cls.from_record(location) if location else None

    @strawberry.field(
        description="The current conditions: a reading from the last 2 hours, here or at the nearest station "
        "or airport within 25 km. Without one, they are estimated from the forecast. Without that, the "
        "latest older reading is used."
    )
    async def current(self, info: Info, units: Units = Units.METRIC, fetch: Fetch = True) -> DataPoint | None:
        reading = await self._current(info.context, fetch=fetch and not self.is_suggestion)
        return observed_point(reading, self.stored, units) if reading else None

    @strawberry.field(
        description="Today's weather, which combines the observations so far with the forecast."
    )
    async def today(self, info: Info, units: Units = Units.METRIC, fetch: Fetch = True) -> Weather | None:
        shown = await self._forecast(info.context, fetch=fetch and not self.is_suggestion)
        observed = await self._observed(info.context)
        self._expire_at_midnight(info.context)
        return today_weather(info.context, self.stored, shown.outlook, observed, units, shown.distance_km)

    @strawberry.field(
        description="The daily forecast, starting today. `days` is at most 16.",
        directives=[sliced_by("days")],
    )
    async def forecast(self, info: Info, days: int = 7, units: Units = Units.METRIC) -> list[Weather] | None:
        checked_range("days", days, 0, MAX_DAYS)
        shown = await self._forecast(info.context, fetch=True)
        self._expire_at_midnight(info.context)
        entries = shown.outlook.days_from(info.context.now, days, self.time_zone)
        return [forecast_day(day, self.stored, units, shown.distance_km) for day in entries]

    @strawberry.field(
        description="The hourly forecast, starting with the current hour. `hours` is at most 384.",
        directives=[sliced_by("hours")],
    )
    async def hourly(
        self, info: Info, hours: int = 24, units: Units = Units.METRIC
    ) -> list[DataPoint] | None:
        checked_range("hours", hours, 0, MAX_HOURS)
        # The outlook is stored by day, so this charges for decoding each day that the hours may touch.
        work.spend(UNPACK_WORK * (hours // 24 + 2))
        shown = await self._forecast(info.context, fetch=True)
        entries = coming_hours(shown.outlook, hours, info.context)
        return [forecast_point(step, self.stored, units, shown.distance_km) for step in entries]

    @strawberry.field(description="Whether the forecast is up to date and, if it is missing or old, why.")
    async def forecast_status(self, info: Info) -> ForecastStatus | None:
        loaders = info.context
        shown = await self._forecast_from_sql(loaders, fetch=True)
        loaders.expire_at(shown.check_again_at(loaders.now))
        return shown.status(
            loaders.now,
            is_on_demand=Subject.FORECAST in loaders.demand.subjects,
            is_refused=(shown.owner, Subject.FORECAST) in loaders.refused,
        )

    @strawberry.field(
        description="The air quality now. It is null unless the server fetches on demand (`--live`)."
    )
    async def air_quality(self, info: Info) -> AirQuality | None:
        hour = await self._air_quality(info.context, fetch=True)
        return AirQuality.from_record(hour) if hour else None

    @strawberry.field(
        description="The attribution texts that this location's data providers ask you to display.",
        directives=[assumed_size(3)],
    )
    async def attributions(self, info: Info) -> list[str] | None:
        loaders = info.context
        observed, reading = await self._observed(loaders), await self._current(loaders, fetch=False)
        sources = [*(await self._forecast(loaders, fetch=False)).outlook.sources, *observed.sources]
        if reading:
            sources.append(reading.source)
        if await self._air_quality(loaders, fetch=False):
            sources.append(OPEN_METEO_AIR)
        return credits_for(sources)

    async def _current(self, loaders: Loaders, *, fetch: bool) -> Observation | None:
        self._depend_on(loaders, "current")
        now = loaders.now
        if self.indexed:
            reading = self.indexed.conditions.observation_at(now)
            # Unless the location's own fresh measurement is shown, a change nearby can alter the response.
            if not (reading and reading is self.indexed.conditions.own and reading.is_fresh_measurement(now)):
                loaders.depends_on(tag("search-nearby", self.id))
        else:
            reading = await loaders.current.load(self.stored)
        expire_when_stale(reading, loaders)
        if reading and reading.is_fresh_measurement(now):
            # No forecast is needed, but the reading may be from an airport whose reports must keep coming.
            if fetch and loaders.demand.subjects:
                with suppress(UnavailableError):
                    await loaders.asked.load(self.stored)
            return reading
        shown = await self._forecast(loaders, fetch=fetch)
        if shown.is_usable(now):
            loaders.expire_at(now - now % ESTIMATE_INTERVAL + ESTIMATE_INTERVAL)
        return shown.best_current(reading, now)

    async def _forecast(self, loaders: Loaders, *, fetch: bool) -> ShownForecast:
        """With `fetch`, a missing or stale forecast is fetched if the server does that on demand."""
        if not self.indexed:
            return await self._forecast_from_sql(loaders, fetch=fetch)
        self._depend_on(loaders, "forecast")
        indexed = ShownForecast(self.id, self.indexed.outlook)
        if indexed.is_usable(loaders.now) and not loaders.demand.subjects:
            return indexed
        try:
            return await self._forecast_from_sql(loaders, fetch=fetch)
        except UnavailableError:
            # Searches keep working, with the index's own copy of the weather, while SQL is down.
            loaders.expire_at(loaders.now + OUTDATED_TTL)
            return indexed

    async def _forecast_from_sql(self, loaders: Loaders, *, fetch: bool) -> ShownForecast:
        shown = await loaders.forecast(self.stored, fetch=fetch)
        loaders.depends_on(tag("forecast", self.id), tag("forecast", shown.owner))
        if shown.has_searched_nearby:
            loaders.depend_on_nearby_forecasts(self.stored)
        if fetch and Subject.FORECAST in loaders.demand.subjects:
            # Only a query that is not served from the cache can have the forecast refreshed.
            loaders.expire_at(shown.check_again_at(loaders.now))
        return shown

    async def _air_quality(self, loaders: Loaders, *, fetch: bool) -> AirQualityHour | None:
        if Subject.AIR_QUALITY not in loaders.demand.subjects:
            return None
        loaders.depends_on(tag("air", self.id))
        hour = await loaders.air_quality(self.stored, fetch=fetch)
        if hour or fetch:
            loaders.expire_at(hour.time + HOUR if hour else loaders.now + OUTDATED_TTL)
        return hour

    async def _observed(self, loaders: Loaders) -> ObservedDays:
        self._depend_on(loaders, "history")
        return (
            self.indexed.observed if self.indexed else await loaders.observed.load(self.id) or ObservedDays()
        )

    def _depend_on(self, loaders: Loaders, tag_kind: str) -> None:
        """Records that the response depends on this location's `current`, `forecast` or `history` data."""
        # This cache tag is invalidated when the data changes in SQL. A response built from the search index
        # needs it too, because the index's own `search` tag is not invalidated while the index is down.
        loaders.depends_on(tag(tag_kind, self.id))
        if self.indexed:
            loaders.depends_on(tag("search", self.id))

    def _expire_at_midnight(self, loaders: Loaders) -> None:
        loaders.expire_at(local_day(loaders.now, self.time_zone).end)


@strawberry.type(description="The latest value of one measurement.")
class SensorValue:
    name: str = strawberry.field(
        description="The kind of measurement, optionally with a channel, such as `soilMoisture.2`."
    )
    label: str = strawberry.field(description="An English display name, such as `Soil moisture 2`.")
    value: float
    unit: str | None
    time: DateTime

    @classmethod
    def from_sample(cls, name: str, sample: Sample, units: Units) -> Self:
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
    @strawberry.field(description="The current conditions, from this station's readings only.")
    async def current(self, info: Info, units: Units = Units.METRIC) -> DataPoint | None:
        latest = await info.context.station_latest.load(code := node_key("station", self.id))
        work.spend(LATEST_WORK)
        reading = latest.observation(code) if latest else None
        return await station_point(info.context, reading, units) if reading else None

    @strawberry.field(
        description="The latest value of each measurement that the station has sent, ordered by name.",
        directives=[assumed_size(20)],
    )
    async def sensors(self, info: Info, units: Units = Units.METRIC) -> list[SensorValue] | None:
        latest = await info.context.station_latest.load(node_key("station", self.id))
        samples = sorted(latest.values.items()) if latest else []
        work.spend(SENSOR_WORK * len(samples))
        # The condition, such as rain, is stored as a numeric code and is not a sensor value.
        return [SensorValue.from_sample(name, sample, units) for name, sample in samples if name != CONDITION]


# Other subgraphs resolve the fields of the next three types. They are declared here so that `Query.node` can
# return them.
@strawberry.federation.type(keys=["id"])
class Alert(Node):
    pass


@strawberry.federation.type(keys=["id"])
class User(Node):
    pass


@strawberry.federation.type(keys=["id"])
class Post(Node):
    pass
