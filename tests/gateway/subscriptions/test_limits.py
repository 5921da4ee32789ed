"""Checks that the work limits apply to subscription events, but never make a subscriber miss one."""

import asyncio

import pytest

from core import work
from core.http.graphql import RejectedRequestError
from core.rates.limiter import CostLimiter
from core.rates.rate import Rate
from core.work import scheduler
from gateway.engine import Engine
from gateway.limits import Limits
from gateway.limits.accounts import CostAccount
from gateway.subgraphs.protocol import Caller
from gateway.subscriptions import events
from tests.gateway.limits.test_cost import WEATHER
from tests.support.fixtures import eventually

NAMED = "subscription { alerts { cursor alert { headline location { name } } } }"
LONDON = {"cursor": "7", "alert": {"headline": "Gale", "location": {"name": "London"}}}


def event(location_id="1"):
    return {
        "data": {"alerts": {"cursor": "7", "alert": {"headline": "Gale", "location": {"id": location_id}}}}
    }


class Locations:
    def __init__(self, units):
        self.units, self.running, self.may_respond = units, 0, asyncio.Event()
        self.may_respond.set()

    async def fetch(self, query, variables, caller, *, mutation):
        self.running += 1
        try:
            await work.checkpoint(self.units)
            await self.may_respond.wait()
            return {"data": {"_entities": [{"name": "London"}]}}
        finally:
            self.running -= 1


def subscribe(locations, account=None, query=NAMED, **limits):
    engine = Engine(WEATHER, {"location": locations}, Limits(**limits))
    return engine.subscribe(engine.prepare(query), {}, Caller(), account or CostAccount())


async def test_an_event_over_the_limit_arrives_with_an_error_instead_of_its_entity_fields():
    response = await subscribe(Locations(2000), work=1000).resolve_event(event(), Caller())

    assert response["data"] == {"alerts": {"cursor": "7", "alert": {"headline": "Gale", "location": None}}}
    [error] = response["errors"]
    assert "BAROGRAPH_MAX_WORK" in error["message"]


async def test_large_events_that_find_the_queue_full_wait_and_arrive_whole(monkeypatch):
    monkeypatch.setattr(events, "RETRY_SECONDS", 0.001)
    locations, count = Locations(2 * work.LARGE_REQUEST_UNITS), 3 * scheduler.MAX_QUEUED_PER_CALLER
    locations.may_respond.clear()
    subscription = subscribe(locations, work=3 * work.LARGE_REQUEST_UNITS)
    responses = asyncio.gather(*(subscription.resolve_event(event(str(n)), Caller()) for n in range(count)))

    await eventually(lambda: locations.running > scheduler.MAX_QUEUED_PER_CALLER)
    locations.may_respond.set()

    assert await responses == [{"data": {"alerts": LONDON}}] * count


async def test_a_shared_entity_fetch_stops_when_its_subscriber_leaves_and_the_other_still_gets_the_event():
    locations = Locations(1)
    locations.may_respond.clear()
    subscription = subscribe(locations)
    first, second, third = (
        asyncio.create_task(subscription.resolve_event(event(location_id), Caller())) for location_id in "112"
    )
    await eventually(lambda: locations.running == 2)

    third.cancel()
    await eventually(lambda: locations.running == 1)
    first.cancel()
    locations.may_respond.set()

    assert await second == {"data": {"alerts": LONDON}}


async def test_events_use_up_the_cost_limit_which_stops_costly_subscriptions_but_no_alert():
    locations, account = Locations(20_000), CostAccount("ann", CostLimiter("user-cost", Rate(3000, 3600)))
    subscription = subscribe(locations, account)
    for _ in range(3):
        assert await subscription.resolve_event(event(), Caller()) == {"data": {"alerts": LONDON}}

    with pytest.raises(RejectedRequestError, match="user-cost"):
        subscribe(locations, account, NAMED.replace("name", "hourly(hours: 300) { time }"))
    assert await subscribe(locations, account).resolve_event(event(), Caller()) == {
        "data": {"alerts": LONDON}
    }
