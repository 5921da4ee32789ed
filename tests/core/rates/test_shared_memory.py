import asyncio
import multiprocessing

from core.rates.counters import Count, SharedMemoryCounterStore

ADDITIONS = 30_000


def test_processes_that_count_concurrently_lose_no_counts():
    store = SharedMemoryCounterStore()

    async def count():
        for _ in range(ADDITIONS):
            await store.add([Count("caller", 1, 3600)])

    fork = multiprocessing.get_context("fork")
    processes = [fork.Process(target=lambda: asyncio.run(count())) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()

    [total] = asyncio.run(store.add([Count("caller", 0, 3600)]))
    assert total.requests == 2 * ADDITIONS
