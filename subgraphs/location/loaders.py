"""What one answer of the location subgraph reads, in batches."""

from collections.abc import Callable
from functools import cached_property, partial

from sqlalchemy import Connection

from core import clock
from core.changes import tag
from core.connections import Connections
from core.database.base import Database
from core.weather.current import Latest, Observation
from core.weather.events import POINT_NAMES
from core.weather.local_time import local_day
from core.weather.outlook import Outlook
from stores import alerts, current, forecasts, stations, users
from stores.history import days, summaries
from stores.history.spans import Span
from stores.locations import Location
from subgraphs.location.finder import Finder
from subgraphs.location.live import ConditionsFeed, current_at
from subgraphs.shared.caching import Cacheable
from subgraphs.shared.loading import Loader, MeteredDatabase
from subgraphs.shared.places import by_given_ids
from subgraphs.shared.posts import by_post_keys

# For each location.
CURRENT_WORK = 80
OUTLOOK_WORK = 40
OBSERVED_WORK = 100
TODAY_WORK = 150
# For each station.
LATEST_WORK = 20


class Loaders(Cacheable):
    def __init__(self, database: Database, finder: Finder, feed: ConditionsFeed) -> None:
        super().__init__()
        self.database = MeteredDatabase(database)
        self.finder = finder
        self.feed = feed

    @cached_property
    def by_id(self) -> Loader[str, Location]:
        return Loader(lambda ids: self.database.read(by_given_ids, ids))

    @cached_property
    def current(self) -> Loader[Location, Observation | None]:
        return Loader(
            lambda places: self.database.read(current_at, places, self.now, self.depends_on), CURRENT_WORK
        )

    @cached_property
    def outlook(self) -> Loader[str, Outlook]:
        return Loader(lambda ids: self.database.read(forecasts.by_locations, ids), OUTLOOK_WORK)

    @cached_property
    def observed(self) -> Loader[str, days.Observed]:
        return Loader(lambda ids: self.database.read(days.latest, ids), OBSERVED_WORK)

    @cached_property
    def hours_today(self) -> Loader[Location, dict[str, list[summaries.Hour]]]:
        return Loader(lambda places: self.database.read(_hours_today, places, self.now), TODAY_WORK)

    @cached_property
    def station_latest(self) -> Loader[str, Latest]:
        return Loader(lambda codes: self.database.read(_station_latest, codes, self), weigh=_work_of_latest)

    @cached_property
    def stations(self) -> Loader[str, object]:
        return Loader(lambda codes: self.database.read(stations.by_codes, codes))

    @cached_property
    def alerts(self) -> Loader[str, object]:
        return Loader(lambda keys: self.database.read(alerts.by_ids, keys))

    @cached_property
    def users(self) -> Loader[str, object]:
        return Loader(lambda keys: self.database.read(users.by_keys, keys))

    @cached_property
    def posts(self) -> Loader[str, object]:
        return Loader(lambda keys: self.database.read(by_post_keys, keys))


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, connections.database, Finder(connections), ConditionsFeed(connections))


def _hours_today(
    connection: Connection, places: list[Location], now: clock.Millis
) -> dict[Location, dict[str, list[summaries.Hour]]]:
    origins = summaries.origins_of(connection, [place.id for place in places])
    today = {place.id: local_day(now, place.time_zone) for place in places}
    wanted = [Span(*one, today[id].start, today[id].end) for id, own in origins.items() for one in own]
    found: dict[str, dict[str, list[summaries.Hour]]] = {place.id: {} for place in places}
    for span, hours in zip(
        wanted, summaries.hours_within(connection, wanted, names=POINT_NAMES), strict=True
    ):
        found[span.location][span.source] = hours
    return {place: found[place.id] for place in places}


def _work_of_latest(latest: Latest) -> int:
    return LATEST_WORK + len(latest.values) + len(latest.times) + len(latest.counts)


def _station_latest(connection: Connection, codes: list[str], answer: Cacheable) -> dict[str, Latest]:
    known = stations.by_codes(connection, codes)
    answer.depends_on(
        *(tag("current", known[c].location) if c in known else tag("station", c) for c in codes)
    )
    sources = [(station.location, code) for code, station in known.items()]
    return {code: latest for (_, code), latest in current.by_sources(connection, sources).items()}
