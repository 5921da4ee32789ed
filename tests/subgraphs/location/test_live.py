"""The `conditions` subscription. London has no station, so it uses the readings of the nearby site "roof"."""

import asyncio
from contextlib import aclosing

from core import clock
from core.http.graphql import Caller
from core.weather.events import Measurements, new_reading, new_retraction
from subgraphs.hosting.local import LocalSubgraph
from subgraphs.location import live
from subgraphs.location.loaders import loaders
from subgraphs.location.schema import schema
from tests.support.fixtures import embedded_only
from tests.workers.views import send
from workers import current

LONDON = 'subscription { conditions(locationId: "2643743") { temperature } }'


def subscribe_to_london(connections):
    return aclosing(LocalSubgraph(schema, loaders(connections)).subscribe(LONDON, {}, Caller()))


async def record_roof_reading(connections, temperature, publish_change=True):
    time = clock.now() - clock.HOUR + temperature * clock.MINUTE
    reading = new_reading("roof", "roof", time, Measurements(temperature=temperature), clock.now())

    def write(connection):
        messages = current.apply(connection, [reading])
        connections.log.stage(connection, messages if publish_change else [])

    await connections.database.write(write)


async def next_temperature(stream):
    return (await asyncio.wait_for(anext(stream), 30))["data"]["conditions"]["temperature"]


async def test_a_location_gets_a_nearby_reading_and_each_newer_one(run_query, connections, monkeypatch):
    monkeypatch.setattr(live, "SWEEP_SECONDS", 600)
    await record_roof_reading(connections, 1)
    async with subscribe_to_london(connections) as stream:
        assert await next_temperature(stream) == 1
        for temperature in (2, 3):
            await record_roof_reading(connections, 0)
            await record_roof_reading(connections, temperature)
            assert await next_temperature(stream) == temperature


@embedded_only
async def test_a_slow_client_skips_to_the_latest_even_without_messages_on_the_topic(
    run_query, connections, monkeypatch
):
    monkeypatch.setattr(live, "SWEEP_SECONDS", 0.02)
    subgraph = LocalSubgraph(schema, loaders(connections))
    await record_roof_reading(connections, 1)
    slow, quick = (subgraph.subscribe(LONDON, {}, Caller()) for _ in range(2))
    async with aclosing(slow), aclosing(quick):
        assert await next_temperature(slow) == await next_temperature(quick) == 1
        for temperature in (2, 3, 4):
            await record_roof_reading(connections, temperature, publish_change=False)
            assert await next_temperature(quick) == temperature
        assert await next_temperature(slow) == 4


@embedded_only
async def test_a_deleted_reading_is_followed_by_the_one_before_or_by_one_without_values(
    run_query, connections, monkeypatch
):
    monkeypatch.setattr(live, "SWEEP_SECONDS", 0.02)
    now = clock.now()
    for minutes, temperature in ((2, 12), (1, 55)):
        await send(
            connections,
            new_reading("roof", "roof", now - minutes * clock.MINUTE, Measurements(temperature), now),
        )
    async with subscribe_to_london(connections) as stream:
        assert await next_temperature(stream) == 55
        for minutes, expected in ((1, 12), (2, None)):
            await send(
                connections,
                new_retraction("roof", "roof", now - minutes * clock.MINUTE, now, now + minutes),
            )
            assert await next_temperature(stream) == expected
