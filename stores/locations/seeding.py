"""Seeds the database with the world's towns and airports, and keeps their regions up to date.

A child process, `gazetteer.py`, builds the rows. Every function here is safe to interrupt, and to run in two
processes at once.
"""

import asyncio
import logging
import struct
import sys
import time
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

import msgspec
from sqlalchemy import BigInteger, Column, Connection, Integer, Table, bindparam, func, select

from core import clock
from core.clock import Millis
from core.connections import Connections
from core.database import rows
from core.database.base import Key, is_postgres, metadata
from core.errors import BarographError
from core.events.changes import INVALIDATE_ALL_TAG, change_messages
from core.runtime.tasks import stop
from stores.cache_tags import SQL_LOCATIONS
from stores.locations import region_names
from stores.locations.records import LocationKind, location_terms, locations

STARTUP_POPULATION = 15_000
"""Towns of at least this population are loaded when the database is opened, and smaller ones afterwards."""
CITY_POPULATION = 100_000
"""A server never starts without the airports and the towns of at least this population."""
# A load counts as running for this long after its last write, so a process that dies leaves no flag behind.
LOAD_TIMEOUT = clock.MINUTE
POLL_SECONDS = 0.05
# The child precedes each chunk with its length. Reading lines instead would need a buffer of megabytes, which
# the server would not return to the system.
CHUNK_LENGTH = struct.Struct("!I")

# Each row means that every airport, and every town of at least that population, is stored.
seeds = Table(
    "location_seeds", metadata, Column("min_population", Integer, primary_key=True, autoincrement=False)
)
# At most one row, named _STATE_NAME.
seed_state = Table(
    "location_seed_state",
    metadata,
    Column("name", Key, primary_key=True),
    # The lowest `region_names.VERSION` from which a stored region came. 0 means that some lack their region.
    Column("region_version", Integer, nullable=False),
    Column("loading_until", BigInteger, nullable=False),
)
_STATE_NAME = "gazetteer"

logger = logging.getLogger(__name__)


class Request(msgspec.Struct, frozen=True):
    """What the child process is to print."""

    min_population: int
    seeded_population: int | None = None
    """The airports, and the towns larger than this, are already stored and are left out."""
    only_regions: bool = False
    in_background: bool = False
    """Whether a server is running, whose requests and readings must go first."""


class ChunkKind(StrEnum):
    LOCATIONS = "locations"
    TERMS = "terms"
    SEEDED = "seeded"
    """The row for `seeds`, which follows each batch of towns."""
    REGIONS = "regions"
    """Rows of a location's id and its region."""


class Version(NamedTuple):
    seeded_population: int | None
    region_version: int


Chunk = tuple[ChunkKind, list[rows.Values]]
_decode_chunk = msgspec.json.Decoder(Chunk).decode


def seeded_population(connection: Connection) -> int | None:
    """Returns the smallest population down to which all towns are stored, or None if there is none yet."""
    lowest: int | None = connection.scalar(select(func.min(seeds.c.min_population)))
    return lowest


def lacks_towns(connection: Connection, min_population: int) -> bool:
    seeded = seeded_population(connection)
    return seeded is None or seeded > min_population


def has_outdated_regions(connection: Connection) -> bool:
    """Returns whether this installation has newer names of regions than the stored locations do."""
    region_version, _ = _state(connection)
    return seeded_population(connection) is not None and region_version < region_names.installed_version()


def stable_version(connection: Connection, now: Millis) -> Version | None:
    """Identifies the built-in locations as they are stored, or returns None while a load is changing them."""
    region_version, loading_until = _state(connection)
    return None if now < loading_until else Version(seeded_population(connection), region_version)


def mark_loading(connection: Connection) -> None:
    _update_state(connection, loading_until=clock.now() + LOAD_TIMEOUT)


def missing_town_hint(connection: Connection, id: str) -> str | None:
    """Explains why no location has this id, if it looks like the id of a town."""
    if not id.isdigit() or (seeded := seeded_population(connection)) is None:
        return None
    return (
        f"only towns of at least {seeded:,} people are loaded; `barograph migrate` loads smaller ones if "
        "BAROGRAPH_MIN_POPULATION is lower than that"
    )


async def seed(connections: Connections, min_population: int, in_background: bool = False) -> bool:
    """Adds the missing locations, and returns whether any were missing."""
    database = connections.database
    if not await database.read(lacks_towns, min_population):
        return False
    if not region_names.installed_version():
        logger.warning(
            "towns outside the United States get their country as their region, because the npm registry "
            "could not be reached when Barograph was installed; install it again to correct them"
        )
    await database.write(_begin_seeding)
    seeded = await database.read(seeded_population)
    await _load(connections, Request(min_population, seeded, in_background=in_background))
    await database.write(_finish_seeding)
    return True


async def seed_within(connections: Connections, seconds: float) -> None:
    """Loads the airports and cities, and as many towns down to STARTUP_POPULATION as that time allows."""
    database = connections.database
    loading = asyncio.create_task(seed(connections, STARTUP_POPULATION))
    try:
        await asyncio.wait([loading], timeout=seconds)
        while not loading.done() and await database.read(lacks_towns, CITY_POPULATION):
            await asyncio.wait([loading], timeout=POLL_SECONDS)
        if loading.done():
            loading.result()
    finally:
        await stop(loading)


async def update_regions(connections: Connections, in_background: bool = False) -> None:
    """Corrects the regions of the stored towns and airports, if they are outdated. It adds no location."""
    database = connections.database
    if not await database.read(has_outdated_regions):
        return
    seeded = await database.read(seeded_population)
    assert seeded is not None
    await _load(connections, Request(seeded, only_regions=True, in_background=in_background))

    def finish(connection: Connection) -> None:
        _update_state(connection, region_version=region_names.installed_version(), loading_until=0)
        # Any cached response may contain a region.
        connections.log.stage(connection, change_messages([INVALIDATE_ALL_TAG]))

    await database.write(finish)


async def _load(connections: Connections, request: Request) -> None:
    # -P stops Python from importing a folder named `stores` in the working directory instead of this package.
    command = (sys.executable, "-P", "-m", "stores.locations.gazetteer", msgspec.json.encode(request))
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe)
    try:
        assert child.stdout
        while chunk := await _read_chunk(child.stdout):
            started_at = time.monotonic()
            await connections.database.write(_write, connections, request, *chunk)
            if request.in_background:
                # This leaves the database free for at least half of the time, and more when it is busy.
                await asyncio.sleep(time.monotonic() - started_at)
    except BaseException:
        with suppress(ProcessLookupError):
            child.kill()
        raise
    finally:
        _, stderr = await child.communicate()
    if child.returncode:
        reason = stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BarographError(f"cannot load the locations: {reason or f'exit status {child.returncode}'}")


async def _read_chunk(output: asyncio.StreamReader) -> Chunk | None:
    """Returns None at the end of the output, even if the child's death cut a chunk short."""
    try:
        [length] = CHUNK_LENGTH.unpack(await output.readexactly(CHUNK_LENGTH.size))
        return _decode_chunk(await output.readexactly(length))
    except asyncio.IncompleteReadError:
        return None


def _write(
    connection: Connection,
    connections: Connections,
    request: Request,
    kind: ChunkKind,
    chunk: list[rows.Values],
) -> None:
    mark_loading(connection)
    match kind:
        case ChunkKind.LOCATIONS:
            rows.put_new(connection, locations, chunk)
        case ChunkKind.TERMS:
            rows.put_new(connection, location_terms, chunk)
        case ChunkKind.REGIONS:
            _set_regions(connection, dict(chunk))
        case ChunkKind.SEEDED:
            rows.put_new(connection, seeds, chunk)
            # This evicts the cached searches and "not found" responses, which lack the new towns. No server
            # is running yet when the first load begins.
            if request.seeded_population is not None:
                connections.log.stage(connection, change_messages([SQL_LOCATIONS]))


def _set_regions(connection: Connection, regions: dict[str, str]) -> None:
    # A site may have the code of an airport that was added to the data after the site was created.
    changes = [
        {"changed_id": row.id, "region": regions[row.id]}
        for row in rows.get(connection, locations, [(id,) for id in regions])
        if row.kind != LocationKind.SITE and row.region != regions[row.id]
    ]
    if changes:
        connection.execute(locations.update().where(locations.c.id == bindparam("changed_id")), changes)


def _begin_seeding(connection: Connection) -> None:
    _lock(connection)
    version = region_names.installed_version()
    if connection.scalar(select(locations.c.id).where(locations.c.kind != LocationKind.SITE.value).limit(1)):
        stored_version, _ = _state(connection)
        version = min(version, stored_version)
    _update_state(connection, region_version=version)


def _finish_seeding(connection: Connection) -> None:
    _update_state(connection, loading_until=0)
    if is_postgres(connection):
        # Until it has statistics, Postgres plans searches as if the tables were empty.
        connection.exec_driver_sql(f"ANALYZE {locations.name}, {location_terms.name}")


def _state(connection: Connection) -> tuple[int, Millis]:
    stored = rows.get(connection, seed_state, [(_STATE_NAME,)])
    return next(((row.region_version, row.loading_until) for row in stored), (0, 0))


def _update_state(connection: Connection, **values: int) -> None:
    _lock(connection)
    rows.put_new(connection, seed_state, [(_STATE_NAME, 0, 0)])
    connection.execute(seed_state.update().values(values))


def _lock(connection: Connection) -> None:
    """Makes concurrent loads take turns until the transaction ends, so that they cannot deadlock."""
    rows.lock(connection, "seed", [_STATE_NAME])
