"""How much room is left where Barograph's data is kept."""

import errno
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, text

from core.database.base import Database
from core.errors import DiskFullError, ReadOnlyError
from core.settings import Settings

MEGABYTE, GIGABYTE = 10**6, 10**9
# Less than one batch may need.
FULL_UNDER = MEGABYTE
# A disk is low under a tenth of its size, but a tenth of a tiny or a huge disk is no useful warning.
LOW_SHARE = 0.1
LOW_BETWEEN = (200 * MEGABYTE, 20 * GIGABYTE)
PROBE_BYTES = 65_536

# pg_settings leaves the row out for a user who may not see it.
_LOCAL_FOLDER = text(
    "SELECT setting FROM pg_settings WHERE name = 'data_directory'"
    " AND coalesce(inet_server_addr() << '127.0.0.0/8' OR inet_server_addr() = '::1', true)"
)
# Fails as a write would, but needs no table and uses up no transaction id.
_REQUIRE_WRITABLE = (
    "DO $$ BEGIN IF current_setting('transaction_read_only')::bool"
    " THEN RAISE read_only_sql_transaction; END IF; END $$"
)


class Disk(NamedTuple):
    name: str
    free: int | None
    """In bytes, as is the total. None where neither can be found out."""
    total: int | None
    refuses_writes: bool = False
    read_only: bool = False
    """Why it refuses them. This is how a hosted Postgres shows that its disk is full."""

    @property
    def is_full(self) -> bool:
        return self.refuses_writes or (self.free is not None and self.free < FULL_UNDER)

    @property
    def is_low(self) -> bool:
        if self.free is None or self.total is None:
            return self.is_full
        least, most = LOW_BETWEEN
        return self.is_full or self.free < min(max(self.total * LOW_SHARE, least), most)


async def database_disk(settings: Settings, database: Database) -> Disk:
    if not settings.database_url:
        return _data_folder(settings.data)
    disk = Disk("postgres", None, None)
    try:
        disk = await database.read(_postgres, settings.database_disk_gb)
        await database.write(_try_writing)
    except ReadOnlyError:
        return disk._replace(refuses_writes=True, read_only=True)
    except DiskFullError:
        return disk._replace(refuses_writes=True)
    return disk


def _data_folder(folder: Path) -> Disk:
    usage = os.statvfs(folder)
    # Only root can use the blocks that a file system reserves.
    blocks = usage.f_bfree if os.geteuid() == 0 else usage.f_bavail
    disk = Disk("data", blocks * usage.f_frsize, usage.f_blocks * usage.f_frsize)
    try:
        # A quota, or a lack of inodes, does not show as a lack of free blocks.
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(PROBE_BYTES))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        return disk._replace(refuses_writes=True)
    return disk


def _postgres(connection: Connection, gigabytes: float | None) -> Disk:
    """SQL cannot ask for free space, so this takes a size from the settings or a server on this machine."""
    if gigabytes:
        total = round(gigabytes * GIGABYTE)
        used = connection.scalar(text("SELECT pg_database_size(current_database())"))
        # Only a failed write shows that it is full: the setting may be out of date.
        return Disk("postgres", max(FULL_UNDER, total - used), total)
    if folder := connection.scalar(_LOCAL_FOLDER):
        with suppress(OSError):
            usage = os.statvfs(folder)
            return Disk("postgres", usage.f_bavail * usage.f_frsize, usage.f_blocks * usage.f_frsize)
    return Disk("postgres", None, None)


def _try_writing(connection: Connection) -> None:
    """Makes Postgres write a temporary file. A row would be no test, since it may fit in an existing page."""
    connection.exec_driver_sql(_REQUIRE_WRITABLE)
    connection.exec_driver_sql("SET LOCAL work_mem = '64kB'")
    connection.exec_driver_sql("SELECT count(*) FROM generate_series(1, 5000)")
