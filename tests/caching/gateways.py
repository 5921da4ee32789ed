"""Runs two gateways with a cache and one without on one database, and records the cache invalidation tags."""

import asyncio
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from datetime import UTC, datetime

from core import clock
from core.events.changes import CHANGES
from core.log import offsets, outbox
from core.runtime.tasks import stop
from core.weather.events import Measurements, new_reading
from core.weather.topics import READINGS
from stores import locations
from stores.locations import Location, LocationKind
from stores.search_index.index import SearchIndex
from subgraphs.hosting.local import LocalSubgraph
from tests.support.fixtures import eventually, running
from tests.support.installation import installation
from tests.support.seeded_locations import mark_as_seeded
from workers import alerts, current, forecasts, history, pipeline, search_index, warnings

# A time zone in which it is about noon now, so that no test crosses midnight.
ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+}"
TOWN = Location("1", "Town", LocationKind.PLACE, "ST", None, 0, 0, ZONE, 50_000)


class Gateways:
    def __init__(self, connections):
        self.connections, self.database = connections, connections.database
        self.cached, self.uncached = [], None
        self.hints = []
        """The cache hint of each subgraph fetch made by any of the gateways."""
        self.delay = lambda: 0
        """Returns the number of seconds by which to delay a subgraph's response."""
        self.announced = set()
        self._consumed_offsets = {}

    async def send(self, *events):
        for event in events:
            await self.connections.log.append(READINGS.messages(event.location, [event]), 30)

    async def report(self, site, ago=0, **values):
        now = clock.now()
        await self.send(new_reading(site, site, now - ago, Measurements(**values), now))

    async def delivered(self):
        """Waits until `changes` has delivered the tags of every write that was visible before the call."""
        if self.connections.elasticsearch:
            extents = await self._extents()

            async def is_indexed():
                known = await self.database.read(offsets.checkpoints, search_index.NAME, CHANGES.name)
                return not offsets.count_unprocessed(known, extents)

            await eventually(is_indexed, 60)
        extents = await self._extents()
        await eventually(
            lambda: all(
                self._consumed_offsets.get(partition, 0) >= extent.end
                for partition, extent in extents.items()
            ),
            60,
        )

    async def _extents(self):
        now = clock.now()

        async def outbox_is_empty():
            return not await self.database.read(outbox.has_unsent, CHANGES.name, now)

        await eventually(outbox_is_empty, 60)
        return (await self.connections.log.offset_ranges([CHANGES.name], now))[CHANGES.name]

    async def record_tags(self, batches):
        async for records in batches:
            for record in records:
                self.announced.update(CHANGES.decoder.decode(record.value))
                self._consumed_offsets[record.partition] = record.offset + 1

    def watch_fetches(self, monkeypatch):
        fetch = LocalSubgraph.fetch

        async def watched(*args, **kwargs):
            response = await fetch(*args, **kwargs)
            self.hints.append(response.get("extensions", {}).get("cache"))
            await asyncio.sleep(self.delay())
            return response

        monkeypatch.setattr(LocalSubgraph, "fetch", watched)


@asynccontextmanager
async def three_gateways(connections, monkeypatch):
    """The only location is `TOWN`, because indexing the full list of locations would be slow."""
    gateways, database = Gateways(connections), connections.database
    gateways.watch_fetches(monkeypatch)
    await database.write(locations.add, [TOWN])
    await database.write(mark_as_seeded)
    if connections.elasticsearch:
        index = SearchIndex(connections.elasticsearch, connections.settings.namespace)
        await search_index.fill(database, index)
    async with AsyncExitStack() as stack:
        batches = await stack.enter_async_context(aclosing(connections.log.tail(CHANGES)))
        await anext(batches)
        stack.push_async_callback(stop, asyncio.create_task(gateways.record_tags(batches)))
        workers = pipeline, current, forecasts, history, alerts, warnings, search_index
        await stack.enter_async_context(running(connections, *workers))

        async def gateway(cache):
            overrides = {"response_cache": cache, "subgraph_timeout": 60}
            settings = type(connections.settings)(
                **connections.settings.model_dump(exclude_unset=True), **overrides
            )
            return await stack.enter_async_context(installation(settings, ["gateway"]))

        gateways.cached = [await gateway("on"), await gateway("on")]
        gateways.uncached = await gateway("off")
        yield gateways
