"""What one answer of the station subgraph reads, in batches."""

from collections.abc import Callable
from functools import cached_property, partial

from core.clock import Millis
from core.connections import Connections
from core.tasks import within
from stores import stations
from stores.lags import ConsumerLag, of_every_consumer
from subgraphs.shared.caching import Cacheable
from subgraphs.shared.loading import Loader, MeteredDatabase

LAG_SECONDS = 4.0


class Loaders(Cacheable):
    def __init__(self, connections: Connections) -> None:
        super().__init__()
        self.connections = connections
        self.database = MeteredDatabase(connections.database)

    @cached_property
    def by_code(self) -> Loader[str, stations.Station]:
        return Loader(lambda codes: self.database.read(stations.by_codes, codes))

    @cached_property
    def by_location(self) -> Loader[str, list[stations.Station]]:
        return Loader(lambda ids: self.database.read(stations.by_locations, ids))

    @cached_property
    def lags(self) -> Loader[Millis, list[ConsumerLag]]:
        """Asks the event log once, however many aliases the answer has."""

        async def at(times: list[Millis]) -> dict[Millis, list[ConsumerLag]]:
            asking = of_every_consumer(self.connections, self.now)
            return dict.fromkeys(times, await within(LAG_SECONDS, "the event log", asking))

        return Loader(at)


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, connections)
