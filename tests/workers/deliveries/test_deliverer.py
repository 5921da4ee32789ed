import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from sqlalchemy import func, select

from core import clock
from core.clock import DAY, HOUR, MINUTE
from core.database import rows
from core.runtime.tasks import stop
from core.security import web_push
from core.settings import Settings
from core.weather.alerts import Alert, AlertChange, AlertKind, Change, Severity, Wording
from stores import alerts
from stores.alerts import events, subscriptions
from stores.deliveries import endpoints, fanout, push_key, queue
from stores.deliveries.endpoints import Endpoint
from stores.users import profiles
from tests.support.fixtures import embedded_only, eventually, running
from tests.workers.deliveries import browser
from workers import deliveries as deliveries_worker
from workers.deliveries import deliverer, messages, sender
from workers.deliveries.client import PostResult

DELIVERY_SETTINGS = {
    "delivery_allowed_networks": ["127.0.0.1"],
    "delivery_first_retry_seconds": 0.02,
    "delivery_timeout": 120,
    "push_contact": "mailto:ops@example.org",
}


@pytest.fixture
def settings(settings):
    return settings.model_copy(update=DELIVERY_SETTINGS)


@pytest.fixture(autouse=True)
def cursors_count_from_one(monkeypatch):
    monkeypatch.setattr(events, "clock_position", lambda: 0)


async def add(connections, receiver, *paths, device=False, least=Severity.MINOR):
    """Adds a subscribed user and an endpoint for each path. The path is the id of both."""
    secret, key = (browser.raw(browser.AUTH), browser.raw(browser.P256DH)) if device else (b"s" * 32, None)

    def write(connection):
        for path in paths:
            subscriptions.subscribe(connection, path, "reef", least, list(AlertKind))
            new = Endpoint(path, path, receiver.url(path), secret, key, 0, events.head(connection))
            endpoints.add_endpoint(connection, new, 1)

    await connections.database.write(write)


async def raise_alerts(connections, count=1, location="reef", **fields):
    def write(connection):
        for _ in range(count):
            id = f"a{events.head(connection) + 1}"
            alert = Alert(
                id, "e", location, AlertKind.HIGH_WIND, Severity.SEVERE, "Gale", "buoy", 0, 0, **fields
            )
            change = Change(AlertChange.RAISED, alert)
            connections.log.stage(connection, alerts.record(connection, [change], clock.now()))

    await connections.database.write(write)


async def drained(connections):
    def is_drained(connection):
        waiting = connection.scalar(select(func.count()).select_from(queue.queue))
        return (
            not waiting
            and not fanout.has_work(connection)
            and queue.next_due(connection, [False, True]) is None
        )

    await eventually(lambda: connections.database.read(is_drained))


@asynccontextmanager
async def deliverers(connections, count):
    """Runs several deliverers at once, as several processes of the worker do."""
    tasks = [asyncio.create_task(deliverer.Deliverer(connections).run()) for _ in range(count)]
    try:
        yield
    finally:
        await stop(*tasks)


async def test_three_deliverers_send_each_event_once_and_in_order_through_failures(connections, receiver):
    paths = [f"/{number}" for number in range(5)]
    await add(connections, receiver, "/flaky", *paths)
    await add(connections, receiver, "/picky", least=Severity.EXTREME)
    receiver.statuses["/flaky"] = [500, 302, 204, 404]
    async with deliverers(connections, 3):
        for _ in range(4):
            await raise_alerts(connections, 3)
        await raise_alerts(connections, location="elsewhere")
        await drained(connections)
    assert [receiver.cursors(path) for path in paths] == [list(range(1, 13))] * 5
    assert receiver.cursors("/flaky") == [1, 1, 1, 2, *range(2, 13)]
    assert len({one.headers["webhook-id"] for one in receiver.requests["/flaky"]}) == 12
    assert not receiver.requests["/picky"]


async def test_events_whose_cursors_follow_the_clock_are_all_sent(connections, receiver, monkeypatch):
    await add(connections, receiver, "/a")
    await raise_alerts(connections)
    monkeypatch.setattr(events, "clock_position", lambda: 10**15)
    await raise_alerts(connections, 2)
    async with running(connections, deliveries_worker):
        await drained(connections)
    assert receiver.cursors("/a") == [1, 10**15 + 1, 10**15 + 2]


async def test_a_restart_resends_the_event_that_was_in_flight(connections, receiver):
    await add(connections, receiver, "/silent")
    await raise_alerts(connections, 2)
    await add(connections, receiver, "/late")
    async with running(connections, deliveries_worker):
        await eventually(lambda: receiver.requests["/silent"])
    receiver.unblock.set()
    await raise_alerts(connections)
    async with running(connections, deliveries_worker):
        await drained(connections)
    assert (receiver.cursors("/silent"), receiver.cursors("/late")) == ([1, 1, 2, 3], [3])


async def test_a_dead_workers_claim_expires_and_its_late_outcome_is_ignored(connections, receiver):
    write, capacity = connections.database.write, {False: 9}
    await add(connections, receiver, "/a")
    await raise_alerts(connections, 2)
    await write(fanout.step, messages.event_body, 10)
    (first,) = await write(queue.claim, "dead", capacity, 10, 20)
    assert await write(queue.claim, "next", capacity, 19, 29) == []
    assert [one.position for one in await write(queue.claim, "next", capacity, 20, 30)] == [1]
    await write(queue.record_outcomes, "dead", [queue.Outcome(first)], 21)
    assert await write(queue.claim, "third", capacity, 22, 32) == []


@embedded_only
async def test_hundreds_of_unresponsive_endpoints_do_not_delay_a_healthy_one(connections, receiver):
    await add(connections, receiver, *(f"/silent{number}" for number in range(300)), "/well")
    async with running(connections, deliveries_worker):
        await raise_alerts(connections, 3)
        await eventually(lambda: len(receiver.requests["/well"]) == 3 and len(receiver.requests) == 301)
    assert sum(map(len, receiver.requests.values())) == 303


@embedded_only
@pytest.mark.parametrize("wake_up", ["topic", "poll"])
async def test_either_the_topic_or_the_poll_is_enough(connections, receiver, monkeypatch, wake_up):
    if wake_up == "topic":
        monkeypatch.setattr(deliverer, "POLL_SECONDS", 600)
    else:
        monkeypatch.setattr(deliverer.Deliverer, "_listen", lambda _: asyncio.Event().wait())
    await add(connections, receiver, "/a")
    async with running(connections, deliveries_worker):
        for _ in range(2):
            await raise_alerts(connections)
            await drained(connections)
    assert receiver.cursors("/a") == [1, 2]


async def test_a_device_gets_a_push_that_fits_and_is_removed_once_it_is_gone(connections, receiver):
    await add(connections, receiver, "/phone", device=True)
    receiver.statuses["/phone"] = [201, 201, 410]
    await connections.database.write(rows.put, profiles.users, [("/phone", None, None, None, "UK", 0)])
    await raise_alerts(connections, ends_at=clock.now(), wordings={"UK": Wording("Gale in mph")})
    await raise_alerts(connections, 3, description='暴風"\n' * 3000, instruction="Stay in.")
    async with running(connections, deliveries_worker):
        await drained(connections)
    assert await connections.database.read(endpoints.endpoints_of_users, ["/phone"]) == {}
    short, long, _ = receiver.requests["/phone"]
    whole, cut = (json.loads(browser.decrypt(one.body)) for one in (short, long))
    assert (whole["data"]["alert"]["headline"], "truncated" in whole) == ("Gale in mph", False)
    assert (cut["truncated"], cut["data"]["alert"]["instruction"]) == (True, "Stay in.")
    assert 4000 < len(long.body) <= 4096
    assert (short.headers["TTL"], long.headers["TTL"], long.headers["Urgency"]) == ("3600", "86400", "high")
    pem = await push_key.get_push_key(connections.database, web_push.new_sender_key)
    key = web_push.public_key(web_push.load_sender_key(pem))
    claims = browser.verified_claims(short.headers["Authorization"], key)
    assert (claims["aud"], claims["sub"]) == (receiver.url("/").rstrip("/"), "mailto:ops@example.org")
    assert 0 < claims["exp"] * 1000 - clock.now() < DAY


def test_the_backoff_doubles_up_to_a_limit_and_a_week_of_failures_removes_the_endpoint(tmp_path):
    now, defaults = 30 * DAY, Settings(data=tmp_path)

    def outcome_after(failures, failing_for=0, retry_after=0):
        endpoint = Endpoint("a", "ann", "", b"", None, 0, 0, failures, now - failing_for)
        return sender.decide_outcome(
            queue.Delivery(endpoint, 1, b""), PostResult(503, "", retry_after), defaults, now
        )

    for failures, backoff in ((0, 1000), (1, 2000), (5, 32_000), (5000, 10 * MINUTE)):
        assert 0.8 * backoff <= outcome_after(failures).retry_at - now <= backoff
    assert [outcome_after(0, retry_after=seconds).retry_at - now for seconds in (60, 10**8)] == [MINUTE, HOUR]
    assert [outcome_after(9, age).is_gone for age in (7 * DAY - 1, 7 * DAY)] == [False, True]
