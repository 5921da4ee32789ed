"""Provides test databases that are already seeded with the built-in locations (cities and airports).

Seeding takes several seconds, so it is done once in a template database, which each test copies.
The default template has the towns of at least 15,000 people. Pass `min_population` to get smaller ones.
"""

import fcntl
import hashlib
import shutil
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path
from sqlalchemy import select

from barograph.admin.installation import open_installation
from core.connections import DATABASE_FILE
from core.database import rows
from core.settings import Settings
from stores.locations import region_names, seeding
from stores.locations.records import location_terms, locations
from stores.locations.seeding import STARTUP_POPULATION

ROOT = Path(__file__).parents[2]
_TEMPLATE_INPUTS = [
    "constraints.txt",
    "migrations/versions/*.py",
    "stores/locations/*.py",
    "stores/locations/*/*.txt",
]
LARGE_CITY = 1_000_000


@contextmanager
def _template(min_population):
    """Yields the template's name and folder, while holding a lock against other test runs.

    The name is a hash of the files that determine the template's contents.
    """
    sources = sorted(path for pattern in _TEMPLATE_INPUTS for path in ROOT.glob(pattern))
    prefix = f"towns_{min_population}"
    name = f"{prefix}_{hashlib.sha256(b''.join(path.read_bytes() for path in sources)).hexdigest()[:12]}"
    cache = user_cache_path("barograph", ensure_exists=True)
    with (cache / f"{prefix}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for outdated in {*cache.glob(f"{prefix}_*")} - {cache / name}:
            shutil.rmtree(outdated)
        yield name, cache / name


async def _migrate_and_seed(settings):
    async with open_installation(settings, upgrade=True):
        pass


async def copy_to_sqlite(folder, min_population=STARTUP_POPULATION):
    with _template(min_population) as (_, template):
        await _migrate_and_seed(Settings(data=template, min_population=min_population))
        shutil.copy(template / DATABASE_FILE, folder)


async def copy_to_postgres(connection, server_url, database, min_population=STARTUP_POPULATION):
    with _template(min_population) as (name, _):
        if not await connection.fetchval("SELECT 1 FROM pg_database WHERE datname = $1", name):
            await connection.execute(f"CREATE DATABASE {name}")
        await _migrate_and_seed(Settings(database_url=f"{server_url}/{name}", min_population=min_population))
        await connection.execute(f"CREATE DATABASE {database} TEMPLATE {name} STRATEGY FILE_COPY")


def mark_as_seeded(connection):
    """Stops a server from loading any built-in location into the database, or updating their regions."""
    rows.put_new(connection, seeding.seeds, [(0,)])
    rows.put(connection, seeding.seed_state, [("gazetteer", region_names.VERSION, 0)])


async def keep_large_cities(settings):
    """Deletes all locations but the large cities.

    Tests that run the search-index worker need this, because indexing every location takes half a minute.
    """

    def delete_small_locations(connection):
        connection.execute(locations.delete().where(locations.c.population < LARGE_CITY))
        is_kept = select(locations.c.id).where(locations.c.id == location_terms.c.location).exists()
        connection.execute(location_terms.delete().where(~is_kept))

    async with open_installation(settings) as connections:
        await connections.database.write(delete_small_locations)
