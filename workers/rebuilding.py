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
    """Those that ever had a reading or a forecast."""
    after = ""
    while ids := await database.read(_locations_after, after):
        for after in ids:
            yield after


def _locations_after(connection: Connection, after: str) -> list[str]:
    found: set[str] = set()
    for column in (appending.streams.c.location, forecast_events.streams.c.location):
        found.update(
            connection.scalars(select(column).distinct().where(column > after).order_by(column).limit(PAGE))
        )
    return sorted(found)[:PAGE]


async def _by_location(
    worker: str, change: Callable[[Connection, str], Iterable[str]], connections: Connections
) -> None:
    """`change` returns the tags to announce."""

    def locked(connection: Connection, location: str) -> None:
        rows.lock(connection, worker, [location])
        connections.log.stage(connection, announce(change(connection, location)))

    async for location in every_location(connections.database):
        await connections.database.write(locked, location)


def _replace_forecasts(connection: Connection, location: str) -> list[str]:
    forecast_store.forget(connection, [location])
    forecast_store.record(connection, forecast_events.at(connection, location))
    return [tag("forecast", location)]


async def _history(connections: Connections) -> None:
    def locked(
        connection: Connection, location: str, some: Callable[[Connection, str], int | None]
    ) -> int | None:
        rows.lock(connection, history.NAME, [location])
        reached = some(connection, location)
        connections.log.stage(connection, announce(tags.all_history(location)))
        return reached

    async for location in every_location(connections.database):
        while await connections.database.write(locked, location, rebuilding.seal_some):
            pass
        for _, source in await connections.database.read(appending.origins_at, location):
            for step in (rebuilding.sum_up_hours, rebuilding.sum_up_days):
                start: Millis | None = EARLIEST - DAY
                while start is not None:
                    some = partial(step, source=source, start=start)
                    start = await connections.database.write(locked, location, some)


VIEWS: dict[str, Callable[[Connections], Awaitable[object]]] = {
    "current": partial(_by_location, current.NAME, current.rebuild),
    "forecasts": partial(_by_location, forecasts.NAME, _replace_forecasts),
    "history": _history,
    "search": reconciler.rebuild,
    "trending": lambda connections: recounting.rebuild(connections, clock.now()),
}
