"""What a backup holds, and the checks that it must pass."""

import os
import re
import sqlite3
import stat
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import msgspec

from core.connections import DATABASE_FILE
from core.database.migrate import NEWEST_REVISION
from core.errors import BadInputError
from stores.archive import layout

VERSION = 1
MANIFEST = "barograph-backup.json"
MAX_MANIFEST_BYTES = 65_536
KEYS, ARCHIVE = "keys", "archive"
_KEY_PATH = re.compile(rf"{KEYS}/\w[\w.-]{{0,99}}", re.ASCII)
_YEAR_3000 = 32_503_680_000_000
_ENCRYPTED_FLAG = 1


class _Versioned(msgspec.Struct):
    """The only manifest field that every later backup format must keep."""

    format: Annotated[int, msgspec.Meta(ge=1)]


class Manifest(_Versioned):
    """The first member of a backup. It records when the backup was made and how many other members it has."""

    made_at: Annotated[int, msgspec.Meta(ge=0, le=_YEAR_3000)]
    files: int


class Backup(NamedTuple):
    """An open backup file. `members` lists every ZIP member except the manifest."""

    manifest: Manifest
    zip: ZipFile
    members: list[ZipInfo]


def belongs(name: str) -> bool:
    """Whether a backup may contain this path. No allowed path can point outside the data folder."""
    top, _, rest = name.partition("/")
    is_archived = top == ARCHIVE and layout.version(rest) is not None
    return name == DATABASE_FILE or is_archived or bool(_KEY_PATH.fullmatch(name))


def begins_as_backup(file: Path) -> bool:
    """Whether the file's first ZIP member is the manifest. This is also true of a truncated backup."""
    with file.open("rb") as stream:
        # A ZIP member's name follows its 30-byte local header.
        start = stream.read(30 + len(MANIFEST))
    return start.startswith(b"PK\x03\x04") and start.endswith(MANIFEST.encode())


@contextmanager
def read_backup(file: Path) -> Iterator[Backup]:
    """Opens a backup and validates its manifest and its list of members.

    A member's checksum is verified only as it is read, so ZIP errors raised inside the `with` block are also
    reported as a damaged backup.
    """
    if not stat.S_ISREG(file.stat().st_mode):
        raise BadInputError(f"{file} is not a file; give the one that `barograph backup` wrote")
    not_a_backup = BadInputError(
        f"{file} is not a Barograph backup; give a file that `barograph backup` wrote"
    )
    try:
        with ZipFile(file) as zip_file:
            if MANIFEST not in zip_file.namelist():
                raise BadZipFile("it has no manifest")
            yield _validate_backup(file, zip_file)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError) as error:
        if not begins_as_backup(file):
            raise not_a_backup from None
        raise BadInputError(f"{file} is damaged or cut short ({error!s:.200}); use another copy") from None


def _validate_backup(file: Path, zip_file: ZipFile) -> Backup:
    size = file.stat().st_size
    for member in zip_file.infolist():
        is_supported = (
            member.compress_type in (ZIP_STORED, ZIP_DEFLATED) and not member.flag_bits & _ENCRYPTED_FLAG
        )
        if not is_supported or not 0 <= member.header_offset < size:
            raise BadZipFile(f"{member.filename!r} cannot be read")
    with zip_file.open(MANIFEST) as stream:
        text = stream.read(MAX_MANIFEST_BYTES)
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).format) > VERSION:
            raise BadInputError(f"{file} is in format {version}, from a newer Barograph; upgrade this one")
        manifest = msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadZipFile(f"its manifest: {error}") from None
    members = [member for member in zip_file.infolist() if member.filename != MANIFEST]
    for member in members:
        if not belongs(member.filename) or stat.S_ISLNK(member.external_attr >> 16):
            raise BadInputError(f"{file} holds {member.filename!r:.200}, which has no place in a backup")
    names = {member.filename for member in members}
    if DATABASE_FILE not in names or not len(names) == len(members) == manifest.files:
        raise BadZipFile("it does not hold the files that it was written with")
    return Backup(manifest, zip_file, members)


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
            "upgrade this one"
        )


def sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
