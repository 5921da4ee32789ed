"""Compares SQL and Elasticsearch with a brute-force search, and pages with whole results, on random
locations and random searches.
"""

import random

import pytest

from stores import locations
from stores.locations import Location, LocationKind, paging, search
from stores.locations.geometry import Box, Circle, distance_km
from stores.locations.search import Search
from stores.search_index.index import SearchIndex
from stores.stations import registry
from subgraphs.location.arguments import checked_search
from tests.support.fixtures import cluster_only
from workers.search_index import fill

AREAS = [("FJ", None), ("CA", "Alberta"), ("US", "California"), ("US", "Alabama"), ("US", None)]
# Some of these can also be a name's second word, and `ca` is both Canada and California.
QUALIFIERS = ["ab", "ca", "a", "c", "al", "alab", "fiji", "fi", "usa", "ca usa", "ca, us", "alberta canada"]


def random_location(rng, number):
    # Many locations are near the poles and the antimeridian, where searches are most likely to go wrong.
    latitude = rng.choice([90, -90, *(rng.uniform(*span) for span in [(-90, 90), (85, 90), (-3, 3)] * 9)])
    longitude = rng.choice([rng.uniform(*span) for span in [(-180, 180), (178, 180), (-180, -178)]])
    name = " ".join("".join(rng.choices("abc", k=rng.randint(1, 3))) for _ in range(rng.randint(1, 2)))
    country, region = rng.choice(AREAS)
    population = 10 ** rng.randrange(8) * rng.randint(1, 3)
    return Location(
        str(number), name, LocationKind.PLACE, country, region, latitude, longitude, "UTC", population
    )


def random_search(rng, candidates):
    centre, corner, opposite = rng.sample(
        [location for location in candidates if abs(location.latitude) < 90], 3
    )
    south, north = sorted([corner.latitude, opposite.latitude])
    return Search(
        text=rng.choice([None, None, "a", "b", "ab", "cab", "a b"]),
        near=rng.choice([None, Circle(*centre.point, rng.choice([0, 30, 300, 3000, 30_000]))]),
        within=rng.choice([None, None, Box(south, corner.longitude, north, opposite.longitude)]),
        country=rng.choice([None, None, "FJ", "US"]),
        first=rng.choice([1, 10, 100]),
    )


def matches(location, query):
    near, box = query.near, query.within
    return (
        (not query.text or f" {query.text}" in f" {location.name}")
        and query.country in (None, location.country)
        and (not near or distance_km(location.point, near[:2]) <= near.radius_km)
        and (not box or box.south <= location.latitude <= box.north)
        and (not box or (location.longitude - box.west) % 360 <= (box.east - box.west) % 360)
    )


def rank(location, query):
    if query.text:
        weight = (location.population + 1) * (100 if location.name.startswith(query.text) else 1)
        return location.name != query.text, -weight
    return (distance_km(location.point, query.near[:2]) if query.near else -location.population,)


def with_random_area(rng, query):
    name = rng.choice(["a", "ab", "cab", "bb", "a b", "b ca", "cab a"])
    typed = checked_search(name + rng.choice([" ", ", "]) + rng.choice(QUALIFIERS), None, None, None, 1)
    return query._replace(text=typed.text, commas=typed.commas)


@pytest.fixture
async def candidates(connections, monkeypatch):
    # These lower thresholds make a small data set exercise every SQL search strategy.
    monkeypatch.setattr(search, "MAX_SCANNED", 400)
    monkeypatch.setattr(search, "MAX_NAME_MATCHES", 30)
    monkeypatch.setattr(paging, "SCANNED_PER_RESULT", 0)
    monkeypatch.setattr(paging, "MAX_SCANNED_FAR", 500)
    monkeypatch.setattr(paging, "TERMS_PER_RESULT", 1)
    monkeypatch.setattr(paging, "MIN_TERMS_READ", 1)
    rng = random.Random(7)
    candidates = [random_location(rng, number) for number in range(1200)]
    await connections.database.write(locations.add, candidates)
    return candidates


async def filled_index(connections):
    index = SearchIndex(connections.elasticsearch.options(request_timeout=30), connections.settings.namespace)
    await fill(connections.database, index)
    return index


def all_pages(connection, query):
    found, position = [], None
    while True:
        results = paging.page(connection, query, position)
        found += [location for _, location in results]
        if len(results) < query.first:
            return found
        position, _ = results[-1]


async def test_sql_and_elasticsearch_find_the_same_as_a_brute_force_search(connections, candidates):
    rng = random.Random(7)
    index = await filled_index(connections) if connections.elasticsearch else None

    for _ in range(250):
        query = random_search(rng, candidates)
        best = sorted(rank(location, query) for location in candidates if matches(location, query))[
            : query.first
        ]
        results = [await connections.database.read(search.find, query)]
        if index:
            results.append([hit.location for hit in await index.find(query)])
        for result in results:
            assert all(matches(location, query) for location in result), query
            assert len(set(result)) == len(result)
            assert [rank(location, query) for location in result] == [
                pytest.approx(r, 1e-4, 1e-3) for r in best
            ], query
        if query.text or not query.near:
            assert results[0] == results[-1], query


@cluster_only
async def test_sql_and_elasticsearch_agree_on_a_name_with_a_region_or_country(connections, candidates):
    rng, index, found = random.Random(8), await filled_index(connections), 0
    for number in range(150):
        query = with_random_area(rng, random_search(rng, candidates) if number % 2 else Search(first=30))
        from_sql = await connections.database.read(search.find, query)
        # If SQL finds nothing, the index goes on to allow typos.
        if from_sql:
            found += 1
            assert [hit.location for hit in await index.find(query)] == from_sql, query
    assert found > 60


async def test_the_pages_of_a_search_hold_each_of_its_results_once_and_in_order(connections, candidates):
    def add_stations(connection):
        for location in candidates[:500]:
            registry.add_station(connection, f"s{location.id}", None, location.id, location.id, None)
            # A location's only station is revoked.
            if int(location.id) >= 450:
                registry.set_key(connection, f"s{location.id}", None)

    await connections.database.write(add_stations)
    rng, read = random.Random(9), connections.database.read
    for number in range(72):
        query = random_search(rng, candidates)._replace(first=len(candidates))
        if number % 4 == 0:
            query = with_random_area(rng, query)
        expected = await read(search.find, query)
        if number % 4 == 1:
            query = query._replace(with_stations=True)
            expected = [location for location in expected if int(location.id) < 450]
        page_size = len(expected) // rng.choice([1, 3, 6]) + 1
        assert await read(all_pages, query._replace(first=page_size)) == expected, query


def test_a_ring_s_boxes_cover_the_ring_and_leave_out_its_centre():
    rng = random.Random(10)
    for number in range(3000):
        centre, point = (random_location(rng, number).point for _ in range(2))
        distance = distance_km(centre, point)
        inner, outer = (distance + side * rng.choice([0, 10, 1000, 10_000]) for side in (-1, 1))
        boxes = Circle(*centre, outer).ring_bounds(max(0, inner))
        assert any(
            box.south <= point[0] <= box.north and box.west <= point[1] <= box.east for box in boxes
        ), (centre, point, inner, outer)
    boxes = Circle(50, 10, 2100).ring_bounds(2000)
    assert not any(box.south < 55 and box.north > 45 and box.west < 20 and box.east > 0 for box in boxes)
