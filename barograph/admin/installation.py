"""Opens an installation's database and event log (Kafka or a SQL table), and sets them up on first use.

With SQLite, the data is in a local folder. Every process that uses the folder holds a shared lock on it, and
a restore holds an exclusive lock, so a restore never runs while the data is in use.
"""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from core.connections import Connections
from core.database import migrate
from core.database.base import Database
from core.database.sqlite import SqliteDatabase
from core.errors import BarographError
from core.settings import Settings
from stores import locations
from stores.locations.seeding import CITY_POPULATION, STARTUP_POPULATION, lacks_towns, seed_within

STARTUP_SEEDING_SECONDS = 3
LOCK_POLL_SECONDS = 0.05
REPLACING_FOLDER = "replacing"
"""The subfolder that holds the old data during a restore. If it is left over, a restore was interrupted."""


@asynccontextmanager
async def open_installation(
    settings: Settings,
    *,
    upgrade: bool = False,
    wait_for_towns: bool = False,
    while_seeding: Callable[[], None] = lambda: None,
) -> AsyncIterator[Connections]:
    """Yields the connections, after migrating the database and loading the airports and larger towns.

    An existing Postgres database (`settings.database_url`) is migrated only with `upgrade`. That option also
    loads the small towns and updates the regions, which are otherwise left to the `places` worker.

    If that worker has small towns to load anyway, a slow machine leaves it some of the larger ones too, so
    that a server is ready soon. `wait_for_towns` prevents that, for a command that runs no worker.
    Otherwise `while_seeding` runs in a thread while a new database waits for its first locations.
    """
    async with open_without_setup(settings) as connections:
        await _set_up(connections, upgrade, wait_for_towns, while_seeding)
        yield connections


@asynccontextmanager
async def open_without_setup(settings: Settings) -> AsyncIterator[Connections]:
    """Yields the connections without migrating the database or loading any locations."""
    with shared_folder_lock(settings):
        connections = Connections(settings)
        try:
            yield connections
        finally:
            await connections.close()


async def _set_up(
    connections: Connections, upgrade: bool, wait_for_towns: bool, while_seeding: Callable[[], None]
) -> None:
    database, settings = connections.database, connections.settings
    revision = await database.read(migrate.revision)
    if not await database.read(migrate.is_up_to_date):
        # Processes of the older version may still be using a Postgres database, so it is migrated only on
        # request.
        if revision and settings.database_url and not upgrade:
            raise BarographError("the database is from an older Barograph; run `barograph migrate`")
        await database.write(migrate.upgrade)
        if await database.read(migrate.has_old_readings):
            await _convert_readings(database)
    async with _seeding_turn(settings):
        if upgrade or wait_for_towns or settings.min_population >= STARTUP_POPULATION:
            await locations.seed(connections, max(settings.min_population, STARTUP_POPULATION))
        elif await database.read(lacks_towns, CITY_POPULATION):
            await asyncio.gather(
                seed_within(connections, STARTUP_SEEDING_SECONDS), asyncio.to_thread(while_seeding)
            )
    if upgrade:
        # Imported here because it loads the modules for the search index, which most commands never need.
        from workers import places

        await places.load(connections, in_background=False)


@asynccontextmanager
async def _seeding_turn(settings: Settings) -> AsyncIterator[None]:
    """Lets one process at a time seed a data folder, so that those of `serve --workers` do the work once."""
    if settings.database_url:
        yield
        return
    descriptor = os.open(settings.data, os.O_RDONLY)
    try:
        # Polling, unlike a blocking lock in a thread, can be cancelled.
        while not _try_lock(descriptor, fcntl.LOCK_EX):  # noqa: ASYNC110
            await asyncio.sleep(LOCK_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


async def _convert_readings(database: Database) -> None:
    """Converts readings that an older version stored to the current format."""
    # Imported here because it loads numpy, which most commands never need.
    from workers.maintenance.format_upgrade import convert

    await convert(database)
    if isinstance(database, SqliteDatabase):
        await database.shrink()


@contextmanager
def shared_folder_lock(settings: Settings) -> Iterator[None]:
    """Marks the data folder as in use, which prevents a restore. With Postgres, no lock is needed."""
    if settings.database_url:
        yield
        return
    folder = settings.data
    with _file_lock(
        folder, fcntl.LOCK_SH, f"{folder} is being restored; try again when the restore has finished"
    ):
        if (folder / REPLACING_FOLDER).exists():
            raise BarographError(f"a restore into {folder} was cut short; run `barograph restore` again")
        yield


@contextmanager
def exclusive_folder_lock(folder: Path) -> Iterator[None]:
    """Locks the data folder for a restore. Raises if any other process is using it."""
    busy_message = (
        f"Barograph is running on {folder}, so nothing was changed; stop it first, "
        "or set BAROGRAPH_DATA to another folder to restore beside it"
    )
    with _file_lock(folder, fcntl.LOCK_EX, busy_message):
        yield


@contextmanager
def _file_lock(folder: Path, lock_type: int, busy_message: str) -> Iterator[None]:
    """Takes a file lock without waiting. The kernel releases the lock if the process dies."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The file is empty, and exists only to be locked by the processes that use the folder.
    descriptor = os.open(folder / "barograph.users", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not _try_lock(descriptor, lock_type):
            raise BarographError(busy_message)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, lock_type: int) -> bool:
    try:
        fcntl.flock(descriptor, lock_type | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
