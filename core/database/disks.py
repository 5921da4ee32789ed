"""Measures the free space on the disk that holds the database, for SQLite and for Postgres."""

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
# A disk with less free space than this counts as full, because one batch of writes may need more.
MIN_FREE_BYTES = MEGABYTE
# A disk is low on space when less than a tenth of it is free. That threshold is clamped to a range, because a
# tenth of a tiny or a huge disk is not a useful point at which to warn.
LOW_SPACE_FRACTION = 0.1
LOW_SPACE_RANGE = (200 * MEGABYTE, 20 * GIGABYTE)
# The size of the temporary file that tests whether the data folder can be written.
PROBE_BYTES = 65_536

# Finds the data directory of a Postgres server on this machine. It returns no row if the database user is not
# allowed to see that setting.
_LOCAL_DATA_DIRECTORY = text(
    "SELECT setting FROM pg_settings WHERE name = 'data_directory'"
    " AND coalesce(inet_server_addr() << '127.0.0.0/8' OR inet_server_addr() = '::1', true)"
)
# Fails in a read-only database as a write would, but needs no table and consumes no transaction id.
_REQUIRE_WRITABLE = (
    "DO $$ BEGIN IF current_setting('transaction_read_only')::bool"
    " THEN RAISE read_only_sql_transaction; END IF; END $$"
)


class Disk(NamedTuple):
    name: str
    free: int | None
    """In bytes, like `total`. Both are None if they cannot be determined."""
    total: int | None
    rejects_writes: bool = False
    read_only: bool = False
    """Whether the database is read-only, which is how hosted Postgres services respond to a full disk."""

    @property
    def is_full(self) -> bool:
        return self.rejects_writes or (self.free is not None and self.free < MIN_FREE_BYTES)

    @property
    def is_low(self) -> bool:
        if self.free is None or self.total is None:
            return self.is_full
        min_threshold, max_threshold = LOW_SPACE_RANGE
        return self.is_full or self.free < min(
            max(self.total * LOW_SPACE_FRACTION, min_threshold), max_threshold
        )


async def database_disk(settings: Settings, database: Database) -> Disk:
    # Without a Postgres URL, the database is SQLite, in the data folder `settings.data`.
    if not settings.database_url:
        return _data_folder_disk(settings.data)
    disk = Disk("postgres", None, None)
    try:
        disk = await database.read(_postgres_disk, settings.database_disk_gb)
        await database.write(_try_writing)
    except ReadOnlyError:
        return disk._replace(rejects_writes=True, read_only=True)
    except DiskFullError:
        return disk._replace(rejects_writes=True)
    return disk


def _data_folder_disk(folder: Path) -> Disk:
    usage = os.statvfs(folder)
    # Only root can use the file system's reserved blocks.
    blocks = usage.f_bfree if os.geteuid() == 0 else usage.f_bavail
    disk = Disk("data", blocks * usage.f_frsize, usage.f_blocks * usage.f_frsize)
    try:
        # Try a real write, because an exhausted quota or a lack of inodes does not reduce the free blocks.
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(PROBE_BYTES))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        return disk._replace(rejects_writes=True)
    return disk


def _postgres_disk(connection: Connection, gigabytes: float | None) -> Disk:
    """Measures the disk from its configured size, or else from a local server's data directory.

    Postgres has no SQL function that reports free space.
    """
    if gigabytes:
        total = round(gigabytes * GIGABYTE)
        used = connection.scalar(text("SELECT pg_database_size(current_database())"))
        # The configured size may be out of date, so only a failed write marks the disk as full.
        return Disk("postgres", max(MIN_FREE_BYTES, total - used), total)
    if folder := connection.scalar(_LOCAL_DATA_DIRECTORY):
        with suppress(OSError):
            usage = os.statvfs(folder)
            return Disk("postgres", usage.f_bavail * usage.f_frsize, usage.f_blocks * usage.f_frsize)
    return Disk("postgres", None, None)


def _try_writing(connection: Connection) -> None:
    """Makes Postgres write a temporary file, with a query whose rows do not fit in `work_mem`.

    Inserting a row proves nothing, as it may fit in an existing page.
    """
    connection.exec_driver_sql(_REQUIRE_WRITABLE)
    connection.exec_driver_sql("SET LOCAL work_mem = '64kB'")
    connection.exec_driver_sql("SELECT count(*) FROM generate_series(1, 5000)")
