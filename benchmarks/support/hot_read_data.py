"""The data and the query of the "hot read", the typical request for one location's current conditions, alerts
and hourly forecast. Several benchmarks share them.
"""

import random
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import msgspec
from sqlalchemy import Connection, select

from barograph.admin.installation import open_installation
from core import clock
from core.clock import HOUR, Millis
from core.settings import Settings
from core.weather.events import Condition, Measurements, Reading
from core.weather.forecasts import Step, new_forecast
from stores import current, forecasts
from stores.locations.records import locations as table
from tests.support import seeded_locations

LOCATION_COUNT = 10_000
# The name of the provider that the weather data is attributed to.
SOURCE = "bench"
QUERY = """query Place($id: ID!) { location(id: $id) { id name country
  current { time temperature humidity pressure windSpeed condition }
  alerts { kind severity headline }
  hourly(hours: 24) { time temperature precipitation condition } } }"""


async def seed(folder: Path, count: int = LOCATION_COUNT) -> list[str]:
    """Creates an embedded (single-process, SQLite) installation, gives its `count` most populous locations
    weather data, and returns their ids.
    """
    await seeded_locations.copy_to_sqlite(folder)
    async with open_installation(Settings(data=folder)) as connections:
        return await connections.database.write(_fill, count, clock.now())


def request_body(id: str) -> bytes:
    return msgspec.json.encode({"query": QUERY, "variables": {"id": id}})


def zipf(ids: Sequence[str], count: int) -> list[str]:
    """Draws `count` ids from a Zipf distribution, in which the first id is the most frequent."""
    weights = list(accumulate(1 / rank for rank in range(1, len(ids) + 1)))
    return random.Random(9).choices(ids, cum_weights=weights, k=count)


def reading(id: str, now: Millis, temperature: float = 11.5) -> Reading:
    # The values are temperature, humidity, pressure and wind speed.
    values = Measurements(temperature, 71.0, 1013.5, 4.5, condition=Condition.CLOUDY)
    return Reading(f"{id}-{now}", SOURCE, id, now, now, values)


def _fill(connection: Connection, count: int, now: Millis) -> list[str]:
    largest = select(table.c.id).order_by(table.c.population.desc(), table.c.id).limit(count)
    ids, hour = list(connection.scalars(largest)), now - now % HOUR
    # An hourly forecast. Each step has a time, a period from 0 minutes before it to 60 after, and a
    # temperature.
    steps = [
        Step(hour + n * HOUR, 0, 60, 10.5 + n, condition=Condition.RAIN, precipitation=0.5) for n in range(27)
    ]
    current.record(connection, [reading(id, now - now % 1000) for id in ids])
    forecasts.update_outlooks(connection, [new_forecast(SOURCE, id, now, steps, [], now) for id in ids])
    return ids
