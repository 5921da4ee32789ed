"""Compares SQL and Elasticsearch with a brute-force search, on random locations and random searches."""

import random

import pytest

from stores import locations
from stores.locations import Location, LocationKind, search
from stores.locations.geometry import Box, Circle, distance_km
from stores.locations.search import Search
from stores.search_index.index import SearchIndex
from workers.search_index import fill


def random_location(rng, number):
    # Many locations are near the poles and the antimeridian, where searches are most likely to go wrong.
    latitude = rng.choice([90, -90, *(rng.uniform(*span) for span in [(-90, 90), (85, 90), (-3, 3)] * 9)])
    longitude = rng.choice([rng.uniform(*span) for span in [(-180, 180), (178, 180), (-180, -178)]])
    name = " ".join("".join(rng.choices("abc", k=rng.randint(1, 3))) for _ in range(rng.randint(1, 2)))
    country = rng.choice(["FJ", "RU", "RU", "RU"])
    population = 10 ** rng.randrange(8) * rng.randint(1, 3)
    return Location(
        str(number), name, LocationKind.PLACE, country, None, latitude, longitude, "UTC", population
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
        country=rng.choice([None, None, "FJ", "RU"]),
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


async def test_sql_and_elasticsearch_find_the_same_as_a_brute_force_search(connections, monkeypatch):
    # These lower thresholds make a small data set exercise every SQL search strategy.
    monkeypatch.setattr(search, "MAX_SCANNED", 400)
    monkeypatch.setattr(search, "MAX_NAME_MATCHES", 30)
    rng = random.Random(7)
    candidates = [random_location(rng, number) for number in range(1200)]
    await connections.database.write(locations.add, candidates)
    index = None
    if connections.elasticsearch:
        index = SearchIndex(
            connections.elasticsearch.options(request_timeout=30), connections.settings.namespace
        )
        await fill(connections.database, index)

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
