"""The operator fields `consumerLags` and `isOperator`."""

from core import clock
from core.weather.events import Measurements, new_reading
from core.weather.topics import READINGS, by_location
from tests.subgraphs.callers import GatewayCaller, signed_in_as
from tests.support.fixtures import eventually, running
from tests.support.installation import installation
from workers import pipeline

LAGS = "{ consumerLags { consumer topic waiting overdue } }"


async def test_a_stopped_workers_lag_counts_the_messages_since_it_stopped(seeded_settings):
    async with installation(seeded_settings, ["gateway"]) as site:
        operator, now = await signed_in_as(site, "root", "admin"), clock.now()

        async def report(temperature):
            reading = new_reading("mast", "EGLL", now, Measurements(temperature=temperature), now)
            await site.connections.log.append(by_location(READINGS, [reading]), 30)

        async def lag_is(waiting):
            lag = {"consumer": "pipeline", "topic": "readings", "waiting": waiting, "overdue": 0}
            return await operator(LAGS) == [lag]

        assert await operator(LAGS) == []
        await report(1)
        async with running(site.connections, pipeline):
            await eventually(lambda: lag_is(0), 60)
        await report(2)
        await report(3)
        assert await lag_is(2)


async def test_is_operator_is_true_only_for_an_operator_and_is_never_served_from_the_cache(site):
    callers = [
        GatewayCaller(site),
        await signed_in_as(site, "root", "admin"),
        await signed_in_as(site, "ann"),
    ]
    assert [await caller("{ isOperator }") for caller in callers * 2] == [False, True, False] * 2
