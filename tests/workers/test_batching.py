"""Tests how the runner batches records: the interval between batches, and the size of SQLite writes."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import replace

import pytest

from core import clock
from core.events.changes import CHANGES, tag
from core.log.base import MAX_BATCH_MESSAGES
from core.weather.forecasts import Step, new_forecast
from tests.support.fixtures import embedded_only, eventually, running
from tests.workers.test_runner import NUMBERS, one_each
from workers import forecast_alerts, forecasts, pipeline
from workers.runtime.runner import BURST_RECORDS, SQLITE_MAX_RECORDS, SQLITE_MAX_SLOW_EVENTS
from workers.runtime.task_types import ExternalConsumer, SqlConsumer

ONE_HOUR = 3600


def recording_consumer(writes, min_batch_interval):
    def apply(connection, numbers):
        writes.append(numbers)
        return []

    return SqlConsumer("noting", NUMBERS, apply, min_batch_interval)


async def test_the_batch_interval_does_not_delay_a_single_record(connections):
    writes = []
    async with running(connections, recording_consumer(writes, ONE_HOUR)):
        for number in range(3):
            await connections.log.append(one_each([number]), 30)
            await eventually(lambda number=number: [number] in writes)


@embedded_only
async def test_the_batch_after_a_burst_waits_for_the_batch_interval(connections):
    writes, burst = [], list(range(BURST_RECORDS))
    await connections.log.append(one_each(burst), 30)
    started_at = time.monotonic()
    async with running(connections, recording_consumer(writes, 1)):
        await eventually(lambda: writes == [burst])
        await connections.log.append(one_each([99]), 30)
        await eventually(lambda: writes == [burst, [99]])
    assert time.monotonic() - started_at >= 0.99


@embedded_only
async def test_an_external_consumer_waits_only_after_a_large_batch(connections):
    delivered, few, many = [], list(range(BURST_RECORDS)), list(range(10_000, 10_400))

    async def deliver(numbers):
        delivered.append(numbers)
        return []

    await connections.log.append(one_each(few), 30)
    async with running(connections, ExternalConsumer("noting", NUMBERS, deliver, ONE_HOUR)):
        await eventually(lambda: delivered)
        await connections.log.append(NUMBERS.messages("a", many), 30)
        await eventually(lambda: len(delivered) == 2)
        await connections.log.append(one_each([99]), 30)
        await asyncio.sleep(0.3)

    assert delivered == [few, many]


@embedded_only
async def test_a_backlog_is_not_delayed_and_reaches_sqlite_in_small_writes_in_order(connections):
    writes, backlog = [], list(range(2 * MAX_BATCH_MESSAGES + 10))
    await connections.log.append(one_each(backlog), 30)
    async with running(connections, recording_consumer(writes, ONE_HOUR)):
        await eventually(lambda: [number for write in writes for number in write] == backlog)
    assert max(map(len, writes)) == SQLITE_MAX_RECORDS


@embedded_only
@pytest.mark.parametrize("worker", [pipeline, forecasts, forecast_alerts])
async def test_forecasts_reach_sqlite_a_few_at_a_time(connections, worker):
    writes, consumer, now = [], worker.tasks(connections)[0], clock.now()
    events = [new_forecast("a", str(number), now, [Step(now)], [], now) for number in range(20)]
    if consumer.topic is CHANGES:
        events = [tag("forecast", event.location) for event in events]
    await connections.log.append([consumer.topic.messages("a", [event])[0] for event in events], 30)

    async with running(connections, replace(consumer, apply=recording_consumer(writes, 0).apply)):
        await eventually(lambda: [event for write in writes for event in write] == events)

    assert max(map(len, writes)) == SQLITE_MAX_SLOW_EVENTS


async def test_a_batch_holds_all_records_that_arrived_during_the_previous_batch(connections):
    await connections.log.append(one_each([0]), 30)
    async with aclosing(connections.log.consume("noting", NUMBERS)) as batches:
        await anext(batches)
        for number in (1, 2, 3):
            await connections.log.append(one_each([number]), 30)
        assert [record.value for record in await anext(batches)] == [b"[1]", b"[2]", b"[3]"]
