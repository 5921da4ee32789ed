"""The alert subgraph's resolver context: data loaders for one response, and the shared feed of alert events.

Reads are charged to the request's CPU budget, in work units of about one microsecond.
"""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter

from sqlalchemy import Connection

from core.clock import SECOND
from core.connections import Connections
from core.settings.providers import MAX_FETCH_WAIT
from core.weather.alerts import Alert
from stores import alerts, demand, locations
from stores.alerts import subscriptions
from stores.demand import Subject
from stores.locations import points
from subgraphs.alert.live import AlertFeed
from subgraphs.shared.caching import CacheableContext
from subgraphs.shared.demand import DemandRecorder, Waiter
from subgraphs.shared.loaders import Loader, MeteredDatabase

ALERT_WORK = 12
CHARACTERS_PER_WORK = 100
# If nothing is fetched on demand, a query for a new point only waits for the warnings worker.
MAX_MATCHING_WAIT = SECOND


def alert_work(alert: Alert) -> int:
    """Returns the work units for reading an alert, whose texts can each have 20,000 characters."""
    texts = (alert.description, alert.instruction, alert.area_description)
    return ALERT_WORK + sum(len(text) for text in texts if text) // CHARACTERS_PER_WORK


class Loaders(CacheableContext):
    def __init__(
        self, connections: Connections, feed: AlertFeed, demand: DemandRecorder, waiter: Waiter
    ) -> None:
        super().__init__()
        self.connections = connections
        self.database = MeteredDatabase(connections.database)
        self.feed = feed
        self.demand = demand
        self._waiter = waiter

    @cached_property
    def is_watched(self) -> Loader[str, bool]:
        """Has alerts raised for a location, by its id, and waits briefly for the warnings that are active.

        The value is False for a point that the caller's limit refused, because it would never get an alert.
        """
        return Loader(self._watch)

    @cached_property
    def by_id(self) -> Loader[str, Alert]:
        return Loader(lambda alert_ids: self.database.read(alerts.by_ids, alert_ids), value_work=alert_work)

    @cached_property
    def active_by_location(self) -> Loader[str, list[Alert]]:
        return Loader(
            lambda ids: self.database.read(alerts.active_by_location, ids),
            value_work=lambda active: sum(map(alert_work, active)),
        )

    @cached_property
    def user_subscriptions(self) -> Loader[str, list[subscriptions.Subscription]]:
        return Loader(self._load_subscriptions)

    async def _watch(self, ids: list[str]) -> dict[str, bool]:
        by_id = await self.database.read(locations.by_ids, ids)
        receipt = await self.demand.ask(self.database, self.caller, by_id.values())
        wait = MAX_FETCH_WAIT if self.demand.subjects else MAX_MATCHING_WAIT
        keys = [(id, subject) for id in ids for subject in (Subject.LOCATION, Subject.WARNING_ZONES)]
        await self._waiter.wait(ids, min(receipt.deadline(keys), self.now + wait))
        if receipt.refused:
            self.disable_caching()
        refused = {id for id, _ in receipt.refused if points.is_point_id(id)}
        # A refused point may be in use already, for example because someone has saved it.
        if refused:
            refused -= {point.id for point in await self.database.read(points.in_use, refused)}
        return {id: id not in refused for id in ids}

    async def _load_subscriptions(self, users: list[str]) -> dict[str, list[subscriptions.Subscription]]:
        rows = await self.database.read(subscriptions.of_users, users)
        return {user: list(group) for user, group in groupby(rows, attrgetter("user"))}


def loaders(connections: Connections) -> Callable[[], Loaders]:
    """Returns a factory of resolver contexts, which all share one feed of alert events."""
    waiter = Waiter(connections.database, _awaiting_warnings)
    return partial(Loaders, connections, AlertFeed(connections), DemandRecorder(connections), waiter)


def _awaiting_warnings(connection: Connection, ids: set[str]) -> set[str]:
    """Returns the locations whose zones are being looked up, or that warnings have yet to be
    matched against.
    """
    zone_rows = demand.get(connection, [(id, Subject.WARNING_ZONES) for id in ids]).values()
    return {row.location for row in zone_rows if row.wanted_at} | points.awaiting_warnings(connection, ids)
