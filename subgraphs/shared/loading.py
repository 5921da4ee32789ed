"""How resolvers read: in batches, so that a list of entities costs one query, and within the work budget."""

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

READ_WORK = 300
KEY_WORK = 20
ITEM_WORK = 10
# A batch cannot pause halfway.
MAX_BATCH = 250
# Leaves most of Postgres's pool to other requests, and to the checks of stations' keys.
READS_AT_ONCE = 3
SQLITE_STEPS = 4_000
SQLITE_STEPS_WORK = 200


def _work_of_items(found: object) -> int:
    return ITEM_WORK * len(found) if type(found) is list else 0


class Loader(Generic[K, V]):
    def __init__(
        self,
        find: Callable[[list[K]], Awaitable[Mapping[K, V]]],
        key_work: int = KEY_WORK,
        weigh: Callable[[V], int] = _work_of_items,
        max_batch: int | None = MAX_BATCH,
    ) -> None:
        """Each key is charged `key_work` before it is read, and its value's `weigh` afterwards."""

        async def in_order(keys: list[K]) -> list[V | None]:
            await work.checkpoint(key_work * len(keys))
            found = await find(keys)
            work.spend(sum(map(weigh, found.values())))
            return [found.get(key) for key in keys]

        self._batches = DataLoader(in_order, max_batch_size=max_batch)
        if budget := work.current():
            # Loaders are in reference cycles, so their rows would otherwise wait for the garbage collector.
            budget.at_end(self._batches.clear_all)

    async def load(self, key: K) -> V | None:
        value = await self._batches.load(key)
        # A batch wakes all its resolvers at once, and together they could hold the loop for long.
        await work.checkpoint()
        return value


class MeteredDatabase:
    """The database for one answer's resolvers. Each read is charged to the request, and waits its turn."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.write = database.write

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        async with self.turn(READ_WORK):
            found: T = await self._database.read(_metered, work.current(), query, args, kwargs)
        work.spend(_work_of_items(found))
        return found

    async def read_history(
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """One at a time, so that each knows how much of the budget the others have left."""
        async with self._history:
            await work.checkpoint(READ_WORK)
            found: T = await self._database.read_history(_metered, work.current(), query, args, kwargs)
        return found

    @asynccontextmanager
    async def turn(self, units: int) -> AsyncIterator[None]:
        """Also for a read from another server, such as the search index."""
        async with self._reads:
            await work.checkpoint(units)
            yield

    @cached_property
    def _reads(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(READS_AT_ONCE)

    @cached_property
    def _history(self) -> asyncio.Lock:
        return asyncio.Lock()


def _metered(
    connection: Connection, budget: work.Budget | None, query: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    """SQLite runs in this process, so the steps of its statements are charged too."""
    if budget is None or is_postgres(connection):
        return query(connection, *args, **kwargs)
    driver: Any = connection.connection.driver_connection
    driver.set_progress_handler(lambda: budget.spend(SQLITE_STEPS_WORK), SQLITE_STEPS)
    try:
        return query(connection, *args, **kwargs)
    except exc.OperationalError:
        # SQLite reports an exception in the handler only as "interrupted".
        budget.spend(0)
        raise
    finally:
        driver.set_progress_handler(None, 0)
