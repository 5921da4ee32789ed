"""Finding installed programs, running them, and keeping downloads."""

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

# Several servers share a few cores with the tests, so start-up counts for more than peak speed.
QUICK_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


class ServerError(Exception):
    """A failure that one line explains."""


def find(program: str, package: str, also_in: Sequence[Path] = ()) -> Path:
    found = shutil.which(program, path=os.pathsep.join([*map(str, also_in), *os.get_exec_path()]))
    if found is None:
        raise ServerError(f"{program} is not installed; on Debian or Ubuntu: apt-get install {package}")
    return Path(found)


def java() -> Path:
    home = os.environ.get("JAVA_HOME")
    return find("java", "default-jdk-headless", [Path(home, "bin")] if home else [])


def maven() -> Path:
    return find("mvn", "maven")


def unprivileged() -> dict[str, Any]:
    """The `subprocess` arguments for a program that refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def run(command: Command, **options: Any) -> str:
    """Run a program to its end and return what it printed."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    if done.returncode != 0:
        raise ServerError(f"{Path(command[0]).name} failed: {complaint(done.stdout)}")
    return str(done.stdout)


def complaint(output: str) -> str:
    """The line of a program's output that most likely says what went wrong."""
    lines = output.strip().splitlines() or ["it printed nothing"]
    failures = (line for line in lines if re.search("ERROR|FATAL|^Exception in thread", line))
    return next(failures, lines[-1]).strip()


def cache_folder() -> Path:
    if os.geteuid() == 0:
        # Root's servers run as nobody, who cannot enter root's home.
        return Path("/var/cache/barograph-servers")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "barograph-servers")


@contextmanager
def exclusively(lock: Path) -> Iterator[None]:
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name: str, download: Callable[[Path], Path]) -> Path:
    """The cache's folder `name`, which appears whole or not at all.

    `download` is given an empty folder to work in, and returns the folder to keep.
    """
    kept = cache_folder() / name
    if kept.exists():
        return kept
    # One lock for all downloads: two Mavens at once can corrupt their local repository.
    with exclusively(cache_folder() / "download.lock"):
        if not kept.exists():
            scratch = cache_folder() / "download"
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            download(scratch).rename(kept)
            shutil.rmtree(scratch)
    return kept
