"""What a backup contains, and which files and folders a restore rejects."""

import json
import random
import sqlite3
import stat
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from barograph.admin import backups
from barograph.admin.backups import MANIFEST, check_backup, restore_backup, write_backup
from barograph.admin.installation import shared_folder_lock
from barograph.cli import backups as commands
from core.connections import DATABASE_FILE
from core.errors import BarographError
from core.settings import Settings
from stores.archive import layout

OLD, NEW = (layout.path(minute, "abc") for minute in (0, 60_000))


def sql(data, statement):
    with closing(sqlite3.connect(data / DATABASE_FILE, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def make_data_folder(data, secret):
    """Creates a minimal data folder whose key, archive file and database all contain `secret`."""
    write_file(data / "keys/internal", secret)
    write_file(data / "archive" / OLD, secret)
    sql(data, "CREATE TABLE alembic_version AS SELECT '0001' AS version_num")
    sql(data, "CREATE TABLE archive_files (file)")
    sql(data, f"CREATE TABLE secrets AS SELECT '{secret}'")
    return data


def secrets_in(data):
    """The distinct secrets in a data folder's key, archive file and database."""
    files = [(data / name).read_text() for name in ("keys/internal", f"archive/{OLD}")]
    return {*files, sql(data, "SELECT * FROM secrets")[0][0]}


@pytest.fixture
def source(tmp_path):
    return Settings(data=make_data_folder(tmp_path / "source", "saved"))


@pytest.fixture
def file(source, tmp_path):
    write_backup(source, tmp_path / "backup.zip", 1000)
    return tmp_path / "backup.zip"


@pytest.fixture
def target(tmp_path):
    return make_data_folder(tmp_path / "target", "present")


def repack(file, changes):
    """Rewrites a backup with some members replaced, added or, where the content is None, removed."""
    with zipfile.ZipFile(file) as packed:
        members = {name: packed.read(name) for name in packed.namelist()} | changes
    with zipfile.ZipFile(file, "w") as packed:
        for name, content in members.items():
            if content is not None:
                packed.writestr(name, content)


def restore_error(file, target):
    """Returns the error of a restore that must fail, and asserts that the data folder is unchanged."""
    with pytest.raises(BarographError) as raised:
        restore_backup(file, target, 0)
    assert secrets_in(target) == {"present"}
    assert {path.name for path in target.iterdir()} <= {DATABASE_FILE, "keys", "archive", "barograph.users"}
    return str(raised.value)


def test_a_restore_writes_every_file_with_owner_only_permissions_and_keeps_the_old_data(file, target):
    (target / f"{DATABASE_FILE}-journal").touch()

    manifest, old_data = restore_backup(file, target, 0)

    assert (old_data / f"{DATABASE_FILE}-journal").exists()
    assert (manifest.made_at, secrets_in(target), secrets_in(old_data)) == (1000, {"saved"}, {"present"})
    restored = [file, target / DATABASE_FILE, *(target / "keys").iterdir(), *(target / "archive").rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in restored} == {0o600, 0o700}
    assert restore_backup(file, target / "new", 0).old_data is None


@pytest.mark.parametrize(
    ("changes", "fragment"),
    [
        ({MANIFEST: None}, "not a Barograph backup"),
        ({MANIFEST: json.dumps({"format": 2, "made_at": "later"})}, "format 2, from a newer Barograph"),
        ({MANIFEST: "[" * 100_000}, "its manifest"),
        ({"keys/internal": None}, "does not hold the files"),
        ({DATABASE_FILE: b"text" * 100}, "damaged, or not Barograph's"),
        *(
            ({name: "x"}, "has no place in a backup")
            for name in ("../out", "keys/../../out", "keys/..", "/out", "archive/../out", "keys\\..\\out")
        ),
    ],
)
def test_a_file_that_is_foreign_newer_or_unsafe_is_rejected(file, target, changes, fragment):
    repack(file, changes)
    assert fragment in restore_error(file, target)


def test_a_database_from_a_newer_version_is_rejected(source, file, target):
    sql(source.data, "UPDATE alembic_version SET version_num = '9999'")
    repack(file, {DATABASE_FILE: (source.data / DATABASE_FILE).read_bytes()})
    assert "from a newer Barograph" in restore_error(file, target)


def test_a_backup_that_is_truncated_anywhere_is_rejected(file, target):
    original = file.read_bytes()
    for length in range(0, len(original), 37):
        file.write_bytes(original[:length])
        assert ("cut short" if length > 51 else "not a Barograph backup") in restore_error(file, target)


def test_a_flipped_bit_is_rejected_or_changes_nothing(file, tmp_path):
    original, rng, rejections = file.read_bytes(), random.Random(1), 0
    for attempt in range(150):
        flipped = bytearray(original)
        flipped[rng.randrange(len(original))] ^= 1 << rng.randrange(8)
        file.write_bytes(flipped)
        try:
            restore_backup(file, tmp_path / str(attempt), 0)
        except BarographError:
            rejections += 1
        else:
            assert secrets_in(tmp_path / str(attempt)) == {"saved"}
    assert rejections > 50


def test_a_restore_into_a_folder_in_use_fails_but_the_backup_can_be_checked(file, target):
    with shared_folder_lock(Settings(data=target)):
        assert "Barograph is running" in restore_error(file, target)
        assert check_backup(file).made_at == 1000


@pytest.mark.parametrize("moves", range(6))
def test_an_interrupted_restore_keeps_servers_from_starting_and_can_be_run_again(
    file, target, moves, monkeypatch
):
    rename, allowed = Path.rename, iter(range(moves))

    def rename_until_the_power_fails(*paths):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        rename(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename_until_the_power_fails)
        with pytest.raises(KeyboardInterrupt):
            restore_backup(file, target, 0)
    with pytest.raises(BarographError, match="cut short"), shared_folder_lock(Settings(data=target)):
        pass

    old_data = restore_backup(file, target, 0).old_data
    with shared_folder_lock(Settings(data=target)):
        assert (secrets_in(target), secrets_in(old_data)) == ({"saved"}, {"present"})


@pytest.mark.parametrize("is_in_the_snapshot", [True, False])
def test_an_archive_file_written_during_a_backup_is_saved_only_if_the_snapshot_records_it(
    source, tmp_path, monkeypatch, is_in_the_snapshot
):
    take_snapshot = backups._take_snapshot

    def archive_meanwhile(*paths):
        write_file(source.data / "archive" / NEW, "new")
        if is_in_the_snapshot:
            sql(source.data, f"INSERT INTO archive_files VALUES ('{NEW}')")
        take_snapshot(*paths)

    monkeypatch.setattr(backups, "_take_snapshot", archive_meanwhile)
    write_backup(source, tmp_path / "backup.zip", 0)
    restore_backup(tmp_path / "backup.zip", tmp_path / "new", 0)

    assert (tmp_path / "new/archive" / NEW).exists() == is_in_the_snapshot


def test_a_backup_overwrites_only_another_backup_and_only_once_it_is_complete(source, file, tmp_path):
    write_file(tmp_path / "notes.txt", "mine")
    for other in ("notes.txt", "source", f"source/{DATABASE_FILE}-wal", "source/keys/new", "absent/file"):
        with pytest.raises(BarographError, match=r"choose another|make it first"):
            write_backup(source, tmp_path / other, 0)
    with pytest.raises(BarographError, match="no database in"):
        write_backup(Settings(data=tmp_path / "absent"), file, 0)
    write_backup(source, file, 2000)
    (source.data / DATABASE_FILE).write_text("text" * 100)
    with pytest.raises(BarographError, match="cannot copy"):
        write_backup(source, file, 3000)

    assert check_backup(file).made_at == 2000
    assert {path.name for path in tmp_path.iterdir()} == {"source", "backup.zip", "notes.txt"}


@pytest.mark.parametrize("command", [commands.backup, commands.restore])
def test_with_postgres_the_error_recommends_pg_dump(command, file, monkeypatch):
    cluster = Settings(data=file.parent, database_url="postgresql://127.0.0.1/unused")
    monkeypatch.setattr(commands, "settings_and_logging", lambda: cluster)
    with pytest.raises(BarographError, match="pg_dump"):
        command(file)


PAUSED_BACKUP = """
import sys
from pathlib import Path
from barograph.admin import backups
from core.settings import Settings

pack = backups._pack
backups._pack = lambda *args: (print("packing", flush=True), input(), pack(*args))
backups.write_backup(Settings(data=sys.argv[1]), Path(sys.argv[2]), 1000)
"""


def test_the_next_backup_removes_a_killed_backups_folder_but_not_a_running_ones(source, tmp_path):
    def paused_backup(name):
        command = [sys.executable, "-c", PAUSED_BACKUP, source.data, tmp_path / name]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"packing\n"
        return process

    def working_folders():
        return set(tmp_path.glob(".barograph-backup-*"))

    with paused_backup("running.zip") as running:
        [running_folder] = working_folders()
        with paused_backup("killed.zip") as killed:
            killed.kill()
        write_file(tmp_path / ".barograph-backup-of-an-older-version" / DATABASE_FILE, "it has no lock")
        assert len(working_folders()) == 3

        write_backup(source, tmp_path / "next.zip", 2000)

        assert working_folders() == {running_folder}
        running.communicate(b"\n")
    assert check_backup(tmp_path / "running.zip").made_at == 1000
    assert working_folders() == set()


def test_a_link_named_like_a_working_folder_is_not_followed(source, target, tmp_path):
    (tmp_path / ".barograph-backup-link").symlink_to(target)

    write_backup(source, tmp_path / "backup.zip", 1000)

    assert secrets_in(target) == {"present"}
