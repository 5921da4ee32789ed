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

# SQLite would play an old journal into the new database.
_JOURNALS = [f"{DATABASE_FILE}-{kind}" for kind in ("wal", "shm", "journal")]


class Restored(NamedTuple):
    manifest: Manifest
    old_data: Path | None


def check_backup(file: Path) -> Manifest:
    with (
        read_backup(file) as backup,
        working_folder(Path(gettempdir()), "barograph-restore-check-") as scratch,
    ):
        _unpack(file, backup, scratch)
        return backup.manifest


def restore_backup(file: Path, data: Path, now: Millis) -> Restored:
    with read_backup(file) as backup, held_alone(data), working_folder(data, ".unpacking-") as scratch:
        _unpack(file, backup, scratch)
        sync(*scratch.rglob("*"))
        return Restored(backup.manifest, _swap(scratch, data, now))


def _unpack(file: Path, backup: Backup, folder: Path) -> None:
    # No member is read past the size that it declares, so this bounds all that is written.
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


def _swap(unpacked: Path, data: Path, now: Millis) -> Path | None:
    """Can be cut short anywhere and run again. Returns where the old data is, if there was any."""
    aside = data / REPLACING
    aside.mkdir(mode=0o700, exist_ok=True)
    sync(data)
    for name in (*_JOURNALS, DATABASE_FILE, KEYS, ARCHIVE):
        if (data / name).exists():
            # With the old one aside already, this is what an unfinished restore put here.
            (data / name).rename(unpacked / f"{name}.unfinished" if (aside / name).exists() else aside / name)
    for name in (DATABASE_FILE, KEYS, ARCHIVE):
        if (unpacked / name).exists():
            (unpacked / name).rename(data / name)
    sync(aside, data)
    kept = None
    if any(aside.iterdir()):
        kept = aside.replace(mkdtemp(prefix=f"replaced-{to_datetime(now):%Y%m%dT%H%M%SZ}-", dir=data))
    else:
        aside.rmdir()
    sync(data)
    return kept
