"""A few locations around London, and helpers for querying the location subgraph."""

import pytest

from core import clock
from core.http.graphql import Caller
from core.weather.events import Measurements, new_reading
from core.weather.topics import READINGS
from stores import locations
from stores.locations import Location, LocationKind
from stores.stations import registry
from subgraphs.hosting.local import LocalSubgraph
from subgraphs.location.loaders import loaders
from subgraphs.location.schema import schema

LOCATIONS = [
    Location(
        "2643743", "London", LocationKind.PLACE, "GB", None, 51.5085, -0.1257, "Europe/London", 8_961_989
    ),
    Location(
        "2654710", "Brighton", LocationKind.PLACE, "GB", None, 50.8284, -0.1395, "Europe/London", 283_870
    ),
    Location(
        "EGLL",
        "London Heathrow Airport",
        LocationKind.AIRPORT,
        "GB",
        "England",
        51.47,
        -0.46,
        "Europe/London",
    ),
    Location("roof", "Roof", LocationKind.SITE, None, None, 51.52, -0.1, "Europe/London"),
]


@pytest.fixture
async def run_query(connections):
    await connections.database.write(locations.add, LOCATIONS)
    await connections.database.write(registry.add_station, "roof", None, "roof", "key", None)
    return make_query_function(connections)


def make_query_function(connections):
    subgraph = LocalSubgraph(schema, loaders(connections))

    async def run_query(query, **variables):
        response = await subgraph.fetch(query, variables, Caller(), mutation=False)
        return response if "errors" in response else next(iter(response["data"].values()))

    return run_query


async def report(connections, source, location, time, **values):
    reading = new_reading(source, location, time, Measurements(**values), clock.now())
    await connections.log.append(READINGS.messages(location, [reading]), 30)
