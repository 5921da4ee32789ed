"""The location subgraph's resolver context: data loaders for one response, and the objects that all responses
share.

An outlook is a location's forecasts merged into one. A source is a station or a weather provider.
`depends_on` records the cache tags whose invalidation must evict the response.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import cached_property, partial
from typing import Generic

from sqlalchemy import Connection

from core import clock
from core.connections import Connections
from core.events.changes import tag
from core.weather.current import Observation, SourceState
from core.weather.events import DATA_POINT_NAMES
from core.weather.local_time import local_day
from stores import air_quality, alerts, cache_tags, current, forecasts
from stores.air_quality import AirQualityHour
from stores.demand import DemandKey, Subject
from stores.history import days, summaries
from stores.history.spans import Span
from stores.locations import Location, by_client_ids
from stores.stations import registry
from stores.users import profiles
from subgraphs.location.air import current_hour, pending_air_quality
from subgraphs.location.forecasts import OUTDATED_TTL, ShownForecast, pending_forecasts, shown_forecasts
from subgraphs.location.live import ConditionsFeed, current_at
from subgraphs.location.search import LocationSearcher
from subgraphs.shared.caching import CacheableContext
from subgraphs.shared.demand import MAX_FETCHES_PER_RESPONSE, DemandRecorder, Receipt, Waiter
from subgraphs.shared.loaders import Loader, MeteredDatabase, V
from subgraphs.shared.lookups import posts_by_keys

# The charge to the request's CPU budget for each loaded location, in units of about one microsecond.
CURRENT_WORK = 80
FORECAST_WORK = 70
AIR_WORK = 60
OBSERVED_WORK = 100
TODAY_WORK = 150
# The same for each station.
LATEST_WORK = 20


class Services:
    """The objects that all of the subgraph's responses in a process share."""

    def __init__(self, connections: Connections) -> None:
        self.database = connections.database
        self.searcher = LocationSearcher(connections)
        self.demand = DemandRecorder(connections)
        self.feed = ConditionsFeed(connections, self.demand.stale_after[Subject.FORECAST])
        self.forecast_waiter = Waiter(self.database, pending_forecasts)
        self.air_waiter = Waiter(self.database, pending_air_quality)


class _FetchingLoader(Generic[V]):
    """A loader for data that can be fetched from a provider, although not every field may cause that.

    Once one field has asked for a fetch, the others wait for it too, so that they agree with each other.
    """

    def __init__(
        self,
        load_batch: Callable[[list[Location], list[Location]], Awaitable[dict[Location, V]]],
        key_work: int,
    ) -> None:
        """`load_batch` gets the locations, and those of them for which a fetch is allowed."""
        self._may_fetch: set[Location] = set()

        async def load(keys: list[tuple[Location, bool]]) -> dict[tuple[Location, bool], V]:
            locations = list(dict.fromkeys(location for location, _ in keys))
            values = await load_batch(
                locations, [location for location in locations if location in self._may_fetch]
            )
            return {key: values[key[0]] for key in keys}

        self._loader = Loader(load, key_work)

    async def load(self, location: Location, *, fetch: bool) -> V | None:
        if fetch:
            self._may_fetch.add(location)
        return await self._loader.load((location, location in self._may_fetch))


class Loaders(CacheableContext):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services
        self.database = MeteredDatabase(services.database)
        self.searcher = services.searcher
        self.feed = services.feed
        self.demand = services.demand
        self.refused: set[DemandKey] = set()
        """The fetches that the caller's rate limit refused."""
        self._fetches_left = dict.fromkeys((Subject.FORECAST, Subject.AIR_QUALITY), MAX_FETCHES_PER_RESPONSE)
        self._asking = asyncio.Lock()
        self._with_nearby_tags: set[str] = set()

    def depend_on_nearby_forecasts(self, location: Location) -> None:
        # Near a pole there are hundreds of cells, and a query can ask for a location's forecast many times.
        if location.id not in self._with_nearby_tags:
            self._with_nearby_tags.add(location.id)
            self.depends_on(*map(cache_tags.forecast_in_cell, forecasts.terrain_cells(location)))

    @cached_property
    def by_id(self) -> Loader[str, Location]:
        return Loader(lambda ids: self.database.read(by_client_ids, ids))

    @cached_property
    def current(self) -> Loader[Location, Observation | None]:
        return Loader(
            lambda locations: self.database.read(current_at, locations, self.now, self.depends_on),
            CURRENT_WORK,
        )

    async def forecast(self, location: Location, *, fetch: bool) -> ShownForecast:
        """Loads the forecast that the location shows. With `fetch`, a missing or stale one is fetched."""
        return await self._forecasts.load(location, fetch=fetch) or ShownForecast(location.id)

    async def air_quality(self, location: Location, *, fetch: bool) -> AirQualityHour | None:
        """Loads the air quality in the current hour. With `fetch`, missing or stale data is fetched."""
        return await self._air_quality.load(location, fetch=fetch)

    @cached_property
    def _forecasts(self) -> _FetchingLoader[ShownForecast]:
        return _FetchingLoader(self._load_forecasts, FORECAST_WORK)

    @cached_property
    def _air_quality(self) -> _FetchingLoader[AirQualityHour | None]:
        return _FetchingLoader(self._load_air_quality, AIR_WORK)

    @cached_property
    def asked(self) -> Loader[Location, object]:
        """Records that the client asked about a location, without having its forecast fetched."""

        async def record(locations: list[Location]) -> dict[Location, object]:
            await self._ask(Subject.FORECAST, locations, keys=())
            return {}

        return Loader(record)

    @cached_property
    def observed(self) -> Loader[str, days.ObservedDays]:
        """Loads the summaries of the two newest observed days, by location id."""
        return Loader(lambda ids: self.database.read(days.latest, ids), OBSERVED_WORK)

    @cached_property
    def hours_today(self) -> Loader[Location, dict[str, list[summaries.Hour]]]:
        """Loads a location's hourly summaries for its current local day, by source."""
        return Loader(lambda locations: self.database.read(_hours_today, locations, self.now), TODAY_WORK)

    @cached_property
    def station_latest(self) -> Loader[str, SourceState]:
        """Loads a station's newest measurements, by station code."""
        return Loader(
            lambda codes: self.database.read(_station_latest, codes, self), value_work=work_of_latest
        )

    # The next four loaders tell `Query.node` whether an entity of another subgraph exists.
    @cached_property
    def stations(self) -> Loader[str, object]:
        return Loader(lambda codes: self.database.read(registry.stations_by_code, codes))

    @cached_property
    def alerts(self) -> Loader[str, object]:
        return Loader(lambda keys: self.database.read(alerts.by_ids, keys))

    @cached_property
    def users(self) -> Loader[str, object]:
        return Loader(lambda keys: self.database.read(profiles.by_keys, keys))

    @cached_property
    def posts(self) -> Loader[str, object]:
        return Loader(lambda keys: self.database.read(posts_by_keys, keys))

    async def _load_forecasts(
        self, locations: list[Location], to_fetch: list[Location]
    ) -> dict[Location, ShownForecast]:
        def read(targets: list[Location]) -> Awaitable[dict[Location, ShownForecast]]:
            stale_after = self.demand.stale_after[Subject.FORECAST]
            return self.database.read(shown_forecasts, targets, stale_after, self.now)

        shown = await read(locations)
        keys = {location: (shown[location].owner, Subject.FORECAST) for location in to_fetch}
        fresh = {key for location, key in keys.items() if shown[location].is_fresh(self.now)}
        receipt = await self._ask(Subject.FORECAST, keys, list(keys.values()), fresh)
        # A stale forecast is served at once. Only a missing one is waited for.
        missing = {location: key for location, key in keys.items() if not shown[location].is_usable(self.now)}
        owners = [owner for owner, _ in missing.values()]
        if await self._services.forecast_waiter.wait(owners, receipt.deadline(missing.values())):
            shown |= await read(list(missing))
        return shown

    async def _load_air_quality(
        self, locations: list[Location], to_fetch: list[Location]
    ) -> dict[Location, AirQualityHour | None]:
        async def read(ids: list[str]) -> dict[str, AirQualityHour | None]:
            stored = await self.database.read(air_quality.by_locations, ids)
            return {id: current_hour(stored.get(id, ()), self.now) for id in ids}

        keys = [(location.id, Subject.AIR_QUALITY) for location in to_fetch]
        receipt = await self._ask(Subject.AIR_QUALITY, to_fetch, keys)
        by_id = await read([location.id for location in locations])
        missing = [key for key in keys if not by_id[key[0]]]
        ids = [id for id, _ in missing]
        if await self._services.air_waiter.wait(ids, receipt.deadline(missing)):
            by_id |= await read(ids)
        return {location: by_id[location.id] for location in locations}

    async def _ask(
        self,
        subject: Subject,
        locations: Collection[Location],
        keys: Sequence[DemandKey],
        fresh: Collection[DemandKey] = (),
    ) -> Receipt:
        # A long list is loaded in several batches at once, which must share the response's limit.
        async with self._asking:
            left = self._fetches_left[subject]
            receipt = await self.demand.ask(self.database, self.caller, locations, keys, fresh, left)
            self._fetches_left[subject] -= receipt.fetches
        if receipt.refused:
            # Another caller would not be refused, so they must not get this response.
            self.refused.update(receipt.refused)
            self.disable_caching()
        elif not receipt.is_complete:
            self.expire_at(self.now + OUTDATED_TTL)
        return receipt


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, Services(connections))


def _hours_today(
    connection: Connection, locations: list[Location], now: clock.Millis
) -> dict[Location, dict[str, list[summaries.Hour]]]:
    # An origin is a (location id, source) pair.
    origins = summaries.origins_of(connection, [location.id for location in locations])
    today = {location.id: local_day(now, location.time_zone) for location in locations}
    spans = [
        Span(*origin, today[id].start, today[id].end)
        for id, location_origins in origins.items()
        for origin in location_origins
    ]
    by_location: dict[str, dict[str, list[summaries.Hour]]] = {location.id: {} for location in locations}
    for span, hours in zip(
        spans, summaries.hours_within(connection, spans, names=DATA_POINT_NAMES), strict=True
    ):
        by_location[span.location][span.source] = hours
    return {location: by_location[location.id] for location in locations}


def work_of_latest(latest: SourceState) -> int:
    """Adds one unit for each measurement, each recent reading's time, and each stored rain counter value."""
    return LATEST_WORK + len(latest.values) + len(latest.times) + len(latest.counts)


def _station_latest(
    connection: Connection, codes: list[str], context: CacheableContext
) -> dict[str, SourceState]:
    by_code = registry.stations_by_code(connection, codes)
    context.depends_on(
        *(
            tag("current", by_code[code].location) if code in by_code else tag("station", code)
            for code in codes
        )
    )
    origins = [(station.location, code) for code, station in by_code.items()]
    return {code: latest for (_, code), latest in current.by_sources(connection, origins).items()}
