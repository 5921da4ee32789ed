"""A temporary folder that the next run removes if this one is killed. It holds the database and the keys."""

import fcntl
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import BinaryIO

# A lock on this file marks a working folder as in use, and the kernel releases it however the process ends.
# The lock is on a file because NFS cannot lock a folder.
_LOCK_FILE = ".lock"

logger = logging.getLogger(__name__)


@contextmanager
def working_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """Yields a temporary folder, after removing any that killed runs left behind.

    The cleanup matters because such a folder holds a copy of the database and the keys.
    """
    _remove_abandoned(parent, prefix)
    lock = None
    # Another run may remove the new folder as abandoned before we have locked it. If so, we try again.
    while lock is None:
        folder = Path(mkdtemp(prefix=prefix, dir=parent))
        lock = _try_lock(folder)
    try:
        yield folder
    finally:
        _remove_folder(folder, lock)


def _remove_abandoned(parent: Path, prefix: str) -> None:
    for folder in parent.glob(f"{prefix}*"):
        try:
            is_ours = folder.is_dir() and not folder.is_symlink() and folder.stat().st_uid == os.geteuid()
            if is_ours and (lock := _try_lock(folder)):
                _remove_folder(folder, lock)
        except FileNotFoundError:
            pass
        except OSError as error:
            logger.warning("cannot remove %s, which an interrupted run left behind: %s", folder, error)


def _try_lock(folder: Path) -> BinaryIO | None:
    """Returns the locked file, or None if another process has locked the folder or has just removed it."""
    try:
        lock = (folder / _LOCK_FILE).open("ab")
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(lock.fileno()), (folder / _LOCK_FILE).stat()):
            return lock
    lock.close()
    return None


def _remove_folder(folder: Path, lock: BinaryIO) -> None:
    with lock:
        for entry in folder.iterdir():
            if entry.name != _LOCK_FILE:
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry)
        (folder / _LOCK_FILE).unlink()
    # The folder is removed after the lock file is closed, because NFS keeps a deleted file under another name
    # while it is open. The removal fails if another run has locked or removed the folder meanwhile.
    with suppress(OSError):
        folder.rmdir()
