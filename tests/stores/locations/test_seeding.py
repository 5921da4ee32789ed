"""Seeding the database with the world's towns and airports."""

import asyncio

from core.runtime.tasks import stop
from stores import locations
from stores.locations.names import normalize
from stores.locations.search import Search, find
from tests.support.fixtures import embedded_only, eventually

FIRST_RESULTS = {
    "sao paulo": "São Paulo",
    "München": "Munich",
    "Москва": "Moscow",
    "Lond": "London",
    "EGLL": "London Heathrow Airport",
    "heathrow": "London Heathrow Airport",
    "lax": "Los Angeles International Airport",
    "new york": "New York City",
    "york": "York",
    "st louis": "St. Louis",
    "東京": "Tokyo",
    "lodz": "Łódź",
    "İSTANBUL": "Istanbul",
    "roma": "Rome",
    "lima": "Lima",
    "s": "Shanghai",
}


@embedded_only
async def test_interrupted_seeding_is_resumed_and_searches_find_the_right_locations(connections):
    database = connections.database
    interrupted = asyncio.create_task(locations.seed(database, 15_000))
    await eventually(lambda: database.read(find, Search()), seconds=90)
    await stop(interrupted)
    assert await database.read(locations.seeded_population) is None

    assert await locations.seed(database, 15_000)
    assert not await locations.seed(database, 15_000)
    assert not await locations.seed(database, 100_000)
    assert {
        text: (await database.read(find, Search(normalize(text))))[0].name for text in FIRST_RESULTS
    } == FIRST_RESULTS


async def test_two_tasks_can_seed_concurrently(connections):
    database = connections.database
    await asyncio.gather(*(locations.seed(database, 5_000_000) for _ in range(2)))
    assert (await database.read(locations.by_ids, ["2643743", "2867714", "EGLL"])).keys() == {
        "2643743",
        "EGLL",
    }
