"""An installation that fetches on demand from the local stand-in providers, with its workers in
this process.
"""

from contextlib import AsyncExitStack
from importlib import import_module

import pytest

from core.http.graphql import Caller
from core.settings import Settings
from stores import locations
from stores.locations import Location, LocationKind
from subgraphs.hosting.local import LocalSubgraph
from tests.support.fixtures import eventually, running
from workers import alerts, crawlers, current, forecasts, pipeline, warnings

LONDON, SOHO, DELHI, YELLOWSTONE = "2643743", "6545173", "1273294", "geo:44.43,-110.59"
PLACE, AIRPORT = LocationKind.PLACE, LocationKind.AIRPORT
LOCATIONS = [
    Location(LONDON, "London", PLACE, "GB", "England", 51.5085, -0.1257, "Europe/London", 8_961_989),
    Location(SOHO, "Soho", PLACE, "GB", "England", 51.5144, -0.1354, "Europe/London", 19_634),
    Location("2643736", "Londonderry", PLACE, "GB", "Northern Ireland", 55.0, -7.31, "Europe/London", 83_652),
    Location(DELHI, "Delhi", PLACE, "IN", "Delhi", 28.652, 77.2315, "Asia/Kolkata", 10_927_986),
    Location("EGLC", "London City Airport", AIRPORT, "GB", "England", 51.5053, 0.0553, "Europe/London"),
]


class Installation:
    def __init__(self, connections, providers, stack):
        self.connections = connections
        self._providers = providers
        self._stack = stack
        self._subgraphs = {}

    def configure(self, **overrides):
        connections = self.connections
        explicit = {
            name: getattr(connections.settings, name) for name in connections.settings.model_fields_set
        }
        # The search index is left out, because no worker fills it here.
        connections.settings = Settings(
            **explicit | self._providers.settings | {"live": True, "elasticsearch_url": None} | overrides
        )
        for name in ("location", "alert"):
            loaders = import_module(f"subgraphs.{name}.loaders").loaders(connections)
            self._subgraphs[name] = LocalSubgraph(import_module(f"subgraphs.{name}.schema").schema, loaders)

    async def start(self, **overrides):
        self.configure(**overrides)
        workers = (crawlers, pipeline, forecasts, current, warnings, alerts)
        await self._stack.enter_async_context(running(self.connections, *workers))

    async def execute(self, query, caller=None, subgraph="location"):
        return await self._subgraphs[subgraph].fetch(query, {}, caller or Caller(), mutation=False)

    async def query(self, query, caller=None, subgraph="location"):
        """Returns the value of the query's first field."""
        response = await self.execute(query, caller, subgraph)
        assert "errors" not in response, response
        return next(iter(response["data"].values()))

    async def location(self, id, fields, caller=None):
        return await self.query(f'{{ location(id: "{id}") {{ {fields} }} }}', caller)

    async def until_status(self, id, status, fields="forecast(days: 16) { high }", caller=None):
        async def check():
            location = await self.location(id, f"forecastStatus {fields}", caller)
            assert location["forecastStatus"] == status
            return location

        return await eventually(check, 60)

    def subscribe(self, query, subgraph="location"):
        return self._subgraphs[subgraph].subscribe(query, {}, Caller())


@pytest.fixture
async def live(connections, providers):
    await connections.database.write(locations.add, LOCATIONS)
    async with AsyncExitStack() as stack:
        yield Installation(connections, providers, stack)


@pytest.fixture
def patient(monkeypatch):
    """Lets a query wait for a fetch for as long as a busy machine needs."""
    monkeypatch.setattr("subgraphs.shared.demand.MAX_FETCH_WAIT", 60_000)
    monkeypatch.setattr("subgraphs.shared.demand.WRITE_TIMEOUT_SECONDS", 60)


def requested_latitudes(providers):
    """Returns the latitudes in each request for forecasts."""
    return [
        list(map(float, request.query["latitude"].split(","))) for request in providers.requests["forecast"]
    ]
