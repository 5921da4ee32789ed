"""The station subgraph's resolver context: data loaders for one response."""

from collections.abc import Callable
from functools import cached_property, partial

from core.clock import Millis
from core.connections import Connections
from core.runtime.tasks import with_timeout
from stores.bookkeeping.lags import ConsumerLag, measure_all
from stores.stations import registry
from subgraphs.shared.caching import CacheableContext
from subgraphs.shared.loaders import Loader, MeteredDatabase

LAG_TIMEOUT_SECONDS = 4.0


class Loaders(CacheableContext):
    def __init__(self, connections: Connections) -> None:
        super().__init__()
        self.connections = connections
        self.database = MeteredDatabase(connections.database)

    @cached_property
    def by_code(self) -> Loader[str, registry.Station]:
        """Loads a station by its code, which is its id without the `station:` prefix."""
        return Loader(lambda codes: self.database.read(registry.stations_by_code, codes))

    @cached_property
    def by_location(self) -> Loader[str, list[registry.Station]]:
        return Loader(lambda ids: self.database.read(registry.stations_by_location, ids))

    @cached_property
    def lags(self) -> Loader[Millis, list[ConsumerLag]]:
        """Loads the consumers' lags. As a loader, it queries the event log once for any number of aliases.

        A loader needs a key, so callers pass the request's time.
        """

        async def load(times: list[Millis]) -> dict[Millis, list[ConsumerLag]]:
            query = measure_all(self.connections, self.now)
            return dict.fromkeys(times, await with_timeout(LAG_TIMEOUT_SECONDS, "the event log", query))

        return Loader(load)


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, connections)
