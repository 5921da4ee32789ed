"""Writes a backup of a data folder, which a server may be writing to."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec

from barograph.backups import contents
from barograph.backups.contents import ARCHIVE, KEYS, MANIFEST, VERSION, Manifest
from barograph.backups.working_folder import working_folder
from barograph.data_folder import in_use
from core.clock import Millis
from core.connections import DATABASE_FILE
from core.errors import BadInputError, BarographError
from core.settings import Settings
from stores.archive import staging


def write_backup(settings: Settings, file: Path, now: Millis) -> Manifest:
    """The file appears whole or not at all."""
    data = settings.data
    if not (data / DATABASE_FILE).is_file():
        raise BadInputError(f"there is no database in {data}; set BAROGRAPH_DATA to the server's folder")
    file = file.resolve()
    _check_target(data, file)
    with in_use(settings), working_folder(file.parent, ".barograph-backup-") as scratch:
        snapshot, draft = scratch / DATABASE_FILE, scratch / "draft"
        # An archive file written after the snapshot would be written again after a restore, and count twice.
        names = set(_files_in(data, ARCHIVE))
        _take_snapshot(data / DATABASE_FILE, snapshot)
        contents.check_database(snapshot, str(data))
        names |= {*_archived(snapshot), *_files_in(data, KEYS)}
        while True:
            sources = {name: data / name for name in sorted(names) if (data / name).is_file()}
            manifest = Manifest(VERSION, now, len(sources) + 1)
            # The archive's oldest day may expire meanwhile.
            with suppress(_VanishedError):
                _pack(draft, manifest, {DATABASE_FILE: snapshot, **sources})
                break
        contents.sync(draft)
        draft.replace(file)
    contents.sync(file.parent)
    return manifest


class _VanishedError(Exception):
    pass


def _check_target(data: Path, file: Path) -> None:
    if not file.parent.is_dir():
        raise BadInputError(f"there is no folder {file.parent}; make it first")
    if file.is_relative_to(data.resolve()):
        top = file.relative_to(data.resolve()).parts[:1]
        if top in [(KEYS,), (ARCHIVE,)] or file.name.startswith(DATABASE_FILE):
            raise BadInputError(f"{file} is among Barograph's own files; choose another place")
    if file.exists() and not (
        file.is_file() and (not file.stat().st_size or contents.begins_as_backup(file))
    ):
        raise BadInputError(f"{file} exists and is not a backup; choose another name")


def _files_in(data: Path, folder: str) -> Iterator[str]:
    while True:
        with suppress(FileNotFoundError):
            return filter(
                contents.belongs, [str(one.relative_to(data)) for one in (data / folder).rglob("*")]
            )


def _take_snapshot(database: Path, snapshot: Path) -> None:
    """In one step, which is one read transaction: it sees one moment, and no writer waits for it."""
    try:
        with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(snapshot)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        raise BarographError(f"cannot copy {database} to {snapshot.parents[1]}: {error}") from None


def _archived(snapshot: Path) -> list[str]:
    with closing(sqlite3.connect(snapshot)) as database:
        return [
            f"{ARCHIVE}/{file}" for (file,) in database.execute(f"SELECT file FROM {staging.stored.name}")
        ]


def _pack(draft: Path, manifest: Manifest, sources: dict[str, Path]) -> None:
    draft.touch(mode=0o600)
    with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as packed:
        packed.writestr(MANIFEST, msgspec.json.encode(manifest))
        for name, source in sources.items():
            try:
                packed.write(source, name)
            except FileNotFoundError:
                if name == DATABASE_FILE:
                    raise
                raise _VanishedError from None
