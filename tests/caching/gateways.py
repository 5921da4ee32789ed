"""Two gateways with a cache and one without, on one installation, and a witness of what `changes` carried."""

import asyncio
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from datetime import UTC, datetime

from core import clock
from core.changes import CHANGES
from core.database import rows
from core.log import offsets, outbox
from core.tasks import stop
from core.weather.events import Measurements, stamp_reading
from core.weather.topics import READINGS
from stores import locations
from stores.locations import Kind, Location, seeding
from stores.search_index.index import SearchIndex
from subgraphs.hosting.local import LocalSubgraph
from tests.sizes import eventually, running
from tests.whole import installation
from workers import alerts, current, forecasts, history, pipeline, search_index, warnings

# It is about noon there, so no test meets midnight.
ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+}"
TOWN = Location("1", "Town", Kind.PLACE, "ST", None, 0, 0, ZONE, 50_000)


class Gateways:
    def __init__(self, connections):
        self.connections, self.database = connections, connections.database
        self.cached, self.uncached = [], None
        self.hints = []
        """One for each fetch from a subgraph, by any gateway."""
        self.delay = lambda: 0
        """The seconds that a subgraph's answer is under way."""
        self.announced = set()
        self._heard = {}

    async def send(self, *events):
        for event in events:
            await self.connections.log.append(READINGS.messages(event.location, [event]), 30)

    async def report(self, site, ago=0, **values):
        now = clock.now()
        await self.send(stamp_reading(site, site, now - ago, Measurements(**values), now))

    async def delivered(self):
        """Returns once `changes` has brought here the tags of all that a query could see before the call."""
        if self.connections.elasticsearch:
            extents = await self._extents()

            async def is_indexed():
                known = await self.database.read(offsets.checkpoints, search_index.NAME, CHANGES.name)
                return not offsets.waiting(known, extents)

            await eventually(is_indexed, 60)
        extents = await self._extents()
        await eventually(lambda: all(self._heard.get(at, 0) >= one.end for at, one in extents.items()), 60)

    async def _extents(self):
        now = clock.now()

        async def has_left():
            return not await self.database.read(outbox.holds, CHANGES.name, now)

        await eventually(has_left, 60)
        return (await self.connections.log.extents([CHANGES.name], now))[CHANGES.name]

    async def witness(self, batches):
        async for records in batches:
            for record in records:
                self.announced.update(CHANGES.decoder.decode(record.value))
                self._heard[record.partition] = record.offset + 1

    def watch_fetches(self, monkeypatch):
        fetch = LocalSubgraph.fetch

        async def watched(*given, **named):
            answer = await fetch(*given, **named)
            self.hints.append(answer.get("extensions", {}).get("cache"))
            await asyncio.sleep(self.delay())
            return answer

        monkeypatch.setattr(LocalSubgraph, "fetch", watched)


@asynccontextmanager
async def three_gateways(connections, monkeypatch):
    """The one place is `TOWN`, since filling the search index with the world's would take long."""
    gateways, database = Gateways(connections), connections.database
    gateways.watch_fetches(monkeypatch)
    await database.write(locations.add, [TOWN])
    await database.write(rows.put_new, seeding.seeds, [(0,)])
    if connections.elasticsearch:
        index = SearchIndex(connections.elasticsearch, connections.settings.namespace)
        await search_index.fill(database, index)
    async with AsyncExitStack() as stack:
        batches = await stack.enter_async_context(aclosing(connections.log.tail(CHANGES)))
        await anext(batches)
        stack.push_async_callback(stop, asyncio.create_task(gateways.witness(batches)))
        workers = pipeline, current, forecasts, history, alerts, warnings, search_index
        await stack.enter_async_context(running(connections, *workers))

        async def gateway(cache):
            chosen = {"response_cache": cache, "subgraph_timeout": 60}
            settings = type(connections.settings)(
                **connections.settings.model_dump(exclude_unset=True), **chosen
            )
            return await stack.enter_async_context(installation(settings, ["gateway"]))

        gateways.cached = [await gateway("on"), await gateway("on")]
        gateways.uncached = await gateway("off")
        yield gateways
