import asyncio
from contextlib import aclosing

from core import clock
from core.graphql_calls import Caller
from core.weather.events import Measurements, stamp_reading, stamp_retraction
from subgraphs.hosting.local import LocalSubgraph
from subgraphs.location import live
from subgraphs.location.loaders import loaders
from subgraphs.location.schema import schema
from tests.sizes import embedded_only
from tests.workers.views import send
from workers import current

LONDON = 'subscription { conditions(locationId: "2643743") { temperature } }'


def london(connections):
    return aclosing(LocalSubgraph(schema, loaders(connections)).subscribe(LONDON, {}, Caller()))


async def roof_reads(connections, temperature, announced=True):
    time = clock.now() - clock.HOUR + temperature * clock.MINUTE
    reading = stamp_reading("roof", "roof", time, Measurements(temperature=temperature), clock.now())

    def write(connection):
        messages = current.apply(connection, [reading])
        connections.log.stage(connection, messages if announced else [])

    await connections.database.write(write)


async def heard(stream):
    return (await asyncio.wait_for(anext(stream), 30))["data"]["conditions"]["temperature"]


async def test_a_place_gets_the_reading_that_it_borrows_and_each_newer_one(ask, connections, monkeypatch):
    monkeypatch.setattr(live, "SWEEP_SECONDS", 600)
    await roof_reads(connections, 1)
    async with london(connections) as stream:
        assert await heard(stream) == 1
        for temperature in (2, 3):
            await roof_reads(connections, 0)
            await roof_reads(connections, temperature)
            assert await heard(stream) == temperature


@embedded_only
async def test_a_slow_client_skips_to_the_latest_even_while_the_topic_is_lost(ask, connections, monkeypatch):
    monkeypatch.setattr(live, "SWEEP_SECONDS", 0.02)
    subgraph = LocalSubgraph(schema, loaders(connections))
    await roof_reads(connections, 1)
    slow, quick = (subgraph.subscribe(LONDON, {}, Caller()) for _ in range(2))
    async with aclosing(slow), aclosing(quick):
        assert await heard(slow) == await heard(quick) == 1
        for temperature in (2, 3, 4):
            await roof_reads(connections, temperature, announced=False)
            assert await heard(quick) == temperature
        assert await heard(slow) == 4


@embedded_only
async def test_a_deleted_reading_is_followed_by_the_one_before_or_by_one_without_values(
    ask, connections, monkeypatch
):
    monkeypatch.setattr(live, "SWEEP_SECONDS", 0.02)
    now = clock.now()
    for minutes, temperature in ((2, 12), (1, 55)):
        await send(
            connections,
            stamp_reading("roof", "roof", now - minutes * clock.MINUTE, Measurements(temperature), now),
        )
    async with london(connections) as stream:
        assert await heard(stream) == 55
        for minutes, left in ((1, 12), (2, None)):
            await send(
                connections,
                stamp_retraction("roof", "roof", now - minutes * clock.MINUTE, now, now + minutes),
            )
            assert await heard(stream) == left
