import asyncio
from contextlib import suppress

from core.runtime import tasks


async def test_a_task_that_swallows_its_cancellation_is_still_stopped(monkeypatch):
    monkeypatch.setattr(tasks, "CANCEL_AGAIN_AFTER", 0.01)

    async def ignore_first_cancellation():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    task = asyncio.create_task(ignore_first_cancellation())
    await asyncio.sleep(0)
    await tasks.stop(task, None)

    assert task.cancelled()


async def test_a_job_restarts_after_a_cancellation_that_was_not_meant_for_it(monkeypatch):
    monkeypatch.setattr(tasks, "MAX_BACKOFF_SECONDS", 0)
    library_future, restarted = asyncio.Future(), asyncio.Event()
    library_future.cancel()
    steps = iter([library_future])

    async def job():
        if step := next(steps, None):
            await step
        restarted.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(tasks.keep_running("the job", job))
    await asyncio.wait_for(restarted.wait(), 30)
    await tasks.stop(task)

    assert task.cancelled()
