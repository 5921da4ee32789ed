"""Keeps a restore and the processes that use a data folder apart. A lock ends with its process."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from core.errors import BarographError
from core.settings import Settings

REPLACING = "replacing"
"""The subfolder that holds the old data during a restore. If it is left over, a restore was interrupted."""


@contextmanager
def in_use(settings: Settings) -> Iterator[None]:
    """Marks the data folder as in use, which prevents a restore. With Postgres, no lock is needed."""
    if settings.database_url:
        yield
        return
    folder = settings.data
    with _file_lock(
        folder, fcntl.LOCK_SH, f"{folder} is being restored; try again when the restore has finished"
    ):
        if (folder / REPLACING).exists():
            raise BarographError(f"a restore into {folder} was cut short; run `barograph restore` again")
        yield


@contextmanager
def held_alone(folder: Path) -> Iterator[None]:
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
    descriptor = os.open(folder / "barograph.users", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(descriptor, lock_type | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BarographError(busy_message) from None
        yield
    finally:
        os.close(descriptor)
