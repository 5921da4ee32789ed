"""Tests that queueing an event for many users is done in pages, which workers share."""

import asyncio
from collections import defaultdict

import pytest
from sqlalchemy import select

from core import clock
from core.database import rows
from core.weather.alerts import AlertKind, Severity
from stores import alerts
from stores.alerts import events, subscriptions
from stores.deliveries import endpoints, fanout, queue
from stores.deliveries.endpoints import Endpoint, State
from tests.subgraphs.alert.conftest import change, private_change
from tests.support.fixtures import cluster_only, eventually, postgres_connection
from workers.deliveries.messages import event_body

PAGE = 8
USERS = [f"user-{number}" for number in range(40)]


@pytest.fixture(autouse=True)
async def subscribers(connections, monkeypatch):
    """Every user has one endpoint and subscribes to `bay`, and every other user also to `hill`."""
    monkeypatch.setattr(fanout, "SUBSCRIPTIONS_PER_PAGE", PAGE)
    monkeypatch.setattr(events, "clock_position", lambda: 0)

    def write(connection):
        for location, users in (("bay", USERS), ("hill", USERS[::2])):
            for user in users:
                subscriptions.subscribe(connection, user, location, Severity.MINOR, list(AlertKind))
        hooks = [Endpoint(user, user, "https://example.org/", b"", None, 0, 0) for user in USERS]
        waiting = hooks[0]._replace(id="unconfirmed", state=State.UNCONFIRMED)
        rows.put(connection, endpoints.endpoints, [*hooks, waiting])

    await connections.database.write(write)


async def record(connections, *changes):
    for entry in changes:
        await connections.database.write(alerts.record, [entry], clock.now())


async def step(connections):
    return await connections.database.write(fanout.step, event_body, clock.now())


def queued(connection):
    positions = defaultdict(list)
    for endpoint, position in connection.execute(select(queue.queue).order_by(queue.queue.c.position)):
        positions[endpoint].append(position)
    return positions


def stored_messages(connection):
    return sorted(connection.scalars(select(queue.messages.c.position)))


async def test_each_step_is_small_and_never_queues_an_event_before_an_earlier_one(connections):
    read = connections.database.read
    at_bay = [change(f"gale-{number}") for number in range(6)]
    await record(connections, change("a", location="hill"), private_change("user-7", "frost"), *at_bay)
    expected = {
        user: [*([1] if number % 2 == 0 else []), *([2] if user == "user-7" else []), *range(3, 9)]
        for number, user in enumerate(USERS)
    }

    before = {}
    while await step(connections):
        # The messages of a batch must survive a clean-up that runs between its pages.
        await connections.database.write(fanout.delete_sent_messages, 100)
        after = await read(queued)
        assert sum(positions != before.get(user) for user, positions in after.items()) <= PAGE
        assert all(positions == expected[user][: len(positions)] for user, positions in after.items())
        before = after

    assert before == expected
    assert await read(stored_messages) == list(range(1, 9))


async def test_a_message_is_deleted_when_no_endpoint_waits_for_it(connections):
    write = connections.database.write
    await record(connections, change("a", location="hill"), change("b"), change("c", location="unwatched"))
    while await step(connections):
        pass
    await write(queue.remove_endpoints, USERS[::2])

    assert await write(fanout.delete_sent_messages, 100)

    assert await connections.database.read(stored_messages) == [2]


@cluster_only
async def test_workers_queue_the_other_pages_while_one_is_stuck(connections, settings):
    read = connections.database.read
    await record(connections, change("a"))
    await step(connections)
    await record(connections, change("later"))

    async def work():
        while await read(fanout.has_work):
            if not await step(connections):
                await asyncio.sleep(0.01)

    async def has_queued_the_others():
        return len(await read(queued)) >= len(USERS) - PAGE

    async with postgres_connection(settings.database_url) as sql:
        async with sql.transaction():
            await sql.execute("SELECT * FROM endpoints WHERE id = 'user-0' FOR UPDATE")
            workers = asyncio.gather(work(), work(), work())
            await eventually(has_queued_the_others)
            partial = await read(queued)
            assert "user-0" not in partial
            assert {tuple(positions) for positions in partial.values()} == {(1,)}
        await workers

    assert await read(queued) == {user: [1, 2] for user in USERS}
