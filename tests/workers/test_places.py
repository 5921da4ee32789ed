"""Tests the `places` worker, which loads small towns and updates regions beside a running server."""

import asyncio

from sqlalchemy import func, select

from core.connections import Connections
from core.database import rows
from stores import locations
from stores.locations import Location, LocationKind, records, seeding
from stores.locations.search import Search
from stores.search_index.index import SearchIndex
from tests.support.fixtures import cluster_only, eventually, running, seeded_embedded_settings
from tests.support.installation import installation
from workers import places, search_index

LONDON = Location("2643743", "London", LocationKind.PLACE, "GB", None, 51.5, -0.1, "Europe/London", 8_961_989)
# A town of about 12,700 people.
NEWPORT = "2641595"


def store_as_an_earlier_release_did(connection):
    """Stores London without its region, in a database whose towns of 5 million people count as loaded."""
    locations.add(connection, [LONDON])
    rows.put_new(connection, seeding.seeds, [(5_000_000,)])


async def test_a_running_server_gains_small_towns_and_regions_in_place_of_its_cached_responses(tmp_path):
    def forget_regions(connection):
        connection.execute(
            records.locations.update().where(records.locations.c.id == LONDON.id), {"region": None}
        )
        connection.execute(seeding.seed_state.delete())

    async def fetch(selection):
        return await server.client.query(f"{{ {selection} }}")

    london = f'location(id: "{LONDON.id}") {{ region }}'
    newport = f'location(id: "{NEWPORT}") {{ region }}'
    search = 'locations(search: "newport", country: "GB", first: 3) { id }'
    settings = seeded_embedded_settings(tmp_path, min_population=12_000)
    async with installation(settings, ["gateway", "subgraph"]) as server:
        database = server.connections.database
        await database.write(forget_regions)
        assert await fetch(london) == {"location": {"region": None}}
        await seeding.update_regions(server.connections)

        async def london_has_its_region():
            return await fetch(london) == {"location": {"region": "England"}}

        await eventually(london_has_its_region)
        assert await fetch(newport) == {"location": None}
        assert {"id": NEWPORT} not in (await fetch(search))["locations"]
        assert "15,000 people" in await database.read(seeding.missing_town_hint, NEWPORT)

        async def newport_is_found():
            return (await fetch(newport))["location"] and {"id": NEWPORT} in (await fetch(search))[
                "locations"
            ]

        async with running(server.connections, places):
            await eventually(newport_is_found, seconds=90)
        assert await fetch(newport) == {"location": {"region": "Telford and Wrekin, England"}}


@cluster_only
async def test_the_search_index_is_out_of_use_during_a_load_and_then_has_its_results(connections):
    database = connections.database
    await database.write(store_as_an_earlier_release_did)
    index = SearchIndex(connections.elasticsearch, connections.settings.namespace)
    assert await search_index.fill(database, index)

    lowered = Connections(connections.settings.model_copy(update={"min_population": 1_000_000}))
    try:
        loading = asyncio.create_task(places.load(lowered, in_background=True))

        async def is_withdrawn():
            return not (await index.state()).complete

        await eventually(is_withdrawn)
        assert not await search_index.fill(database, index)
        await loading
    finally:
        await lowered.close()

    assert await search_index.fill(database, index)
    assert (await index.find(Search("london")))[0].location.region == "England"
    assert (await index.find(Search("munich")))[0].location.region == "Bavaria"
    count = select(func.count()).select_from(records.locations)
    indexed = await connections.elasticsearch.count(index=(await index.state()).name)
    assert indexed["count"] == await database.read(lambda connection: connection.scalar(count))
