"""Writes a backup of a data folder, which a server may be writing to."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec

from barograph.backups.contents import (
    ARCHIVE,
    KEYS,
    MANIFEST,
    VERSION,
    Manifest,
    begins_as_backup,
    belongs,
    check_database,
    sync,
)
from barograph.backups.working_folder import working_folder
from barograph.data_folder import in_use
from core.clock import Millis
from core.connections import DATABASE_FILE
from core.errors import BadInputError, BarographError
from core.settings import Settings
from stores.archive import staging


def write_backup(settings: Settings, file: Path, now: Millis) -> Manifest:
    """Backs up the data folder, even while a server writes to it. `file` is replaced atomically."""
    data = settings.data
    if not (data / DATABASE_FILE).is_file():
        raise BadInputError(f"there is no database in {data}; set BAROGRAPH_DATA to the server's folder")
    file = file.resolve()
    _check_target(data, file)
    with in_use(settings), working_folder(file.parent, ".barograph-backup-") as scratch:
        snapshot, draft = scratch / DATABASE_FILE, scratch / "draft"
        # The archive is listed before the snapshot is taken. A file archived after the snapshot must be left
        # out: after a restore its records would be archived again and counted twice.
        names = set(_files_in(data, ARCHIVE))
        _take_snapshot(data / DATABASE_FILE, snapshot)
        check_database(snapshot, str(data))
        names |= {*_archive_files_in(snapshot), *_files_in(data, KEYS)}
        while True:
            sources = {name: data / name for name in sorted(names) if (data / name).is_file()}
            manifest = Manifest(VERSION, now, len(sources) + 1)
            # The archive's oldest files may expire while we pack. In that case we start again.
            with suppress(_FileVanishedError):
                _pack(draft, manifest, {DATABASE_FILE: snapshot, **sources})
                break
        sync(draft)
        draft.replace(file)
    sync(file.parent)
    return manifest


class _FileVanishedError(Exception):
    """A file was deleted after it was listed and before it was packed."""


def _check_target(data: Path, file: Path) -> None:
    if not file.parent.is_dir():
        raise BadInputError(f"there is no folder {file.parent}; make it first")
    if file.is_relative_to(data.resolve()):
        top = file.relative_to(data.resolve()).parts[:1]
        if top in [(KEYS,), (ARCHIVE,)] or file.name.startswith(DATABASE_FILE):
            raise BadInputError(f"{file} is among Barograph's own files; choose another place")
    if file.exists() and not (file.is_file() and (not file.stat().st_size or begins_as_backup(file))):
        raise BadInputError(f"{file} exists and is not a backup; choose another name")


def _files_in(data: Path, folder: str) -> Iterator[str]:
    """Lists the files to back up in a subfolder of `data`. Starts again if a folder vanishes meanwhile."""
    while True:
        with suppress(FileNotFoundError):
            return filter(belongs, [str(path.relative_to(data)) for path in (data / folder).rglob("*")])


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
            f"{ARCHIVE}/{file}" for (file,) in database.execute(f"SELECT file FROM {staging.stored.name}")
        ]


def _pack(draft: Path, manifest: Manifest, sources: dict[str, Path]) -> None:
    draft.touch(mode=0o600)
    with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as zip_file:
        zip_file.writestr(MANIFEST, msgspec.json.encode(manifest))
        for name, source in sources.items():
            try:
                zip_file.write(source, name)
            except FileNotFoundError:
                if name == DATABASE_FILE:
                    raise
                raise _FileVanishedError from None
