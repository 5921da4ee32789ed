"""Paging through locations with `locationPage`."""

import random
from contextlib import aclosing

import pytest

from benchmarks.costly.harness import Harness
from core.events.changes import CHANGES
from core.http.graphql import Caller
from stores import locations
from stores.locations import Location, LocationKind
from stores.stations import registration
from stores.stations.registration import Registration
from subgraphs.hosting.local import LocalSubgraph
from subgraphs.location.loaders import loaders
from subgraphs.location.schema import schema
from tests.support.fixtures import embedded_only

PACIFIC = "within: {south: -20, west: 170, north: -10, east: -170}"


def villages(ids):
    """Returns villages on both sides of the antimeridian, many of which tie in rank and in distance."""
    rng = random.Random(ids[0])
    points = [(rng.randint(-20, -10), rng.choice([-1, 1]) * rng.randint(170, 180)) for _ in ids]
    return [
        Location(
            str(id), f"Vanua {id}", LocationKind.PLACE, "FJ", None, *point, "UTC", rng.choice([900, 2000])
        )
        for id, point in zip(ids, points, strict=True)
    ]


async def page(run_query, arguments, after=None):
    return await run_query(
        f"""query($after: String) {{ locationPage({arguments}, after: $after) {{
            nodes {{ id }} pageInfo {{ hasNextPage hasPreviousPage endCursor }} }} }}""",
        after=after,
    )


def ids(page):
    return [node["id"] for node in page["nodes"]]


async def test_paging_through_5000_locations_returns_each_once_while_others_are_added(connections, run_query):
    await connections.database.write(locations.add, villages(range(5000)))
    added = (villages(range(start, start + 20)) for start in range(10_000, 20_000, 20))

    for order in ("", 'search: "van"', "near: {latitude: -15, longitude: 180, radiusKm: 2000}"):
        found, info = [], {"hasNextPage": True, "endCursor": None}
        while info["hasNextPage"]:
            result = await page(run_query, f"{PACIFIC} {order} first: 1000", info["endCursor"])
            info = result["pageInfo"]
            assert info["hasPreviousPage"] == bool(found)
            found += map(int, ids(result))
            await connections.database.write(locations.add, next(added))
        assert len(set(found)) == len(found)
        assert sorted(found)[:5000] == [*range(5000)]


@embedded_only
async def test_a_full_page_is_within_the_default_cost_and_work_limits(connections):
    await connections.database.write(locations.add, villages(range(1500)))
    node = "{ id name region country coordinates { latitude longitude } }"

    for arguments in (PACIFIC, 'search: "v"', "near: {latitude: -15, longitude: 180, radiusKm: 40000}"):
        query = f"{{ locationPage({arguments}, first: 1000) {{ edges {{ cursor node {node} }} }} }}"
        result, _ = await Harness(connections).run(query)
        assert len(result["data"]["locationPage"]["edges"]) == 1000


@embedded_only
async def test_any_edge_s_cursor_continues_after_it_with_any_page_size(run_query):
    edges = (await run_query("{ locationPage { edges { cursor node { id } } } }"))["edges"]
    assert [edge["node"] for edge in edges] == await run_query("{ locations { id } }")

    for start, edge in enumerate(edges, 1):
        for first in (0, 2):
            result = await page(run_query, f"first: {first}", edge["cursor"])
            assert result["nodes"] == [edge["node"] for edge in edges[start : start + first]]
            assert result["pageInfo"]["hasNextPage"] == (start + first < len(edges))


@embedded_only
async def test_a_cursor_that_is_damaged_or_from_another_search_is_bad_input(run_query):
    cursor = (await page(run_query, 'country: "GB", first: 1'))["pageInfo"]["endCursor"]
    altered = [cursor[:n] + ("B" if c == "A" else "A") + cursor[n + 1 :] for n, c in enumerate(cursor)]
    damaged = [*altered, cursor[:-4], cursor + " ", "é", "\0", "A" * 1000, "c3RhdGlvbjpyb29m"]
    others = [
        'country: "FR"',
        'country: "GB", withStations: true',
        'country: "GB", search: "l"',
        'search: "?"',
    ]

    for arguments, after in [*(('country: "GB"', bad) for bad in damaged), *((o, cursor) for o in others)]:
        [error] = (await page(run_query, arguments, after))["errors"]
        assert error["extensions"]["code"] == "BAD_USER_INPUT"
        assert "`after`" in error["message"]


@embedded_only
@pytest.mark.parametrize("order", ["", "near: {latitude: 51.5, longitude: 0, radiusKm: 100}"])
async def test_only_locations_with_a_station_that_is_not_revoked_count_as_having_one(
    connections, run_query, order
):
    for code in ("pier", "beach"):
        await connections.database.write(
            registration.register, connections.log, Registration(code, "2654710")
        )

    for revoked, expected in (("pier", {"2654710", "roof"}), ("beach", {"roof"})):
        await connections.database.write(registration.replace_key, connections.log, revoked, None)
        assert sorted(ids(await page(run_query, f"withStations: true {order}"))) == sorted(expected)


@embedded_only
async def test_a_change_of_stations_publishes_a_tag_of_the_pages_with_stations(connections, run_query):
    async def tags_of(arguments):
        query = f"{{ locationPage({arguments}) {{ nodes {{ id }} pageInfo {{ hasNextPage endCursor }} }} }}"
        response = await LocalSubgraph(schema, loaders(connections)).fetch(
            query, {}, Caller(), mutation=False
        )
        return set(response["extensions"]["cache"]["tags"])

    with_stations, without = await tags_of("withStations: true"), await tags_of("withStations: false")
    async with aclosing(connections.log.tail(CHANGES)) as batches:
        await anext(batches)
        for change, *arguments in (
            (registration.register, Registration("pier", "2654710")),
            (registration.replace_key, "pier", None),
            (registration.replace_key, "pier", "new key"),
        ):
            await connections.database.write(change, connections.log, *arguments)
            while not (records := await anext(batches)):
                pass
            published = {tag for record in records for tag in CHANGES.decoder.decode(record.value)}
            assert published & with_stations
            assert not published & without
