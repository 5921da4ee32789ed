import asyncio
import gc
import weakref
from itertools import count

import pytest

from core import work
from core.work import LARGE_REQUEST_UNITS, SMALL_REQUEST_UNITS, Budget, WorkLimitError, scheduler
from core.work.scheduler import BusyError
from tests.support.fixtures import eventually

LIMIT = 3 * LARGE_REQUEST_UNITS


@pytest.fixture
def clock(monkeypatch):
    """Replaces the scheduler's clock with one that advances by a third of a time slice on each call."""
    ticks = count()
    monkeypatch.setattr(scheduler, "monotonic", lambda: next(ticks) * scheduler.SLICE_SECONDS / 3)


async def run_large_request(caller, log, release):
    with Budget(LIMIT, caller) as budget:
        await budget.checkpoint(2 * LARGE_REQUEST_UNITS)
        log.append(caller)
        await release.get()


async def test_the_tasks_of_a_request_share_its_budget_and_stop_when_it_ends():
    async def orphaned_task():
        while True:
            await work.checkpoint(1)
            await asyncio.sleep(0)

    with Budget(1000) as budget:
        task = asyncio.create_task(orphaned_task())
        await asyncio.sleep(0)
        assert budget.spent == 1

    with pytest.raises(WorkLimitError):
        await task
    assert budget.spent == 2


async def test_a_request_that_never_awaits_anything_else_still_lets_others_run(clock):
    steps = []

    async def busy():
        with Budget() as budget:
            budget.spend(SMALL_REQUEST_UNITS)
            for _ in range(50):
                await budget.checkpoint(1)
                steps.append("busy")

    async def small():
        with Budget() as budget:
            for _ in range(50):
                await budget.checkpoint(1)
            steps.append("small")

    await asyncio.gather(busy(), small())

    assert 0 < steps.index("small") < 5


async def test_large_requests_run_one_at_a_time_and_their_callers_take_turns(monkeypatch):
    monkeypatch.setattr(scheduler, "STALLED_SECONDS", 600)
    log, release = [], asyncio.Queue()
    tasks = [asyncio.create_task(run_large_request(caller, log, release)) for caller in "aaab"]

    for running in range(1, 5):
        await eventually(lambda running=running: len(log) >= running)
        assert len(log) == running
        release.put_nowait(None)

    await asyncio.gather(*tasks)
    assert log == list("abaa")


async def test_a_caller_with_a_full_queue_is_rejected_and_another_is_not(monkeypatch):
    monkeypatch.setattr(scheduler, "STALLED_SECONDS", 600)
    log, release = [], asyncio.Queue()
    callers = "a" * (scheduler.MAX_QUEUED_PER_CALLER + 2) + "b"
    tasks = [asyncio.create_task(run_large_request(caller, log, release)) for caller in callers]

    with pytest.raises(BusyError, match="send fewer large queries"):
        await tasks.pop(-2)
    for _ in tasks:
        release.put_nowait(None)

    await asyncio.gather(*tasks)
    assert len(log) == len(callers) - 1


async def test_a_stalled_large_request_does_not_block_the_next(monkeypatch):
    monkeypatch.setattr(scheduler, "STALLED_SECONDS", 0.01)
    log, never = [], asyncio.Queue()
    tasks = [asyncio.create_task(run_large_request(caller, log, never)) for caller in "ab"]

    await eventually(lambda: log == ["a", "b"])
    for task in tasks:
        task.cancel()


async def test_garbage_is_collected_after_a_large_request_and_not_during_it():
    class Cycle:
        pass

    with Budget() as budget:
        await budget.checkpoint(2 * LARGE_REQUEST_UNITS)
        gc.collect()
        cycle = Cycle()
        cycle.own = cycle
        is_alive = weakref.ref(cycle)
        del cycle
        rows = [[number] for number in range(100_000)]
        assert is_alive()

    await eventually(lambda: is_alive() is None, seconds=5)
    assert rows


async def test_a_burst_from_one_caller_delays_neither_ingestion_nor_another_caller(clock):
    finished, running, most_running = [], set(), 0

    async def request(caller, steps):
        nonlocal most_running
        with Budget(caller=caller) as budget:
            await budget.start()
            running.add(budget)
            most_running = max(most_running, len(running))
            for _ in range(steps):
                await budget.checkpoint(SMALL_REQUEST_UNITS)
            running.remove(budget)
        finished.append(caller)

    async def reading():
        await asyncio.sleep(0)
        return len(running) + len(finished)

    *_, started_before_reading = await asyncio.gather(
        *(request("crowd", 4) for _ in range(150)), request("other", 1), reading()
    )

    assert started_before_reading <= 2 * scheduler.STARTS_PER_TURN
    assert finished.index("other") < 10
    assert most_running < 3 * scheduler.MAX_PAUSED_PER_CALLER
