"""Tests the runner's graceful shutdown, and its health check of the tasks that it runs."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from core.errors import UnavailableError
from core.events.changes import CHANGES, change_messages
from core.runtime.tasks import stop
from tests.support.fixtures import embedded_only
from workers.runtime.runner import Runner
from workers.runtime.task_types import ExternalConsumer


@asynccontextmanager
async def blocked_runner(connections):
    """Yields a runner whose consumer is blocked in its first batch until the `proceed` event is set."""
    started, proceed, delivered = asyncio.Event(), asyncio.Event(), []

    async def deliver(tags):
        started.set()
        await proceed.wait()
        delivered.extend(tags)
        return []

    runner, consumer = (
        Runner(connections.database, connections.log),
        ExternalConsumer("slow", CHANGES, deliver),
    )
    running = asyncio.create_task(runner.run([consumer]))
    try:
        await connections.log.append(change_messages(["first"]), 30)
        await started.wait()
        yield runner, consumer, proceed, delivered
    finally:
        await stop(running)


async def test_a_drain_commits_the_batch_in_progress_and_starts_no_other(connections):
    async with blocked_runner(connections) as (runner, _, proceed, delivered):
        draining = asyncio.create_task(runner.drain(120))
        await connections.log.append(change_messages(["second"]), 30)
        assert not draining.done()
        proceed.set()
        await draining

    assert delivered == ["first"]
    assert await connections.log.lag("slow", CHANGES) == 1


@embedded_only
async def test_a_stuck_batch_is_reported_and_a_drain_leaves_it_for_the_next_process(connections, monkeypatch):
    async with blocked_runner(connections) as (runner, consumer, _, _):
        await runner.check([consumer])
        monkeypatch.setattr("workers.runtime.runner.STUCK_SECONDS", 0)
        with pytest.raises(UnavailableError, match="one try of a batch"):
            await runner.check([consumer])
        await runner.drain(0.05)
        with pytest.raises(UnavailableError, match="has ended"):
            await runner.check([consumer])

    assert await connections.log.lag("slow", CHANGES) == 1
