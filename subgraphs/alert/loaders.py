"""The alert subgraph's resolver context: data loaders for one response, and the shared feed of alert events.

Reads are charged to the request's CPU budget, in work units of about one microsecond.
"""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter

from cachetools import LRUCache

from core.clock import SECOND
from core.connections import Connections
from core.weather.alerts import Alert
from stores import alerts, locations
from stores.alerts import subscriptions
from stores.demand import Subject
from stores.locations import points
from subgraphs.alert.coverage import Gap, awaiting_warnings, incomplete
from subgraphs.alert.live import AlertFeed
from subgraphs.shared.caching import CacheableContext
from subgraphs.shared.demand import DemandRecorder, Waiter
from subgraphs.shared.loaders import Loader, MeteredDatabase

ALERT_WORK = 12
CHARACTERS_PER_WORK = 100
# If nothing is fetched on demand, a query for a new point only waits for the warnings worker.
MAX_MATCHING_WAIT = SECOND
# The total size of the simplified outlines of warnings that a process keeps.
MAX_OUTLINE_BYTES = 16_000_000


def alert_work(alert: Alert) -> int:
    """Returns the work units for reading an alert, whose texts can each have 20,000 characters."""
    texts = (alert.description, alert.instruction, alert.area_description)
    return ALERT_WORK + sum(len(text) for text in texts if text) // CHARACTERS_PER_WORK


class Loaders(CacheableContext):
    def __init__(
        self,
        connections: Connections,
        feed: AlertFeed,
        demand: DemandRecorder,
        waiter: Waiter,
        outlines: LRUCache[bytes, str],
    ) -> None:
        super().__init__()
        self.connections = connections
        self.database = MeteredDatabase(connections.database)
        self.feed = feed
        self.demand = demand
        self._waiter = waiter
        self.outlines = outlines
        """The GeoJSON of warnings' shapes, by the hash of the shapes. All responses share it."""

    @cached_property
    def _gaps(self) -> Loader[str, Gap]:
        return Loader(self._load_gaps)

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

    def needs_watching(self, id: str) -> bool:
        """Returns whether the location's alerts can depend on a client having asked about it."""
        return bool(self.demand.subjects) or points.is_point_id(id)

    async def watch(self, id: str) -> Gap | None:
        """Has alerts raised for the location from now on, and waits briefly for the active warnings.

        If some alerts may still be missing, it returns why.
        """
        return await self._gaps.load(id) if self.needs_watching(id) else None

    async def _load_gaps(self, ids: list[str]) -> dict[str, Gap]:
        watched = (await self.database.read(locations.by_ids, ids)).values()
        receipt = await self.demand.ask(self.database, self.caller, watched)
        deadline = receipt.deadline(
            [(id, subject) for id in ids for subject in (Subject.LOCATION, Subject.WARNING_ZONES)]
        )
        await self._waiter.wait(
            ids, deadline if self.demand.subjects else min(deadline, self.now + MAX_MATCHING_WAIT)
        )
        lacking = await self.database.read(incomplete, watched, Subject.WARNING_ZONES in self.demand.subjects)
        if lacking or not receipt.is_complete:
            self.disable_caching()
        return {
            id: Gap.REFUSED if (id, Subject.LOCATION) in receipt.refused else Gap.PENDING for id in lacking
        }

    async def _load_subscriptions(self, users: list[str]) -> dict[str, list[subscriptions.Subscription]]:
        rows = await self.database.read(subscriptions.of_users, users)
        return {user: list(group) for user, group in groupby(rows, attrgetter("user"))}


def loaders(connections: Connections) -> Callable[[], Loaders]:
    """Returns a factory of resolver contexts, which all share one feed of alert events."""
    waiter = Waiter(connections.database, awaiting_warnings)
    outlines = LRUCache[bytes, str](MAX_OUTLINE_BYTES, getsizeof=len)
    return partial(
        Loaders, connections, AlertFeed(connections), DemandRecorder(connections), waiter, outlines
    )
