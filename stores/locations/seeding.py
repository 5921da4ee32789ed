"""Seeds a new database with the world's towns and airports. A child process, `gazetteer.py`,
builds the rows.
"""

import asyncio
import sys
from contextlib import suppress

import msgspec
from sqlalchemy import Column, Connection, Integer, Table, func, select

from core.database import rows
from core.database.base import Database, is_postgres, metadata
from core.errors import BarographError
from stores.locations.records import location_terms, locations

# The child writes one JSON line for each chunk of rows: [table name, rows].
MAX_CHUNK_BYTES = 8 * 1024 * 1024
_CHUNK_DECODER = msgspec.json.Decoder(tuple[str, list[rows.Values]])

# A row is written when seeding finishes. It means that every town of at least that population is stored.
seeds = Table(
    "location_seeds", metadata, Column("min_population", Integer, primary_key=True, autoincrement=False)
)


def seeded_population(connection: Connection) -> int | None:
    """Returns the smallest population down to which seeding has finished, or None if it never has."""
    lowest: int | None = connection.scalar(select(func.min(seeds.c.min_population)))
    return lowest


async def seed(database: Database, min_population: int) -> bool:
    """Adds the missing locations, and returns whether seeding was needed.

    It is safe to interrupt, or to run concurrently.
    """
    seeded = await database.read(seeded_population)
    if seeded is not None and seeded <= min_population:
        return False
    # -P stops Python from importing a folder named `stores` in the working directory instead of this package.
    command = (sys.executable, "-P", "-m", "stores.locations.gazetteer", str(min_population))
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe, limit=MAX_CHUNK_BYTES)
    try:
        assert child.stdout
        async for line in child.stdout:
            # A line without a newline was cut short by the child's death, which is reported below.
            if line.endswith(b"\n"):
                table, chunk = _CHUNK_DECODER.decode(line)
                await database.write(_write, metadata.tables[table], chunk)
    except BaseException:
        with suppress(ProcessLookupError):
            child.kill()
        raise
    finally:
        _, stderr = await child.communicate()
    if child.returncode:
        reason = stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BarographError(f"cannot load the locations: {reason or f'exit status {child.returncode}'}")
    await database.write(_finish, min_population)
    return True


def _write(connection: Connection, table: Table, chunk: list[rows.Values]) -> None:
    rows.lock(connection, "seed", [table.name])
    rows.put_new(connection, table, chunk)


def _finish(connection: Connection, min_population: int) -> None:
    if is_postgres(connection):
        # Until it has statistics, Postgres plans searches as if the tables were empty.
        connection.exec_driver_sql(f"ANALYZE {locations.name}, {location_terms.name}")
    rows.put_new(connection, seeds, [(min_population,)])
