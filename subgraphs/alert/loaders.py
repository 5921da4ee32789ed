"""The alert subgraph's resolver context: data loaders for one response, and the shared feed of alert events.

Reads are charged to the request's CPU budget, in work units of about one microsecond.
"""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter

from core.connections import Connections
from core.weather.alerts import Alert
from stores import alerts
from stores.alerts import subscriptions
from subgraphs.alert.live import AlertFeed
from subgraphs.shared.caching import CacheableContext
from subgraphs.shared.loaders import Loader, MeteredDatabase

ALERT_WORK = 12
CHARACTERS_PER_WORK = 100


def alert_work(alert: Alert) -> int:
    """Returns the work units for reading an alert, whose texts can each have 20,000 characters."""
    texts = (alert.description, alert.instruction, alert.area_description)
    return ALERT_WORK + sum(len(text) for text in texts if text) // CHARACTERS_PER_WORK


class Loaders(CacheableContext):
    def __init__(self, connections: Connections, feed: AlertFeed) -> None:
        super().__init__()
        self.connections = connections
        self.database = MeteredDatabase(connections.database)
        self.feed = feed

    @cached_property
    def by_id(self) -> Loader[str, Alert]:
        return Loader(lambda alert_ids: self.database.read(alerts.by_ids, alert_ids), value_work=alert_work)

    @cached_property
    def active_by_location(self) -> Loader[str, list[Alert]]:
        return Loader(
            lambda locations: self.database.read(alerts.active_by_location, locations),
            value_work=lambda active: sum(map(alert_work, active)),
        )

    @cached_property
    def user_subscriptions(self) -> Loader[str, list[subscriptions.Subscription]]:
        return Loader(self._load_subscriptions)

    async def _load_subscriptions(self, users: list[str]) -> dict[str, list[subscriptions.Subscription]]:
        rows = await self.database.read(subscriptions.of_users, users)
        return {user: list(group) for user, group in groupby(rows, attrgetter("user"))}


def loaders(connections: Connections) -> Callable[[], Loaders]:
    """Returns a factory of resolver contexts, which all share one feed of alert events."""
    return partial(Loaders, connections, AlertFeed(connections))
