"""Puts a backup into a data folder, once all of it has been unpacked and checked."""

import shutil
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import NamedTuple

from barograph.backups.contents import ARCHIVE, KEYS, Backup, Manifest, check_database, read_backup, sync
from barograph.backups.working_folder import working_folder
from barograph.data_folder import REPLACING, held_alone
from core.clock import Millis, to_datetime
from core.connections import DATABASE_FILE
from core.errors import BarographError

# These files must be moved away with the old database, or SQLite would replay them into the restored one.
_JOURNAL_FILES = [f"{DATABASE_FILE}-{kind}" for kind in ("wal", "shm", "journal")]


class Restored(NamedTuple):
    """`old_data` is the folder to which the previous data was moved, or None if there was none."""

    manifest: Manifest
    old_data: Path | None


def check_backup(file: Path) -> Manifest:
    """Verifies a backup by unpacking it into a temporary folder."""
    with (
        read_backup(file) as backup,
        working_folder(Path(gettempdir()), "barograph-restore-check-") as scratch,
    ):
        _unpack(file, backup, scratch)
        return backup.manifest


def restore_backup(file: Path, data: Path, now: Millis) -> Restored:
    """Restores a backup into the folder `data`, which changes only after the whole backup is verified."""
    with read_backup(file) as backup, held_alone(data), working_folder(data, ".unpacking-") as scratch:
        _unpack(file, backup, scratch)
        sync(*scratch.rglob("*"))
        return Restored(backup.manifest, _swap_data(scratch, data, now))


def _unpack(file: Path, backup: Backup, folder: Path) -> None:
    # `zipfile` never reads a member past its declared size, so this sum bounds what is written to disk.
    needed, free = sum(member.file_size for member in backup.members), shutil.disk_usage(folder).free
    if needed > free:
        raise BarographError(f"{file} unpacks to {needed:,} bytes, and {folder.parent} has {free:,} free")
    for member in backup.members:
        path = folder / member.filename
        for parent in reversed(Path(member.filename).parents):
            (folder / parent).mkdir(mode=0o700, exist_ok=True)
        path.touch(mode=0o600)
        with backup.zip.open(member) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
    check_database(folder / DATABASE_FILE, str(file))


def _swap_data(unpacked: Path, data: Path, now: Millis) -> Path | None:
    """Moves the current data aside and the unpacked files into its place.

    It can be interrupted at any point and run again. Returns the folder with the old data, if there was any.
    """
    aside = data / REPLACING
    aside.mkdir(mode=0o700, exist_ok=True)
    sync(data)
    for name in (*_JOURNAL_FILES, DATABASE_FILE, KEYS, ARCHIVE):
        if (data / name).exists():
            # If the old file was already moved aside, this one is from an interrupted restore.
            (data / name).rename(unpacked / f"{name}.unfinished" if (aside / name).exists() else aside / name)
    for name in (DATABASE_FILE, KEYS, ARCHIVE):
        if (unpacked / name).exists():
            (unpacked / name).rename(data / name)
    sync(aside, data)
    old_data = None
    if any(aside.iterdir()):
        old_data = aside.replace(mkdtemp(prefix=f"replaced-{to_datetime(now):%Y%m%dT%H%M%SZ}-", dir=data))
    else:
        aside.rmdir()
    sync(data)
    return old_data
