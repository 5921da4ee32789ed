"""Makes a view anew while it serves.

Each write holds the lock of the view's worker on one location and replaces rows with finished ones,
so no reader meets a gap and no live event is lost.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial

from sqlalchemy import Connection, select

from core import clock
from core.changes import announce, tag
from core.clock import DAY, Millis
from core.connections import Connections
from core.database import rows
from core.database.base import Database
from core.weather.validation import EARLIEST
from stores import forecast_events, tags
from stores import forecasts as forecast_store
from stores.readings import appending
from workers import current, forecasts, history, reconciler, recounting
from workers.history import rebuilding

PAGE = 1000


async def every_location(database: Database) -> AsyncIterator[str]:
    """Yields the id of every location that has ever had a reading or a forecast."""
    after = ""
    while ids := await database.read(_locations_after, after):
        for after in ids:
            yield after


def _locations_after(connection: Connection, after: str) -> list[str]:
    ids: set[str] = set()
    for column in (appending.streams.c.location, forecast_events.streams.c.location):
        ids.update(
            connection.scalars(select(column).distinct().where(column > after).order_by(column).limit(PAGE))
        )
    return sorted(ids)[:PAGE]


async def _rebuild_each_location(
    worker: str, change: Callable[[Connection, str], Iterable[str]], connections: Connections
) -> None:
    """Runs `change` for each location under the worker's lock. `change` returns the cache tags to evict."""

    def locked(connection: Connection, location: str) -> None:
        rows.lock(connection, worker, [location])
        connections.log.stage(connection, announce(change(connection, location)))

    async for location in every_location(connections.database):
        await connections.database.write(locked, location)


def _replace_forecasts(connection: Connection, location: str) -> list[str]:
    forecast_store.forget(connection, [location])
    forecast_store.record(connection, forecast_events.at(connection, location))
    return [tag("forecast", location)]


async def _rebuild_history(connections: Connections) -> None:
    def locked(
        connection: Connection, location: str, rebuild_batch: Callable[[Connection, str], int | None]
    ) -> int | None:
        rows.lock(connection, history.NAME, [location])
        progress = rebuild_batch(connection, location)
        connections.log.stage(connection, announce(tags.all_history(location)))
        return progress

    async for location in every_location(connections.database):
        while await connections.database.write(locked, location, rebuilding.seal_some):
            pass
        for _, source in await connections.database.read(appending.origins_at, location):
            for step in (rebuilding.sum_up_hours, rebuilding.sum_up_days):
                start: Millis | None = EARLIEST - DAY
                while start is not None:
                    rebuild_batch = partial(step, source=source, start=start)
                    start = await connections.database.write(locked, location, rebuild_batch)


VIEWS: dict[str, Callable[[Connections], Awaitable[object]]] = {
    "current": partial(_rebuild_each_location, current.NAME, current.rebuild),
    "forecasts": partial(_rebuild_each_location, forecasts.NAME, _replace_forecasts),
    "history": _rebuild_history,
    "search": reconciler.rebuild,
    "trending": lambda connections: recounting.rebuild(connections, clock.now()),
}
