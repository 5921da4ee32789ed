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

# The kernel releases a lock however its process ends. It is on a file because NFS cannot lock a folder.
_LOCK = ".lock"

logger = logging.getLogger(__name__)


@contextmanager
def working_folder(parent: Path, prefix: str) -> Iterator[Path]:
    _remove_abandoned(parent, prefix)
    lock = None
    # Another run may take a new folder for abandoned in the moment before it is locked.
    while lock is None:
        folder = Path(mkdtemp(prefix=prefix, dir=parent))
        lock = _try_lock(folder)
    try:
        yield folder
    finally:
        _remove(folder, lock)


def _remove_abandoned(parent: Path, prefix: str) -> None:
    for folder in parent.glob(f"{prefix}*"):
        try:
            is_ours = folder.is_dir() and not folder.is_symlink() and folder.stat().st_uid == os.geteuid()
            if is_ours and (lock := _try_lock(folder)):
                _remove(folder, lock)
        except FileNotFoundError:
            pass
        except OSError as error:
            logger.warning("cannot remove %s, which an interrupted run left behind: %s", folder, error)


def _try_lock(folder: Path) -> BinaryIO | None:
    """None if another process holds the folder or has just removed it."""
    try:
        lock = (folder / _LOCK).open("ab")
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(lock.fileno()), (folder / _LOCK).stat()):
            return lock
    lock.close()
    return None


def _remove(folder: Path, lock: BinaryIO) -> None:
    with lock:
        for entry in folder.iterdir():
            if entry.name != _LOCK:
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry)
        (folder / _LOCK).unlink()
    # Only now, since NFS keeps an open file under another name. It fails if another run got in first.
    with suppress(OSError):
        folder.rmdir()
