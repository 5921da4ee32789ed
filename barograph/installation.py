"""Opens an installation's data, and sets it up on first use."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from barograph.data_folder import in_use
from core.changes import announce
from core.connections import Connections
from core.database import migrate
from core.database.base import Database
from core.database.sqlite import SqliteDatabase
from core.errors import BarographError
from core.settings import Settings
from stores import locations
from stores.tags import SQL_PLACES


@asynccontextmanager
async def opened(settings: Settings, *, upgrade: bool = False) -> AsyncIterator[Connections]:
    """Yields the connections, after migrating the database and loading the locations if necessary.

    An existing Postgres database is migrated only with `upgrade`.
    """
    async with opened_as_found(settings) as connections:
        await _set_up(connections, upgrade)
        yield connections


@asynccontextmanager
async def opened_as_found(settings: Settings) -> AsyncIterator[Connections]:
    """Yields the connections without migrating the database or loading any locations."""
    with in_use(settings):
        connections = Connections(settings)
        try:
            yield connections
        finally:
            await connections.close()


async def _set_up(connections: Connections, upgrade: bool) -> None:
    database, settings = connections.database, connections.settings
    revision = await database.read(migrate.revision)
    if not await database.read(migrate.is_up_to_date):
        # Processes of the older version may still be using a cluster's database, so the operator decides when
        # to migrate it.
        if revision and settings.database_url and not upgrade:
            raise BarographError("the database is from an older Barograph; run `barograph migrate`")
        await database.write(migrate.upgrade)
        if await database.read(migrate.has_old_readings):
            await _convert_readings(database)
    if await locations.seed(database, settings.min_population) and revision:
        # Other processes may be serving already, and their cached searches lack the new locations.
        await database.write(connections.log.stage, announce([SQL_PLACES]))


async def _convert_readings(database: Database) -> None:
    """Converts readings that an older version stored to the current format."""
    # Imported here because it loads numpy, which most commands never need.
    from workers.upgrading import convert

    await convert(database)
    if isinstance(database, SqliteDatabase):
        await database.shrink()
