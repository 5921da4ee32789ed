"""Tests a worker's claims on endpoints while other transactions change those endpoints."""

import asyncio

from sqlalchemy import select

from stores.deliveries import channels, endpoints, fanout, queue
from stores.deliveries.endpoints import Endpoint, State
from stores.deliveries.queue import Outcome
from tests.access.test_private_alerts import record
from tests.subgraphs.alert.conftest import private_change
from tests.support.fixtures import cluster_only, eventually, postgres_connection
from tests.workers.deliveries.test_deliverer import add, raise_alerts
from workers.deliveries import messages

CAPACITY = {False: 10}


def add_with_message(connection, id):
    endpoint = Endpoint(id, id, "https://hooks.test", b"s", None, 0, 0)
    queue.add_message(connection, endpoints.add_endpoint(connection, endpoint, 1), b"old", 1)


def replace_queue(connection, id):
    (endpoint,) = endpoints.lock_by_ids(connection, [id])
    queue.add_message(connection, channels.reset(connection, endpoint, State.ACTIVE), b"new", 2)


async def test_a_late_outcome_does_not_end_the_same_workers_next_claim(connections):
    write = connections.database.write
    await write(add_with_message, "a")
    (old,) = await write(queue.claim, "worker", CAPACITY, 1, 100)
    await write(replace_queue, "a")
    (new,) = await write(queue.claim, "worker", CAPACITY, 2, 101)

    await write(queue.record_outcomes, "worker", [Outcome(old)], 3)
    assert await write(queue.claim, "worker", CAPACITY, 4, 102) == []

    await write(queue.record_outcomes, "worker", [Outcome(new), Outcome(old, retry_at=9, error="Late.")], 5)
    assert await connections.database.read(queue.next_due, [False, True]) is None


@cluster_only
async def test_releasing_claims_and_forgetting_a_user_never_wait_for_a_second_set_of_locks(connections):
    write, url = connections.database.write, connections.settings.database_url
    for id in "abc":
        await write(add_with_message, id)
    await write(queue.claim, "worker", CAPACITY, 1, 100)

    async with postgres_connection(url) as other, other.transaction(), asyncio.timeout(30):
        await other.execute("SELECT FROM endpoints WHERE id = 'a' FOR UPDATE")
        await other.execute("""DELETE FROM delivery_messages WHERE "user" = 'c'""")
        await write(queue.release, "worker", 2)
        await write(queue.forget_user, "c")

    assert [one.endpoint.id for one in await write(queue.claim, "next", CAPACITY, 2, 101)] == ["b"]
    assert [one.endpoint.id for one in await write(queue.claim, "next", CAPACITY, 100, 200)] == ["a"]
    await write(queue.forget_user, "b")
    assert await write(lambda sql: sql.scalars(select(queue.messages.c.user)).all()) == ["a"]


@cluster_only
async def test_events_are_queued_for_an_endpoint_that_changes_while_its_lock_is_awaited(
    connections, receiver
):
    write, url = connections.database.write, connections.settings.database_url
    await add(connections, receiver, "/a", "/b")
    await raise_alerts(connections, 2)
    await record(connections, private_change("/a", "frost"))

    async with postgres_connection(url) as other:
        async with other.transaction():
            await other.execute("UPDATE endpoints SET failures = 1")
            queueing = asyncio.create_task(write(fanout.step, messages.event_body, 1))
            is_blocking = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
            await eventually(lambda: other.fetchval(is_blocking))
        await queueing

    queued = await write(lambda sql: sql.scalars(select(queue.queue.c.endpoint)).all())
    assert sorted(queued) == ["/a"] * 3 + ["/b"] * 2
