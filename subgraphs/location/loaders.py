"""The location subgraph's resolver context: data loaders for one response, and two objects that all responses
share: the location searcher, and the feed of live conditions for subscriptions.

An outlook is a location's forecasts merged into one. A source is a station or a weather provider.
`depends_on` records the cache tags whose invalidation must evict the response.
"""

from collections.abc import Callable
from functools import cached_property, partial

from sqlalchemy import Connection

from core import clock
from core.connections import Connections
from core.database.base import Database
from core.events.changes import tag
from core.weather.current import Observation, SourceState
from core.weather.events import DATA_POINT_NAMES
from core.weather.local_time import local_day
from core.weather.outlook import Outlook
from stores import alerts, current, forecasts
from stores.history import days, summaries
from stores.history.spans import Span
from stores.locations import Location
from stores.stations import registry
from stores.users import profiles
from subgraphs.location.live import ConditionsFeed, current_at
from subgraphs.location.search import LocationSearcher
from subgraphs.shared.caching import CacheableContext
from subgraphs.shared.loaders import Loader, MeteredDatabase
from subgraphs.shared.lookups import locations_by_client_ids, posts_by_keys

# The charge to the request's CPU budget for each loaded location, in units of about one microsecond.
CURRENT_WORK = 80
OUTLOOK_WORK = 40
OBSERVED_WORK = 100
TODAY_WORK = 150
# The same for each station.
LATEST_WORK = 20


class Loaders(CacheableContext):
    def __init__(self, database: Database, searcher: LocationSearcher, feed: ConditionsFeed) -> None:
        super().__init__()
        self.database = MeteredDatabase(database)
        self.searcher = searcher
        self.feed = feed

    @cached_property
    def by_id(self) -> Loader[str, Location]:
        return Loader(lambda ids: self.database.read(locations_by_client_ids, ids))

    @cached_property
    def current(self) -> Loader[Location, Observation | None]:
        return Loader(
            lambda locations: self.database.read(current_at, locations, self.now, self.depends_on),
            CURRENT_WORK,
        )

    @cached_property
    def outlook(self) -> Loader[str, Outlook]:
        return Loader(lambda ids: self.database.read(forecasts.outlooks_by_location, ids), OUTLOOK_WORK)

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
            lambda codes: self.database.read(_station_latest, codes, self), value_work=_work_of_latest
        )

    # The next four loaders only tell `Query.node` whether an entity of another subgraph exists.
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


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, connections.database, LocationSearcher(connections), ConditionsFeed(connections))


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


def _work_of_latest(latest: SourceState) -> int:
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
