"""Helpers that find installed programs, run them, and cache downloads."""

import fcntl
import os
import pwd
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]

# Several servers share a few cores with the tests, so fast startup matters more than peak speed.
QUICK_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


class ServerError(Exception):
    """An expected failure, which is shown as a one-line message without a traceback."""


def find(program: str, package: str, also_in: Sequence[Path] = ()) -> Path:
    program_path = shutil.which(program, path=os.pathsep.join([*map(str, also_in), *os.get_exec_path()]))
    if program_path is None:
        raise ServerError(f"{program} is not installed; on Debian or Ubuntu: apt-get install {package}")
    return Path(program_path)


def java() -> Path:
    home = os.environ.get("JAVA_HOME")
    return find("java", "default-jdk-headless", [Path(home, "bin")] if home else [])


def maven() -> Path:
    return find("mvn", "maven")


def unprivileged() -> dict[str, Any]:
    """Returns the `subprocess` arguments that run a program as the user `nobody` if this process is root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def run(command: Command, **options: Any) -> str:
    """Runs a program to completion and returns its output."""
    completed = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if completed.returncode != 0:
        raise ServerError(f"{Path(command[0]).name} failed: {error_line(completed.stdout)}")
    return str(completed.stdout)


def error_line(output: str) -> str:
    """Returns the line of a program's output that most likely explains its failure."""
    lines = output.strip().splitlines() or ["it printed nothing"]
    failures = (line for line in lines if re.search("ERROR|FATAL|^Exception in thread", line))
    return next(failures, lines[-1]).strip()


def cache_folder() -> Path:
    if os.geteuid() == 0:
        # Servers started by root run as the user `nobody`, which cannot enter root's home directory.
        return Path("/var/cache/barograph-servers")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "barograph-servers")


@contextmanager
def file_lock(lock: Path) -> Iterator[None]:
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, download: Callable[[Path], Path]) -> Path:
    """Returns the cache subfolder `name`, and creates it atomically with `download` if it is missing.

    `download` receives an empty working folder, and returns the folder to store in the cache.
    """
    destination = cache_folder() / name
    if destination.exists():
        return destination
    # All downloads share one lock, because two concurrent Maven runs can corrupt their local repository.
    with file_lock(cache_folder() / "download.lock"):
        if not destination.exists():
            scratch = cache_folder() / "download"
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            download(scratch).rename(destination)
            shutil.rmtree(scratch)
    return destination
