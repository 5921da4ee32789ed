"""What happens to servers on a very bad day: lost data, an older dump, a full disk."""

import asyncio
import shutil
import subprocess
from contextlib import contextmanager, suppress

from scripts.local_servers import postgres
from tests.servers import unavailable


def wipe_kafka(servers):
    """Kills it and deletes its data. It has the same address once it is started again."""
    servers.kill("kafka")
    shutil.rmtree(servers.state / "kafka" / "data")


async def _run(program, *arguments):
    command = [postgres.install() / program, *arguments]
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)


async def dump(url, file):
    done = await _run("pg_dump", "--format=custom", f"--file={file}", url)
    assert done.returncode == 0, done.stderr


async def restore(url, file):
    """Over the present tables, as the manual says. It may lose a deadlock to a running worker."""
    options = ["--clean", "--if-exists", "--no-owner", "--single-transaction", f"--dbname={url}"]
    for _ in range(20):
        if "deadlock" not in (done := await _run("pg_restore", *options, file)).stderr:
            break
    assert done.returncode == 0, done.stderr


@contextmanager
def small_disk(folder, megabytes):
    """Mounts a file system of that size on the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=755", "tmpfs", folder]
    if (done := subprocess.run(mount, capture_output=True, text=True)).returncode:
        unavailable(f"a full disk needs the right to mount a tmpfs: {done.stderr.strip()}")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder, leaving=0):
    """Takes all the room on its `small_disk` but that many bytes. Returns the file to delete."""
    assert folder.is_mount(), "this would fill the machine's own disk"
    ballast = folder / "ballast"
    with ballast.open("ab", buffering=0) as file, suppress(OSError):
        while (room := shutil.disk_usage(folder).free - leaving) > 0:
            file.write(bytes(min(room, 2**20)))
    return ballast
