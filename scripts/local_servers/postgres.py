"""Runs a local Postgres from the system's packages."""

import shutil
import signal
import subprocess
from pathlib import Path

from .programs import find, run, unprivileged
from .recipe import HOST, Instance, Launch, Recipe

USER = DATABASE = "barograph"


def find_programs_folder() -> Path:
    """Returns the folder of Postgres's programs, which must be installed already."""
    # Debian installs these programs outside the PATH, in one folder per version.
    debian_folders = sorted(
        Path("/usr/lib/postgresql").glob("[0-9]*/bin"), key=lambda path: -float(path.parent.name)
    )
    return find("initdb", "postgresql", debian_folders).resolve().parent


def prepare(instance: Instance) -> Launch:
    programs, data = find_programs_folder(), instance.folder / "data"
    if not data.exists():
        # The data folder is built under another name, so that an interrupted setup is never used.
        draft = instance.folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        process_options = {"cwd": instance.folder, **unprivileged()}
        initdb_flags = ["--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        run([programs / "initdb", "-D", draft, "-U", USER, *initdb_flags], **process_options)
        create = f"CREATE DATABASE {DATABASE}\n"
        run([programs / "postgres", "--single", "-D", draft, "postgres"], input=create, **process_options)
        draft.rename(data)
    # After a kill, this file contains a stale pid, which may belong to a zombie or to another program.
    (data / "postmaster.pid").unlink(missing_ok=True)
    # Extra settings go in the file that ALTER SYSTEM writes, which overrides postgresql.conf.
    if extra := instance.extra_settings():
        (data / "postgresql.auto.conf").write_text(extra)
    settings = {
        "listen_addresses": HOST,
        "port": instance.port,
        "unix_socket_directories": "",
        "max_connections": 300,
    }
    return Launch([programs / "postgres", "-D", data, *(f"--{k}={v}" for k, v in settings.items())])


def is_ready(instance: Instance) -> bool:
    probe = [
        str(find_programs_folder() / "pg_isready"),
        "-q",
        "-h",
        HOST,
        "-p",
        str(instance.port),
        "-U",
        USER,
    ]
    return subprocess.run(probe).returncode == 0


POSTGRES = Recipe(
    name="postgres",
    variable="BAROGRAPH_DATABASE_URL",
    address=f"postgresql://{USER}@{{host}}:{{port}}/{DATABASE}",
    install=find_programs_folder,
    prepare=prepare,
    is_ready=is_ready,
    needs_unprivileged_user=True,
    # SIGINT stops the server cleanly, whereas SIGTERM would wait for every client to disconnect.
    stop_signal=signal.SIGINT,
    # This signal is used when the data is about to be deleted. SIGKILL would leak shared memory.
    discard_signal=signal.SIGQUIT,
)
