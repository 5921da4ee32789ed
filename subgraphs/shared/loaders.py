"""Data loaders and database access for resolvers.

Loaders batch reads, so that a list of entities costs one SQL query. Every read is charged to the request's
work budget, which limits the CPU that one request may use. The `*_WORK` constants are in units of about one
microsecond.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any, Concatenate, Generic, TypeVar

from aiodataloader import DataLoader
from sqlalchemy import Connection, exc

from core import work
from core.database.base import Database, P, T, is_postgres

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

# The charges for each database read, for each key of a batch, and for each item of a list that is loaded.
READ_WORK = 300
KEY_WORK = 20
ITEM_WORK = 10
# The most keys in a batch. It is limited because a request cannot be paused in the middle of a batch.
MAX_BATCH = 250
# The most reads that one response runs at a time. This leaves most of the Postgres pool for other requests,
# and for authenticating stations.
MAX_CONCURRENT_READS = 3
# SQLITE_STEPS_WORK is charged for every SQLITE_STEPS instructions that SQLite's virtual machine executes.
SQLITE_STEPS = 4_000
SQLITE_STEPS_WORK = 200


def _work_of_items(result: object) -> int:
    return ITEM_WORK * len(result) if type(result) is list else 0


class Loader(Generic[K, V]):
    """A DataLoader that charges the work budget. `load` returns None for a key that is not found."""

    def __init__(
        self,
        load_batch: Callable[[list[K]], Awaitable[Mapping[K, V]]],
        key_work: int = KEY_WORK,
        value_work: Callable[[V], int] = _work_of_items,
        max_batch: int | None = MAX_BATCH,
    ) -> None:
        """`key_work` is charged for each key before the read, and `value_work` for each value after it."""

        async def load_in_order(keys: list[K]) -> list[V | None]:
            # `checkpoint` charges the budget, and pauses the request if others need the event loop.
            await work.checkpoint(key_work * len(keys))
            result = await load_batch(keys)
            work.spend(sum(map(value_work, result.values())))
            return [result.get(key) for key in keys]

        self._batches = DataLoader(load_in_order, max_batch_size=max_batch)
        if budget := work.current():
            # Loaders are part of reference cycles, so without this their rows would stay in memory until the
            # next garbage collection.
            budget.at_end(self._batches.clear_all)

    async def load(self, key: K) -> V | None:
        value = await self._batches.load(key)
        # A finished batch wakes all its resolvers at once, and together they could block the event loop for a
        # long time.
        await work.checkpoint()
        return value


class MeteredDatabase:
    """Database access for one response. It charges reads to the budget, and limits their concurrency."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.write = database.write

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        async with self.read_slot(READ_WORK):
            result: T = await self._database.read(_run_metered, work.current(), query, args, kwargs)
        work.spend(_work_of_items(result))
        return result

    async def read_heavy(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs heavy history queries one at a time, so that each knows how much budget is left."""
        async with self._history_lock:
            await work.checkpoint(READ_WORK)
            result: T = await self._database.read_heavy(_run_metered, work.current(), query, args, kwargs)
        return result

    @asynccontextmanager
    async def read_slot(self, units: int) -> AsyncIterator[None]:
        """Waits until another read (SQL, Elasticsearch or Redis) is allowed, and charges `units`."""
        async with self._read_slots:
            await work.checkpoint(units)
            yield

    @cached_property
    def _read_slots(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(MAX_CONCURRENT_READS)

    @cached_property
    def _history_lock(self) -> asyncio.Lock:
        return asyncio.Lock()


def _run_metered(
    connection: Connection, budget: work.Budget | None, query: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    """Runs the query. SQLite uses this process's CPU, so its instructions are charged to the budget."""
    if budget is None or is_postgres(connection):
        return query(connection, *args, **kwargs)
    driver: Any = connection.connection.driver_connection
    driver.set_progress_handler(lambda: budget.spend(SQLITE_STEPS_WORK), SQLITE_STEPS)
    try:
        return query(connection, *args, **kwargs)
    except exc.OperationalError:
        # SQLite reports an exception from the progress handler only as "interrupted". This raises the
        # budget's own error again.
        budget.spend(0)
        raise
    finally:
        driver.set_progress_handler(None, 0)
