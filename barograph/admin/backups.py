"""Writes, verifies and restores backups of the data folder, for installations that use SQLite.

A backup is one ZIP file with a manifest, the SQLite database, the secret keys, and the archive (the files of
recorded API requests). It can be written while a server runs, and it is fully unpacked and verified before it
replaces any data.
"""

import fcntl
import logging
import os
import re
import shutil
import sqlite3
import stat
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import Annotated, BinaryIO, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import msgspec

from barograph.admin.installation import REPLACING_FOLDER, exclusive_folder_lock, shared_folder_lock
from core.clock import Millis, to_datetime
from core.connections import DATABASE_FILE
from core.database.migrate import NEWEST_REVISION
from core.errors import BadInputError, BarographError
from core.settings import Settings
from stores.archive import layout, staging

FORMAT_VERSION = 1
MANIFEST = "barograph-backup.json"
MAX_MANIFEST_BYTES = 65_536
KEYS_FOLDER, ARCHIVE_FOLDER = "keys", "archive"
_KEY_PATH = re.compile(rf"{KEYS_FOLDER}/\w[\w.-]{{0,99}}", re.ASCII)
_YEAR_3000_MILLIS = 32_503_680_000_000
_ZIP_ENCRYPTED_FLAG = 1
# SQLite's journal files must be moved away with the old database, or SQLite would replay them into the
# restored one.
_JOURNAL_FILES = [f"{DATABASE_FILE}-{kind}" for kind in ("wal", "shm", "journal")]
# A lock on this file marks a working folder as in use, and the kernel releases it however the process ends.
# The lock is on a file because NFS cannot lock a folder.
_LOCK_FILE = ".lock"

logger = logging.getLogger(__name__)


class _ManifestVersion(msgspec.Struct):
    """The only manifest field that every later backup format must keep."""

    format: Annotated[int, msgspec.Meta(ge=1)]


class Manifest(_ManifestVersion):
    """The first member of a backup. It records when the backup was made and how many other members it has."""

    made_at: Annotated[int, msgspec.Meta(ge=0, le=_YEAR_3000_MILLIS)]
    files: int


class Backup(NamedTuple):
    """An open backup file. `members` lists every ZIP member except the manifest."""

    manifest: Manifest
    zip: ZipFile
    members: list[ZipInfo]


class RestoreResult(NamedTuple):
    """`old_data` is the folder that now holds the previous data, or None if there was no previous data."""

    manifest: Manifest
    old_data: Path | None


class _FileVanishedError(Exception):
    """A file was deleted after it was listed and before it was packed."""


def write_backup(settings: Settings, file: Path, now: Millis) -> Manifest:
    """Backs up the data folder, even while a server writes to it. `file` is replaced atomically."""
    data_folder = settings.data
    if not (data_folder / DATABASE_FILE).is_file():
        raise BadInputError(
            f"there is no database in {data_folder}; set BAROGRAPH_DATA to the server's folder"
        )
    file = file.resolve()
    _check_target(data_folder, file)
    with shared_folder_lock(settings), working_folder(file.parent, ".barograph-backup-") as scratch:
        snapshot, draft_zip = scratch / DATABASE_FILE, scratch / "draft"
        # The archive is listed before the snapshot is taken. A file archived after the snapshot must be left
        # out: after a restore its records would be archived again and counted twice.
        names = set(_files_in(data_folder, ARCHIVE_FOLDER))
        _take_snapshot(data_folder / DATABASE_FILE, snapshot)
        check_database(snapshot, str(data_folder))
        names |= {*_archive_files_in(snapshot), *_files_in(data_folder, KEYS_FOLDER)}
        while True:
            sources = {name: data_folder / name for name in sorted(names) if (data_folder / name).is_file()}
            # The database is the one extra file.
            manifest = Manifest(FORMAT_VERSION, now, len(sources) + 1)
            # The archive's oldest files may expire while we pack. In that case we start again.
            with suppress(_FileVanishedError):
                _pack(draft_zip, manifest, {DATABASE_FILE: snapshot, **sources})
                break
        fsync_paths(draft_zip)
        draft_zip.replace(file)
    fsync_paths(file.parent)
    return manifest


def _check_target(data_folder: Path, file: Path) -> None:
    """Raises if writing the backup to `file` would overwrite anything except an earlier backup."""
    if not file.parent.is_dir():
        raise BadInputError(f"there is no folder {file.parent}; make it first")
    if file.is_relative_to(data_folder.resolve()):
        top_entry = file.relative_to(data_folder.resolve()).parts[:1]
        if top_entry in [(KEYS_FOLDER,), (ARCHIVE_FOLDER,)] or file.name.startswith(DATABASE_FILE):
            raise BadInputError(f"{file} is among Barograph's own files; choose another path")
    if file.exists() and not (file.is_file() and (not file.stat().st_size or has_backup_header(file))):
        raise BadInputError(f"{file} exists and is not a backup; choose another name")


def _files_in(data_folder: Path, folder: str) -> Iterator[str]:
    """Lists the files to back up in one subfolder. Starts again if a folder vanishes meanwhile."""
    while True:
        with suppress(FileNotFoundError):
            return filter(
                is_allowed_member,
                [str(path.relative_to(data_folder)) for path in (data_folder / folder).rglob("*")],
            )


def _take_snapshot(database: Path, snapshot: Path) -> None:
    """Copies the database in a single read transaction, so the copy is consistent and blocks no writer."""
    try:
        with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(snapshot)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        raise BarographError(f"cannot copy {database} to {snapshot.parents[1]}: {error}") from None


def _archive_files_in(snapshot: Path) -> list[str]:
    """The archive files that the snapshot records as already written."""
    with closing(sqlite3.connect(snapshot)) as database:
        return [
            f"{ARCHIVE_FOLDER}/{file}"
            for (file,) in database.execute(f"SELECT file FROM {staging.archived_files.name}")
        ]


def _pack(draft_zip: Path, manifest: Manifest, sources: dict[str, Path]) -> None:
    """Writes the ZIP file. `sources` maps each member's name to the file that holds its content."""
    draft_zip.touch(mode=0o600)
    with ZipFile(draft_zip, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as zip_file:
        zip_file.writestr(MANIFEST, msgspec.json.encode(manifest))
        for name, source in sources.items():
            try:
                zip_file.write(source, name)
            except FileNotFoundError:
                if name == DATABASE_FILE:
                    raise
                raise _FileVanishedError from None


def check_backup(file: Path) -> Manifest:
    """Verifies a backup by unpacking it into a temporary folder."""
    with (
        read_backup(file) as backup,
        working_folder(Path(gettempdir()), "barograph-restore-check-") as scratch,
    ):
        _unpack(file, backup, scratch)
        return backup.manifest


def restore_backup(file: Path, data_folder: Path, now: Millis) -> RestoreResult:
    """Restores a backup into `data_folder`, which changes only after the whole backup is verified."""
    with (
        read_backup(file) as backup,
        exclusive_folder_lock(data_folder),
        working_folder(data_folder, ".unpacking-") as scratch,
    ):
        _unpack(file, backup, scratch)
        fsync_paths(*scratch.rglob("*"))
        return RestoreResult(backup.manifest, _swap_data(scratch, data_folder, now))


def _unpack(file: Path, backup: Backup, folder: Path) -> None:
    """Extracts the backup into `folder` with owner-only permissions, and checks its database."""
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


def _swap_data(unpacked: Path, data_folder: Path, now: Millis) -> Path | None:
    """Moves the current data aside and the unpacked files into its place.

    It can be interrupted at any point and run again. Returns the folder with the old data, if there was any.
    """
    holding_folder = data_folder / REPLACING_FOLDER
    holding_folder.mkdir(mode=0o700, exist_ok=True)
    fsync_paths(data_folder)
    for name in (*_JOURNAL_FILES, DATABASE_FILE, KEYS_FOLDER, ARCHIVE_FOLDER):
        if (data_folder / name).exists():
            # If the holding folder already has this name, the file in the data folder is from an interrupted
            # restore. It is moved into `unpacked`, which is deleted afterwards.
            (data_folder / name).rename(
                unpacked / f"{name}.unfinished" if (holding_folder / name).exists() else holding_folder / name
            )
    for name in (DATABASE_FILE, KEYS_FOLDER, ARCHIVE_FOLDER):
        if (unpacked / name).exists():
            (unpacked / name).rename(data_folder / name)
    fsync_paths(holding_folder, data_folder)
    old_data = None
    if any(holding_folder.iterdir()):
        old_data = holding_folder.replace(
            mkdtemp(prefix=f"replaced-{to_datetime(now):%Y%m%dT%H%M%SZ}-", dir=data_folder)
        )
    else:
        holding_folder.rmdir()
    fsync_paths(data_folder)
    return old_data


@contextmanager
def read_backup(file: Path) -> Iterator[Backup]:
    """Opens a backup and validates its manifest and its list of members.

    A member's checksum is verified only as it is read, so ZIP errors raised inside the `with` block are also
    reported as a damaged backup.
    """
    if not stat.S_ISREG(file.stat().st_mode):
        raise BadInputError(f"{file} is not a regular file; give a file that `barograph backup` wrote")
    not_a_backup = BadInputError(
        f"{file} is not a Barograph backup; give a file that `barograph backup` wrote"
    )
    try:
        with ZipFile(file) as zip_file:
            if MANIFEST not in zip_file.namelist():
                raise BadZipFile("it has no manifest")
            yield _validate_backup(file, zip_file)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError) as error:
        if not has_backup_header(file):
            raise not_a_backup from None
        raise BadInputError(f"{file} is damaged or cut short ({error!s:.200}); use another copy") from None


def _validate_backup(file: Path, zip_file: ZipFile) -> Backup:
    size = file.stat().st_size
    for member in zip_file.infolist():
        is_supported = (
            member.compress_type in (ZIP_STORED, ZIP_DEFLATED) and not member.flag_bits & _ZIP_ENCRYPTED_FLAG
        )
        if not is_supported or not 0 <= member.header_offset < size:
            raise BadZipFile(f"{member.filename!r} cannot be read")
    with zip_file.open(MANIFEST) as stream:
        text = stream.read(MAX_MANIFEST_BYTES)
    try:
        if (version := msgspec.json.decode(text, type=_ManifestVersion).format) > FORMAT_VERSION:
            raise BadInputError(
                f"{file} is in format {version}, from a newer Barograph; upgrade Barograph to restore it"
            )
        manifest = msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadZipFile(f"its manifest: {error}") from None
    members = [member for member in zip_file.infolist() if member.filename != MANIFEST]
    for member in members:
        # The upper 16 bits of `external_attr` hold the Unix file mode.
        if not is_allowed_member(member.filename) or stat.S_ISLNK(member.external_attr >> 16):
            raise BadInputError(f"{file} holds {member.filename!r:.200}, which has no place in a backup")
    names = {member.filename for member in members}
    if DATABASE_FILE not in names or not len(names) == len(members) == manifest.files:
        raise BadZipFile("it does not hold the files that its manifest counts")
    return Backup(manifest, zip_file, members)


def is_allowed_member(name: str) -> bool:
    """Whether a backup may contain this path. No allowed path can point outside the data folder."""
    top_folder, _, rest = name.partition("/")
    # `layout.version` returns None for a path that is not that of an archive file.
    is_archived = top_folder == ARCHIVE_FOLDER and layout.version(rest) is not None
    return name == DATABASE_FILE or is_archived or bool(_KEY_PATH.fullmatch(name))


def has_backup_header(file: Path) -> bool:
    """Whether the file's first ZIP member is the manifest. This is also true of a truncated backup."""
    with file.open("rb") as stream:
        # A ZIP member's name follows its 30-byte local header.
        start = stream.read(30 + len(MANIFEST))
    return start.startswith(b"PK\x03\x04") and start.endswith(MANIFEST.encode())


def check_database(path: Path, origin: str) -> None:
    """Raises if the SQLite file is corrupt or has a newer schema than this version knows.

    `origin` names the backup or data folder in the error message.
    """
    try:
        with closing(sqlite3.connect(path)) as database:
            [(check_result,)] = database.execute("PRAGMA quick_check(1)")
            revision = str(database.execute("SELECT max(version_num) FROM alembic_version").fetchone()[0])
    except sqlite3.Error as error:
        check_result = str(error)
    if check_result != "ok":
        raise BadInputError(f"the database in {origin} is damaged, or not Barograph's: {check_result!r:.200}")
    if revision > NEWEST_REVISION:
        raise BadInputError(
            f"the database in {origin} is from a newer Barograph (revision {revision!r:.40}); "
            "upgrade Barograph to use it"
        )


def fsync_paths(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
            is_owned_by_user = (
                folder.is_dir() and not folder.is_symlink() and folder.stat().st_uid == os.geteuid()
            )
            if is_owned_by_user and (lock := _try_lock(folder)):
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
