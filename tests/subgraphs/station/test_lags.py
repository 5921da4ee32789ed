from core import clock
from core.weather.events import Measurements, stamp_reading
from core.weather.topics import READINGS, by_location
from tests.sizes import eventually, running
from tests.subgraphs.callers import Asker, signed_in_as
from tests.whole import installation
from workers import pipeline

LAGS = "{ consumerLags { consumer topic waiting overdue } }"


async def test_a_stopped_workers_lag_counts_what_has_come_since(settings_with_places):
    async with installation(settings_with_places, ["gateway"]) as site:
        operator, now = await signed_in_as(site, "root", "admin"), clock.now()

        async def report(temperature):
            reading = stamp_reading("mast", "EGLL", now, Measurements(temperature=temperature), now)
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


async def test_only_an_operator_is_told_that_they_are_one_whoever_asked_before(site):
    askers = [Asker(site), await signed_in_as(site, "root", "admin"), await signed_in_as(site, "ann")]
    assert [await ask("{ isOperator }") for ask in askers * 2] == [False, True, False] * 2
