"""Tests the `current` worker, which maintains each location's current conditions."""

import random

from core.clock import MINUTE
from core.weather.events import Measurements, Reading
from stores import current, locations
from stores.locations import geometry
from workers.current import apply


async def test_any_order_and_batching_leave_the_same_conditions(connections):
    database, rng = connections.database, random.Random(5)
    sent = [
        ("east", 0, Measurements(temperature=1, precipitation_total=5)),
        ("east", 2, Measurements(temperature=90, humidity=50)),
        ("east", 2, Measurements(temperature=2, precipitation_total=6)),
        ("east", 2, Measurements(pressure=1000)),
        ("west", 1, Measurements(temperature=3)),
    ]
    for id in (f"site{number}" for number in range(8)):
        await database.write(locations.add, [locations.site(id, id, 0, 0, "UTC")])
        readings = [Reading(str(n), s, id, m * MINUTE, n, values, n) for n, (s, m, values) in enumerate(sent)]
        shuffled = rng.sample(readings * 2, 10)
        announced = [await database.write(apply, shuffled[n : n + 2]) for n in range(0, 10, 2)]

        observation = (await database.read(current.own_observations, [id]))[id]
        assert observation.values == Measurements(2, 50, 1000, precipitation=1, sensors={"rainRate": 30})
        assert (await database.read(current.by_sources, [(id, "west")]))[id, "west"].times == [MINUTE]
        assert announced[0][0].value.decode() == f'["current:{id}","lenders:{geometry.cell(0, 0)}"]'
        assert await database.write(apply, readings) == []


async def test_nearby_locations_share_a_reading_across_the_antimeridian_and_pole_up_to_25_km(connections):
    points = {"a": (0, 179.9), "b": (0, -179.9), "c": (0, -179.87), "d": (89.9, 0), "e": (89.9, 180)}
    sites = [locations.site(id, id, *point, "UTC") for id, point in points.items()]
    await connections.database.write(locations.add, sites)
    await connections.database.write(
        apply, [Reading(id, id, id, 0, 0, Measurements(temperature=1)) for id in "ad"]
    )

    by_location = await connections.database.read(current.conditions_at, sites)

    sources = {
        id: observation.source
        for id, conditions in by_location.items()
        if (observation := conditions.observation_at(0))
    }
    assert sources == {"a": "a", "b": "a", "d": "d", "e": "d"}
