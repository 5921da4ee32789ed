"""Tests the worker runner: exactly-once processing, retries, poison messages and job leases."""

import asyncio

import msgspec
import pytest
from sqlalchemy import select
from sqlalchemy.util import await_only

from core import clock
from core.clock import HOUR
from core.connections import Connections
from core.errors import UnavailableError
from core.log.base import Message, Topic
from stores.bookkeeping import jobs, worker_errors
from stores.bookkeeping.dead_letters import dead_letters
from tests.support.fixtures import cluster_only, embedded_only, eventually, running, set_job_due
from workers.runtime.task_types import ExternalConsumer, PeriodicJob, SqlConsumer

NUMBERS = Topic("numbers", msgspec.json.Decoder(list[int]))


def add_up(connection, numbers):
    """Adds the numbers to a sum in SQL, which reveals any number counted twice or not at all. Fails on 13."""
    set_job_due(connection, "sum", jobs.due_at(connection, "sum") + sum(numbers))
    if 13 in numbers:
        raise ValueError("unlucky")
    return []


async def sum_is(connections, expected):
    return await connections.database.read(jobs.due_at, "sum") == expected


def one_each(numbers):
    return [message for number in numbers for message in NUMBERS.messages("key", [number])]


async def test_a_poison_message_becomes_a_dead_letter_and_the_rest_are_processed(connections):
    garbage = Message("numbers", "key", b"\xff not json")
    await connections.log.append([*one_each([1, 13]), garbage, *one_each([2, 4])], 30)

    async with running(connections, SqlConsumer("adder", NUMBERS, add_up)):
        await eventually(lambda: sum_is(connections, 7))

    query = select(dead_letters.c.value, dead_letters.c.reason).order_by(dead_letters.c.id)
    unlucky, garbled = await connections.database.read(lambda connection: connection.execute(query).all())
    assert tuple(unlucky) == (b"[13]", "ValueError: unlucky")
    assert garbled.value == garbage.value


async def test_two_processes_and_a_restart_count_each_message_once(connections, settings):
    adder = SqlConsumer("adder", NUMBERS, add_up)
    other = Connections(settings)
    async with running(connections, adder), running(other, adder):
        for number in range(100, 120):
            await connections.log.append(one_each([number]), 30)
        await eventually(lambda: sum_is(connections, 2190))
    await other.close()

    async with running(connections, adder):
        await connections.log.append(one_each([1]), 30)
        await eventually(lambda: sum_is(connections, 2191))


async def test_a_consumer_retries_during_an_outage_and_delays_no_other_consumer(connections):
    delivered, is_available = [], asyncio.Event()

    async def deliver(numbers):
        if not is_available.is_set():
            raise UnavailableError("away")
        delivered.extend(numbers)
        return []

    await connections.log.append(one_each([1, 2]), 30)
    consumers = ExternalConsumer("outside", NUMBERS, deliver), SqlConsumer("adder", NUMBERS, add_up)
    async with running(connections, *consumers):
        await eventually(lambda: sum_is(connections, 3))
        is_available.set()
        await eventually(lambda: delivered == [1, 2])


async def test_a_periodic_job_runs_in_one_process_and_waits_until_it_is_due_again(connections):
    runs = []

    async def run(now):
        runs.append(now)

    async def postponed():
        return runs and await connections.database.read(jobs.due_at, "hourly") == runs[0] + HOUR

    job = PeriodicJob("hourly", HOUR, run)
    async with running(connections, job), running(connections, job):
        await eventually(postponed)
    assert len(runs) == 1


@embedded_only
async def test_a_periodic_job_is_logged_as_resumed_only_after_a_successful_run(
    connections, monkeypatch, caplog
):
    monkeypatch.setattr("workers.runtime.runner.LEASE", 500)
    caplog.set_level("INFO", "core.runtime.tasks")
    runs = []

    async def run(now):
        runs.append(now)
        if len(runs) < 3:
            raise UnavailableError("away")

    async with running(connections, PeriodicJob("hourly", HOUR, run)):
        await eventually(lambda: len(runs) == 3 and caplog.messages[-1] == "hourly has resumed")
    assert caplog.messages == ["hourly is waiting: away", "hourly has resumed"]


@cluster_only
@pytest.mark.parametrize("enforced_by", ["server", "client"])
async def test_a_batch_that_times_out_is_split_and_a_slow_message_shows_as_an_error(connections, enforced_by):
    slow = {7}

    def add_slowly(connection, numbers):
        if len(numbers) > 2 or slow & set(numbers):
            if enforced_by == "server":
                connection.exec_driver_sql("SET LOCAL statement_timeout = 50")
                connection.exec_driver_sql("SELECT pg_sleep(5)")
            await_only(connection.connection.driver_connection.execute("SELECT pg_sleep(5)", timeout=0.05))
        return add_up(connection, numbers)

    def errors():
        return connections.database.read(worker_errors.active, clock.now())

    await connections.log.append(one_each(range(1, 9)), 30)
    async with running(connections, SqlConsumer("adder", NUMBERS, add_slowly)):
        await eventually(lambda: sum_is(connections, 21))
        assert "a statement timed out" in (await errors())["adder on numbers"]

        async def has_no_errors():
            return not await errors()

        slow.clear()
        await eventually(lambda: sum_is(connections, 36))
        await eventually(has_no_errors)
    assert not await connections.database.read(
        lambda connection: connection.execute(select(dead_letters)).all()
    )


async def test_a_job_whose_lease_passed_to_another_stops_and_leaves_that_lease_alone(
    connections, monkeypatch
):
    monkeypatch.setattr("workers.runtime.runner.LEASE", 600)
    started, ended = asyncio.Event(), asyncio.Event()

    async def run(now):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    async with running(connections, PeriodicJob("endless", HOUR, run)):
        await started.wait()
        # Another process claims the job like this once the first has been paused for longer than its lease.
        later = clock.now() + HOUR
        assert await connections.database.write(jobs.claim, "endless", "successor", later, later + HOUR)
        await asyncio.wait_for(ended.wait(), 30)

    assert await connections.database.read(jobs.due_at, "endless") == later + HOUR
    assert await connections.database.write(jobs.renew, "endless", "successor", later)
