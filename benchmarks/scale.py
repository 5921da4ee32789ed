"""Measures how query time grows with the data. It runs a query for five years of one location's daily
history, and thirteen kinds of search, on two SQLite databases: the usual one, and a grown one with ten times
the data.

The usual database has the default locations, and five years of daily summaries at 20 of them. The grown one
has those summaries at 200 locations, all GeoNames locations down to a population of 500, and synthetic
villages near them to reach ten times as many locations. `--quick` uses twice the data instead.

Each query goes directly to its subgraph, so no cache is involved. The two databases are queried in
alternation, and each result is the median CPU time. Searches are checked against a full scan of the
locations, and daily summaries against their readings.
"""

import asyncio
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from barograph.admin.installation import open_installation
from benchmarks.results import Result, main
from benchmarks.support import scale_data as data
from core.connections import Connections
from core.http.graphql import Caller
from core.settings import Settings
from stores.locations.geometry import Box, Circle, distance_km
from stores.locations.names import EXACT_MATCH_BONUS, PRIMARY_NAME_BONUS
from stores.locations.records import SearchEntry
from stores.locations.search import Search
from subgraphs.hosting.local import LocalSubgraph
from tests.support import seeded_locations

ROUNDS = 25
FRANKFURT = (50.11, 8.68)
# A key of `SEARCHES`. A search tries towns (10,000 people or more) first. Too few of them match this one to
# fill its results, so it has to scan the smaller locations too.
RARE = "a letter that is rare in the country"
SEARCHES = {
    "a whole name": Search("london"),
    "the start of a name": Search("spri"),
    "one letter": Search("s"),
    "a name in a country": Search("springfield", country="US"),
    "one letter in a country": Search("s", country="DE"),
    "one letter in a large country": Search("m", country="US"),
    "one letter within 50 km": Search("b", near=Circle(*FRANKFURT, 50)),
    "one letter within 300 km": Search("b", near=Circle(*FRANKFURT, 300)),
    "the nearest": Search(near=Circle(*FRANKFURT, 100)),
    "a dense box": Search(within=Box(48, 6, 52, 12)),
    "a continent's box": Search(within=Box(35, -10, 60, 30)),
    "a country": Search(country="FR"),
    RARE: Search("x", country="DE"),
}
SEARCH_QUERY = """query ($search: String, $near: Near, $within: Box, $country: String) {
  locations(search: $search, near: $near, within: $within, country: $country) { id name country } }"""
HISTORY_QUERY = f"""{{ _entities(representations: [{{__typename: "Location", id: "{data.LOCATION_ID}"}}]) {{
  ... on Location {{ history(from: "{data.FIRST_DAY}", to: "{data.LAST_DAY}") {{ date high low }} }} }} }}"""


def variables_of(search: Search) -> dict[str, Any]:
    near = search.near and dict(zip(("latitude", "longitude", "radiusKm"), search.near, strict=True))
    within = search.within and search.within._asdict()
    return {"search": search.text, "near": near, "within": within, "country": search.country}


def rank(entry: SearchEntry, search: Search) -> float | None:
    """Returns the entry's sort key for the search, where lower is better, or None if it does not match.

    `entry.rank` grows with the location's population, and `entry.terms` are its normalized names.
    """
    location, near, box = entry.location, search.near, search.within
    if search.country not in (None, location.country) or (near and not near.contains(*location.point)):
        return None
    if box and not (
        box.south <= location.latitude <= box.north and box.west <= location.longitude <= box.east
    ):
        return None
    if not search.text:
        return distance_km(location.point, (near.latitude, near.longitude)) if near else -entry.rank
    bonuses = [
        bonus + EXACT_MATCH_BONUS * (term == search.text)
        for terms, bonus in ((entry.terms.primary, PRIMARY_NAME_BONUS), (entry.terms.alternate, 0))
        for term in terms
        if term.startswith(search.text)
    ]
    return -entry.rank - max(bonuses) if bonuses else None


async def expected(connections: Connections) -> dict[str, list[str]]:
    """Returns the location ids that each search must find, computed by a full scan."""
    entries, best = await connections.database.read(data.entries), {}
    for name, search in SEARCHES.items():
        ranked = [
            (sort_key, entry.location.id)
            for entry in entries
            if (sort_key := rank(entry, search)) is not None
        ]
        best[name] = [id for _, id in sorted(ranked)[: search.first]]
    return best


def subgraph(name: str, connections: Connections) -> LocalSubgraph:
    loaders = import_module(f"subgraphs.{name}.loaders").loaders(connections)
    return LocalSubgraph(import_module(f"subgraphs.{name}.schema").schema, loaders)


async def time_query(
    subgraphs: Sequence[LocalSubgraph], query: str, variables: dict[str, Any]
) -> tuple[list[float], list[Any]]:
    """Returns each subgraph's median CPU time in milliseconds, and the data that each returned."""
    times: list[list[float]] = [[] for _ in subgraphs]
    for _ in range(ROUNDS):
        responses = []
        for service, service_times in zip(subgraphs, times, strict=True):
            began = time.process_time()
            responses.append(await service.fetch(query, variables, Caller(), mutation=False))
            service_times.append(1000 * (time.process_time() - began))
            assert "errors" not in responses[-1], responses[-1]
    return [median(service_times) for service_times in times], [response["data"] for response in responses]


async def compare(installations: Sequence[Connections], growth: int) -> list[Result]:
    def result(case: str, usual: float, grown: float) -> Result:
        case = f"{case}, {growth} times the data"
        return Result(case, "ms", grown, "at most 2 times", grown <= 2 * usual, "The usual size", usual)

    history_times, responses = await time_query(
        [subgraph("history", connections) for connections in installations], HISTORY_QUERY, {}
    )
    for response in responses:
        assert [day["high"] for day in response["_entities"][0]["history"]] == [
            *map(data.daily_high, range(data.DAYS))
        ]
    best, searchers = (
        [await expected(connections) for connections in installations],
        [subgraph("location", connections) for connections in installations],
    )
    times_by_search = {}
    for name, search in SEARCHES.items():
        (usual, grown), responses = await time_query(searchers, SEARCH_QUERY, variables_of(search))
        for response, expected_ids in zip(responses, best, strict=True):
            assert [location["id"] for location in response["locations"]] == expected_ids[name] != [], name
        times_by_search[name] = usual, grown
        print(f"{name}: {usual:.2f} ms, then {grown:.2f} ms ({grown / usual:.2f} times)", file=sys.stderr)
    # The worst search is the one with the highest ratio of grown time to usual time.
    worst = max(
        times_by_search.keys() - {RARE}, key=lambda name: times_by_search[name][1] / times_by_search[name][0]
    )
    return [
        result("Five years of days", *history_times),
        result(
            "Search, the mean of all kinds",
            *(sum(timings) / len(timings) for timings in zip(*times_by_search.values(), strict=True)),
        ),
        result(f"Search, {RARE}", *times_by_search[RARE]),
        result(f"Search, the worst of the rest ({worst})", *times_by_search[worst]),
    ]


async def build_and_compare(folder: Path, quick: bool) -> list[Result]:
    growth, usual_folder, grown_folder = 2 if quick else 10, folder / "usual", folder / "grown"
    for data_folder in (usual_folder, grown_folder):
        data_folder.mkdir()
        await seeded_locations.copy_to_sqlite(data_folder)
    async with (
        open_installation(Settings(data=usual_folder, database_url=None, elasticsearch_url=None)) as usual,
        open_installation(
            usual.settings.model_copy(
                update={"data": grown_folder, "min_population": 15_000 if quick else 500}
            ),
            upgrade=True,
        ) as grown,
    ):
        await data.add_villages(grown.database, growth * await usual.database.read(data.count_locations))
        await usual.database.write(data.add_history, data.LOCATIONS_WITH_HISTORY)
        await grown.database.write(data.add_history, growth * data.LOCATIONS_WITH_HISTORY)
        return await compare([usual, grown], growth)


def measure(quick: bool) -> list[Result]:
    with TemporaryDirectory() as folder:
        return asyncio.run(build_and_compare(Path(folder), quick))


if __name__ == "__main__":
    main(measure)
